package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/tranche/tranche/internal/ledger"
)

// workers are the goroutines that work on items. They are started as they are
// needed, and kept, since growing a new stack for each item is slow.
type workers struct {
	work    func(assignment)
	queue   chan assignment
	working sync.WaitGroup
	// free holds a token for each item that may be started.
	free chan struct{}
	// size is in slots, each of which has room for rowsPerSlot items.
	size, rowsPerSlot int
	// assigning counts the feeders that wait for room.
	assigning atomic.Int64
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

// Each row in flight has a goroutine, so there are no more than these unless the user asks for more calls at once.
const usualRows, maxRows = 1600, 100_000

type assignment struct {
	item      *ledger.Item
	partition *partition
}

func (a assignment) bytes() int64 { return min(int64(len(a.item.Data)), maxRowBytes) }

func (w *workers) start(slots, rowsPerSlot, rows int, independent bool, work func(assignment)) {
	w.memory = semaphore.NewWeighted(maxRowBytes)
	spare := 0
	if independent {
		spare = min(max(24, slots/2), 256)
	}
	w.work, w.queue, w.free = work, make(chan assignment), make(chan struct{}, rows+spare)
	w.size, w.rowsPerSlot, w.independent = slots, rowsPerSlot, independent
	w.spare.Store(int64(spare))
	for range rows {
		w.vacate()
	}
}

// vacate lets another item start.
func (w *workers) vacate() { w.free <- struct{}{} }

// lend adds a place. The ledger still holds calls in flight to the batch's limit.
func (w *workers) lend() {
	if w.spare.Add(-1) >= 0 {
		w.vacate()
		w.lent.Add(1)
		w.share.wake()
	}
}

func (w *workers) takeSlot(stop <-chan struct{}) bool { return w.share.acquire(&w.lent, stop) }

// assign waits for a slot, a place and memory, and reports whether they came before ctx ended.
func (w *workers) assign(ctx context.Context, a assignment) bool {
	w.assigning.Add(1)
	defer w.assigning.Add(-1)
	if !w.takeSlot(ctx.Done()) {
		return false
	}
	select {
	case <-w.free:
	case <-ctx.Done():
		w.share.release()
		return false
	}
	if w.memory.Acquire(ctx, a.bytes()) != nil {
		w.vacate()
		w.share.release()
		return false
	}
	select {
	case w.queue <- a:
	default:
		w.working.Go(func() {
			w.work(a)
			for next := range w.queue {
				w.work(next)
			}
		})
	}
	return true
}

func (w *workers) stop() {
	if w.queue != nil {
		close(w.queue)
	}
	w.working.Wait()
}
