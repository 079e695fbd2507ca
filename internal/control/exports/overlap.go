package exports

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// overlap knows an element of a list that an earlier piece of the same document has had, by the places of its quotes.
type overlap struct {
	found     map[string]int
	lastPiece int64
}

// moveTo takes the items in their order.
func (o *overlap) moveTo(item *job.Item) {
	piece := gjson.GetBytes(item.Input, job.PieceColumn).Int()
	if o.found == nil || piece <= o.lastPiece || !gjson.GetBytes(item.Input, job.PieceEndColumn).Exists() {
		o.found = map[string]int{}
	}
	o.lastPiece = piece
}

// unseen yields a list's elements with their indexes. Of those with the same evidence, as many are left out as an earlier piece has had.
func (o *overlap) unseen(list record.Value, at jsontext.Pointer, quotes placed) iter.Seq2[int, gjson.Result] {
	return func(yield func(int, gjson.Result) bool) {
		evidence, own := evidenceOf(quotes, at), map[string]int{}
		for i, element := range gjson.Parse(string(list)).Array() {
			if places := evidence[strconv.Itoa(i)]; places != "" {
				places += string(at)
				if own[places]++; own[places] <= o.found[places] {
					continue
				}
				o.found[places]++
			}
			if !yield(i, element) {
				return
			}
		}
	}
}

// without returns a list less what earlier pieces have had, and any other value as it is.
func (o *overlap) without(value record.Value, at jsontext.Pointer, quotes placed) record.Value {
	if !strings.HasPrefix(string(value), "[") {
		return value
	}
	var kept []string
	for _, element := range o.unseen(value, at, quotes) {
		kept = append(kept, element.Raw)
	}
	return record.Value("[" + strings.Join(kept, ",") + "]")
}

// withoutOverlap leaves each element in the answer of the first piece that had it.
func withoutOverlap(items iter.Seq2[*job.Item, error], p *pipeline.Pipeline) iter.Seq2[*job.Item, error] {
	return func(yield func(*job.Item, error) bool) {
		var o overlap
		for item, err := range items {
			if err == nil {
				o.moveTo(item)
				item.Output = o.outputOf(item, p)
			}
			if !yield(item, err) {
				return
			}
		}
	}
}

func (o *overlap) outputOf(item *job.Item, p *pipeline.Pipeline) []byte {
	if o.lastPiece == 0 || len(item.Output) == 0 {
		return item.Output
	}
	quotes, fields := quotesOf(p, item), record.Parse(item.Output)
	if fields == nil {
		return []byte(o.without(record.Value(item.Output), "", quotes))
	}
	for i, field := range fields {
		fields[i].Value = o.without(field.Value, jsontext.Pointer("").AppendToken(field.Name), quotes)
	}
	return fields.JSON()
}

// evidenceOf spells out the places of each element's quotes, by the element's index.
func evidenceOf(quotes placed, list jsontext.Pointer) map[string]string {
	evidence := map[string]string{}
	for _, at := range slices.Sorted(maps.Keys(quotes)) {
		if within, found := strings.CutPrefix(string(at), string(list)+"/"); found && quotes[at].Column != "" {
			index, _, _ := strings.Cut(within, "/")
			evidence[index] += fmt.Sprintln(quotes[at].Column, quotes[at].Start, quotes[at].End)
		}
	}
	return evidence
}
