package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/problem"
)

// Review counts a batch's changes.
type Review struct {
	Changes int64 `json:"changes"`
	// Own counts those that were made on this batch, and did not merely follow their rows into it.
	Own int64 `json:"own,omitempty"`
}

// ChangeKind says where a change came from.
type ChangeKind string

// The kinds of change. Corrections are Brought from another batch on request, and have Followed from one of the same job.
const (
	Corrected ChangeKind = "corrected"
	Audited   ChangeKind = "audited"
	Brought   ChangeKind = "brought"
	Followed  ChangeKind = "followed"
	Undone    ChangeKind = "undone"
)

// Change is one recording of corrections, which can be undone as a whole.
type Change struct {
	// Number counts a batch's changes from 1. It is 0 if there was nothing to record.
	Number int64      `json:"change"`
	Kind   ChangeKind `json:"kind"`
	// Source is the file or the batches that it came from, if any.
	Source string    `json:"source"`
	At     time.Time `json:"at"`
	Rows   int64     `json:"rows"`
	// Undoes is the number of the change that this one took back.
	Undoes int64 `json:"undoes,omitempty"`
}

var newCorrections = &table{name: "corrections", columns: []string{"item", "change", "decided_at", "fields", "whole", "blind"}}

// Correct records, in one transaction, what decide makes of each row's item as it is then. decide
// may be called again. It returns nil to leave a row alone, and an error of its leaves them all so.
func (s *Store) Correct(ctx context.Context, of *Batch, change Change, rows []int64, decide func(*Item) (*Correction, error)) (*Change, error) {
	_, err := s.change(ctx, of, func(t *session, _ *project, b *Batch) error {
		var made []*Correction
		for _, row := range rows {
			item := t.item(b, row)
			if t.err != nil {
				return t.err
			}
			c, err := decide(item)
			if err != nil {
				return err
			}
			if c != nil {
				c.Row, made = row, append(made, c)
			}
		}
		t.addChange(b, &change, made)
		return nil
	})
	return &change, err
}

func (s *session) addChange(b *Batch, change *Change, made []*Correction) {
	if change.Number, change.At, change.Rows = 0, s.now.UTC(), int64(len(made)); len(made) == 0 {
		return
	}
	if b.Review.Changes++; change.Kind != Followed {
		b.Review.Own++
	}
	change.Number = b.Review.Changes
	var values []any
	for _, c := range made {
		decidedAt := s.now.UnixMicro()
		if change.Kind == Brought || change.Kind == Followed {
			decidedAt = c.DecidedAt
		}
		values = append(values, pack(b.Number, c.Row), change.Number, decidedAt, c.Fields, c.Whole, c.Blind)
	}
	s.insert(newCorrections, values...)
	s.exec("INSERT INTO changes VALUES ($1, $2)", pack(b.Number, change.Number), s.encode(change))
}

func (s *session) changes(b *Batch) (all []*Change) {
	for scan := range s.rows("SELECT details FROM changes WHERE id BETWEEN $1 AND $2 ORDER BY id", pack(b.Number, 0), pack(b.Number, lastRow)) {
		change, details := &Change{}, []byte(nil)
		scan(&details)
		s.decode(details, change)
		all = append(all, change)
	}
	return all
}

// Changes lists a batch's changes, oldest first.
func (s *Store) Changes(ctx context.Context, b *Batch) (all []*Change, err error) {
	err = s.read(ctx, func(r *session) error {
		all = r.changes(b)
		return nil
	})
	return all, err
}

// lastStanding is the number of the newest change that is no undoing and has not been undone, or 0.
func lastStanding(changes []*Change) int64 {
	undone := map[int64]bool{}
	for _, change := range slices.Backward(changes) {
		switch {
		case undone[change.Number]:
		case change.Kind == Undone:
			undone[change.Undoes] = true
		default:
			return change.Number
		}
	}
	return 0
}

// Undo adds a change that takes back the one with this number or, for 0, the last that
// still stands. A row that has been given another answer since is left as it is.
func (s *Store) Undo(ctx context.Context, of *Batch, number int64) (*Change, error) {
	change := &Change{Kind: Undone}
	_, err := s.change(ctx, of, func(t *session, _ *project, b *Batch) error {
		if change.Undoes = number; number == 0 {
			change.Undoes = lastStanding(t.changes(b))
		}
		if change.Undoes < 1 || change.Undoes > b.Review.Changes {
			return problem.New(problem.NotFound, "batch %s has no such change to undo; see its changes with: `tranche correct %s`", b.ID, b.ID)
		}
		var made []*Correction
		for _, row := range t.correctedRows(b, change.Undoes, change.Undoes) {
			versions := slices.Insert(t.corrections(b, row, row), 0, &Correction{Row: row})
			at := slices.IndexFunc(versions, func(c *Correction) bool { return c.Change == change.Undoes })
			if at > 0 && versions[at].SaysSame(versions[len(versions)-1]) {
				made = append(made, versions[at-1])
			}
		}
		if made == nil {
			return problem.New(problem.IllegalTransition, "change %d of batch %s has been undone already, or its rows have been corrected again", change.Undoes, b.ID)
		}
		t.addChange(b, change, made)
		return nil
	})
	return change, err
}

// checkReview verifies that a batch's corrections and changes account for each other.
func (s *session) checkReview(b *Batch, report func(format string, args ...any)) {
	var stored, listed int64
	s.row("SELECT COUNT(*) FROM corrections WHERE item BETWEEN $1 AND $2", pack(b.Number, 1), pack(b.Number, b.Counts.Total))(&stored)
	changes := s.changes(b)
	for _, change := range changes {
		listed += change.Rows
	}
	if int64(len(changes)) != b.Review.Changes || stored != listed {
		report("it should have %d changes, and has %d, which list %d corrections where it has %d", b.Review.Changes, len(changes), listed, stored)
	}
}
