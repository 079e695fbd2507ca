package results

import (
	"cmp"
	"context"
	"slices"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// LabelCounts is how many of some items have each label. Corrections count in place of the model's answers.
type LabelCounts struct {
	Rows      int64 `json:"rows"`
	Reviewed  int64 `json:"reviewed"`
	Corrected int64 `json:"corrected"`
	// HasConfidence says whether any of them has one.
	HasConfidence bool `json:"has_confidence"`
	// Fields has the closed ones. An answer with no fields is called output.
	Fields map[string]*FieldCounts `json:"fields"`
	// InOrder has the same, as the schema lists them.
	InOrder []*FieldCounts `json:"-"`
}

// FieldCounts counts the rows with each of a closed field's choices. A list counts once for each of its elements.
type FieldCounts struct {
	Name   string           `json:"-"`
	Counts map[string]int64 `json:"counts"`
	// Ranked has the same, the commonest first.
	Ranked []LabelCount `json:"-"`
}

// LabelCount is one label, with the condition that finds its rows.
type LabelCount struct {
	Label, Where string
	Rows         int64
}

// Count says how many items a query chooses, on all its pages. For a state or one label it takes the same time at any size.
func (s *Service) Count(ctx context.Context, id string, q Query) (count int64, _ error) {
	sel, err := s.selection(ctx, id, q.whole())
	if err != nil {
		return 0, err
	}
	if count, known := sel.knownCount(); known {
		return count, nil
	}
	err = sel.each(ctx, func(*ledger.Item) { count++ })
	return count, err
}

func (q Query) whole() Query {
	q.After, q.Limit, q.Order = 0, 0, ""
	return q
}

func (sel *selection) each(ctx context.Context, visit func(*ledger.Item)) error {
	items, err := sel.items(ctx)
	if err != nil {
		return err
	}
	for item, err := range items {
		if err != nil {
			return err
		}
		visit(item)
	}
	return nil
}

// CountLabels counts the labels of the items that a query chooses. For all of them it takes the same time at any size.
func (s *Service) CountLabels(ctx context.Context, id string, q Query) (*LabelCounts, error) {
	sel, err := s.selection(ctx, id, q.whole())
	if err != nil {
		return nil, err
	}
	counts, rowsWith := &LabelCounts{Fields: map[string]*FieldCounts{}}, map[ledger.Term]int64{}
	answers := sel.pipeline.Answers()
	if closed := answers.Closed(); q.whole() == (Query{}) && sel.loadIndex(ctx) == nil {
		counts.Rows, counts.HasConfidence = sel.batch.Counts.Total, sel.index.HasConfidence()
		for _, counted := range sel.index.Terms {
			rowsWith[counted.Term] = counted.Rows
		}
	} else {
		err = sel.each(ctx, func(item *ledger.Item) {
			counts.Rows, counts.HasConfidence = counts.Rows+1, counts.HasConfidence || hasConfidence(item)
			for _, term := range item.Terms(closed) {
				rowsWith[term]++
			}
		})
	}
	counts.Reviewed, counts.Corrected = rowsWith[ledger.ReviewedTerm], rowsWith[ledger.CorrectedTerm]
	for _, field := range answers.Fields {
		if field.Choices != nil {
			counted := countField(field, rowsWith)
			counts.Fields[counted.Name], counts.InOrder = counted, append(counts.InOrder, counted)
		}
	}
	return counts, err
}

func countField(field pipeline.AnswerField, rowsWith map[ledger.Term]int64) *FieldCounts {
	counted := &FieldCounts{Name: field.Title(), Counts: map[string]int64{}}
	for _, label := range append(slices.Clone(field.Choices), record.Null) {
		if rows := rowsWith[ledger.Term{Field: field.Name, Label: label}]; rows > 0 || label != record.Null {
			counted.Counts[label.Text()] += rows
			counted.Ranked = append(counted.Ranked, LabelCount{label.Text(), Having(field, label), rows})
		}
	}
	slices.SortStableFunc(counted.Ranked, func(a, b LabelCount) int { return cmp.Compare(b.Rows, a.Rows) })
	return counted
}
