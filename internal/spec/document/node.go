package document

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
)

// Kind is the shape of a Node.
type Kind int

// The kinds of node.
const (
	Null Kind = iota
	// Quoted is text that can be nothing else.
	Quoted
	// Bare is a YAML scalar without quotes, or a JSON number or boolean. What it
	// means depends on the field that takes it.
	Bare
	List
	Mapping
)

// Node is one value. A mapping's member carries its key, and the key's line.
type Node struct {
	Kind     Kind
	Key      string
	Line     int
	Text     string
	Children []*Node
	// fromJSON is set where quotes were not the writer's choice.
	fromJSON bool
}

// Get returns a mapping's member. It returns nil if there is none or n is nil.
func (n *Node) Get(key string) *Node {
	if n == nil || n.Kind != Mapping {
		return nil
	}
	if at := slices.IndexFunc(n.Children, func(member *Node) bool { return member.Key == key }); at >= 0 {
		return n.Children[at]
	}
	return nil
}

// Wrap turns a lone scalar into a List of it, or a Mapping that has it under
// key, and reports whether it did. n may be nil.
func (n *Node) Wrap(kind Kind, key string) bool {
	if n == nil || !n.isScalar() {
		return false
	}
	inner := *n
	inner.Key = key
	*n = Node{Kind: kind, Key: n.Key, Line: n.Line, Children: []*Node{&inner}}
	return true
}

// IsText says whether n is a string where no field's type decides.
func (n *Node) IsText() bool { return n.isScalar() && n.scalarJSON(asWritten)[0] == '"' }

func (n *Node) isScalar() bool { return n.Kind == Quoted || n.Kind == Bare }

func (n *Node) childPath(path string, i int) string {
	if n.Kind == List {
		return Index(path, i)
	}
	return join(path, n.Children[i].Key)
}

// lineOf finds the line of the field at wanted, or of the nearest one around it.
func (n *Node) lineOf(path, wanted string) int {
	for i, child := range n.Children {
		inner := n.childPath(path, i)
		if rest, ok := strings.CutPrefix(wanted, inner); ok && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			return child.lineOf(inner, wanted)
		}
	}
	return n.Line
}

var decimal = regexp.MustCompile(`^([-+]?)([0-9]+(?:_[0-9]+)*)?(\.[0-9]*)?([eE][-+]?[0-9]+)?$`)

// number returns a decimal number as JSON spells it, so 010 is ten.
func (n *Node) number() (string, bool) {
	parts := decimal.FindStringSubmatch(n.Text)
	if n.Kind != Bare || parts == nil || parts[2] == "" && len(parts[3]) < 2 {
		return "", false
	}
	whole := strings.TrimLeft(strings.ReplaceAll(parts[2], "_", ""), "0")
	if whole == "" {
		whole = "0"
	}
	return strings.TrimPrefix(parts[1], "+") + whole + strings.TrimSuffix(parts[3], ".") + parts[4], true
}

func (n *Node) boolean() (value, ok bool) {
	word := strings.ToLower(n.Text)
	value = word == "true" || word == "yes" || word == "on"
	return value, n.Kind == Bare && (value || word == "false" || word == "no" || word == "off")
}

// reading is how a bare YAML scalar is taken where no Go type decides.
type reading int

const (
	asWritten reading = iota
	asText
	asTypeName
	asFlag
)

// readingOf uses what JSON Schema's keywords take, since free-form values are
// mostly schemas: "type: [string, null]" names a type, and "required: [2024]" a key.
func (n *Node) readingOf(member *Node) reading {
	switch member.Key {
	case "type":
		return asTypeName
	case "required", "title", "description", "pattern":
		return asText
	case "additionalProperties", "unevaluatedProperties", "uniqueItems":
		return asFlag
	case "enum", "const":
		if kind := n.Get("type"); kind != nil && kind.Text == "string" {
			return asText
		}
	}
	return asWritten
}

func (n *Node) appendJSON(out []byte, how reading) []byte {
	if n.Kind != List && n.Kind != Mapping {
		return append(out, n.scalarJSON(how)...)
	}
	brackets := "[]"
	if n.Kind == Mapping {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i, child := range n.Children {
		if i > 0 {
			out = append(out, ',')
		}
		if n.Kind == Mapping {
			out, how = append(record.AppendString(out, child.Key), ':'), n.readingOf(child)
		}
		out = child.appendJSON(out, how)
	}
	return append(out, brackets[1])
}

func (n *Node) scalarJSON(how reading) record.Value {
	flag, isFlag := n.boolean()
	number, isNumber := n.number()
	// A code such as 007 would lose its zeros as a number.
	padded := len(n.Text) > 1 && n.Text[0] == '0' && n.Text[1] >= '0' && n.Text[1] <= '9'
	switch {
	case n.Kind != Quoted && n.fromJSON:
		return record.Value(n.Text)
	case n.Kind == Null && (how != asTypeName || n.Text != "null"):
		return record.Null
	case how == asText:
	case isNumber && !padded:
		return record.Value(number)
	case isFlag && flag && (how == asFlag || strings.EqualFold(n.Text, "true")):
		return "true"
	case isFlag && !flag && (how == asFlag || strings.EqualFold(n.Text, "false")):
		return "false"
	}
	return record.String(n.Text)
}
