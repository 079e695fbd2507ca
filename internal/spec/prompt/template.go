// Package prompt fills templates with a row's values, in one pass, so that no
// value is ever read as a template.
package prompt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
)

// Template is a parsed template. It is safe for concurrent use.
type Template struct {
	placeholders []placeholder
	tail         string
	broken       error
}

type placeholder struct {
	// before is the plain text since the placeholder before it.
	before, name string
	verbatim     bool
}

// MissingError is a row's lack of a key that a placeholder names.
type MissingError struct {
	Name string
}

func (e *MissingError) Error() string {
	return fmt.Sprintf("the row has no value for {%s}", e.Name)
}

// Uses returns the resolved name of each placeholder, in order and with repeats.
func (t *Template) Uses() []string {
	var names []string
	for _, p := range t.placeholders {
		names = append(names, p.name)
	}
	return names
}

// Broken returns the fault of a placeholder that lacks a brace, or nil. A new
// job is refused for it, but a stored batch must still open.
func (t *Template) Broken() error { return t.broken }

// Quotes reports whether any placeholder is {name} rather than %{name}.
func (t *Template) Quotes() bool {
	return slices.ContainsFunc(t.placeholders, func(p placeholder) bool { return !p.verbatim })
}

// LiteralBytes is the size of a rendered prompt without its values.
func (t *Template) LiteralBytes() int {
	size := len(t.tail)
	for _, p := range t.placeholders {
		size += len(p.before)
	}
	return size
}

// LeadingBytes is the size of the text before the first placeholder, which is the same for every row.
func (t *Template) LeadingBytes() int {
	if len(t.placeholders) == 0 {
		return len(t.tail)
	}
	return len(t.placeholders[0].before)
}

// Render inserts each {name} as JSON and each %{name} as text. It returns a
// *MissingError for the first name that lookup does not find.
func (t *Template) Render(lookup func(name string) (record.Value, bool)) (string, error) {
	pieces := make([]string, 0, 16)
	for _, p := range t.placeholders {
		value, found := lookup(p.name)
		if !found {
			return "", &MissingError{p.name}
		}
		inserted := string(value)
		if p.verbatim {
			inserted = value.Text()
		}
		pieces = append(pieces, p.before, inserted)
	}
	return strings.Join(append(pieces, t.tail), ""), nil
}
