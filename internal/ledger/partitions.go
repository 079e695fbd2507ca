package ledger

import (
	"context"
	"fmt"
	"slices"

	"github.com/tranche/tranche/internal/spec/job"
)

// Lease is the right to run the items of one partition, a range of a batch's
// rows. It lasts while the partition exists with the same epoch.
type Lease struct {
	Batch int64 `json:"batch"`
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	Epoch int64 `json:"epoch"`
	// Worker is the one that holds it in a cluster, or "" while it is queued.
	Worker string `json:"-"`
}

func (l Lease) id() int64 { return pack(l.Batch, l.First) }

func (s *session) leases(where string, args ...any) (leases []Lease) {
	for scan := range s.rows("SELECT id, last_row, epoch, worker FROM partitions WHERE "+where+" ORDER BY id", args...) {
		var id int64
		var lease Lease
		scan(&id, &lease.Last, &lease.Epoch, &lease.Worker)
		lease.Batch, lease.First = unpack(id)
		leases = append(leases, lease)
	}
	return leases
}

func (s *session) partitions(b *Batch) []Lease {
	return s.leases("id BETWEEN $1 AND $2", pack(b.Number, 0), pack(b.Number, lastRow))
}

func (s *session) holds(lease Lease) bool {
	return s.row("SELECT 1 FROM partitions WHERE id = $1 AND epoch = $2", lease.id(), lease.Epoch)(new(int))
}

// firstPending returns the first pending row in a range, or 0.
func (s *session) firstPending(b *Batch, first, last int64) (row int64) {
	if b.RestCancelled {
		s.row("SELECT id FROM items WHERE id BETWEEN $1 AND $2 AND state = 'pending' ORDER BY id LIMIT 1", pack(b.Number, first), pack(b.Number, last))(&row)
		return row & lastRow
	}
	// Either the first row that has no item, or an earlier one whose item is pending.
	row = first
	for scan := range s.rows("SELECT id FROM items WHERE id BETWEEN $1 AND $2 AND state <> 'pending' ORDER BY id", pack(b.Number, first), pack(b.Number, last)) {
		var id int64
		if scan(&id); id&lastRow != row {
			break
		}
		row++
	}
	if row > last {
		return 0
	}
	return row
}

// OpenPartition leases the next rows that need work. It returns nil if there
// are none for now; more then says that the search is not over. The batch
// completes, or its pilot ends, when nothing is left.
func (s *Store) OpenPartition(ctx context.Context, running *Batch, size int64, worker string) (lease *Lease, more bool, err error) {
	_, err = s.change(ctx, running, func(t *session, _ *project, b *Batch) error {
		lease, more = nil, false
		if b.Revision == running.Revision {
			t.noteDowntime(b, len(t.partitions(b)) > 0)
			lease, more = t.openPartition(b, size, worker)
		}
		return nil
	})
	return lease, more, err
}

func (s *session) openPartition(b *Batch, size int64, worker string) (lease *Lease, more bool) {
	if s.completeIfDone(b); b.State != job.Running {
		return nil, false
	}
	open := s.partitions(b)
	if b.Pilot != nil {
		return s.openPilotPartition(b, open, size, worker), false
	}
	if b.InRound() {
		return s.openRoundPartition(b, open, size, worker), false
	}
	end := min(b.NextRow+scanRows, b.Counts.Total)
	for b.NextRow <= end && b.Counts.Pending > 0 && s.err == nil {
		// The search stops short of the next open partition, and then skips it.
		next := slices.IndexFunc(open, func(l Lease) bool { return l.Last >= b.NextRow })
		free := b.Counts.Total
		if next >= 0 {
			if free = open[next].First - 1; free < b.NextRow {
				b.NextRow = open[next].Last + 1
				continue
			}
		}
		if first := s.firstPending(b, b.NextRow, min(free, end)); first > 0 {
			lease = s.addPartition(b, first, min(first+size-1, free), worker)
			b.NextRow = lease.Last + 1
			return lease, true
		}
		b.NextRow = min(free, end) + 1
	}
	return nil, b.NextRow <= b.Counts.Total && b.Counts.Pending > 0
}

func (s *session) addPartition(b *Batch, first, last int64, worker string) *Lease {
	b.Epoch++
	b.Declined = ""
	lease := &Lease{Batch: b.Number, First: first, Last: last, Epoch: b.Epoch, Worker: worker}
	s.exec("INSERT INTO partitions VALUES ($1, $2, $3, $4)", lease.id(), last, lease.Epoch, worker)
	return lease
}

// Release ends a lease, if it still holds.
func (s *Store) Release(ctx context.Context, of *Batch, lease Lease) error {
	_, err := s.change(ctx, of, func(t *session, p *project, b *Batch) error {
		if stored, held := t.current(lease); held {
			b.WorkedAt = t.now
			t.release(p, b, stored)
		}
		return nil
	})
	return err
}

// current returns a lease as it is now, which may be shorter than it was.
func (s *session) current(lease Lease) (stored Lease, held bool) {
	if found := s.leases("id = $1 AND epoch = $2", lease.id(), lease.Epoch); len(found) > 0 {
		return found[0], true
	}
	return Lease{}, false
}

// HandBack ends a lease before the given row, so that other hosts need not wait
// for its slow items. No item from that row on may have been started.
func (s *Store) HandBack(ctx context.Context, of *Batch, lease Lease, row int64) error {
	_, err := s.change(ctx, of, func(t *session, _ *project, b *Batch) error {
		if t.exec("UPDATE partitions SET last_row = $3 WHERE id = $1 AND epoch = $2", lease.id(), lease.Epoch, row-1) > 0 {
			b.NextRow = min(b.NextRow, row)
		}
		return nil
	})
	return err
}

// release closes a partition, whether its host is done, dead or overruled. Its
// calls in flight stay charged and its unfinished items go back to pending.
func (s *session) release(p *project, b *Batch, lease Lease) {
	first, last := lease.id(), pack(b.Number, lease.Last)
	s.exec("DELETE FROM partitions WHERE id = $1", first)
	var finished int64
	s.row("SELECT COUNT(*) FROM items WHERE id BETWEEN $1 AND $2 AND state IN ('succeeded', 'failed', 'skipped')", first, last)(&finished)
	if finished == lease.Last-lease.First+1 {
		return
	}
	var lost []any
	for item, sent := range s.selectEntries(false, "item BETWEEN $1 AND $2 AND state = 'sent'", first, last) {
		e := *sent
		e.State, e.Message = Lost, "the call was in flight when its host stopped"
		p.book(b, sent, &e)
		lost = entryValues(lost, item, &e)
	}
	s.insert(upsertEntries, lost...)
	b.Counts.Move(job.ItemRunning, job.ItemPending, s.exec("UPDATE items SET state = 'pending' WHERE id BETWEEN $1 AND $2 AND state = 'running'", first, last))
	if row := s.firstPending(b, lease.First, lease.Last); row > 0 {
		b.NextRow = min(b.NextRow, row)
	}
}

// TakeUp makes the caller a batch's only host, and recovers what an earlier
// host left unfinished. unlock is nil if another host has the batch.
func (s *Store) TakeUp(ctx context.Context, of *Batch) (unlock func(), err error) {
	if unlock, err = s.db.tryLock(ctx, "batch-"+of.UID); unlock == nil {
		return nil, s.explain(err)
	}
	var open []Lease
	err = s.read(ctx, func(r *session) error {
		open = r.partitions(of)
		return nil
	})
	// In a cluster, workers' partitions are theirs until their leases run out.
	if err == nil && len(open) > 0 && s.folder != "" {
		_, err = s.change(ctx, of, func(t *session, p *project, b *Batch) error {
			for _, lease := range t.partitions(b) {
				t.release(p, b, lease)
			}
			return nil
		})
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// Recover closes the partitions of hosts that have died, so that counts are
// true and their reservations no longer stand in other calls' way.
func (s *Store) Recover(ctx context.Context) error {
	if s.IsCluster() {
		return s.expireWorkers(ctx)
	}
	unsettled, err := s.findBatches(ctx, fmt.Sprintf("number IN (SELECT id >> %d FROM partitions)", rowBits))
	for _, b := range unsettled {
		unlock, err := s.TakeUp(ctx, b)
		if err != nil {
			return err
		}
		if unlock != nil {
			unlock()
		}
	}
	return err
}

// IsHosted says whether some host is executing the batch.
func (s *Store) IsHosted(ctx context.Context, b *Batch) (hosted bool, err error) {
	if s.IsCluster() {
		return s.hasMembers(ctx, b)
	}
	if b.State != job.Running {
		return false, nil
	}
	unlock, err := s.db.tryLock(ctx, "batch-"+b.UID)
	if unlock != nil {
		unlock()
	}
	return unlock == nil && err == nil, s.explain(err)
}
