// Package expression evaluates the conditions of pipeline steps, written in
// expr-lang, over an item's record.
package expression

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"
	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

// Expression is a compiled condition. It is safe for concurrent use.
type Expression struct {
	source  string
	program *vm.Program
	uses    []string
}

// Compile reads a condition over fields with the given names. A name that is
// not one word is written $env["first name"].
func Compile(source string, names []string) (*Expression, error) {
	e := &Expression{source: source}
	if err := e.compile(names, expr.Function(compareFunction, compareValues)); err != nil {
		return nil, problem.Default(problem.InvalidJob, e.explain(err))
	}
	return e, nil
}

// CheckSyntax returns the faults that Compile would find whatever the names are.
func CheckSyntax(source string) error {
	if _, err := findNames(source); err != nil {
		return problem.Default(problem.InvalidJob, (&Expression{source: source}).explain(err))
	}
	return nil
}

func (e *Expression) compile(names []string, comparison expr.Option) error {
	fields, err := bindFields(e.source, names)
	if err != nil {
		return err
	}
	e.uses = fields.uses
	// Types are checked on the expression as written, before the rules for null blur them.
	plain, err := expr.Compile(e.source, expr.Patch(fields), expr.Optimize(false))
	if err != nil {
		return err
	}
	if !mayBeBoolean(plain.Node()) {
		return errors.New("this is never true or false; compare it with something, as in score > 3")
	}
	e.program, err = expr.Compile(e.source, append(functions(), comparison, expr.Patch(fields), expr.Patch(nullRules{}))...)
	return err
}

func mayBeBoolean(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.NilNode:
		return false
	case *ast.BinaryNode:
		if isArithmetic(n.Operator) {
			return false
		}
	case *ast.UnaryNode:
		return n.Operator != "-" && n.Operator != "+"
	case *ast.ConditionalNode:
		return mayBeBoolean(n.Exp1) || mayBeBoolean(n.Exp2)
	}
	kind := node.Type()
	return kind == nil || kind.Kind() == reflect.Bool || kind.Kind() == reflect.Interface
}

var (
	loneEquals  = regexp.MustCompile(`[^=!<>]=[^=]`)
	placeholder = regexp.MustCompile(`\{[^{}:]+\}`)
)

func syntaxHint(source string) string {
	switch {
	case placeholder.MatchString(source):
		return "; write a field's name without braces"
	case loneEquals.MatchString(source):
		return "; compare with =="
	}
	return `; write a condition such as score > 3 and label == "bug", and a name with spaces as $env["first name"]`
}

// Uses returns the resolved names of the fields that the expression reads, once each.
func (e *Expression) Uses() []string { return slices.Clone(e.uses) }

// Holds evaluates the condition. A field that lookup does not find is null, and
// null counts as false; any other result that is not a boolean is an error.
func (e *Expression) Holds(lookup func(name string) (record.Value, bool)) (bool, error) {
	variables := make(map[string]any, len(e.uses))
	for i, name := range e.uses {
		if value, found := lookup(name); found {
			variables[variable(i)] = decode(gjson.Parse(string(value)))
		}
	}
	result, err := expr.Run(e.program, variables)
	if err != nil {
		return false, e.explain(err)
	}
	holds, err := truth(result)
	if err != nil {
		return false, e.explain(err)
	}
	return holds, nil
}

func (e *Expression) explain(err error) error {
	message := brief(err)
	if strings.HasPrefix(message, "invalid operation") && strings.Contains(message, "string") {
		message += typeHint
	}
	return fmt.Errorf("in `%s`: %s", text.Line(e.source, 120), text.Line(message, 600))
}

// brief leaves out the drawing of the source that expr adds to its errors.
func brief(err error) string {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return located.Message
	}
	return err.Error()
}
