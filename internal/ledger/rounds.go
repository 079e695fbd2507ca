package ledger

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/tranche/tranche/internal/spec/job"
)

// Rounds is where a batch with agree stands. While it is Held, only its rows in round_rows run, and a pilot's.
type Rounds struct {
	job.Agreement
	Held bool `json:"held,omitempty"`
	// After is as for a Pilot.
	After int64 `json:"after,omitempty"`
	// OverAt is the revision at which the round was found to have ended.
	OverAt int64 `json:"over_at,omitempty"`
	// Searched is how things stood when the round last had no row to lease.
	Searched [5]int64 `json:"searched,omitzero"`
}

func newRounds(plan *job.Plan) *Rounds {
	if plan.Agree == nil {
		return nil
	}
	r := &Rounds{Held: true, Agreement: job.Agreement{Target: *plan.Agree, Risk: plan.AcceptedRisk(), Phase: job.Learning}}
	r.nameModels(plan)
	return r
}

func (r *Rounds) nameModels(plan *job.Plan) {
	if r.Model, r.CheapModel = plan.Models[plan.Model].Name, job.LocalModel; plan.First != "" {
		r.CheapModel = plan.Models[plan.First].Name
	}
}

// InRound says whether the batch runs only the rows of a round.
func (b *Batch) InRound() bool { return b.Pilot == nil && b.Rounds != nil && b.Rounds.Held }

// IsHeld says whether the batch runs only chosen rows, a round's or a pilot's.
func (b *Batch) IsHeld() bool { return b.Pilot != nil || b.InRound() }

// AwaitsRound says whether nothing will run until the next round is set.
func (b *Batch) AwaitsRound() bool {
	return b.State == job.Running && b.InRound() && b.Rounds.OverAt == b.Revision
}

// OnErrand says whether the round's rows go to the first model or for embeddings, and stay pending.
func (b *Batch) OnErrand() bool {
	return b.InRound() && (b.Rounds.Phase == job.Embedding || b.Rounds.Phase == job.AskingFirst)
}

// Errand is what an item's errand brought and took.
type Errand struct {
	// Output and Confidence are the first model's, if it answered.
	Output     string         `json:"output,omitempty"`
	Confidence job.Confidence `json:"confidence,omitempty"`
	Usage      Tally          `json:"usage,omitzero"`
	// Saved and Attempts are the item's as the errand left them.
	Saved    Tally `json:"saved,omitzero"`
	Attempts int64 `json:"attempts,omitempty"`
}

func (b *Batch) roundRows() chosenRows {
	rows := chosenRows{table: "round_rows", size: b.Rounds.RoundRows, after: &b.Rounds.After}
	if b.OnErrand() {
		rows.unless = fmt.Sprintf(" AND (COALESCE(i.flags, 0) & %d) = 0", flagRanErrand)
	}
	return rows
}

// openRoundPartition is openPilotPartition for a round, which ends without a pause.
func (s *session) openRoundPartition(b *Batch, open []Lease, size int64, worker string) *Lease {
	r := b.Rounds
	// A provider's batch can keep a large round waiting for hours, in which it is asked for rows again and again.
	now := [...]int64{b.Revision, r.Round, b.Epoch, b.Counts.Pending, int64(len(open))}
	if now != r.Searched || b.Counts.Waiting == 0 {
		if lease := s.leaseChosen(b, b.roundRows(), open, size, worker); lease != nil {
			r.OverAt = 0
			return lease
		}
	}
	if r.Searched = now; len(open) == 0 && b.Counts.Waiting == 0 {
		r.OverAt = b.Revision
	}
	return nil
}

var (
	newRoundRows    = &table{name: "round_rows", columns: []string{"id"}}
	upsertAgreement = upsert("agreements", 1, "id", "state", "findings")
)

// Round is the next of a batch with agree.
type Round struct {
	// Agreement takes the place of the batch's. Its counts of rounds and of cheap rows are the ledger's to keep.
	Agreement job.Agreement
	Rows      []int32
	// Free lets all rows run, from now on.
	Free bool
	// State holds the seed, the guesses and the draws. It and Findings are kept as they were if they are nil.
	State    []byte
	Findings *job.AuditFindings
}

// SetRound begins a round. Its error is ErrStopped if the batch has moved on since it was read, so that each round is set once.
func (s *Store) SetRound(ctx context.Context, awaiting *Batch, next Round) (*Batch, error) {
	return s.change(ctx, awaiting, func(t *session, _ *project, b *Batch) error {
		if !b.isStill(awaiting) {
			return ErrStopped
		}
		var state, findings []byte
		t.row("SELECT state, findings FROM agreements WHERE id = $1", pack(b.Number, 0))(&state, &findings)
		if next.State != nil {
			state = next.State
		}
		if next.Findings != nil {
			findings = t.encode(next.Findings)
		}
		t.insert(upsertAgreement, pack(b.Number, 0), state, findings)
		t.exec("DELETE FROM round_rows WHERE id BETWEEN $1 AND $2", pack(b.Number, 0), pack(b.Number, lastRow))
		ids := make([]any, 0, scanRows)
		for i, row := range next.Rows {
			if ids = append(ids, pack(b.Number, int64(row))); len(ids) == cap(ids) || i == len(next.Rows)-1 {
				t.insert(newRoundRows, ids...)
				ids = make([]any, 0, scanRows)
			}
		}
		was := b.Rounds
		b.Rounds = &Rounds{Agreement: next.Agreement, Held: !next.Free}
		b.Rounds.Round, b.Rounds.RoundRows, b.Rounds.CheapRows = was.Round+1, int64(len(next.Rows)), was.CheapRows
		if len(next.Rows) == 0 {
			b.Rounds.OverAt = b.Revision
		}
		return nil
	})
}

func (b *Batch) isStill(awaiting *Batch) bool {
	return b.AwaitsRound() && b.Revision == awaiting.Revision && b.Rounds.Round == awaiting.Rounds.Round
}

// RoundState returns the last State that was set, or nil.
func (s *Store) RoundState(ctx context.Context, b *Batch) (state []byte, err error) {
	err = s.read(ctx, func(r *session) error {
		r.row("SELECT state FROM agreements WHERE id = $1", pack(b.Number, 0))(&state)
		return nil
	})
	return state, err
}

// AuditFindings is nil unless an audit has certified guesses.
func (s *Store) AuditFindings(ctx context.Context, b *Batch) (findings *job.AuditFindings, err error) {
	err = s.read(ctx, func(r *session) error {
		var data []byte
		r.row("SELECT findings FROM agreements WHERE id = $1", pack(b.Number, 0))(&data)
		r.decode(data, &findings)
		return nil
	})
	return findings, err
}

// AgreementOf returns a batch's as users see it, or nil.
func (s *Store) AgreementOf(ctx context.Context, b *Batch) (*job.Agreement, error) {
	if b.Rounds == nil {
		return nil, nil
	}
	a := b.Rounds.Agreement
	a.Curve = append([]job.AgreementPoint{}, a.Curve...)
	if b.State == job.Completed && !a.Certified {
		if a.Certified, a.Phase = true, job.Plain; a.Reason == "" {
			a.Reason = "no row was left to guess"
		}
	}
	if !b.InRound() || b.State == job.Completed {
		a.RoundRows = 0
		return &a, nil
	}
	// Counting a large round at each look would take too long.
	if a.RoundRows > 5*scanRows {
		a.RoundDone = a.RoundRows * b.Rounds.After / b.Counts.Total
		return &a, nil
	}
	ended := "i.state IN ('succeeded', 'failed', 'skipped')"
	if b.OnErrand() {
		ended += fmt.Sprintf(" OR (i.flags & %d) <> 0", flagRanErrand)
	}
	return &a, s.read(ctx, func(r *session) error {
		r.row("SELECT COUNT(*) "+b.roundRows().items()+" AND ("+ended+")", pack(b.Number, 0), pack(b.Number, lastRow))(&a.RoundDone)
		return nil
	})
}

// States shows visit the state and the error code of every row, in order.
func (s *Store) States(ctx context.Context, b *Batch, visit func(row int64, state job.ItemState, code string)) error {
	rest := job.ItemPending
	if b.RestCancelled {
		rest = job.ItemCancelled
	}
	return s.read(ctx, func(r *session) error {
		for next := int64(1); next <= b.Counts.Total && r.err == nil; {
			last := min(next+scanRows, b.Counts.Total)
			for scan := range r.rows("SELECT id, state, error_code FROM items WHERE id BETWEEN $1 AND $2 ORDER BY id", pack(b.Number, next), pack(b.Number, last)) {
				var id int64
				var state, code string
				for scan(&id, &state, &code); next < id&lastRow; next++ {
					visit(next, rest, "")
				}
				visit(next, job.ItemState(state), code)
				next++
			}
			for ; next <= last; next++ {
				visit(next, rest, "")
			}
		}
		return nil
	})
}

// listedRows is how many rows one statement names. It is fixed, so that the statement is prepared once.
const listedRows = 128

// inList names that many parameters, from the nth on.
func inList(n int) string {
	parameters := make([]string, listedRows)
	for i := range parameters {
		parameters[i] = fmt.Sprint("$", n+i)
	}
	return " IN (" + strings.Join(parameters, ", ") + ")"
}

var amongRows = " AND r.id" + inList(4)

// among gives the parameters of amongRows.
func among(b *Batch, rows []int32) []any {
	ids := make([]any, listedRows)
	for i := range ids {
		ids[i] = pack(b.Dataset, int64(rows[min(i, len(rows)-1)]))
	}
	return ids
}

// itemsAt reads the first few of rows, which ascend, and returns the others.
func (s *session) itemsAt(b *Batch, rows []int32) (page []*Item, rest []int32) {
	listed := rows[:min(len(rows), listedRows)]
	page, through := s.itemPage(b, Filter{After: int64(listed[0]) - 1, Through: int64(listed[len(listed)-1]), rows: listed})
	for len(rows) > 0 && int64(rows[0]) <= through {
		rows = rows[1:]
	}
	return page, rows
}

// PagesAt yields the items of these rows, which ascend, a page at a time.
func (s *Store) PagesAt(ctx context.Context, b *Batch, rows []int32) iter.Seq2[[]*Item, error] {
	return func(yield func([]*Item, error) bool) {
		for rows := rows; len(rows) > 0; {
			var page []*Item
			err := s.read(ctx, func(r *session) error {
				page, rows = r.itemsAt(b, rows)
				return ctx.Err()
			})
			if !yield(page, err) || err != nil {
				return
			}
		}
	}
}

// Guess makes these pending items, whose rows ascend, succeed with the certified answers that fill gives them.
// They have no reuse key. Its error is ErrStopped if the batch has moved on since it was read.
func (s *Store) Guess(ctx context.Context, awaiting *Batch, rows []int32, fill func(*Item)) (*Batch, error) {
	return s.change(ctx, awaiting, func(t *session, _ *project, b *Batch) error {
		if !b.isStill(awaiting) || !b.Rounds.Certified {
			return ErrStopped
		}
		var items, entries []any
		for rest := rows; len(rest) > 0 && t.err == nil; {
			var page []*Item
			page, rest = t.itemsAt(b, rest)
			for _, item := range page {
				if item.State != job.ItemPending {
					continue
				}
				fill(item)
				entries = entryValues(entries, pack(b.Number, item.Number), &Entry{
					Seq: item.Entries, Kind: NoteEntry, Attempt: item.Attempts + 1, Thread: item.Entries, Started: t.now,
					Outcome: Succeeded, Model: b.Rounds.CheapModel, Message: "a guess that the audit certified", Result: item.Output,
				})
				item.State, item.Model, item.Retried, item.Position.Guessed = job.ItemSucceeded, b.Rounds.CheapModel, false, true
				item.Entries, item.Attempts = item.Entries+1, item.Attempts+1
				items = t.itemValues(items, b.Number, item)
				b.Counts.Move(job.ItemPending, job.ItemSucceeded, 1)
				b.Rounds.CheapRows++
			}
		}
		t.insert(upsertItems, items...)
		t.insert(upsertEntries, entries...)
		b.WorkedAt = t.now
		if b.Counts.Unfinished() == 0 {
			b.Rounds.Held = false
		}
		t.completeIfDone(b)
		return nil
	})
}
