package ledger

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/tranche/tranche/internal/spec/job"
)

// Window says how much of a batch is to wait in its queue.
type Window struct {
	// Partitions is how many may wait, and Rows gives the size of the next.
	Partitions int
	Rows       func(*Batch) int64
	// InOrder lets no partition wait while another is held.
	InOrder bool
	// Enqueue inserts a job for each lease, in the transaction that opened them.
	Enqueue func(ctx context.Context, tx pgx.Tx, leases []Lease) error
}

// TopUp fills a batch's queue. more says that it is short, and the search for
// rows is not over. The batch completes, or its pilot ends, when nothing is left.
func (s *Store) TopUp(ctx context.Context, running *Batch, w Window) (more bool, err error) {
	_, err = s.change(ctx, running, func(t *session, p *project, b *Batch) error {
		if more = false; b.Revision == running.Revision {
			t.dropStale(p, b)
			more = t.topUp(b, w)
		}
		return nil
	})
	return more, err
}

// Claim gives a queued partition to the worker that got its job, and queues the
// next. If the worker may not have it, its rows are queued anew and the lease is nil.
func (s *Store) Claim(ctx context.Context, running *Batch, queued Lease, worker string, w Window) (lease *Lease, err error) {
	_, err = s.change(ctx, running, func(t *session, p *project, b *Batch) error {
		lease = nil
		t.dropStale(p, b)
		stored, held := t.current(queued)
		if !held || stored.Worker != "" {
			return nil
		}
		if b.State != job.Running || b.Revision != running.Revision || !t.row("SELECT 1 FROM members WHERE batch = $1 AND worker = $2", b.Number, worker)(new(int)) {
			t.release(p, b, stored)
			return nil
		}
		t.noteDowntime(b, slices.ContainsFunc(t.partitions(b), func(l Lease) bool { return l.Worker != "" }))
		t.exec("UPDATE partitions SET worker = $2 WHERE id = $1", stored.id(), worker)
		stored.Worker, lease = worker, &stored
		t.topUp(b, w)
		return nil
	})
	return lease, err
}

// dropStale closes the partitions that were queued before the batch's last
// change, since a pilot may have ruled their rows out.
func (s *session) dropStale(p *project, b *Batch) {
	if b.QueuedAt == b.Revision {
		return
	}
	b.QueuedAt = b.Revision
	for _, lease := range s.partitions(b) {
		if lease.Worker == "" {
			s.release(p, b, lease)
		}
	}
}

func (s *session) topUp(b *Batch, w Window) (more bool) {
	s.completeIfDone(b)
	open := s.partitions(b)
	if !w.InOrder {
		open = slices.DeleteFunc(open, func(l Lease) bool { return l.Worker != "" })
	}
	var fresh []Lease
	for len(open)+len(fresh) < w.Partitions {
		lease, searching := s.openPartition(b, w.Rows(b), "")
		if more = lease == nil && searching; lease == nil {
			break
		}
		fresh = append(fresh, *lease)
	}
	if len(fresh) > 0 && s.err == nil {
		s.fail(w.Enqueue(s.ctx, s.q.(*postgresTx).tx, fresh))
	}
	return more
}

// jobOfPartition matches a row of River's table, j, with one of ours.
var jobOfPartition = fmt.Sprintf("partitions.id = (j.args->>'batch')::bigint << %d | (j.args->>'first')::bigint AND partitions.epoch = (j.args->>'epoch')::bigint", rowBits)

// SweepQueue removes the jobs of closed partitions, and closes the partitions whose
// jobs went to a worker that never claimed them. River would wait an hour for those.
func (s *Store) SweepQueue(ctx context.Context) error {
	unclaimed := "worker = '' AND NOT EXISTS (SELECT FROM river_job j WHERE " + jobOfPartition +
		" AND (j.state = 'available' OR j.state = 'running' AND j.attempted_at > now() - " + stallTime + "))"
	var stranded bool
	err := s.read(ctx, func(r *session) error {
		r.exec("DELETE FROM river_job WHERE id IN (SELECT j.id FROM river_job j WHERE NOT EXISTS (SELECT FROM partitions WHERE " + jobOfPartition + ") FOR UPDATE SKIP LOCKED)")
		r.exec("DELETE FROM river_queue WHERE updated_at < now() - interval '1 day'")
		stranded = len(r.leases(unclaimed)) > 0
		return nil
	})
	if err != nil || !stranded {
		return err
	}
	return s.write(ctx, func(t *session) error {
		t.releaseAll(t.leases(unclaimed))
		return nil
	})
}

// Explain gives an error that came from using Pool the form of the store's own.
func (s *Store) Explain(err error) error { return s.explain(markLost(err)) }
