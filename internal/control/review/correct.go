package review

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tranche/tranche/internal/data/dataset"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

// maxChangedRows bounds one change, which is held in memory and recorded in one transaction.
const maxChangedRows = 100_000

// Edit is what a person says of one row, which is named by its number, a prefix of its key, or its id.
type Edit struct {
	Row int64  `json:"row,omitempty"`
	Key string `json:"item_key,omitempty"`
	ID  string `json:"id,omitempty"`
	// Values are by field. An answer with no fields is called output.
	Values map[string]json.RawMessage `json:"values,omitempty"`
	// Typed are values as they would be typed into a cell. One that spells the present value is no edit.
	Typed map[string]string `json:"typed,omitempty"`
	// Accept vouches for the rest of the answer, and Reset returns to the model's.
	Accept bool `json:"accept,omitempty"`
	Reset  bool `json:"reset,omitempty"`
}

// Correct records edits as one change, or nothing if any of them is at fault.
func (s *Service) Correct(ctx context.Context, id string, edits []Edit) (*Change, error) {
	sub, err := s.load(ctx, id)
	if err != nil {
		return nil, err
	}
	return s.record(ctx, sub, ledger.Corrected, edits, sub.correct)
}

// record finds each edit's row, and records what decide makes of it.
func (s *Service) record(ctx context.Context, sub *Subject, kind ledger.ChangeKind, edits []Edit, decide func(*ledger.Item, Edit) (*ledger.Correction, error)) (*Change, error) {
	byRow := map[int64]Edit{}
	for _, edit := range edits {
		row, err := s.rowOf(ctx, sub, edit)
		if err != nil {
			return nil, err
		}
		if _, twice := byRow[row]; twice {
			return nil, problem.New(problem.Usage, "row %d is given twice; give all its values together", row)
		}
		byRow[row] = edit
	}
	return s.Store.Correct(ctx, sub.Batch, Change{Kind: kind}, slices.Sorted(maps.Keys(byRow)), func(item *ledger.Item) (*ledger.Correction, error) {
		c, err := decide(item, byRow[item.Number])
		if err != nil {
			return nil, problem.New(cmp.Or(problem.CodeOf(err), problem.InvalidData), "row %d: %w", item.Number, err)
		}
		return c, nil
	})
}

func (s *Service) rowOf(ctx context.Context, sub *Subject, edit Edit) (int64, error) {
	switch byRow, byKey, byID := edit.Row != 0, edit.Key != "", edit.ID != ""; {
	case byRow && !byKey && !byID:
		return edit.Row, nil
	case byKey && !byRow && !byID:
		return s.Store.RowOfKey(ctx, sub.Batch, edit.Key)
	case !byID || byRow || byKey:
		return 0, problem.New(problem.Usage, "name the row in one way: by its number, its key or its id")
	}
	item, err := s.Store.ItemWithKey(ctx, sub.Batch, dataset.KeyOfIdentity(edit.ID))
	if item == nil {
		return 0, cmp.Or(err, problem.New(problem.NotFound, "batch %s has no row with the id %q; see its rows with: `tranche items %[1]s`", sub.Batch.ID, text.Clip(edit.ID, 80)))
	}
	return item.Number, err
}

// valuesOf checks an edit's values. A typed one that spells the value in present is left out.
func (sub *Subject) valuesOf(edit Edit, fields []Field, present []byte) (given record.Record, _ error) {
	for _, name := range slices.Sorted(maps.Keys(edit.Values)) {
		field, err := findField(fields, name)
		if err != nil {
			return nil, err
		}
		value, err := check(field, cmp.Or(record.Value(edit.Values[name]), record.Null))
		if err != nil {
			return nil, err
		}
		given.Set(field.Name, value)
	}
	for _, name := range slices.Sorted(maps.Keys(edit.Typed)) {
		field, err := findField(fields, name)
		if err != nil {
			return nil, err
		}
		if isSameText(edit.Typed[name], ledger.FieldOf(present, field.Name)) {
			continue
		}
		value, err := readCell(field, edit.Typed[name])
		if err != nil {
			return nil, err
		}
		given.Set(field.Name, value)
	}
	return given, nil
}

func (sub *Subject) correct(item *ledger.Item, edit Edit) (*ledger.Correction, error) {
	switch says := edit.Accept || len(edit.Values)+len(edit.Typed) > 0; {
	case says == edit.Reset:
		return nil, problem.New(problem.Usage, "give values or accept the answer, or else reset it")
	case edit.Reset && !item.IsReviewed():
		return nil, nil
	case edit.Reset:
		return &ledger.Correction{Blind: item.Correction.Blind}, nil
	}
	present := item.Result()
	fields := sub.fieldsOf(present)
	given, err := sub.valuesOf(edit, fields, present)
	if err != nil {
		return nil, err
	}
	if present == nil && given == nil {
		return nil, problem.New(problem.Usage, "it has no answer to accept; give it one")
	}
	for _, field := range Judged(fields) {
		if _, changed := given.Get(field.Name); edit.Accept && !changed && present != nil {
			given.Set(field.Name, ledger.FieldOf(present, field.Name))
		}
	}
	return sub.revise(item, given)
}

// revise adds checked values to what has been said of an item. It returns nil if that changes nothing.
func (sub *Subject) revise(item *ledger.Item, given record.Record) (*ledger.Correction, error) {
	if len(given) == 0 {
		return nil, nil
	}
	c := *cmp.Or(item.Correction, &ledger.Correction{})
	fields, whole := record.Parse(c.Fields), record.Parse(item.Result())
	for _, field := range sub.Pipeline.Answers().Fields {
		// One who labels a row that failed need not make up a reason for it.
		if item.Result() == nil && field.Choices == nil && field.Type == "string" && !field.Nullable {
			whole.Set(field.Name, `""`)
		}
	}
	for _, field := range given {
		fields.Set(field.Name, field.Value)
		whole.Set(field.Name, field.Value)
	}
	c.Fields, c.Whole = fields.JSON(), whole.JSON()
	if value, isWhole := given.Get(ledger.WholeAnswer); isWhole {
		c.Whole = []byte(value)
	}
	var err error
	if c.Whole, err = sub.Pipeline.Answers().Check(c.Whole); err != nil {
		return nil, err
	}
	if item.Correction != nil && bytes.Equal(c.Fields, item.Correction.Fields) {
		return nil, nil
	}
	return &c, nil
}
