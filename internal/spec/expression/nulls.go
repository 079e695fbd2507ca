package expression

import (
	"slices"

	"github.com/expr-lang/expr/ast"
)

// nullRules rewrites an expression so that a field that is not set yet makes a
// condition false rather than an error. It remembers, for each node that it has
// guarded, the values whose being null makes that node null.
type nullRules map[ast.Node][]ast.Node

func isArithmetic(operator string) bool {
	return slices.Contains([]string{"+", "-", "*", "/", "%", "**", "^"}, operator)
}

func call(function string, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: function}, Arguments: arguments}
}

func (r nullRules) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.UnaryNode:
		if n.Operator == "not" || n.Operator == "!" {
			n.Node = call(truthFunction, n.Node)
		} else {
			r.guard(node, n.Node)
		}
	case *ast.ConditionalNode:
		n.Cond = call(truthFunction, n.Cond)
	case *ast.BinaryNode:
		switch n.Operator {
		case "and", "&&", "or", "||":
			n.Left, n.Right = call(truthFunction, n.Left), call(truthFunction, n.Right)
		case "==", "!=", "<", "<=", ">", ">=", "in":
			ast.Patch(node, call(compareFunction, &ast.StringNode{Value: n.Operator}, n.Left, n.Right))
		case "??":
		default:
			r.guard(node, n.Left, n.Right)
		}
	case *ast.MemberNode:
		if !n.Method {
			n.Optional = true
			*node = &ast.ChainNode{Node: n}
		}
	case *ast.BuiltinNode:
		r.visitBuiltin(node, n)
	}
}

func (r nullRules) visitBuiltin(node *ast.Node, n *ast.BuiltinNode) {
	switch n.Name {
	case "type", "string", "toJSON":
		return
	case "len":
		n.Arguments[0] = &ast.BinaryNode{Operator: "??", Left: n.Arguments[0], Right: &ast.StringNode{}}
		return
	case "all", "any", "none", "one", "filter", "count", "find":
		if predicate, ok := n.Arguments[len(n.Arguments)-1].(*ast.PredicateNode); ok {
			predicate.Node = call(truthFunction, predicate.Node)
		}
	}
	r.guard(node, n.Arguments...)
}

// guard makes a node null when one of its operands is.
func (r nullRules) guard(node *ast.Node, operands ...ast.Node) {
	var sources []ast.Node
	for _, operand := range operands {
		switch operand.(type) {
		case *ast.IdentifierNode, *ast.PointerNode, *ast.ChainNode:
			sources = append(sources, operand)
		default:
			sources = append(sources, r[operand]...)
		}
	}
	if sources == nil {
		return
	}
	unguarded := *node
	*node = &ast.ConditionalNode{Ternary: true, Cond: call(anyNullFunction, sources...), Exp1: &ast.NilNode{}, Exp2: unguarded}
	r[*node] = sources
}
