package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tranche/tranche/internal/job"
	"github.com/tranche/tranche/internal/ledger"
)

// defaultPartition keeps the cost of leasing rows small beside that of running them.
const defaultPartition = 2000

// partition is a lease, and a count of those who still need it.
type partition struct {
	lease   ledger.Lease
	holders atomic.Int64
}

// Feed starts a partition's pending items as slots come free, and returns when
// the last has started. The lease is given back when the last has ended.
func (r *Run) Feed(lease ledger.Lease) {
	p := &partition{lease: lease}
	p.holders.Add(1)
	defer r.leave(p)
	for item, err := range r.Store.Items(r.stopped, r.batch, ledger.Filter{After: lease.First - 1, Through: lease.Last}) {
		if r.meet(err); err != nil || r.stopped.Err() != nil {
			return
		}
		if item.State != job.ItemPending {
			continue
		}
		p.holders.Add(1)
		if !r.crew.assign(assignment{item, p}, r.stopped.Done()) {
			p.holders.Add(-1)
			return
		}
	}
}

func (r *Run) work(a assignment) {
	defer r.leave(a.partition)
	if r.stopped.Err() == nil {
		r.meet(r.runItem(a.item, a.partition.lease))
	}
}

func (r *Run) leave(p *partition) {
	if p.holders.Add(-1) > 0 {
		return
	}
	r.meet(r.Store.Release(context.WithoutCancel(r.aborted), r.batch, p.lease))
	select {
	case r.released <- struct{}{}:
	default:
	}
}

// SetLastRows tells the run whether all the rows that are left have been started.
func (r *Run) SetLastRows(last bool) { r.lastRows.Store(last) }

// FeedAll leases and feeds one partition after another, until the run stops.
func (r *Run) FeedAll() {
	size := int64(defaultPartition)
	if set := r.batch.Settings.PartitionSize; set != nil {
		size = int64(*set)
	}
	for r.stopped.Err() == nil {
		lease, more, err := r.Store.OpenPartition(r.aborted, r.batch, size, "")
		r.meet(err)
		r.SetLastRows(lease == nil && !more)
		if lease != nil {
			r.Feed(*lease)
		} else if !more {
			r.awaitWork()
		}
	}
}

// awaitWork returns when there may be rows to lease, or the run has stopped.
func (r *Run) awaitWork() {
	for waited := false; ; waited = true {
		now, err := r.Store.Reload(r.aborted, r.batch)
		if r.meet(err); err != nil || now.Revision != r.batch.Revision {
			r.stop()
			return
		}
		if waited && (now.Pilot != nil || now.Counts.Pending > 0 && now.NextRow <= now.Counts.Total) {
			return
		}
		select {
		case <-r.released:
			return
		case <-r.stopped.Done():
			return
		case <-time.After(5 * commandPoll):
		}
	}
}
