package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/tranche/tranche/internal/ledger"
)

// crew is the goroutines that work on items. They are started as they are
// needed, and kept, since growing a new stack for each item is slow.
type crew struct {
	work    func(assignment)
	queue   chan assignment
	working sync.WaitGroup
	// vacancies holds a token for each item that may be started.
	vacancies chan struct{}
	size      int
	// independent says that items share nothing, and need not end in order.
	independent bool
	// spare is how many more may be added while others wait to resend, and lent how many have been.
	spare, lent atomic.Int64
	// share is nil outside a cluster.
	share  *Share
	memory *semaphore.Weighted
}

// maxRowBytes bounds the rows that are worked on at once. Each is copied several times on its way into a request.
const maxRowBytes = 32 << 20

type assignment struct {
	item      *ledger.Item
	partition *partition
}

func (a assignment) bytes() int64 { return min(int64(len(a.item.Data)), maxRowBytes) }

func (c *crew) hire(slots int, independent bool, work func(assignment)) {
	c.memory = semaphore.NewWeighted(maxRowBytes)
	spare := 0
	if independent {
		spare = min(max(8, slots/2), 256)
	}
	c.work, c.queue, c.vacancies = work, make(chan assignment), make(chan struct{}, slots+spare)
	c.size, c.independent = slots, independent
	c.spare.Store(int64(spare))
	for range slots {
		c.vacate()
	}
}

// vacate lets another item start.
func (c *crew) vacate() { c.vacancies <- struct{}{} }

// lend adds a vacancy. The ledger still holds calls in flight to the batch's limit.
func (c *crew) lend() {
	if c.spare.Add(-1) >= 0 {
		c.vacate()
		c.lent.Add(1)
		c.share.wake()
	}
}

func (c *crew) takeSlot(stop <-chan struct{}) bool { return c.share.acquire(&c.lent, stop) }

// assign waits for a slot, a vacancy and memory, and reports whether they came before ctx ended.
func (c *crew) assign(ctx context.Context, a assignment) bool {
	if !c.takeSlot(ctx.Done()) {
		return false
	}
	select {
	case <-c.vacancies:
	case <-ctx.Done():
		c.share.release()
		return false
	}
	if c.memory.Acquire(ctx, a.bytes()) != nil {
		c.vacate()
		c.share.release()
		return false
	}
	select {
	case c.queue <- a:
	default:
		c.working.Go(func() {
			c.work(a)
			for next := range c.queue {
				c.work(next)
			}
		})
	}
	return true
}

func (c *crew) dismiss() {
	if c.queue != nil {
		close(c.queue)
	}
	c.working.Wait()
}
