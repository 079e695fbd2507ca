package document

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/tranche/tranche/internal/text"
)

const quoteHint = `put text in quotes if it holds ": " or starts with one of { [ % @ ! & * |`

func parseYAML(source string) (root *Node, err error) {
	defer func() {
		// The parser has been known to panic on broken input.
		if recover() != nil {
			root, err = nil, errors.New("this is not valid YAML; "+quoteHint)
		}
	}()
	tokens := lexer.Tokenize(source)
	if err := checkShape(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, explainYAML(source, err)
	}
	root = &Node{Line: 1}
	for _, doc := range file.Docs {
		if _, isDirective := doc.Body.(*ast.DirectiveNode); isDirective || doc.Body == nil {
			continue
		}
		if root.Kind != Null {
			return nil, faultOn(lineOf(doc.Body), "a second YAML document starts here; remove the --- before it")
		}
		builder := yamlBuilder{anchors: map[string]*Node{}, size: len(source)}
		if root, err = builder.build(doc.Body, 0); err != nil {
			return nil, err
		}
	}
	return root, nil
}

const maxYAMLEntries = 20_000

// checkShape refuses great depth and length before the parser, whose cost grows
// with the square of each.
func checkShape(tokens token.Tokens) error {
	var flow, opened, line, entries, commas int
	for _, t := range tokens {
		if t.Position.Line != line {
			opened, line = 0, t.Position.Line
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			flow++
		case token.SequenceEndType, token.MappingEndType:
			flow--
		case token.SequenceEntryType, token.MappingKeyType:
			opened++
			entries++
		case token.MappingValueType:
			entries++
		case token.CollectEntryType:
			commas++
		}
		if max(entries, commas) > maxYAMLEntries {
			return faultOn(line, "the file has more keys and list entries than the limit of %s for YAML; write it as JSON", text.Number(maxYAMLEntries))
		}
		if flow+opened > maxDepth {
			return tooDeep(line)
		}
	}
	return nil
}

// explainYAML leaves out the parser's excerpt of the file, which may hold a secret.
func explainYAML(source string, err error) error {
	syntax, ok := errors.AsType[yaml.Error](err)
	if !ok || syntax.GetToken() == nil {
		return fmt.Errorf("this is not valid YAML; %s", quoteHint)
	}
	lines := strings.Split(source, "\n")
	number := min(max(syntax.GetToken().Position.Line, 1), len(lines))
	fix := "check the indentation, and " + quoteHint
	switch line := lines[number-1]; {
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		fix = "indent with spaces, not tabs"
	case strings.Contains(line, ":\u00a0") || strings.HasPrefix(strings.TrimLeft(line, " "), "\u00a0"):
		fix = "the line has a no-break space, as text copied from a web page does; type a plain space there"
	case strings.Contains(line, `"`) && strings.Contains(line, `\`):
		fix = `inside double quotes a backslash is written \\; single quotes take it as it is`
	}
	return faultOn(number, "this is not valid YAML (%s); %s", text.Line(syntax.GetMessage(), 100), fix)
}

func lineOf(n ast.Node) int { return n.GetToken().Position.Line }

// yamlBuilder turns a syntax tree into nodes, copying what aliases refer to.
type yamlBuilder struct {
	anchors map[string]*Node
	// size is that of the file and of the copies made so far.
	size int
}

func (b *yamlBuilder) build(source ast.Node, depth int) (*Node, error) {
	node := &Node{Line: lineOf(source)}
	var err error
	switch n := source.(type) {
	case *ast.AnchorNode:
		node, err = b.build(n.Value, depth)
		b.anchors[n.Name.GetToken().Value] = node
		return node, err
	case *ast.AliasNode:
		anchor := b.anchors[n.Value.GetToken().Value]
		if anchor == nil {
			return nil, faultOn(node.Line, "this alias has no anchor that ends before it; %s", quoteHint)
		}
		return b.expand(anchor, node.Line, depth)
	case *ast.TagNode:
		return b.buildTagged(n, depth)
	case *ast.MappingKeyNode:
		return b.build(n.Value, depth)
	case *ast.MappingNode:
		node.Kind = Mapping
		err = b.addMembers(node, n.Values, depth+1)
	case *ast.MappingValueNode:
		node.Kind = Mapping
		err = b.addMembers(node, []*ast.MappingValueNode{n}, depth+1)
	case *ast.SequenceNode:
		node.Kind, node.Children = List, make([]*Node, len(n.Values))
		for i := 0; i < len(n.Values) && err == nil; i++ {
			node.Children[i], err = b.build(n.Values[i], depth+1)
		}
	case *ast.LiteralNode:
		node.Kind, node.Text = Quoted, n.Value.Value
	default:
		node.Kind, node.Text = scalar(source.GetToken())
	}
	if err != nil {
		return nil, err
	}
	return node, checkDepth(node, node.Line, depth)
}

func scalar(t *token.Token) (Kind, string) {
	switch t.Type {
	case token.ImplicitNullType:
		return Null, ""
	case token.NullType:
		return Null, t.Value
	case token.SingleQuoteType, token.DoubleQuoteType:
		return Quoted, t.Value
	}
	return Bare, t.Value
}

func (b *yamlBuilder) buildTagged(n *ast.TagNode, depth int) (*Node, error) {
	tag := n.Start.Value
	if !slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"}, tag) {
		return nil, faultOn(lineOf(n), "YAML reads %s as a tag; put the whole value in quotes", text.Line(tag, 40))
	}
	node, err := b.build(n.Value, depth)
	if err == nil && tag == "!!str" && (node.Kind == Bare || node.Kind == Null) {
		node.Kind = Quoted
	}
	return node, err
}

func (b *yamlBuilder) addMembers(mapping *Node, pairs []*ast.MappingValueNode, depth int) error {
	var merged []*Node
	for _, pair := range pairs {
		value, err := b.build(pair.Value, depth)
		if err != nil {
			return err
		}
		if pair.Key.IsMergeKey() {
			if value.Kind == List {
				merged = append(merged, value.Children...)
			} else {
				merged = append(merged, value)
			}
			continue
		}
		key, err := b.build(pair.Key, depth)
		if err != nil {
			return err
		}
		if key.Kind == List || key.Kind == Mapping {
			return faultOn(key.Line, "a key must be text; %s", quoteHint)
		}
		value.Key, value.Line = key.Text, key.Line
		mapping.Children = append(mapping.Children, value)
	}
	if err := checkKeys(mapping); err != nil || merged == nil {
		return err
	}
	return merge(mapping, merged)
}

// merge adds the members of the mappings named under << that mapping lacks.
func merge(mapping *Node, sources []*Node) error {
	taken := map[string]bool{}
	var members []*Node
	for _, source := range append([]*Node{mapping}, sources...) {
		if source.Kind != Mapping {
			return faultOn(source.Line, "<< takes a mapping, or a list of mappings")
		}
		for _, member := range source.Children {
			if !taken[member.Key] {
				taken[member.Key] = true
				members = append(members, member)
			}
		}
	}
	mapping.Children = members
	return nil
}

// expand copies what the alias on a line refers to.
func (b *yamlBuilder) expand(original *Node, line, depth int) (*Node, error) {
	clone := *original
	clone.Children = make([]*Node, len(original.Children))
	if b.size += len(clone.Key) + len(clone.Text) + 1; b.size > MaxBytes {
		return nil, faultOn(line, "with its aliases expanded, the file is larger than the limit of 1 MiB; use fewer aliases")
	}
	err := checkDepth(&clone, line, depth)
	for i := 0; i < len(clone.Children) && err == nil; i++ {
		clone.Children[i], err = b.expand(original.Children[i], line, depth+1)
	}
	return &clone, err
}

func checkDepth(n *Node, line, depth int) error {
	if depth >= maxDepth && (n.Kind == List || n.Kind == Mapping) {
		return tooDeep(line)
	}
	return nil
}
