package ledger

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tranche/tranche/internal/problem"
)

const (
	// Commits start at least this far apart, which makes groups large.
	commitSpacing = 2 * time.Millisecond
	// However busy, the writer leaves other processes a gap this often.
	commitGap = 300 * time.Microsecond
	gapEvery  = 20 * time.Millisecond
	// Reservations that had to wait are tried again this often, since another
	// host may have made room.
	recheckEvery = 20 * time.Millisecond
)

var errClosed = problem.New(problem.Store, "the store has been closed")

// writer commits the changes of all of this process's running items in groups.
type writer struct {
	store  *Store
	ctx    context.Context
	cancel context.CancelFunc
	wake   chan struct{}
	ended  chan struct{}

	mu     sync.Mutex
	queue  []*Journal
	closed bool
}

func startWriter(s *Store) *writer {
	w := &writer{store: s, wake: make(chan struct{}, 1), ended: make(chan struct{})}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	go w.run()
	return w
}

func (w *writer) stop() {
	w.cancel()
	<-w.ended
}

// commit waits for the group that takes j.
func (w *writer) commit(j *Journal) error {
	// A commit that failed may hold all the same, and would then be booked twice.
	// The release of the partition puts the item back from what the store has.
	if problem.CodeOf(j.result) == problem.Store {
		return j.result
	}
	w.mu.Lock()
	if w.closed {
		w.mu.Unlock()
		return errClosed
	}
	w.queue = append(w.queue, j)
	w.mu.Unlock()
	select {
	case w.wake <- struct{}{}:
	default:
	}
	<-j.done
	return j.result
}

// take appends the queue to the journals that are still waiting.
func (w *writer) take(waiting []*Journal) (all []*Journal, closed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	all = append(waiting, w.queue...)
	clear(w.queue)
	w.queue, w.closed = w.queue[:0], w.ctx.Err() != nil
	return all, w.closed
}

func (w *writer) run() {
	defer close(w.ended)
	var waiting []*Journal
	var g group
	var lastGap time.Time
	for closed := false; !closed; {
		var recheck <-chan time.Time
		if len(waiting) > 0 {
			recheck = time.After(recheckEvery)
		}
		select {
		case <-w.wake:
		case <-recheck:
		case <-w.ctx.Done():
		}
		if waiting, closed = w.take(waiting); len(waiting) == 0 {
			continue
		}
		started := time.Now()
		err := errClosed
		if !closed {
			err = w.store.write(w.ctx, func(t *session) error { return g.apply(t, waiting) })
		}
		waiting = answer(waiting, err)
		rest := commitSpacing - time.Since(started)
		if rest >= commitGap || time.Since(lastGap) > gapEvery {
			rest, lastGap = max(rest, commitGap), time.Now()
		}
		time.Sleep(rest)
	}
}

// answer wakes the journals that are done with, and returns those that must wait.
func answer(journals []*Journal, err error) (waiting []*Journal) {
	for _, j := range journals {
		if err != nil {
			j.result = err
		}
		if errors.Is(j.result, errWait) {
			waiting = append(waiting, j)
		} else {
			j.done <- struct{}{}
		}
	}
	return waiting
}
