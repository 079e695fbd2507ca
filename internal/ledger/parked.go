package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/wait"
)

var (
	// ErrParked means that an item's call waits for a provider's batch. Its host
	// has no more to do with it, as with any item that is taken from it.
	ErrParked = fmt.Errorf("%w, to wait for a provider's batch", ErrFenced)
	// ErrNoRoom means that a call can be parked only after others have moved on.
	ErrNoRoom = errors.New("there is no room to park a call")
)

const (
	// maxUnsubmitted bounds the requests that are stored ahead of a full queue. It is the size of the largest submission.
	maxUnsubmitted = 100_000
	// parkedPage is how many parked calls one statement or one short transaction deals with.
	parkedPage = 500
)

var upsertParked = upsert("parked_calls", 1, "item", "seq", "submission", "profile", "tokens", "request")

// CallID names a call within its batch.
type CallID struct {
	Row, Seq int64
}

// Settlement is the end of one parked call.
type Settlement struct {
	CallID
	// End turns the parked entry into the settled one. It may be called again, with a fresh entry.
	End func(*Settling)
}

// Settling is a parked call that is being settled, or one item's part of it.
type Settling struct {
	*Entry
	// Item is not to be changed.
	Item *Item
	// Earlier returns the entries of the item's present step that came before this one.
	Earlier func() []*Entry
	// Finishes says that the item succeeds with the entry's result; otherwise a host goes on with it. Size is then as in Journal.
	Finishes bool
	Size     int
	// Pack holds all the parts of a call that served several items, this one first. The ledger shares its usage among them.
	Pack []*Settling
}

// parkedCalls returns the first page of a submission's calls, or with 0 of those in none.
func (s *session) parkedCalls(b *Batch, submission int64) (calls []CallID) {
	for scan := range s.rows(fmt.Sprint("SELECT item, seq FROM parked_calls WHERE submission = $1 AND item BETWEEN $2 AND $3 ORDER BY item LIMIT ", parkedPage),
		submission, pack(b.Number, 0), pack(b.Number, lastRow)) {
		var call CallID
		scan(&call.Row, &call.Seq)
		calls = append(calls, CallID{call.Row & lastRow, call.Seq})
	}
	return calls
}

// dropUnsubmitted withdraws the parked calls that no provider has been given,
// and moves their items to another state.
func (s *session) dropUnsubmitted(p *project, b *Batch, to job.ItemState) {
	for dropped := int64(1); dropped > 0 && b.Books.Parked.Calls > 0; {
		dropped = s.unpark(p, b, 0, to, alike(s.parkedCalls(b, 0), withdraw))
	}
}

func withdraw(call *Settling) {
	call.State, call.Message = Rejected, "withdrawn before the provider had taken it"
}

func alike(calls []CallID, end func(*Settling)) (settlements []Settlement) {
	for _, call := range calls {
		settlements = append(settlements, Settlement{call, end})
	}
	return settlements
}

// unpark settles those of the calls that are still parked in the submission,
// moves their items out of waiting, and counts them.
func (s *session) unpark(p *project, b *Batch, submission int64, to job.ItemState, settlements []Settlement) (settled int64) {
	var items, entries []any
	for _, settlement := range settlements {
		row := settlement.Row & lastRow
		if s.exec("DELETE FROM parked_calls WHERE item = $1 AND seq = $2 AND submission = $3", pack(b.Number, row), settlement.Seq, submission) == 0 {
			continue
		}
		members, twins := s.takeFollowers(b, row)
		parts, parked := s.settlings(b, append([]CallID{{row, settlement.Seq}}, members...))
		if s.err != nil {
			break
		}
		if len(parts) > 1 {
			parts[0].Pack = parts
		}
		settlement.End(parts[0])
		shareEnd(parts)
		for i, part := range parts {
			p.book(b, parked[i], part.Entry)
			s.moveOn(b, part, to)
			items, entries = s.itemValues(items, b.Number, part.Item), entryValues(entries, pack(b.Number, part.Item.Number), part.Entry)
			if i > 0 {
				_, twins = s.takeFollowers(b, part.Item.Number)
			}
			s.releaseTwins(b, twins, to)
		}
		settled++
	}
	s.insert(upsertItems, items...)
	s.insert(upsertEntries, entries...)
	return settled
}

// settlings reads the parts of a parked call, and returns beside them their entries as they are stored.
func (s *session) settlings(b *Batch, ids []CallID) (parts []*Settling, parked []*Entry) {
	for _, id := range ids {
		stored := s.entry(pack(b.Number, id.Row), id.Seq)
		if stored == nil || stored.State != Parked {
			s.fail(errDamaged)
			break
		}
		item := s.item(b, id.Row)
		parked = append(parked, stored)
		parts = append(parts, &Settling{Entry: new(*stored), Item: item, Earlier: func() []*Entry {
			since := s.entries(b, item.Number, item.Position.Since)
			return since[:max(len(since)-1, 0)]
		}})
	}
	return parts, parked
}

// shareEnd gives the other parts of a pack their shares and, if the call had no reply, the reason.
func shareEnd(parts []*Settling) {
	if len(parts) == 1 {
		return
	}
	lead, entries := parts[0], make([]*Entry, len(parts))
	for i, part := range parts {
		if entries[i] = part.Entry; !lead.HasReply() {
			part.Outcome, part.Message, part.Result, part.Part.Split = lead.Outcome, lead.Message, lead.Result, lead.Outcome != ""
		}
	}
	divide(entries)
}

// moveOn brings an item up to date with its settled call.
func (s *session) moveOn(b *Batch, call *Settling, to job.ItemState) {
	item := call.Item
	b.WorkedAt = s.now
	item.Usage.Add(call.Usage)
	item.Allowance.Add(call.Usage)
	if call.State == Unreported || call.HasReply() && call.Part.Place > 1 {
		item.Allowance.Calls++
	}
	if call.Outcome != "" {
		item.Attempts++
	}
	if call.Outcome != Succeeded {
		call.ReuseKey = nil
	}
	if call.Finishes {
		to, item.Output, item.Confidence = job.ItemSucceeded, call.Result, call.Confidence
		b.observe(item, call.Size, true)
		s.noteOutcome(b, item)
	} else {
		b.NextRow = min(b.NextRow, item.Number)
	}
	b.Counts.Move(item.State, to, 1)
	item.State = to
}

// Settle ends calls of a submission in one transaction. A call that is not
// parked in it is passed over, so that settling twice changes nothing.
func (s *Store) Settle(ctx context.Context, of *Batch, sub *Submission, settlements []Settlement) error {
	return s.settle(ctx, of, sub, func(*session, *Batch) []Settlement { return settlements })
}

// SettleRest ends up to limit of a submission's calls alike, whichever they are.
func (s *Store) SettleRest(ctx context.Context, of *Batch, sub *Submission, limit int64, end func(*Settling)) (err error) {
	for ; limit > 0 && sub.Calls > 0 && err == nil; limit -= parkedPage {
		err = s.settle(ctx, of, sub, func(t *session, b *Batch) []Settlement {
			calls := t.parkedCalls(b, sub.Number)
			return alike(calls[:min(int64(len(calls)), limit)], end)
		})
	}
	return err
}

func (s *Store) settle(ctx context.Context, of *Batch, sub *Submission, choose func(*session, *Batch) []Settlement) error {
	err := s.amend(ctx, of, sub, func(t *session, p *project, b *Batch, sub *Submission) error {
		to := job.ItemPending
		if sub.Dropped {
			to = job.ItemCancelled
		}
		sub.Calls -= t.unpark(p, b, sub.Number, to, choose(t, b))
		t.completeIfDone(b)
		return nil
	})
	if err == nil && !wait.For(ctx, commitGap) {
		return ctx.Err()
	}
	return err
}
