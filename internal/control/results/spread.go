package results

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/internal/text"
)

const (
	maxSpreads = 4
	maxShares  = 8
)

// Spread is how the answers in one field divide. Free text has none.
type Spread struct {
	// Field is "" for an answer that has no fields.
	Field string
	// Answers counts the values, a list's one by one, and Other those in none of the Shares.
	Answers int64
	Other   int64
	Shares  []Share
}

// Share counts the answers with one value, or in one range of numbers.
type Share struct {
	Value string
	Count int64
	// Where is the condition that finds its rows, or "" if there is none.
	Where string
}

// countedRows holds the counts of the rows up to one before which nothing more can happen, short of a command.
type countedRows struct {
	mu sync.Mutex
	// redone is the revision of the last retry or rewind, and changes counts the corrections' changes.
	redone, changes, through int64
	counts                   answerCounts
}

// spreads counts every answer. It reads only the rows that were not yet settled when it last looked.
func (s *Service) spreads(ctx context.Context, b *ledger.Batch, outputSchema []byte) ([]Spread, error) {
	history, err := s.Store.History(ctx, b)
	if err != nil {
		return nil, err
	}
	stored, _ := s.counted.LoadOrStore(b.UID, &countedRows{})
	known := stored.(*countedRows)
	known.mu.Lock()
	defer known.mu.Unlock()
	for _, event := range history {
		if (event.Action == job.Retry || event.Action == job.Rewind) && event.Revision > known.redone {
			known.redone, known.through, known.counts = event.Revision, 0, nil
		}
	}
	if b.Review.Changes != known.changes {
		known.changes, known.through, known.counts = b.Review.Changes, 0, nil
	}
	unsettled, err := s.Store.FirstUnfinished(ctx, b)
	if err != nil {
		return nil, err
	}
	switch {
	case b.Counts.Unfinished() == 0:
		unsettled = b.Counts.Total + 1
	case b.Counts.Waiting > 0 || b.Settings.UsesBatchAPI():
		unsettled = 0 // Rows come back from a provider's batch in any order.
	}
	counts, through := known.counts.clone(), max(unsettled-1, known.through)
	if err := s.countResults(ctx, b, known.through, through, &counts); err != nil {
		return nil, err
	}
	known.through, known.counts = through, counts.clone()
	if err := s.countResults(ctx, b, through, b.Counts.Total, &counts); err != nil {
		return nil, err
	}
	return counts.spreads(outputSchema), nil
}

// countResults counts the results after one row and through another.
func (s *Service) countResults(ctx context.Context, b *ledger.Batch, after, through int64, counts *answerCounts) error {
	if through <= after {
		return nil
	}
	for item, err := range s.Store.Items(ctx, b, ledger.Filter{After: after, Through: through, ResultsOnly: true}) {
		if err != nil {
			return err
		}
		counts.add(item.Result())
	}
	return nil
}

func (c answerCounts) spreads(outputSchema []byte) []Spread {
	all, properties := []Spread{}, gjson.GetBytes(outputSchema, "properties").Map()
	for _, field := range c {
		isChoice := properties[field.name].Get("enum").Exists() || properties[field.name].Get("items.enum").Exists()
		if spread := field.spread(isChoice); len(spread.Shares) > 0 && len(all) < maxSpreads {
			all = append(all, spread)
		}
	}
	return all
}

func (f *fieldCounts) spread(isChoice bool) Spread {
	spread, counts := Spread{Field: f.name, Answers: f.answers}, map[string]int64{}
	var numbers int64
	for number, count := range f.numbers {
		counts[strconv.FormatFloat(number, 'f', -1, 64)], numbers = count, numbers+count
	}
	for value, count := range f.values {
		counts[value] += count
	}
	numeric := 2*numbers > f.answers
	switch {
	case numeric && len(counts) > maxShares:
		spread.Shares = f.ranges()
	case numeric || isChoice || !f.freeText && 2*int64(len(counts)) <= f.answers:
		order := func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) }
		if numeric {
			order = func(a, b string) int {
				return cmp.Or(cmp.Compare(gjson.Parse(a).Num, gjson.Parse(b).Num), cmp.Compare(a, b))
			}
		}
		for _, value := range slices.SortedFunc(maps.Keys(counts), order)[:min(len(counts), maxShares)] {
			spread.Shares = append(spread.Shares, Share{text.Line(value, 80), counts[value], Having(pipeline.AnswerField{Field: schema.Field{Name: f.name}, IsList: f.isList}, f.literal(value))})
		}
	}
	spread.Other = spread.Answers
	for _, share := range spread.Shares {
		spread.Other -= share.Count
	}
	return spread
}

// literal is a counted value as a condition spells it.
func (f *fieldCounts) literal(value string) record.Value {
	if f.hasText && f.values[value] > 0 && value != string(record.Null) {
		return record.String(value)
	}
	return record.Value(value)
}

// ranges counts numbers in bands of equal width.
func (f *fieldCounts) ranges() []Share {
	sorted := slices.Sorted(maps.Keys(f.numbers))
	low, high := sorted[0], sorted[len(sorted)-1]
	shares, width := make([]Share, maxShares), cmp.Or((high-low)/maxShares, 1)
	bound := func(i int) string { return fmt.Sprint(roundTo4(low + float64(i)*width)) }
	least, most := map[int]float64{}, map[int]float64{}
	for _, number := range sorted {
		i := min(int((number-low)/width), maxShares-1)
		if shares[i].Count == 0 {
			least[i] = number
		}
		shares[i].Count, most[i] = shares[i].Count+f.numbers[number], number
	}
	for i := range shares {
		if shares[i].Value = bound(i) + " to " + bound(i+1); shares[i].Count > 0 && !f.isList {
			shares[i].Where = fmt.Sprintf("%[1]s >= %[2]s and %[1]s <= %[3]s", pathTo("output", f.name),
				strconv.FormatFloat(least[i], 'f', -1, 64), strconv.FormatFloat(most[i], 'f', -1, 64))
		}
	}
	return shares
}
