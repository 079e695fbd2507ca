package expression

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/text"
)

// fieldBinder renames each field to a variable that cannot clash with anything
// of expr's, so that a column may be called len while len() still works.
type fieldBinder struct {
	uses []string
	// variables has the variable of each name as it was written.
	variables map[string]string
}

func variable(index int) string { return "field " + strconv.Itoa(index) }

// nameFinder collects the names in an expression, and what it declares with let.
type nameFinder struct {
	written, declared, called []string
	// looseEnv counts the uses of $env without a name in quotes.
	looseEnv int
}

func (f *nameFinder) Visit(node *ast.Node) {
	if name, ok := fieldName(*node); ok {
		f.written = append(f.written, name)
	}
	switch n := (*node).(type) {
	case *ast.VariableDeclaratorNode:
		f.declared = append(f.declared, n.Name)
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok {
			f.called = append(f.called, callee.Value)
		}
	case *ast.IdentifierNode:
		if isEnv(n) {
			f.looseEnv++
		}
	case *ast.MemberNode:
		if _, ok := fieldName(n); ok {
			f.looseEnv--
		}
	}
}

func isEnv(node ast.Node) bool {
	identifier, ok := node.(*ast.IdentifierNode)
	return ok && identifier.Value == "$env"
}

// fieldName returns the name in name or $env["name"].
func fieldName(node ast.Node) (string, bool) {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		return n.Value, !isEnv(n)
	case *ast.MemberNode:
		if property, ok := n.Property.(*ast.StringNode); ok && isEnv(n.Node) {
			return property.Value, true
		}
	}
	return "", false
}

func findNames(source string) (*nameFinder, error) {
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, fmt.Errorf("%s%s", brief(err), syntaxHint(source))
	}
	var found nameFinder
	ast.Walk(&tree.Node, &found)
	if found.called != nil {
		return nil, fmt.Errorf("there is no function %q; some that exist are len, lower, trim, int and float", found.called[0])
	}
	if found.looseEnv > 0 {
		return nil, errors.New(`$env needs a name in quotes, as in $env["first name"]`)
	}
	return &found, nil
}

func bindFields(source string, names []string) (*fieldBinder, error) {
	found, err := findNames(source)
	if err != nil {
		return nil, err
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	binder := &fieldBinder{variables: map[string]string{}}
	for _, written := range found.written {
		name, known := record.FindName(names, written)
		switch {
		case slices.Contains(found.declared, written), !known && written == "null":
			continue
		case !known:
			return nil, unknownName(written, names)
		case !slices.Contains(binder.uses, name):
			binder.uses = append(binder.uses, name)
		}
		binder.variables[written] = variable(slices.Index(binder.uses, name))
	}
	return binder, nil
}

func unknownName(written string, names []string) error {
	fix := text.Suggest(written, append(slices.Clip(names), "true", "false", "null"))
	nearest := text.Nearest(written, names)
	if at := slices.IndexFunc(names, func(name string) bool {
		return strings.HasPrefix(name, written+"-") || strings.HasPrefix(name, written+".")
	}); at >= 0 {
		nearest = names[at]
	}
	if strings.ContainsAny(nearest, " .-") {
		fix = fmt.Sprintf("did you mean $env[%q]?", nearest)
	}
	return fmt.Errorf("%q is not a known column or field; %s (text goes in quotes)", text.Clip(written, 80), fix)
}

func (b *fieldBinder) Visit(node *ast.Node) {
	name, ok := fieldName(*node)
	if renamed := b.variables[name]; ok && renamed != "" {
		ast.Patch(node, &ast.IdentifierNode{Value: renamed})
	} else if name == "null" {
		ast.Patch(node, &ast.NilNode{})
	}
}
