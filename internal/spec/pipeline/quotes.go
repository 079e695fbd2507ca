package pipeline

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/quote"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/internal/text"
)

// maxNamedQuotes is how many wrong quotes one message names.
const maxNamedQuotes = 5

// Quote is one of an answer's quotes, with its place.
type Quote struct {
	schema.Quote
	Found bool
	// Column holds it, at Span. It is "" if the quote was not found, or lies within a list or an object.
	Column string
	Span   quote.Span
	// Start and End count the characters of the whole document from 0, and Page is 0 if it has no pages.
	Start, End, Page int
}

// passage is a text of a row.
type passage struct {
	quote.Source
	column string
}

// passages are the texts that a prompt's quotes may come from: those of the columns that it names or, failing
// that, of all. What earlier steps have added is a model's own words, and does not count.
func (p *Prompt) passages(row record.Record) (found []*passage) {
	var add func(column string, value gjson.Result)
	add = func(column string, value gjson.Result) {
		if value.Type == gjson.JSON {
			for _, inner := range value.ForEach {
				add("", inner)
			}
		} else if content := value.String(); strings.TrimSpace(content) != "" {
			found = append(found, &passage{quote.Source{Text: content}, column})
		}
	}
	uses := p.Template.Uses()
	if p.folder != nil {
		uses = []string{"text"}
	}
	namesAny := slices.ContainsFunc(row, func(f record.Field) bool { return slices.Contains(uses, f.Name) })
	for _, field := range row {
		if (!namesAny || slices.Contains(uses, field.Name)) && !slices.Contains(p.Attach, field.Name) {
			add(field.Name, gjson.Parse(string(field.Value)))
		}
	}
	slices.SortStableFunc(found, func(a, b *passage) int { return len(b.Text) - len(a.Text) })
	return found
}

func locate(quotes []schema.Quote, passages []*passage) []Quote {
	type use struct {
		field string
		in    *passage
	}
	located, taken := make([]Quote, len(quotes)), map[use]map[quote.Span]bool{}
	for i, q := range quotes {
		located[i].Quote = q
		for _, in := range passages {
			key := use{q.Field, in}
			span, found := in.Find(q.Text, taken[key])
			if !found {
				continue
			}
			if taken[key] == nil {
				taken[key] = map[quote.Span]bool{}
			}
			taken[key][span], located[i].Found, located[i].Column, located[i].Span = true, true, in.column, span
			break
		}
	}
	return located
}

// Ground returns the fault of an answer whose quotes are not all in its row, which is a JSON object.
// A row that has only attachments, such as a scan, has no text to check them by.
func (p *Prompt) Ground(answer, row []byte) *job.Fault {
	quotes := p.Schema.Quotes(answer)
	if len(quotes) == 0 {
		return nil
	}
	fields := record.Parse(row)
	passages := p.passages(fields)
	if sent, _ := p.Attached(fields.Get); len(passages) == 0 && len(sent.Files) > 0 {
		return nil
	}
	var wrong []string
	for _, q := range locate(quotes, passages) {
		if !q.Found {
			wrong = append(wrong, strings.TrimSpace(fmt.Sprintf("%s %q", q.Pointer, text.Clip(q.Text, 120))))
		}
	}
	if wrong == nil {
		return nil
	}
	return &job.Fault{Code: job.Ungrounded, Message: "a quote must be one unbroken passage, copied word for word, and the text does not have: " + text.List(wrong, maxNamedQuotes)}
}

// HasQuotes says whether an item's output may hold any.
func (p *Pipeline) HasQuotes() bool {
	return slices.ContainsFunc(p.Prompts, func(step *Step) bool { return step.Prompt.Schema.HasQuotes() })
}

// Quotes places those of an item's output. They are sought anew and never stored, so they follow a correction, and an answer that another piece reuses.
func (p *Pipeline) Quotes(output, input []byte) (all []Quote) {
	if len(output) == 0 || !p.HasQuotes() {
		return nil
	}
	row := record.Parse(input)
	for _, step := range slices.Backward(p.Prompts) {
		answer, prefix := output, ""
		if step.SaveAs != "" {
			saved, _ := record.Parse(output).Get(step.SaveAs)
			answer, prefix = []byte(saved), string(jsontext.Pointer("").AppendToken(step.SaveAs))
		}
		later := all
		for _, q := range locate(step.Prompt.Schema.Quotes(answer), step.Prompt.passages(row)) {
			if q.Pointer = prefix + q.Pointer; !slices.ContainsFunc(later, func(other Quote) bool { return other.Pointer == q.Pointer }) {
				all = append(all, q)
			}
		}
	}
	countPlaces(all, row)
	return all
}

// countPlaces turns spans of a row's texts into characters and pages of the whole document.
func countPlaces(quotes []Quote, row record.Record) {
	number := func(name string) int {
		value, _ := row.Get(name)
		n, _ := strconv.Atoi(string(value))
		return n
	}
	ordered := make([]*Quote, 0, len(quotes))
	for i := range quotes {
		if quotes[i].Column != "" {
			ordered = append(ordered, &quotes[i])
		}
	}
	slices.SortFunc(ordered, func(a, b *Quote) int { return cmp.Or(cmp.Compare(a.Column, b.Column), a.Span.From-b.Span.From) })
	var column, content string
	var at, start, page int
	for _, q := range ordered {
		if q.Column != column {
			value, _ := row.Get(q.Column)
			column, content, at, start, page = q.Column, value.Text(), 0, 0, 0
			// The column that was split is the one with the piece's length.
			if from := number(job.PieceStartColumn); utf8.RuneCountInString(content) == number(job.PieceEndColumn)-from {
				start, page = from, number(job.PiecePageColumn)
			} else if strings.Contains(content, job.PageEnd) {
				page = 1
			}
		}
		passed := content[at:q.Span.From]
		if at, start = q.Span.From, start+utf8.RuneCountInString(passed); page > 0 {
			page += strings.Count(passed, job.PageEnd)
		}
		q.Start, q.End, q.Page = start, start+utf8.RuneCountInString(content[at:q.Span.To]), page
	}
}

// OutputShape describes an item's output down to the elements of its lists.
func (p *Pipeline) OutputShape() *schema.Shape {
	whole := schema.ShapeOf(p.OutputSchema())
	if p.Single {
		return whole
	}
	for _, step := range p.Steps {
		own := schema.ShapeOf(step.OutputSchema)
		added := own.Fields
		if own.Name = step.SaveAs; step.SaveAs != "" {
			added = []*schema.Shape{own}
		}
		for _, field := range added {
			if known := whole.Field(field.Name); known != nil {
				known.Quote, known.Element = known.Quote || field.Quote, cmp.Or(field.Element, known.Element)
			}
		}
	}
	return whole
}
