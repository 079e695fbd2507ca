// Package host takes up batches, holds their locks, and lets them go cleanly.
package host

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/run/engine"
	"github.com/tranche/tranche/internal/run/gate"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/wait"
)

const (
	poll = 100 * time.Millisecond
	// recoverEvery is how often a host frees what dead hosts had reserved.
	recoverEvery = time.Second
)

// Host executes batches.
type Host struct {
	engine.Env
	// Slots limits how many items this host works on at once in a cluster, or is 0 for its default.
	Slots int
	// Started, if set, is called whenever a run of a batch has been prepared.
	Started func()
}

// Observer hears what the user should know of a running batch.
type Observer = gate.Observer

// New returns a host for a store. noSandbox lets commands run unconfined.
func New(store *ledger.Store, cfg *config.Config, resolve config.Resolver, noSandbox bool) *Host {
	return &Host{Env: engine.Env{Store: store, Gate: gate.New(resolve), Config: cfg, NoSandbox: noSandbox}}
}

// Execute runs a batch until it is no longer running or ctx ends. While another
// host has the batch, Execute follows it, and takes it up if that host dies.
// Ending ctx lets calls in flight finish.
func (h Host) Execute(ctx context.Context, id string, observer Observer) error {
	h.Observer = observer
	if h.Store.IsCluster() {
		return h.executeInCluster(ctx, id)
	}
	calm := context.WithoutCancel(ctx)
	b, err := h.Store.Batch(calm, id)
	for followed := 0; err == nil; followed++ {
		var held bool
		if held, err = h.hold(ctx, b); err != nil {
			break
		}
		if b, err = h.reload(ctx, b); err != nil || ctx.Err() != nil || b.State != job.Running && held {
			break
		}
		// Others take the lock for a moment, to see whether it is held.
		if followed > 2 {
			observer.Waiting("following another host, which is running this batch")
		}
		wait.For(ctx, poll)
	}
	return err
}

// hold executes the batch, and reports false at once if another host has it.
func (h *Host) hold(ctx context.Context, b *ledger.Batch) (held bool, err error) {
	calm := context.WithoutCancel(ctx)
	unlock, err := h.Store.TakeUp(calm, b)
	if unlock == nil {
		return false, err
	}
	defer unlock()
	recovering, stopRecovering := context.WithCancel(calm)
	var background sync.WaitGroup
	background.Go(func() { h.recoverOthers(recovering) })
	err = h.delivering(ctx, b, func(ctx context.Context) error { return h.runRevisions(ctx, b) })
	stopRecovering()
	background.Wait()
	if ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, ctx.Err())) {
		err = nil
	}
	if err != nil {
		return true, err
	}
	if b, err = h.Store.Reload(calm, b); err != nil {
		return true, err
	}
	return true, engine.Conclude(calm, h.Env, b)
}

// runRevisions starts a run for each revision at which the batch is running. A
// new one need not wait for the slow calls of the last, unless they share a workspace.
func (h *Host) runRevisions(ctx context.Context, b *ledger.Batch) (err error) {
	// A run that fails may leave rows leased, which a later run would wait for in vain.
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	ended, draining := make(chan error), 0
	for {
		var reloadErr error
		if b, reloadErr = h.reload(ctx, b); err == nil {
			err = reloadErr
		}
		if err == nil && ctx.Err() == nil && b.State == job.Running {
			var run *engine.Run
			if run, err = engine.Start(ctx, h.Env, b); err == nil {
				if h.Started != nil {
					h.Started()
				}
				run.FeedAll()
				if run.Failed() || run.HasWorkspace() || ctx.Err() != nil {
					err = run.Wait()
				} else {
					draining++
					go func() {
						err := run.Wait()
						if err != nil {
							giveUp()
						}
						ended <- err
					}()
				}
			}
			continue
		}
		if draining == 0 {
			return err
		}
		select {
		case runErr := <-ended:
			if draining--; err == nil || runErr != nil && errors.Is(err, context.Canceled) {
				err = runErr
			}
		case <-time.After(poll):
		}
	}
}

// reload keeps the batch that it was given if the store cannot be read.
func (h *Host) reload(ctx context.Context, b *ledger.Batch) (*ledger.Batch, error) {
	now, err := h.Store.Reload(context.WithoutCancel(ctx), b)
	if err != nil {
		return b, err
	}
	return now, nil
}

// recoverOthers frees dead hosts' reservations, which may hold up a shared budget or limit.
func (h *Host) recoverOthers(ctx context.Context) {
	for ; ctx.Err() == nil; wait.For(ctx, recoverEvery) {
		// A store that is failing is reported by the work itself.
		_ = h.Store.Recover(ctx)
	}
}
