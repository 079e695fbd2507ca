package ledger

import (
	"context"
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
	used := e.Usage
	if e.Part.Place > 1 {
		used.Unpriced = 0 // The call is counted once.
	}
	apply(&b.Used, used)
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
	if !s.row("SELECT uid, books FROM project")(&p.uid, &data) {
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
	b.Observed.note(now)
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
