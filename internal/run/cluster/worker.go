// Package cluster runs batches on any number of workers that share a Postgres
// store. River hands out partitions, and a heartbeat keeps them leased.
package cluster

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/run/engine"
)

// Worker is one process's place in a cluster.
type Worker struct {
	store    *ledger.Store
	log      *slog.Logger
	presence ledger.Presence
	slots    *engine.Slots
	draining atomic.Bool
	// beatEvery is how often it renews its leases. After an outage every worker
	// has been silent, so each leaves the others a grace to speak up.
	beatEvery, grace time.Duration

	unmark     func()
	stop       context.CancelFunc
	background sync.WaitGroup

	mu sync.Mutex
	// term lasts while the worker is sure of its leases.
	term    context.Context
	endTerm context.CancelFunc
	expiry  *time.Timer
	// steadyFrom is when the worker may begin to end other workers' leases.
	steadyFrom time.Time
}

// Join adds a worker that works on at most slots items at once, or with 0 on
// any number. It drains once ctx ends, and keeps its leases until Leave.
func Join(ctx context.Context, store *ledger.Store, slots int, log *slog.Logger) (*Worker, error) {
	w := &Worker{store: store, slots: engine.NewSlots(slots), beatEvery: store.LeaseTime() * 2 / 15, grace: store.LeaseTime() * 2 / 5}
	w.presence = ledger.Presence{ID: ledger.NewUID(), Machine: ledger.Machine(), PID: os.Getpid(), Slots: slots, StartedAt: time.Now().UTC()}
	w.log = log.With("worker_id", w.presence.ID)
	if err := migrateQueue(ctx, store); err != nil {
		return nil, err
	}
	w.unmark = ledger.MarkAlive(w.presence.ID)
	err := store.Recover(ctx)
	sent := time.Now()
	if err == nil {
		err = store.Register(ctx, w.presence)
	}
	if err != nil {
		w.unmark()
		return nil, err
	}
	w.renew(sent, false)
	w.log.Info("joined the cluster", "slots", slots)

	var alive context.Context
	alive, w.stop = context.WithCancel(context.WithoutCancel(ctx))
	w.background.Go(func() {
		select {
		case <-ctx.Done():
			w.draining.Store(true)
		case <-alive.Done():
		}
	})
	w.background.Go(func() { w.repeat(alive, "renew the leases", w.beat) })
	w.background.Go(func() { w.repeat(alive, "hand on the work of silent workers", w.rescue) })
	return w, nil
}

// Leave takes the worker out of the cluster. No call of Run may be under way.
func (w *Worker) Leave() {
	w.stop()
	w.background.Wait()
	w.expiry.Stop()
	w.endTerm()
	ctx, cancel := context.WithTimeout(context.Background(), w.grace)
	defer cancel()
	if err := w.store.Deregister(ctx, w.presence.ID); err != nil {
		w.log.Warn("cannot sign off; the leases will run out by themselves", "error", err)
	}
	w.unmark()
}

// repeat does a chore until ctx ends, and logs when it starts and stops failing.
func (w *Worker) repeat(ctx context.Context, what string, chore func(context.Context) error) {
	ticker := time.NewTicker(w.beatEvery)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		err := chore(ctx)
		switch {
		case err != nil && !failing && ctx.Err() == nil:
			w.log.Warn("cannot "+what, "error", err)
		case err == nil && failing:
			w.log.Info("can " + what + " again")
		}
		failing = err != nil
	}
}

func (w *Worker) beat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, w.grace)
	defer cancel()
	presence, sent := w.presence, time.Now()
	presence.Busy, presence.Draining = w.slots.Busy(), w.draining.Load()
	alive, err := w.store.Beat(ctx, presence)
	if err == nil && !alive {
		w.log.Warn("this worker was silent for too long, and its items went to others")
		w.lapse()
		err = w.store.Register(ctx, presence)
	}
	if err == nil {
		w.renew(sent, time.Since(sent) > w.beatEvery)
	} else if errors.Is(ctx.Err(), context.DeadlineExceeded) && w.currentTerm().Err() != nil {
		w.store.Reconnect()
	}
	return err
}

// renew notes a heartbeat that was sent at the given time and has been recorded.
func (w *Worker) renew(sent time.Time, late bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.expiry != nil {
		w.expiry.Stop()
	}
	if w.term == nil || w.term.Err() != nil {
		late = w.term != nil
		w.term, w.endTerm = context.WithCancel(context.Background())
	}
	if late {
		w.steadyFrom = time.Now().Add(w.grace)
	}
	// The worker stops relying on its leases well before the database lets others have them.
	w.expiry = time.AfterFunc(w.store.LeaseTime()-2*w.beatEvery-time.Since(sent), w.endTerm)
}

func (w *Worker) lapse() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.endTerm()
}

func (w *Worker) currentTerm() context.Context {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.term
}

// rescue frees what dead, frozen and cut-off workers hold.
func (w *Worker) rescue(ctx context.Context) error {
	w.mu.Lock()
	term, steady := w.term, time.Now().After(w.steadyFrom)
	w.mu.Unlock()
	if term.Err() != nil || !steady {
		return nil
	}
	ctx, cancel := during(ctx, term)
	defer cancel()
	if err := w.store.Recover(ctx); err != nil {
		return err
	}
	return w.store.SweepQueue(ctx)
}

// during returns a context that ends with either of two.
func during(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(other, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}
