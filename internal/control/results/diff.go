package results

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"iter"
	"slices"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

const maxMoves = 500

// Diff is what changed from one batch to another. It is of the models' own answers, and leaves corrections out.
type Diff struct {
	Before string `json:"before_batch_id"`
	After  string `json:"after_batch_id"`
	// Field is "" where whole answers are compared.
	Field      string           `json:"field"`
	Gold       string           `json:"gold"`
	Definition []job.Difference `json:"definition"`
	// Compared counts the rows that both have finished, and Changed those of them whose answers differ.
	Compared int64 `json:"compared_rows"`
	Changed  int64 `json:"changed_rows"`
	// Fixed and Broken count the changed rows that became right, and wrong.
	Fixed  int64 `json:"fixed_rows"`
	Broken int64 `json:"broken_rows"`
	// ByField counts the rows in which each field differs, where whole answers are compared.
	ByField map[string]int64 `json:"changed_by_field"`
	// Moves counts the rows that went from one value to another, the commonest first, where one field is compared.
	Moves []*Move `json:"moves"`
	// Rows are a page of the changed ones, and Next is where the next page starts after, or 0.
	Rows []ChangedRow `json:"rows"`
	Next int64        `json:"next"`
}

// Move counts the rows with one answer before and another after.
type Move struct {
	Before string `json:"before"`
	After  string `json:"after"`
	Count  int64  `json:"count"`
}

// ChangedRow is a row of the later batch, with both whole answers. That of a row that failed is null.
type ChangedRow struct {
	Row    int64           `json:"row"`
	Key    string          `json:"item_key"`
	ID     json.RawMessage `json:"id"`
	Input  json.RawMessage `json:"input"`
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
	Gold   json.RawMessage `json:"gold,omitempty"`
	// Outcome is "fixed", "broken" or "wrong" where there is a gold value.
	Outcome string `json:"outcome,omitempty"`
}

// DiffQuery says what to compare, and which of the changed rows to list. A Limit of 0 lists all.
type DiffQuery struct {
	Field, Gold string
	// LaterField is the later batch's name for the Field, if it has another.
	LaterField string
	After      int64
	Limit      int
}

// Diff compares two batches. If they ran on different data, rows are matched by their keys.
func (s *Service) Diff(ctx context.Context, beforeID, afterID string, q DiffQuery) (*Diff, error) {
	if beforeID == afterID {
		return nil, problem.New(problem.Usage, "name two different batches; see them with: `tranche list`")
	}
	after, err := s.answerReader(ctx, afterID, cmp.Or(q.LaterField, q.Field), q.Gold, beforeID)
	if err != nil {
		return nil, err
	}
	before, err := s.answerReader(ctx, beforeID, q.Field, "")
	if err != nil {
		return nil, err
	}
	if q.Field == "" && (before.field == "") != (after.field == "") && q.Gold == "" {
		before.field, after.field = "", ""
	} else if q.Field == "" && before.field == "" {
		before.field = after.field
	}
	d := &Diff{
		Before: beforeID, After: afterID, Field: after.field, Gold: after.gold, ByField: map[string]int64{}, Moves: []*Move{}, Rows: []ChangedRow{},
		Definition: before.plan.Contrast(before.batch.DatasetVersionID, after.plan, after.batch.DatasetVersionID),
	}
	for pair, err := range s.pairItems(ctx, before, after) {
		if err != nil {
			return nil, err
		}
		if !isFinished(pair[0]) || !isFinished(pair[1]) {
			continue
		}
		d.Compared++
		was, now := before.answer(pair[0]), after.answer(pair[1])
		if isSame(was, now) {
			continue
		}
		row := d.count(pair, was, now, after.goldOf(pair[1]))
		switch {
		case row.Row <= q.After:
		case q.Limit == 0 || len(d.Rows) < q.Limit:
			d.Rows = append(d.Rows, row)
		default:
			d.Next = d.Rows[len(d.Rows)-1].Row
		}
	}
	slices.SortStableFunc(d.Moves, func(a, b *Move) int { return cmp.Compare(b.Count, a.Count) })
	return d, nil
}

// isSame ignores only how JSON is written: the order of an object's fields, and a number's zeros.
func isSame(a, b record.Value) bool { return a == b || a != "" && b != "" && record.Equal(a, b) }

func (d *Diff) count(pair []*ledger.Item, was, now, gold record.Value) ChangedRow {
	d.Changed++
	item := pair[1]
	row := ChangedRow{Row: item.Number, Key: hex.EncodeToString(item.Key[:]), ID: item.ID, Input: item.Data, Before: pair[0].ModelResult(), After: item.ModelResult()}
	if gold != "" {
		switch row.Gold, row.Outcome = []byte(gold), "wrong"; {
		case agree(was, gold) && agree(now, gold):
			row.Outcome = ""
		case agree(now, gold):
			d.Fixed, row.Outcome = d.Fixed+1, "fixed"
		case agree(was, gold):
			d.Broken, row.Outcome = d.Broken+1, "broken"
		}
	}
	if d.Field == "" {
		for _, name := range ChangedFields(row.Before, row.After) {
			if d.ByField[name] > 0 || len(d.ByField) < maxFields {
				d.ByField[name]++
			}
		}
		return row
	}
	d.ByField[d.Field]++
	from, to := text.Clip(labelOf(was), 200), text.Clip(labelOf(now), 200)
	if at := slices.IndexFunc(d.Moves, func(m *Move) bool { return m.Before == from && m.After == to }); at >= 0 {
		d.Moves[at].Count++
	} else if len(d.Moves) < maxMoves {
		d.Moves = append(d.Moves, &Move{from, to, 1})
	}
	return row
}

// ChangedFields names the fields in which two answers differ.
func ChangedFields(before, after []byte) (names []string) {
	for _, field := range slices.Concat(record.Parse(after), record.Parse(before)) {
		if !slices.Contains(names, field.Name) && !isSame(ledger.FieldOf(before, field.Name), ledger.FieldOf(after, field.Name)) {
			names = append(names, field.Name)
		}
	}
	return names
}

// pairItems yields each row that both batches have, in the order of the later one.
func (s *Service) pairItems(ctx context.Context, before, after *answerReader) iter.Seq2[[]*ledger.Item, error] {
	if before.batch.Dataset == after.batch.Dataset {
		return s.zipItems(ctx, []*answerReader{before, after})
	}
	return func(yield func([]*ledger.Item, error) bool) {
		for item, err := range s.Store.Items(ctx, after.batch, ledger.Filter{}) {
			var earlier *ledger.Item
			if err == nil && isFinished(item) {
				earlier, err = s.Store.ItemWithKey(ctx, before.batch, item.Key)
			}
			if (err != nil || earlier != nil) && !yield([]*ledger.Item{earlier, item}, err) {
				return
			}
		}
	}
}
