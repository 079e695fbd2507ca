package export

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/logical"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/schema"
)

// maxUndeclared is how many fields that no schema declares get a column each.
const maxUndeclared = 256

// column is one column of a flat table.
type column struct {
	name string
	// slot numbers the columns in the order they were found.
	slot      int
	fromInput bool
	valueType
}

// section is the columns that the input or the output is spread over.
type section struct {
	name, prefix string
	// spread says that an object's fields get columns, and grows that new fields do too.
	spread, grows bool
	fields        []*column
	byField       map[string]*column
	undeclared    int
	// whole holds a value that is not spread, or the fields that got no column.
	whole *column
}

// layout assigns the parts of items to columns.
type layout struct {
	input, output, confidence section
	item                      []*column
	slots                     int
	scratch                   []byte
}

func newLayout(t Table) *layout {
	l := &layout{
		input:      section{name: "input", spread: true, grows: len(t.Columns) == 0, byField: map[string]*column{}},
		output:     section{name: "output", prefix: "output_", spread: true, grows: true, byField: map[string]*column{}},
		confidence: section{prefix: "confidence_", byField: map[string]*column{}},
	}
	for _, c := range t.Columns {
		l.addField(&l.input, c.Name, c.Type).source.Type = logical.Parse(c.Logical)
	}
	if t.OutputSchema != nil {
		fields, _ := schema.Fields(t.OutputSchema)
		for _, field := range fields {
			l.addField(&l.output, field.Name, field.Type)
		}
		l.output.spread = fields != nil || gjson.GetBytes(t.OutputSchema, "type").Str == "object"
	}
	for _, name := range t.Confidences {
		l.addField(&l.confidence, name, "number")
	}
	for _, field := range itemFields {
		l.item = append(l.item, l.newColumn(field.name, field.typeName))
	}
	return l
}

func (l *layout) newColumn(name, declared string) *column {
	l.slots++
	return &column{name: name, slot: l.slots - 1, valueType: valueType{declared: declared}}
}

func (l *layout) addField(s *section, name, declared string) *column {
	c := l.newColumn(s.prefix+name, declared)
	c.fromInput = s == &l.input
	s.fields, s.byField[name] = append(s.fields, c), c
	return c
}

func (l *layout) wholeColumn(s *section) *column {
	if s.whole == nil {
		s.whole = l.newColumn(s.name, "")
	}
	return s.whole
}

// split calls put with each of an item's values but the nulls. A value lasts
// only for that call.
func (l *layout) split(item *job.Item, put func(*column, []byte)) {
	observe := func(c *column, value []byte) {
		if len(value) > 0 && value[0] != 'n' {
			c.observe(value)
			put(c, value)
		}
	}
	l.splitSection(&l.input, item.Input, observe)
	l.splitSection(&l.output, item.Output, observe)
	for name, sure := range item.Confidence {
		if l.confidence.byField[name] == nil {
			l.addField(&l.confidence, name, "number")
		}
		l.scratch = appendFloat(l.scratch[:0], sure)
		observe(l.confidence.byField[name], l.scratch)
	}
	for i, field := range itemFields {
		l.scratch = field.appendValue(l.scratch[:0], item)
		observe(l.item[i], l.scratch)
	}
}

func (l *layout) splitSection(s *section, value []byte, put func(*column, []byte)) {
	if len(value) == 0 || value[0] == 'n' {
		return
	}
	if !s.spread || value[0] != '{' {
		put(l.wholeColumn(s), value)
		return
	}
	var rest record.Record
	gjson.ParseBytes(value).ForEach(func(name, field gjson.Result) bool {
		c := s.byField[name.Str]
		if c == nil && s.grows && s.undeclared < maxUndeclared {
			c = l.addField(s, name.Str, "")
			s.undeclared++
		}
		if c != nil {
			put(c, value[field.Index:field.Index+len(field.Raw)])
		} else {
			rest = append(rest, record.Field{Name: name.Str, Value: record.Value(field.Raw)})
		}
		return true
	})
	if rest != nil {
		put(l.wholeColumn(s), rest.JSON())
	}
}

// columns returns every column found, in the order they are written.
func (l *layout) columns() []*column {
	if len(l.output.fields) == 0 {
		l.wholeColumn(&l.output)
	}
	slices.SortFunc(l.confidence.fields, func(a, b *column) int { return strings.Compare(a.name, b.name) })
	// What is left over of the input, which is the remains of invalid rows, goes
	// last so that the other columns are where they always are.
	all := slices.Concat(l.input.fields, l.output.fields, []*column{l.output.whole}, l.confidence.fields, l.item, []*column{l.input.whole})
	if len(l.input.fields) == 0 {
		all = append([]*column{l.input.whole}, all[:len(all)-1]...)
	}
	return slices.DeleteFunc(all, func(c *column) bool { return c == nil })
}
