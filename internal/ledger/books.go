package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/tranche/tranche/internal/job"
	"github.com/tranche/tranche/internal/price"
	"github.com/tranche/tranche/internal/text"
)

// Books are the accounts of a batch or of the project.
type Books struct {
	Used Tally `json:"used,omitzero"`
	// Unconfirmed holds the reservations of calls that may have been billed.
	Unconfirmed Tally `json:"unconfirmed,omitzero"`
	// Live and Parked hold those of calls in flight and of calls in a provider's batch.
	Live   Tally `json:"live,omitzero"`
	Parked Tally `json:"parked,omitzero"`
}

// Spent is all that counts against a budget for good.
func (b Books) Spent() Tally {
	spent := b.Used
	spent.Add(b.Unconfirmed)
	return spent
}

// post books an entry as it stands, or takes it off the books.
func (b *Books) post(e *Entry, apply func(*Tally, Tally)) {
	apply(&b.Used, e.Usage)
	switch e.State {
	case Sent:
		apply(&b.Live, e.Reserved)
	case Parked:
		apply(&b.Parked, e.Reserved)
	case Lost, Unreported:
		apply(&b.Unconfirmed, e.Reserved.billable())
	}
}

// project is the one row that spans all batches.
type project struct {
	Books
	// Inherited is what other stores had spent, by their uids, when backups of
	// them were restored here.
	Inherited map[string]Tally `json:"inherited,omitempty"`
	// Lanes is the use of each profile that has limits, over all hosts.
	Lanes map[int64]*lane `json:"lanes,omitempty"`

	uid string
}

func (s *session) project() *project {
	p, data := &project{}, []byte(nil)
	if !s.row("SELECT uid, books FROM project"+often)(&p.uid, &data) {
		s.fail(errDamaged)
	}
	s.decode(data, p)
	return p
}

func (s *session) saveProject(p *project) {
	for id, lane := range p.Lanes {
		if lane.idle(s.now) {
			delete(p.Lanes, id)
		}
	}
	s.later("UPDATE project SET books = $1", s.encode(p))
}

// total includes what was inherited.
func (p *project) total() Books {
	total := p.Books
	for _, spent := range p.Inherited {
		total.Used.Add(spent)
	}
	return total
}

// book records that an entry went from one state to another. was is nil for a new one.
func (p *project) book(b *Batch, was, now *Entry) {
	if was != nil {
		b.Books.post(was, (*Tally).subtract)
		p.post(was, (*Tally).subtract)
		if lane := p.Lanes[was.lane]; lane != nil && was.State == Sent {
			lane.settle(was, now)
		}
	}
	b.Books.post(now, (*Tally).Add)
	p.post(now, (*Tally).Add)
}

// ProjectBooks returns what all batches have spent, deleted ones included.
func (s *Store) ProjectBooks(ctx context.Context) (books Books, err error) {
	err = s.read(ctx, func(r *session) error {
		books = r.project().total()
		return nil
	})
	return books, err
}

// nextNumber numbers datasets, batches and submissions. None is ever used twice.
func (s *session) nextNumber() (number int64) {
	s.row("UPDATE project SET last_number = last_number + 1 RETURNING last_number")(&number)
	return number
}

// shortage says why a call cannot be sent now.
type shortage struct {
	reason string
	// final is set when no settlement to come could make room.
	final bool
}

// admit checks a call's worst case against a budget. It may shorten the call's
// time, though not below leastTime.
func (b Books) admit(budget job.Budget, whose string, want *Tally, leastTime time.Duration, parked bool) *shortage {
	if budget.IsZero() {
		return nil
	}
	spent := b.Spent()
	settling := b.Live.Calls+b.Parked.Calls > 0
	short := func(limit, left, need string) *shortage {
		if settling {
			return &shortage{reason: fmt.Sprintf("the %s budget has no room until other calls settle", whose)}
		}
		return &shortage{fmt.Sprintf("the %s budget of %s has %s left, and the next call could take %s", whose, limit, left, need), true}
	}
	var slowed *shortage
	for _, unit := range [...]struct {
		limit *int64
		of    func(Tally) int64
		show  func(int64) string
	}{
		{(*int64)(budget.CostUSD), func(t Tally) int64 { return t.Cost }, func(n int64) string { return price.USD(n).String() }},
		{budget.Tokens, Tally.Tokens, func(n int64) string { return text.Count(n, "token") }},
		{budget.ModelCalls, func(t Tally) int64 { return t.Calls }, func(n int64) string { return text.Count(n, "call") }},
	} {
		if unit.limit == nil {
			continue
		}
		left := *unit.limit - unit.of(spent) - unit.of(b.Parked)
		held := unit.of(b.Live) + unit.of(*want)
		if held > left {
			return short(unit.show(*unit.limit), unit.show(max(left, 0)), unit.show(unit.of(*want)))
		}
		if !parked && b.Live.Calls > 0 && held > left/4 {
			slowed = &shortage{reason: "calls in flight may reserve only a quarter of what is left of the " + whose +
				" budget; a lower --max-output-tokens or a higher budget lets more run at once"}
		}
	}
	if budget.ActiveSeconds != nil {
		limit := job.Seconds(*budget.ActiveSeconds)
		left := limit - spent.Time - b.Live.Time
		if b.Live.Calls > 0 && want.Time > left {
			return &shortage{reason: "each call reserves its whole timeout from the " + whose + " budget of active seconds; a lower --timeout lets more run at once"}
		}
		if left <= leastTime {
			return short(limit.String()+" of work", max(left, 0).Round(time.Millisecond).String(), "longer")
		}
		if slowed == nil {
			want.Time = min(want.Time, left)
		}
	}
	return slowed
}
