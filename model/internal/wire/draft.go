package wire

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
)

// Draft is the plain reply that the events of a stream add up to.
type Draft struct {
	Node
	// Begun is set once the model has written something, Complete once the reply
	// can be judged, and Over once no more events will come.
	Begun, Complete, Over bool
}

// Node is a JSON value that is built piece by piece. Strings are joined as the
// server wrote them, so signed bytes and characters split over events stay whole.
type Node struct {
	// raw is the value as JSON, unless it has been opened as an object or an array.
	raw      []byte
	opened   byte
	names    []string
	children []*Node
}

// Set replaces the value.
func (n *Node) Set(json string) { *n = Node{raw: []byte(json)} }

// Raw returns the JSON that was set or appended.
func (n *Node) Raw() []byte { return n.raw }

// Append adds a piece to a string. Anything else is ignored.
func (n *Node) Append(piece gjson.Result) {
	switch {
	case piece.Type != gjson.String:
	case len(n.raw) == 0 || n.raw[0] != '"':
		n.Set(piece.Raw)
	default:
		n.raw = append(n.raw[:len(n.raw)-1], piece.Raw[1:]...)
	}
}

// Merge sets the fields of an object that are not null. It appends to those that are named.
func (n *Node) Merge(object gjson.Result, appended ...string) {
	if !object.IsObject() {
		return
	}
	for name, value := range object.ForEach {
		if slices.Contains(appended, name.Str) && value.Type == gjson.String {
			n.Field(name.Str).Append(value)
		} else if value.Type != gjson.Null {
			n.Field(name.Str).Set(value.Raw)
		}
	}
}

// Unquote makes a string that holds a JSON object into that object. One that was cut off becomes empty.
func (n *Node) Unquote() {
	if value := gjson.ParseBytes(n.raw); value.Type == gjson.String {
		n.Set(objectOrEmpty(value.Str))
	}
}

func (n *Node) open(as byte) {
	if n.opened != as {
		*n = Node{opened: as}
	}
}

// Find returns a field, or nil.
func (n *Node) Find(name string) *Node {
	if at := slices.Index(n.names, name); at >= 0 {
		return n.children[at]
	}
	return nil
}

// Field returns the field at a path, which it adds if need be.
func (n *Node) Field(path ...string) *Node {
	for _, name := range path {
		n.open('{')
		n = n.child(name)
	}
	return n
}

// Item returns the element of an array that the stream knows by a key, which it adds if need be.
func (n *Node) Item(key string) *Node {
	n.open('[')
	return n.child(key)
}

// Push adds an element to an array. It takes over the key from any earlier one.
func (n *Node) Push(key string) *Node {
	n.open('[')
	if at := slices.Index(n.names, key); at >= 0 && key != "" {
		n.names[at] = ""
	}
	return n.add(key)
}

// Last returns an array's last element and its key, or nil.
func (n *Node) Last() (*Node, string) {
	if last := len(n.children) - 1; last >= 0 {
		return n.children[last], n.names[last]
	}
	return nil, ""
}

func (n *Node) child(name string) *Node {
	if found := n.Find(name); found != nil {
		return found
	}
	return n.add(name)
}

func (n *Node) add(name string) *Node {
	child := new(Node)
	n.names, n.children = append(n.names, name), append(n.children, child)
	return child
}

// AppendJSON writes the value.
func (n *Node) AppendJSON(out []byte) []byte {
	switch {
	case n.opened == 0 && len(n.raw) == 0:
		return append(out, "null"...)
	case n.opened == 0:
		return append(out, n.raw...)
	}
	out = append(out, n.opened)
	for i, child := range n.children {
		if i > 0 {
			out = append(out, ',')
		}
		if n.opened == '{' {
			out = append(record.AppendString(out, n.names[i]), ':')
		}
		out = child.AppendJSON(out)
	}
	if n.opened == '{' {
		return append(out, '}')
	}
	return append(out, ']')
}
