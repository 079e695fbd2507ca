package ledger

import (
	"bytes"
	"context"
	"slices"

	"github.com/tranche/tranche/internal/data/record"
)

// Correction is all that people have said of one row's answer, as of one change.
// One with no Fields takes the row back to the model's answer.
type Correction struct {
	Row, Change int64
	// DecidedAt is in microseconds. It stays when the correction follows its row, so that the latest word wins.
	DecidedAt int64
	// Fields is an object of the values that a person gave or accepted. An answer with no fields is under WholeAnswer.
	Fields []byte
	// Whole is the answer as the person left it, which stands where the model has given none. It may be nil.
	Whole []byte
	// Blind is an object of the values that a person gave in an audit.
	Blind []byte
}

// WholeAnswer stands for the name of a field where an answer has none.
const WholeAnswer = ""

// FieldOf returns one field of an answer. It is null if the answer lacks it, and "" if there is no answer.
func FieldOf(answer []byte, name string) record.Value {
	if name == WholeAnswer || answer == nil {
		return record.Value(answer)
	}
	if value, found := record.Parse(answer).Get(name); found {
		return value
	}
	return record.Null
}

// Over lays the correction over a model's answer, which may be nil.
func (c *Correction) Over(answer []byte) []byte {
	given := record.Parse(c.Fields)
	switch whole, isWhole := given.Get(WholeAnswer); {
	case len(given) == 0, isWhole && answer != nil && record.Equal(whole, record.Value(answer)):
		return answer
	case isWhole:
		return []byte(whole)
	}
	if len(answer) == 0 || answer[0] != '{' {
		return c.Whole
	}
	fields, changed := record.Parse(answer), false
	for _, field := range given {
		if record.Equal(FieldOf(answer, field.Name), field.Value) {
			continue
		}
		fields.Set(field.Name, field.Value)
		// An optional field that was cleared is left out, since its schema may refuse null.
		if _, kept := record.Parse(c.Whole).Get(field.Name); field.Value == record.Null && !kept {
			fields = slices.DeleteFunc(fields, func(f record.Field) bool { return f.Name == field.Name })
		}
		changed = true
	}
	if !changed {
		return answer
	}
	return fields.JSON()
}

// SaysSame compares two corrections, either of which may be nil.
func (c *Correction) SaysSame(other *Correction) bool {
	var a, b Correction
	if c != nil {
		a = *c
	}
	if other != nil {
		b = *other
	}
	return bytes.Equal(a.Fields, b.Fields) && bytes.Equal(a.Blind, b.Blind)
}

// IsReviewed says whether a person has corrected or accepted the item's answer.
func (i *Item) IsReviewed() bool { return i.Correction != nil && i.Correction.Fields != nil }

// IsCorrected says whether the item's result differs from the model's.
func (i *Item) IsCorrected() bool { return i.IsReviewed() && !bytes.Equal(i.Result(), i.ModelResult()) }

// corrections lists every version for the rows from first to last, by row and then oldest first.
func (s *session) corrections(b *Batch, first, last int64) (all []*Correction) {
	for scan := range s.rows("SELECT item, change, decided_at, fields, whole, blind FROM corrections WHERE item BETWEEN $1 AND $2 ORDER BY item, change",
		pack(b.Number, first), pack(b.Number, last)) {
		c := &Correction{}
		scan(&c.Row, &c.Change, &c.DecidedAt, &c.Fields, &c.Whole, &c.Blind)
		c.Row &= lastRow
		all = append(all, c)
	}
	return all
}

// withCorrections gives the items of a page their latest corrections.
func (s *session) withCorrections(b *Batch, page []*Item) []*Item {
	if b.Review.Changes == 0 || len(page) == 0 {
		return page
	}
	latest := map[int64]*Correction{}
	for _, c := range s.corrections(b, page[0].Number, page[len(page)-1].Number) {
		latest[c.Row] = c
	}
	for _, item := range page {
		item.Correction = latest[item.Number]
	}
	return page
}

// Corrections lists what has been said of a row, oldest first.
func (s *Store) Corrections(ctx context.Context, b *Batch, row int64) (all []*Correction, err error) {
	err = s.read(ctx, func(r *session) error {
		all = r.corrections(b, row, row)
		return nil
	})
	return all, err
}

// StandingCorrections is Corrections as if the changes that were undone had never been made.
func (s *Store) StandingCorrections(ctx context.Context, b *Batch, row int64) (standing []*Correction, err error) {
	err = s.read(ctx, func(r *session) error {
		standing = nil
		before := map[int64][]*Correction{}
		for _, c := range r.corrections(b, row, row) {
			var change Change
			var details []byte
			r.row("SELECT details FROM changes WHERE id = $1", pack(b.Number, c.Change))(&details)
			r.decode(details, &change)
			if before[c.Change] = standing; change.Kind == Undone {
				standing = before[change.Undoes]
			} else {
				standing = append(slices.Clip(standing), c)
			}
		}
		return nil
	})
	return standing, err
}

// correctedRows lists the rows that any of a range of changes has touched.
func (s *session) correctedRows(b *Batch, firstChange, lastChange int64) (rows []int64) {
	for scan := range s.rows("SELECT DISTINCT item FROM corrections WHERE item BETWEEN $1 AND $2 AND change BETWEEN $3 AND $4 ORDER BY item",
		pack(b.Number, 0), pack(b.Number, lastRow), firstChange, lastChange) {
		var item int64
		scan(&item)
		rows = append(rows, item&lastRow)
	}
	return rows
}

// CorrectedRows lists the rows that have ever had a correction, in order.
func (s *Store) CorrectedRows(ctx context.Context, b *Batch) (rows []int64, err error) {
	err = s.read(ctx, func(r *session) error {
		rows = r.correctedRows(b, 1, b.Review.Changes)
		return nil
	})
	return rows, err
}
