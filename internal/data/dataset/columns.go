package dataset

import (
	"bytes"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

const maxMissingLines = 5

// kinds is a set of the types of JSON values.
type kinds uint8

const (
	kindString kinds = 1 << iota
	kindInteger
	kindNumber
	kindBoolean
	kindNested
	kindNull
)

func kindOf(value []byte) kinds {
	switch value[0] {
	case '"':
		return kindString
	case 't', 'f':
		return kindBoolean
	case '{', '[':
		return kindNested
	case 'n':
		return kindNull
	}
	if bytes.ContainsAny(value, ".eE") {
		return kindNumber
	}
	return kindInteger
}

func (k kinds) typeName() string {
	if k &^= kindNull; k == kindInteger|kindNumber {
		return "number"
	}
	switch bits.OnesCount8(uint8(k)) {
	case 0:
		return "string"
	case 1:
		return [...]string{"string", "integer", "number", "boolean", "json"}[bits.TrailingZeros8(uint8(k))]
	}
	return "json"
}

type column struct {
	job.Column
	// label is the name as it starts a member of an object.
	label    []byte
	override string
	kinds    kinds
	// present counts the rows that have the column, and lastRow is the latest.
	present, lastRow int64
}

// columns are a table's columns in the order they appear, and what is known of them.
type columns struct {
	options job.Dataset
	list    []*column
	names   []string
	index   map[string]int
	// declared says that no row will bring another.
	declared bool
	// bound maps the names in the options to columns, as of boundAt columns.
	bound    map[string]string
	boundAt  int
	identity int

	rows       int64
	firstLines []int64
	// watched are the columns with room for more MissingLines.
	watched []*column
}

func newColumns(options job.Dataset) *columns {
	return &columns{options: options, index: map[string]int{}, bound: map[string]string{}, identity: -1}
}

// find returns the position of a column, adding it if it is new.
func (cs *columns) find(line int64, name string) (int, error) {
	if at, ok := cs.index[name]; ok {
		return at, nil
	}
	if len(cs.list) == maxColumns {
		return 0, errTooManyColumns(line)
	}
	name = strings.Clone(name) // or it would keep a whole buffer alive
	c := &column{label: append(record.AppendString(nil, name), ':')}
	c.Name, c.MissingLines = name, slices.Clone(cs.firstLines)
	cs.index[name] = len(cs.list)
	cs.list, cs.names, cs.watched = append(cs.list, c), append(cs.names, name), append(cs.watched, c)
	return len(cs.list) - 1, nil
}

// declare sets the columns of a format that knows them before its first row.
func (cs *columns) declare(line int64, names []string) error {
	for _, name := range names {
		if _, taken := cs.index[name]; taken {
			return errorAt(line, "duplicate column name %s; rename one of them", quote(name))
		}
		if _, err := cs.find(line, name); err != nil {
			return err
		}
	}
	cs.declared = true
	return cs.requireNamed()
}

// wanted lists the column names in the options.
func (cs *columns) wanted() []string {
	names := slices.Sorted(maps.Keys(cs.options.SchemaOverride))
	if cs.options.IdentityField != "" {
		names = append(names, cs.options.IdentityField)
	}
	return names
}

// bind matches the names in the options to the columns seen so far.
func (cs *columns) bind() error {
	if cs.boundAt == len(cs.list) {
		return nil
	}
	cs.boundAt = len(cs.list)
	for _, wanted := range cs.wanted() {
		name, ok := record.FindName(cs.names, wanted)
		if earlier, was := cs.bound[wanted]; was && (!ok || name != earlier) {
			return fmt.Errorf("%q could mean %s or %s; spell the key the same way in every row", wanted, quote(earlier), quote(name))
		}
		if !ok {
			continue
		}
		cs.bound[wanted] = name
		if wanted == cs.options.IdentityField {
			cs.identity = cs.index[name]
		}
		if override, ok := cs.options.SchemaOverride[wanted]; ok {
			cs.list[cs.index[name]].override = override
		}
	}
	return nil
}

// requireNamed fails if the options name a column that there is not.
func (cs *columns) requireNamed() error {
	if err := cs.bind(); err != nil {
		return err
	}
	for _, wanted := range cs.wanted() {
		if _, ok := cs.bound[wanted]; !ok {
			option := "schema_override"
			if wanted == cs.options.IdentityField {
				option = "the identity field"
			}
			return fmt.Errorf("there is no column %q for %s; %s", wanted, option, text.Printable(text.Suggest(wanted, cs.names)))
		}
	}
	return nil
}

func (cs *columns) identityName() string { return cs.bound[cs.options.IdentityField] }

// identityOf returns a row's identity, nil if rows have none, or what is wrong with it.
func (cs *columns) identityOf(cells []cell) (id []byte, fault string) {
	if cs.options.IdentityField == "" {
		return nil, ""
	}
	state := "missing"
	if at := slices.IndexFunc(cells, func(c cell) bool { return c.column == cs.identity }); at >= 0 {
		id = cells[at].value
		switch kind := kindOf(id); {
		case kind == kindNested:
			state = "a list or an object, not a scalar"
		case kind == kindNull || kind == kindString && blank(record.Value(id).Text()):
			state = "empty"
		default:
			return id, ""
		}
	}
	return nil, fmt.Sprintf("the identity field %q is %s; each row needs a text or a number of its own there", cs.options.IdentityField, state)
}

func (cs *columns) appendObject(out []byte, cells []cell) []byte {
	out = append(out, '{')
	for i, c := range cells {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(out, cs.list[c.column].label...), c.value...)
	}
	return append(out, '}')
}

// observe counts a valid row.
func (cs *columns) observe(line int64, cells []cell) {
	cs.rows++
	for _, cell := range cells {
		c, size := cs.list[cell.column], int64(len(cell.value))
		c.kinds |= kindOf(cell.value)
		if isBlankValue(cell.value) {
			c.Blank++
		} else if size > c.MaxChars {
			c.MaxChars = max(c.MaxChars, charsOf(cell.value))
		}
		c.Bytes, c.MaxBytes = c.Bytes+size, max(c.MaxBytes, size)
		c.present, c.lastRow = c.present+1, cs.rows
	}
	if len(cs.firstLines) < maxMissingLines {
		cs.firstLines = append(cs.firstLines, line)
	}
	if len(cells) == len(cs.list) {
		return
	}
	cs.watched = slices.DeleteFunc(cs.watched, func(c *column) bool {
		if c.lastRow != cs.rows && len(c.MissingLines) < maxMissingLines {
			c.MissingLines = append(c.MissingLines, line)
		}
		return len(c.MissingLines) == maxMissingLines
	})
}

func charsOf(value []byte) int64 {
	switch {
	case value[0] != '"':
		return int64(utf8.RuneCount(value))
	case bytes.IndexByte(value, '\\') < 0:
		return int64(utf8.RuneCount(value) - len(`""`))
	}
	return int64(utf8.RuneCountInString(record.Value(value).Text()))
}

func isBlankValue(value []byte) bool {
	if value[0] != '"' {
		return value[0] == 'n'
	}
	// Most texts start with a plain character, and need not be decoded.
	first := value[1]
	return (first <= '"' || first >= 0x7f || first == '\\') && blank(record.Value(value).Text())
}

// filled names the columns that have a value, and not a blank one, in every valid row.
func (cs *columns) filled() (names []string) {
	for _, c := range cs.list {
		if c.Blank == 0 && c.present == cs.rows {
			names = append(names, c.Name)
		}
	}
	return names
}

func (cs *columns) observeObject(line int64, data []byte) {
	var cells []cell
	for _, field := range record.Parse(data) {
		cells = append(cells, cell{cs.index[field.Name], []byte(field.Value)})
	}
	cs.observe(line, cells)
}

// forgetRows undoes every call of observe.
func (cs *columns) forgetRows() {
	cs.rows, cs.firstLines, cs.watched = 0, nil, slices.Clone(cs.list)
	for _, c := range cs.list {
		*c = column{Column: job.Column{Name: c.Name, Logical: c.Logical}, label: c.label, override: c.override}
	}
}

func (cs *columns) summary() []job.Column {
	out := make([]job.Column, len(cs.list))
	for i, c := range cs.list {
		out[i] = c.Column
		out[i].Type, out[i].Missing = c.kinds.typeName(), cs.rows-c.present
		out[i].Nullable = c.kinds&kindNull != 0 || out[i].Missing > 0
		if c.override != "" {
			out[i].Type = c.override
		}
		if c.override != "" || c.Logical == out[i].Type {
			out[i].Logical = ""
		}
	}
	return out
}
