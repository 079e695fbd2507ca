// Package record holds a row as ordered fields of raw JSON, so that numbers keep
// their digits and fields keep their order.
package record

import (
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// Value is the JSON text of one value.
type Value string

// Null is JSON's null.
const Null Value = "null"

// String returns s as a JSON string.
func String(s string) Value { return Value(AppendString(make([]byte, 0, len(s)+2), s)) }

// Text returns a string verbatim and any other value as JSON.
func (v Value) Text() string {
	if strings.HasPrefix(string(v), `"`) {
		return gjson.Parse(string(v)).Str
	}
	return string(v)
}

// Field is a named value.
type Field struct {
	Name  string
	Value Value
}

// Record is a JSON object with its fields in order.
type Record []Field

// Parse splits a valid JSON object into its fields. Anything else has none.
func Parse(object []byte) Record {
	parsed := gjson.ParseBytes(object)
	if !parsed.IsObject() {
		return nil
	}
	fields := make(Record, 0, 4)
	parsed.ForEach(func(name, value gjson.Result) bool {
		fields = append(fields, Field{name.Str, Value(value.Raw)})
		return true
	})
	return fields
}

// Get returns the value of the field with exactly this name.
func (r Record) Get(name string) (Value, bool) {
	for _, field := range r {
		if field.Name == name {
			return field.Value, true
		}
	}
	return "", false
}

// Set replaces or appends a field.
func (r *Record) Set(name string, value Value) {
	for i := range *r {
		if (*r)[i].Name == name {
			(*r)[i].Value = value
			return
		}
	}
	*r = append(*r, Field{name, value})
}

// JSON returns the record as an object.
func (r Record) JSON() []byte {
	out := []byte{'{'}
	for i, field := range r {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(AppendString(out, field.Name), ':')
		out = append(out, field.Value...)
	}
	return append(out, '}')
}

// Texts returns the texts of some fields, joined so that only the same texts give the same result.
func (r Record) Texts(names []string) []byte {
	var texts []byte
	for _, name := range names {
		value, _ := r.Get(name)
		texts = AppendString(texts, value.Text())
	}
	return texts
}

// AppendString appends s as a JSON string, escaping only what JSON requires.
// Keys are hashed from this encoding, so it must never change.
func AppendString(out []byte, s string) []byte {
	const hex = "0123456789abcdef"
	if !utf8.ValidString(s) {
		s = strings.ToValidUTF8(s, "\uFFFD")
	}
	out = append(out, '"')
	from := 0
	for at := range len(s) {
		c := s[at]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		out = append(out, s[from:at]...)
		from = at + 1
		if i := strings.IndexByte("\"\\\n\r\t\b\f", c); i >= 0 {
			out = append(out, '\\', `"\nrtbf`[i])
		} else {
			out = append(out, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
		}
	}
	return append(append(out, s[from:]...), '"')
}

// FindName returns the one of names that wanted means: itself, or else the only
// one that differs from it in letter case or surrounding spaces alone.
func FindName(names []string, wanted string) (string, bool) {
	found, matches := "", 0
	for _, name := range names {
		if name == wanted {
			return name, true
		}
		if strings.EqualFold(strings.TrimSpace(name), strings.TrimSpace(wanted)) {
			found = name
			matches++
		}
	}
	return found, matches == 1
}
