package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
)

// DefaultPartition keeps the cost of leasing rows small beside that of running them.
const DefaultPartition = 2000

// partition is a lease, and a count of those who still need it.
type partition struct {
	lease   ledger.Lease
	holders atomic.Int64
}

// Feed starts a partition's pending items as slots come free, and returns when
// the last has started. The lease is given back when the last has ended. If ctx
// ends or the run stops first, the rows that have not started are handed back at once.
func (r *Run) Feed(ctx context.Context, lease ledger.Lease) {
	p := &partition{lease: lease}
	p.holders.Add(1)
	defer r.leave(p)
	r.supply.feeders.Add(1)
	defer r.supply.endFeed(lease)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.stopped, cancel)()
	// A library's batch gains rows while it runs.
	grown := *r.batch
	grown.Counts.Total = max(grown.Counts.Total, lease.Last)
	filter, err := r.filter(lease)
	if r.meet(err); err != nil {
		return
	}
	for item, err := range r.Store.Items(r.stopped, &grown, filter) {
		if r.meet(err); err != nil {
			return
		}
		if item.State != job.ItemPending {
			continue
		}
		p.holders.Add(1)
		if r.stopped.Err() != nil || !r.workers.assign(ctx, assignment{item, p}) {
			if p.holders.Add(-1) > 1 {
				r.meet(r.Store.HandBack(r.aborted, r.batch, lease, item.Number))
			}
			return
		}
	}
}

func (r *Run) work(a assignment) {
	defer r.leave(a.partition)
	defer r.workers.share.release()
	defer r.workers.memory.Release(a.bytes())
	vacate := sync.OnceFunc(r.workers.vacate)
	defer vacate()
	if r.stopped.Err() == nil {
		r.meet(r.runItem(a.item, a.partition.lease, vacate))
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

// Slots is how many calls or items the run would work on at once if it had the batch to itself.
func (r *Run) Slots() int { return r.workers.size }

// RowsPerSlot is more than 1 where rows share calls.
func (r *Run) RowsPerSlot() int { return r.workers.rowsPerSlot }

// Within holds the run to a share of its host's slots. It is called before Feed.
func (r *Run) Within(share *Share) {
	share.weigh(r.workers.rowsPerSlot)
	r.workers.share = share
}

// AwaitSlot returns when another item could start, or the run has stopped.
func (r *Run) AwaitSlot() {
	if r.workers.takeSlot(r.stopped.Done()) {
		r.workers.share.release()
	}
}

// FeedAll leases and feeds one partition after another, until the run stops.
func (r *Run) FeedAll() {
	size := int64(DefaultPartition)
	if set := r.batch.Settings.PartitionSize; set != nil {
		size = int64(*set)
	}
	r.supply.feeders.Add(1)
	for r.stopped.Err() == nil {
		lease, more, err := r.Store.OpenPartition(r.aborted, r.batch, size, "")
		r.meet(err)
		if lease != nil {
			r.Feed(r.stopped, *lease)
		} else if !more {
			r.supply.feeders.Add(-1)
			r.awaitWork()
			r.supply.feeders.Add(1)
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
		if now.AwaitsRound() {
			r.conduct()
			return
		}
		if waited && (now.IsHeld() || now.Counts.Pending > 0 && now.NextRow <= now.Counts.Total) {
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
