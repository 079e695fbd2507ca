package document

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/tranche/tranche/internal/text"
)

const quoteHint = `put text in quotes if it holds ": " or starts with one of { [ % @ ! & * | ,`

func parseYAML(source string) (*Node, error) {
	// The parser takes only this directive, and the version changes no syntax.
	if rest, declared := strings.CutPrefix(source, "%YAML 1.2"); declared {
		source = "%YAML 1.1" + rest
	}
	root := &Node{Line: 1}
	for decoder := yaml.NewDecoder(strings.NewReader(source)); ; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, explainYAML(source, err)
		}
		builder := yamlBuilder{anchors: map[*yaml.Node]*Node{}, size: len(source)}
		switch body, err := builder.build(doc.Content[0], 0); {
		case err != nil:
			return nil, err
		case body.Kind == Null:
		case root.Kind != Null:
			return nil, faultOn(body.Line, "a second YAML document starts here; remove the --- before it")
		default:
			root = body
		}
	}
}

var unseenCharacter = regexp.MustCompile(`[\x01-\x08\x0b-\x1f\x7f-\x9f\x{2028}\x{2029}]`)

// explainYAML quotes nothing of the line, which may hold a secret.
func explainYAML(source string, err error) error {
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return fmt.Errorf("this is not valid YAML; %s", quoteHint)
	}
	lines, number := strings.Split(strings.TrimRight(source, "\n"), "\n"), syntax.Mark.Line
	// The lack of a colon or a closing quote shows only lines later.
	if strings.Contains(syntax.Message, "expected ':'") || strings.Contains(syntax.Message, "unexpected end") {
		number = syntax.ContextMark.Line
	}
	number = min(max(number, 1), len(lines))
	unseenAt := slices.IndexFunc(lines, unseenCharacter.MatchString)
	cause, fix := syntax.Message, "check the indentation, and "+quoteHint
	switch line := lines[number-1]; {
	case strings.Contains(cause, "max depth"):
		return tooDeep(number)
	case strings.Contains(cause, "unknown anchor"):
		return noAnchor(number)
	case unseenAt >= 0:
		number, fix = unseenAt+1, "the line has an invisible control character or line separator; remove it"
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		fix = "indent with spaces, not tabs"
	case strings.Contains(strings.Join(lines[max(0, number-2):number], "\n"), ":\u00a0") || strings.HasPrefix(strings.TrimLeft(line, " "), "\u00a0"):
		fix = "this line or the one before has a no-break space, as text copied from a web page does; type a plain space there"
	case strings.Contains(line, `"`) && strings.Contains(line, `\`):
		fix = `inside double quotes a backslash is written \\; single quotes take it as it is`
	}
	return faultOn(number, "this is not valid YAML (%s); %s", text.Line(cause, 100), fix)
}

func noAnchor(line int) error {
	return faultOn(line, "this alias has no anchor that ends before it; %s", quoteHint)
}

// numberSign matches a comment that is the end of a sentence such as "Sort ticket #{id}".
var numberSign = regexp.MustCompile(`^#(%?\{|[0-9])`)

// yamlBuilder turns a syntax tree into nodes, copying what aliases refer to.
type yamlBuilder struct {
	anchors map[*yaml.Node]*Node
	// size is that of the file and of the copies made so far.
	size int
}

func (b *yamlBuilder) build(source *yaml.Node, depth int) (*Node, error) {
	// A tag would swallow the ! of "! grep -q TODO" or "!approved".
	if (source.Style&yaml.TaggedStyle != 0 || source.Tag == "!") &&
		!slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"}, source.Tag) {
		return nil, faultOn(source.Line, "YAML reads %s as a tag; put the whole value in quotes", text.Line(source.Tag, 40))
	}
	node := &Node{Line: source.Line}
	var err error
	switch source.Kind {
	case yaml.AliasNode:
		if b.anchors[source.Alias] == nil {
			return nil, noAnchor(node.Line)
		}
		return b.expand(b.anchors[source.Alias], node.Line, depth)
	case yaml.MappingNode:
		node.Kind = Mapping
		err = b.addMembers(node, source.Content, depth+1)
	case yaml.SequenceNode:
		node.Kind, node.Children = List, make([]*Node, len(source.Content))
		for i := 0; i < len(source.Content) && err == nil; i++ {
			node.Children[i], err = b.build(source.Content[i], depth+1)
		}
	default:
		node.Kind, node.Text = scalarKind(source), source.Value
		if node.Kind == Bare && strings.Contains(node.Text, " ") && numberSign.MatchString(source.LineComment) {
			err = faultOn(node.Line, "YAML would drop the text from # on, as a comment; put the whole value in quotes, or a space after the # of a comment")
		}
	}
	if err != nil {
		return nil, err
	}
	if source.Anchor != "" {
		b.anchors[source] = node
	}
	return node, checkDepth(node, node.Line, depth)
}

func scalarKind(n *yaml.Node) Kind {
	switch {
	case n.Style&^yaml.TaggedStyle != 0, n.Style == yaml.TaggedStyle && n.Tag == "!!str":
		return Quoted
	case n.Tag == "!!null":
		return Null
	}
	return Bare
}

// addMembers takes each key followed by its value.
func (b *yamlBuilder) addMembers(mapping *Node, content []*yaml.Node, depth int) error {
	var merged []*Node
	for pair := range slices.Chunk(content, 2) {
		key, err := b.build(pair[0], depth)
		if err != nil {
			return err
		}
		value, err := b.build(pair[1], depth)
		switch merges := key.Kind == Bare && key.Text == "<<"; {
		case err != nil:
			return err
		case key.Kind == List || key.Kind == Mapping:
			return faultOn(key.Line, "a key must be text; %s", quoteHint)
		case key.Kind == Bare && strings.Contains(key.Text, ":") && value.Kind == Null && value.Text == "":
			return faultOn(key.Line, "a key has a colon in it and no value; put a space after the colon, as in {name: value}")
		case merges && value.Kind == List:
			merged = append(merged, value.Children...)
		case merges:
			merged = append(merged, value)
		default:
			value.Key, value.Line = key.Text, key.Line
			mapping.Children = append(mapping.Children, value)
		}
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
