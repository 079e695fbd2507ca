package expression

import (
	"strconv"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"github.com/tranche/tranche/internal/data/record"
)

// Path is a name and, as in output.label, perhaps one of its members.
type Path struct{ Name, Member string }

// Test holds when a path has a value or, if InList, when it is a list with that value in it.
type Test struct {
	Path
	Value  record.Value
	InList bool
}

// Outline is what can be told of a condition without evaluating it.
type Outline struct {
	// Members are the paths with a member, and Comparisons all that compare a path with a value.
	Members     []Path
	Comparisons []Test
	// Required must all hold for the condition to, and Exact says that nothing else must.
	Required []Test
	Exact    bool
}

// Outline lets a caller check members' names, and choose an index.
func (e *Expression) Outline() *Outline {
	o := &Outline{Exact: true}
	tree, _ := parser.Parse(e.source) // It has been compiled.
	ast.Walk(&tree.Node, (*outliner)(o))
	o.require(tree.Node)
	return o
}

type outliner Outline

func (o *outliner) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.MemberNode:
		if path, ok := pathOf(n); ok && path.Member != "" {
			o.Members = append(o.Members, path)
		}
	case *ast.BinaryNode:
		if test, ok := testOf(n); ok {
			o.Comparisons = append(o.Comparisons, test)
		}
	}
}

func (o *Outline) require(node ast.Node) {
	if path, ok := pathOf(node); ok {
		o.Required = append(o.Required, Test{Path: path, Value: "true"})
		return
	}
	if n, ok := node.(*ast.BinaryNode); ok {
		if n.Operator == "and" || n.Operator == "&&" {
			o.require(n.Left)
			o.require(n.Right)
			return
		}
		if test, ok := testOf(n); ok && n.Operator != "!=" {
			o.Required = append(o.Required, test)
			return
		}
	}
	o.Exact = false
}

func pathOf(node ast.Node) (Path, bool) {
	if name, ok := fieldName(node); ok {
		return Path{Name: name}, name != "null"
	}
	if member, ok := node.(*ast.MemberNode); ok {
		name, isName := fieldName(member.Node)
		if property, ok := member.Property.(*ast.StringNode); ok && isName {
			return Path{name, property.Value}, true
		}
	}
	return Path{}, false
}

func testOf(n *ast.BinaryNode) (Test, bool) {
	subject, value := n.Left, n.Right
	switch n.Operator {
	case "in":
		subject, value = value, subject
	case "==", "!=":
		if literal(subject) != "" {
			subject, value = value, subject
		}
	default:
		return Test{}, false
	}
	path, ok := pathOf(subject)
	return Test{path, literal(value), n.Operator == "in"}, ok && literal(value) != ""
}

// literal is "" for anything but text, a number or a boolean.
func literal(node ast.Node) record.Value {
	switch n := node.(type) {
	case *ast.StringNode:
		return record.String(n.Value)
	case *ast.BoolNode:
		return record.Value(strconv.FormatBool(n.Value))
	case *ast.IntegerNode:
		return record.Value(strconv.Itoa(n.Value))
	case *ast.FloatNode:
		return record.Value(strconv.FormatFloat(n.Value, 'f', -1, 64))
	}
	return ""
}
