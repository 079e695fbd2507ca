package exports

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// piece is an item, with the elements of its lists that another piece of the same document stands for.
type piece struct {
	*job.Item
	quotes   placed
	repeated map[jsontext.Pointer]bool
}

// piecesOf holds one document's items at a time, since a later piece's correction overrules an earlier piece.
func piecesOf(items iter.Seq2[*job.Item, error], p *pipeline.Pipeline) iter.Seq2[*piece, error] {
	return func(yield func(*piece, error) bool) {
		var document []*piece
		var last int64
		flush := func() bool {
			markRepeated(document, p)
			for _, one := range document {
				if !yield(one, nil) {
					return false
				}
			}
			document = document[:0]
			return true
		}
		for item, err := range items {
			if err != nil {
				yield(nil, err)
				return
			}
			number := gjson.GetBytes(item.Input, job.PieceColumn).Int()
			if (number <= last || !p.HasQuotes() || !gjson.GetBytes(item.Input, job.PieceEndColumn).Exists()) && !flush() {
				return
			}
			document, last = append(document, &piece{Item: item, quotes: quotesOf(p, item.Output, item.Input)}), number
		}
		flush()
	}
}

// markRepeated leaves an element to the piece in which a person has changed or removed it, and otherwise
// to the first that has it. Of elements with the same evidence, as many are repeats as an earlier piece has had.
func markRepeated(document []*piece, p *pipeline.Pipeline) {
	if len(document) < 2 {
		return
	}
	corrector, found := map[string]*piece{}, map[string]int{}
	for _, one := range slices.Backward(document) {
		for _, evidence := range one.corrections(p) {
			corrector[evidence] = one
		}
	}
	for _, one := range document {
		one.repeated = map[jsontext.Pointer]bool{}
		for evidence, alike := range elementsOf(one.Output, one.quotes) {
			for i, e := range alike {
				by := corrector[evidence]
				one.repeated[e.at] = by != one && (by != nil || i < found[evidence])
			}
			found[evidence] = max(found[evidence], len(alike))
		}
	}
}

// corrections lists the evidence of the elements that are not as the model gave them.
func (one *piece) corrections(p *pipeline.Pipeline) (changed []string) {
	if !one.Corrected {
		return nil
	}
	before, after := elementsOf(one.ModelOutput, quotesOf(p, one.ModelOutput, one.Input)), elementsOf(one.Output, one.quotes)
	for _, all := range []elements{before, after} {
		for evidence := range all {
			if !slices.EqualFunc(before[evidence], after[evidence], element.equals) {
				changed = append(changed, evidence)
			}
		}
	}
	return changed
}

// elements are those of all of an output's lists, by their evidence: the list, and the places of their quotes.
type elements map[string][]element

type element struct {
	at  jsontext.Pointer
	raw string
}

func (e element) equals(other element) bool {
	ours, theirs := jsontext.Value(e.raw), jsontext.Value(other.raw)
	return ours.Canonicalize() == nil && theirs.Canonicalize() == nil && slices.Equal(ours, theirs)
}

func elementsOf(output []byte, quotes placed) elements {
	all := elements{}
	all.gather(gjson.ParseBytes(output), "", "", quotes)
	return all
}

// gather returns the places of the quotes in a value. field is its pointer without the indexes.
func (all elements) gather(value gjson.Result, at, field jsontext.Pointer, quotes placed) (places []string) {
	switch q := quotes[at]; {
	case value.IsObject():
		for name, member := range value.ForEach {
			places = append(places, all.gather(member, at.AppendToken(name.Str), field.AppendToken(name.Str), quotes)...)
		}
	case value.IsArray():
		for i, member := range value.Array() {
			memberAt := at.AppendToken(strconv.Itoa(i))
			own := all.gather(member, memberAt, field, quotes)
			// The bare quotes inside an element are its evidence, which it keeps.
			if own != nil && (member.IsObject() || at == field) {
				evidence := fmt.Sprint(field, slices.Sorted(slices.Values(own)))
				all[evidence] = append(all[evidence], element{memberAt, member.Raw})
			}
			places = append(places, own...)
		}
	case q.Column != "":
		places = []string{fmt.Sprintln(field, q.Column, q.Start, q.End)}
	}
	return places
}

// withoutOverlap takes the repeated elements out of the items' answers.
func withoutOverlap(items iter.Seq2[*job.Item, error], p *pipeline.Pipeline) iter.Seq2[*job.Item, error] {
	return func(yield func(*job.Item, error) bool) {
		for one, err := range piecesOf(items, p) {
			if err != nil {
				yield(nil, err)
				return
			}
			if len(one.repeated) > 0 {
				one.Output = []byte(one.distinct(gjson.ParseBytes(one.Output), ""))
			}
			if !yield(one.Item, nil) {
				return
			}
		}
	}
}

func (one *piece) distinct(value gjson.Result, at jsontext.Pointer) string {
	switch {
	case value.IsObject():
		var fields record.Record
		for name, member := range value.ForEach {
			fields = append(fields, record.Field{Name: name.Str, Value: record.Value(one.distinct(member, at.AppendToken(name.Str)))})
		}
		return string(fields.JSON())
	case value.IsArray():
		var kept []string
		for i, member := range value.Array() {
			if memberAt := at.AppendToken(strconv.Itoa(i)); !one.repeated[memberAt] {
				kept = append(kept, one.distinct(member, memberAt))
			}
		}
		return "[" + strings.Join(kept, ",") + "]"
	}
	return value.Raw
}
