// Package logical names the types that a typed source declares and JSON lacks,
// and reads their values back from the JSON that stands for them.
package logical

import (
	"fmt"
	"strings"
	"time"
)

// The kinds of value. The first five are also those of any column.
const (
	String  = "string"
	Integer = "integer"
	Number  = "number"
	Boolean = "boolean"
	JSON    = "json"
	Decimal = "decimal"
	UUID    = "uuid"
	Date    = "date"
	Time    = "time"
	// A Timestamp is a wall clock's, and an Instant is in UTC.
	Timestamp = "timestamp"
	Instant   = "timestamptz"
)

// Type is a kind of value, or a list of them. The zero Type says nothing.
type Type struct {
	Kind string
	// Precision and Scale are a decimal's. Precision is 0 if it has no bound.
	Precision, Scale int
	List             bool
}

// String gives the form that Parse reads, such as list<decimal(10,2)>.
func (t Type) String() string {
	name := t.Kind
	if t.Precision > 0 {
		name = fmt.Sprintf("%s(%d,%d)", name, t.Precision, t.Scale)
	}
	if t.List {
		return "list<" + name + ">"
	}
	return name
}

// Parse reads what String wrote.
func Parse(name string) (t Type) {
	if name, t.List = strings.CutPrefix(name, "list<"); t.List {
		name = strings.TrimSuffix(name, ">")
	}
	t.Kind, name, _ = strings.Cut(name, "(")
	_, _ = fmt.Sscanf(name, "%d,%d)", &t.Precision, &t.Scale) // Most types have no sizes.
	return t
}

// Layouts are the ISO 8601 forms in which rows hold dates and times.
var Layouts = map[string]string{
	Date:      time.DateOnly,
	Time:      "15:04:05.999999999",
	Timestamp: "2006-01-02T15:04:05.999999999",
	Instant:   time.RFC3339Nano,
}

// Moment reads a date or a time of this type's kind.
func (t Type) Moment(text string) (time.Time, bool) {
	moment, err := time.Parse(Layouts[t.Kind], text)
	return moment.UTC(), err == nil && text != ""
}
