package ledger

import "slices"

// chosenRows are those to which a batch is held, for a pilot or a round.
type chosenRows struct {
	table string
	size  int64
	// after is the row that was leased last, where the next search starts.
	after *int64
	// unless is a further condition on the items that need work.
	unless string
}

func (c chosenRows) items() string {
	return "FROM " + c.table + " p LEFT JOIN items i ON i.id = p.id WHERE p.id BETWEEN $1 AND $2"
}

// minChosenPartitions lets the workers of a cluster share a few rows.
const minChosenPartitions = 32

// leaseChosen leases a range with up to size of the rows, or returns nil if none is free.
func (s *session) leaseChosen(b *Batch, rows chosenRows, open []Lease, size int64, worker string) *Lease {
	row := s.freeChosenRow(b, rows, open, *rows.after+1, lastRow)
	if row == 0 {
		row = s.freeChosenRow(b, rows, open, 1, *rows.after)
	}
	if row == 0 {
		return nil
	}
	free := row + scanRows
	if next := slices.IndexFunc(open, func(l Lease) bool { return l.First > row }); next >= 0 {
		free = min(free, open[next].First-1)
	}
	var last int64
	s.row("SELECT MAX(id) FROM (SELECT id FROM "+rows.table+" WHERE id BETWEEN $1 AND $2 ORDER BY id LIMIT $3) AS leased",
		pack(b.Number, row), pack(b.Number, free), min(size, rows.size/minChosenPartitions+1))(&last)
	*rows.after = last & lastRow
	return s.addPartition(b, row, *rows.after, worker)
}

// freeChosenRow returns the first of the rows in a range that is pending and not leased, or 0.
func (s *session) freeChosenRow(b *Batch, rows chosenRows, open []Lease, first, last int64) int64 {
	pending := "COALESCE(i.state, 'pending') = 'pending'"
	if b.RestCancelled {
		pending = "i.state = 'pending'"
	}
	for first <= last {
		var id int64
		if !s.row("SELECT p.id "+rows.items()+" AND "+pending+rows.unless+" ORDER BY p.id LIMIT 1", pack(b.Number, first), pack(b.Number, last))(&id) {
			break
		}
		row := id & lastRow
		at := slices.IndexFunc(open, func(l Lease) bool { return l.First <= row && row <= l.Last })
		if at < 0 {
			return row
		}
		first = open[at].Last + 1
	}
	return 0
}
