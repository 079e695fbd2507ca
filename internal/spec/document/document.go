// Package document reads the JSON and YAML files that people write by hand. It
// is strict, and its errors name the file, the line, the field and the fix.
package document

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tranche/tranche/internal/text"
)

const (
	// MaxBytes is the most that a document may hold, also with its aliases expanded.
	MaxBytes = 1 << 20
	maxDepth = 100
)

// Document is a parsed file.
type Document struct {
	name string
	// Root is never nil; that of an empty file is Null.
	Root *Node
}

// Parse reads JSON or YAML, in UTF-8 or, with a byte-order mark, UTF-16. A name
// that ends in .json promises JSON.
func Parse(name string, data []byte) (*Document, error) {
	d := &Document{name: name}
	if len(data) > MaxBytes {
		return nil, tooLarge(name, MaxBytes)
	}
	source, err := decodeText(data)
	if err != nil {
		return nil, d.Locate(err)
	}
	if strings.TrimSpace(source) == "" {
		d.Root = &Node{Line: 1}
		return d, nil
	}
	if strings.HasPrefix(source, "```") {
		return nil, d.Locate(faultOn(1, "this is a Markdown code fence; remove the first and the last line"))
	}
	d.Root, err = parseJSON(source)
	if errors.Is(err, errNotJSON) && !strings.EqualFold(filepath.Ext(name), ".json") {
		d.Root, err = parseYAML(source)
	}
	if err != nil {
		return nil, d.Locate(err)
	}
	return d, nil
}

// JSON turns YAML or JSON into compact JSON, with its keys in order and the
// digits of its numbers kept.
func JSON(name string, data []byte) (json.RawMessage, error) {
	d, err := Parse(name, data)
	if err != nil {
		return nil, err
	}
	return d.Root.appendJSON(nil, asWritten), nil
}

// Fault is what is wrong with one field. Its Path is like steps[0].on_error.max.
type Fault struct {
	Path string
	Err  error
	// line is 0 when it is to be found from Path.
	line int
}

// Faultf formats a Fault as fmt.Errorf does.
func Faultf(path, format string, args ...any) error {
	return &Fault{Path: path, Err: fmt.Errorf(format, args...)}
}

func faultOn(line int, format string, args ...any) error {
	return &Fault{line: line, Err: fmt.Errorf(format, args...)}
}

func (f *Fault) Error() string {
	if f.Path == "" {
		return f.Err.Error()
	}
	return text.Line(f.Path, 200) + ": " + f.Err.Error()
}

func (f *Fault) Unwrap() error { return f.Err }

// Under makes err, unless it is nil, a Fault of the field at path or, if it is
// one already, of a field inside that one.
func Under(path string, err error) error {
	if err == nil {
		return nil
	}
	// A Fault that is wrapped deeper belongs to another file.
	if inner, ok := errors.AsType[*Fault](err); ok && inner.Error() == err.Error() {
		return &Fault{Path: join(path, inner.Path), Err: inner.Err, line: inner.line}
	}
	return &Fault{Path: path, Err: err}
}

// Index is the path of an entry of the list at path.
func Index(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }

func join(path, inner string) string {
	if path == "" || inner == "" || inner[0] == '[' {
		return path + inner
	}
	return path + "." + inner
}

// Locate puts the file's name before err and, for a Fault, the line.
func (d *Document) Locate(err error) error {
	if err == nil {
		return nil
	}
	fault, ok := errors.AsType[*Fault](err)
	if !ok {
		return fmt.Errorf("%s: %w", d.name, err)
	}
	line := fault.line
	if line == 0 {
		line = d.Root.lineOf("", fault.Path)
	}
	return fmt.Errorf("%s line %d: %w", d.name, line, err)
}
