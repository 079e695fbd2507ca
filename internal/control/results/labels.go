package results

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/internal/text"
)

// answerReader reads the answer and the gold value of a batch's items.
type answerReader struct {
	batch *ledger.Batch
	plan  *job.Plan
	// field is "" for the whole output, and gold is "" if there is no such column.
	field, gold string
	// verdicts are by row, and nil unless corrections are the gold.
	verdicts map[int64]verdict
}

func (s *Service) answerReader(ctx context.Context, id, field, gold string, peers ...string) (*answerReader, error) {
	b, p, err := s.Batches.Load(ctx, id)
	if err != nil {
		return nil, err
	}
	l := &answerReader{batch: b, plan: p.Plan, field: field, gold: gold}
	if b.Kind.Rules().NeedsProgram {
		return l, nil // Only its program knows the record's fields.
	}
	fields, closed := schema.Fields(p.OutputSchema())
	var names []string
	for _, known := range fields {
		names = append(names, known.Name)
	}
	switch name, found := record.FindName(names, field); {
	case found:
		l.field = name
	case field == "" && len(names) == 1:
		l.field = names[0]
	case field == "":
	case fields == nil && field == "output":
		l.field = ""
	case fields == nil:
		return nil, problem.New(problem.Usage, "the answers of batch %s have no fields, so there is no %q; leave `--field` out", b.ID, field)
	case closed || !p.Single:
		return nil, problem.New(problem.Usage, "the answers of batch %s have no field %q; %s", b.ID, field, text.Suggest(field, names))
	}
	if gold == "" {
		return l, nil
	}
	if l.field == "" && len(names) > 1 {
		return nil, problem.New(problem.Usage, "say which field of the answers to score, with `--field`: %s", text.List(names, 20))
	}
	return l, s.findGold(ctx, l, append([]string{id}, peers...))
}

func isFinished(item *ledger.Item) bool {
	return item.State == job.ItemSucceeded || item.State == job.ItemFailed
}

// answer is the model's own, and "" for an item that failed.
func (l *answerReader) answer(item *ledger.Item) record.Value {
	return ledger.FieldOf(item.ModelResult(), l.field)
}

// canonical drops the differences that tables bring about: spaces around a
// value, letter case, the quotes of a text cell, and the order of an object's fields.
func canonical(value record.Value) string {
	if fields := record.Parse([]byte(value)); len(fields) > 1 {
		slices.SortFunc(fields, func(a, b record.Field) int { return strings.Compare(a.Name, b.Name) })
		value = record.Value(fields.JSON())
	}
	plain := strings.ToLower(strings.TrimSpace(value.Text()))
	// A spreadsheet writes 3 as 3.0. Other digits stay, since codes such as 007 and 1.10 are not numbers.
	if whole, decimals, _ := strings.Cut(plain, "."); strings.Trim(decimals, "0") == "" && decimals != "" {
		if _, err := strconv.ParseInt(whole, 10, 64); err == nil {
			return whole
		}
	}
	return plain
}

// agree says whether two values are the same label. A failed item's agrees with none.
func agree(a, b record.Value) bool {
	if a == "" || b == "" {
		return false
	}
	if a[0] != '"' || b[0] != '"' {
		x, errX := strconv.ParseFloat(strings.TrimSpace(a.Text()), 64)
		y, errY := strconv.ParseFloat(strings.TrimSpace(b.Text()), 64)
		if errX == nil && errY == nil && x == y && x > -1<<53 && x < 1<<53 {
			return true
		}
	}
	return canonical(a) == canonical(b)
}

// Scorable names the fields of a batch's answers, and the columns that they could be scored against.
func (s *Service) Scorable(ctx context.Context, id string) (fields, columns []string, err error) {
	b, p, err := s.Batches.Load(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	declared, _ := schema.Fields(p.OutputSchema())
	for _, field := range declared {
		fields = append(fields, field.Name)
	}
	d, err := s.Store.DatasetOf(ctx, b)
	if err != nil {
		return nil, nil, err
	}
	if columns = d.ColumnNames(); b.Review.Changes > 0 && !slices.Contains(columns, CorrectionsAsGold) {
		columns = slices.Insert(columns, 0, CorrectionsAsGold)
	}
	return fields, columns, nil
}
