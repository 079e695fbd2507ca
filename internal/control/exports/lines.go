package exports

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tranche/tranche/internal/data/export"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/internal/text"
)

// maxRepeatedBytes is the size of the longest input value that each of an item's lines has.
const maxRepeatedBytes = 1000

var placeSuffixes = [...]string{"_start", "_end", "_page"}

// lines turns items into the lines of an export: it adds the places of quotes, and gives each element of a list a line.
type lines struct {
	output *schema.Shape
	// list is the field to explode, the output itself, or nil.
	list *schema.Shape
	// documents says that the input's text is a file's.
	documents bool
}

// inLines changes a table's items and schema to match.
func inLines(t export.Table, p *pipeline.Pipeline, explode string, documents bool, read pieceReader) (_ export.Table, err error) {
	l := &lines{output: p.OutputShape(), documents: documents}
	if l.list, err = listNamed(l.output, explode); err != nil {
		return t, err
	}
	if l.list == nil {
		read = singly(p)
	}
	if l.list != nil || slices.ContainsFunc(l.output.Fields, func(f *schema.Shape) bool { return f.Quote }) {
		t.OutputSchema, t.Items = l.schema(t.OutputSchema), l.of(read(t.Items))
	}
	return t, nil
}

func listNamed(output *schema.Shape, name string) (*schema.Shape, error) {
	if name == "" {
		return nil, nil
	}
	var lists []string
	for _, field := range output.Fields {
		if field.Element != nil {
			lists = append(lists, field.Name)
		}
	}
	for _, wanted := range []string{name, strings.TrimPrefix(name, "output_")} {
		if found, ok := record.FindName(lists, wanted); ok {
			return output.Field(found), nil
		}
	}
	switch {
	case output.Element != nil && name == "output":
		return output, nil
	case output.Element != nil:
		lists = []string{"output"}
	case lists == nil:
		return nil, problem.New(problem.Usage, "`--explode FIELD` needs a list in the answer, and its schema has none; ask for one, as in 'items: [{name, amount: number}]'")
	}
	return nil, problem.New(problem.Usage, "`--explode FIELD`: the answer has no list %q; %s", name, text.Printable(text.Suggest(name, lists)))
}

// nameOf is the name that an element's field gets, which must not be that of one of the answer's own.
func (l *lines) nameOf(field string) string {
	for l.output.Field(field) != nil && l.output.Field(field) != l.list {
		field = l.list.Name + "_" + field
	}
	return field
}

// wholeName is the name of an element that is no object.
func (l *lines) wholeName() string { return cmp.Or(l.list.Name, "value") }

// placeName likewise keeps a quote's place apart from a field that the user has named so.
func (l *lines) placeName(field, suffix string) string {
	name := field + suffix
	for l.output.Field(name) != nil || l.list != nil && l.list.Element.Field(name) != nil {
		name += "_2"
	}
	return name
}

func (l *lines) schema(whole []byte) []byte {
	var properties record.Record
	declare := func(name string, shape *schema.Shape) {
		if properties.Set(name, "{}"); shape.Type != "json" {
			properties.Set(name, record.Value(`{"type":["`+shape.Type+`","null"]}`))
		}
		for _, suffix := range placeSuffixes {
			if shape.Quote {
				properties.Set(l.placeName(name, suffix), `{"type":["integer","null"]}`)
			}
		}
	}
	declareElement := func() {
		for _, field := range l.list.Element.Fields {
			declare(l.nameOf(field.Name), field)
		}
		if l.list.Element.Fields == nil {
			declare(l.wholeName(), l.list.Element)
		}
	}
	for _, field := range schema.ShapeOf(whole).Fields {
		if field = cmp.Or(l.output.Field(field.Name), field); field == l.list {
			declareElement()
		} else {
			declare(field.Name, field)
		}
	}
	if l.list == l.output {
		declareElement()
	}
	return []byte(`{"type":"object","properties":` + string(properties.JSON()) + `}`)
}

func (l *lines) of(pieces iter.Seq2[*piece, error]) iter.Seq2[*job.Item, error] {
	return func(yield func(*job.Item, error) bool) {
		for item, err := range pieces {
			if err != nil {
				yield(nil, err)
				return
			}
			line := *item.Item
			for i, output := range l.outputs(item) {
				if line.Output = output; i == 1 {
					l.continuing(&line)
				}
				if !yield(new(line), nil) {
					return
				}
			}
		}
	}
}

// continuing takes from a later line what only an item's first has: its long values, and its spending, so that sums are right.
func (l *lines) continuing(line *job.Item) {
	input := record.Parse(line.Input)
	for i, field := range input {
		if len(field.Value) > maxRepeatedBytes || l.documents && field.Name == "text" {
			input[i].Value = record.Null
		}
	}
	line.Input, line.ModelOutput = input.JSON(), nil
	if line.Usage = (job.Usage{CostUSD: line.Usage.CostUSD}); line.Usage.CostUSD != nil {
		line.Usage.CostUSD = new(price.USD)
	}
}

// placed holds an item's quotes by where they are in its output.
type placed map[jsontext.Pointer]pipeline.Quote

func quotesOf(p *pipeline.Pipeline, output, input []byte) placed {
	quotes := placed{}
	for _, q := range p.Quotes(output, input) {
		quotes[jsontext.Pointer(q.Pointer)] = q
	}
	return quotes
}

// add appends a field and, if it is a quote that was found, its place.
func (l *lines) add(to *record.Record, name string, value record.Value, q pipeline.Quote) {
	*to = append(*to, record.Field{Name: name, Value: value})
	for i, number := range [...]int{q.Start, q.End, q.Page} {
		if isPage := i == 2; q.Column != "" && (!isPage || number > 0) {
			*to = append(*to, record.Field{Name: l.placeName(name, placeSuffixes[i]), Value: record.Value(strconv.Itoa(number))})
		}
	}
}

// outputs returns that of each of an item's lines, of which there is at least one.
func (l *lines) outputs(item *piece) (outputs [][]byte) {
	fields := record.Parse(item.Output)
	if len(item.Output) == 0 || fields == nil && l.list != l.output {
		return [][]byte{item.Output}
	}
	var shared record.Record
	list, listAt := record.Value(item.Output), jsontext.Pointer("")
	if l.list != l.output {
		list = ""
	}
	for _, field := range fields {
		if at := jsontext.Pointer("").AppendToken(field.Name); l.list != nil && l.output.Field(field.Name) == l.list {
			list, listAt = field.Value, at
		} else {
			l.add(&shared, field.Name, item.distinct(field.Value, at), item.quotes[at])
		}
	}
	for _, e := range item.members(list, listAt) {
		line := slices.Clone(shared)
		if !e.value.IsObject() {
			l.add(&line, l.wholeName(), e.piece.distinct(record.Value(e.value.Raw), e.at), e.piece.quotes[e.at])
		}
		for _, field := range record.Parse([]byte(e.value.Raw)) {
			at := e.at.AppendToken(field.Name)
			l.add(&line, l.nameOf(field.Name), e.piece.distinct(field.Value, at), e.piece.quotes[at])
		}
		outputs = append(outputs, line.JSON())
	}
	if outputs == nil {
		return [][]byte{shared.JSON()}
	}
	return outputs
}

// counting counts the lines of the last pass over a table.
func counting(items iter.Seq2[*job.Item, error], count *int64) iter.Seq2[*job.Item, error] {
	return func(yield func(*job.Item, error) bool) {
		*count = 0
		for item, err := range items {
			if *count++; !yield(item, err) {
				return
			}
		}
	}
}
