package ledger

import "github.com/tranche/tranche/internal/job"

var upsertParked = upsert("parked_calls", 1, "item", "seq", "submission", "profile", "tokens", "request")

// dropUnsubmitted withdraws the parked calls that no provider has been given,
// and moves their items to another state.
func (s *session) dropUnsubmitted(p *project, b *Batch, to job.ItemState) {
	for s.err == nil {
		var items, seqs []int64
		for scan := range s.rows("SELECT item, seq FROM parked_calls WHERE submission = 0 AND item BETWEEN $1 AND $2 ORDER BY item LIMIT 500",
			pack(b.Number, 0), pack(b.Number, lastRow)) {
			var item, seq int64
			scan(&item, &seq)
			items, seqs = append(items, item), append(seqs, seq)
		}
		if len(items) == 0 {
			return
		}
		for i, item := range items {
			s.unpark(p, b, item, seqs[i], to, func(e *Entry) { e.State, e.Message = Rejected, "withdrawn before it was submitted" })
		}
	}
}

// unpark settles a parked call by its own id, and moves its item out of waiting.
func (s *session) unpark(p *project, b *Batch, id, seq int64, to job.ItemState, settle func(*Entry)) {
	s.exec("DELETE FROM parked_calls WHERE item = $1 AND seq = $2", id, seq)
	parked := s.entry(id, seq)
	if parked == nil || parked.State != Parked {
		return
	}
	e := *parked
	settle(&e)
	p.book(b, parked, &e)
	s.insert(upsertEntries, entryValues(nil, id, &e)...)

	item := s.item(b, id&lastRow)
	item.Usage.Add(e.Usage)
	item.Allowance.Add(e.Usage)
	b.Counts.Move(item.State, to, 1)
	item.State = to
	b.NextRow = min(b.NextRow, item.Number)
	s.insert(upsertItems, s.itemValues(nil, b.Number, item)...)
}
