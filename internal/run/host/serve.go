package host

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/wait"
)

// retryAfter is how long a batch that this host could not run is left to others.
const retryAfter = 10 * time.Second

// Serve takes up every running batch until ctx ends, and then lets calls in
// flight finish. The batches stay running, for the next host.
func (h *Host) Serve(ctx context.Context, log *slog.Logger) {
	if h.Store.IsCluster() {
		h.serveInCluster(ctx, log)
		return
	}
	h.serveEach(ctx, log, func(b *ledger.Batch, log *slog.Logger) { h.serveBatch(ctx, b, log) })
}

// serveEach calls serve for each batch that needs a host, once at a time for any one.
func (h *Host) serveEach(ctx context.Context, log *slog.Logger, serve func(*ledger.Batch, *slog.Logger)) {
	var working sync.WaitGroup
	defer working.Wait()
	var busy sync.Map
	for lastErr := ""; ctx.Err() == nil; wait.For(ctx, poll) {
		batches, err := h.batchesToServe(ctx)
		if err == nil {
			lastErr = ""
		} else if ctx.Err() == nil && err.Error() != lastErr {
			lastErr = err.Error()
			log.Error("cannot look for batches", "error", err)
		}
		for _, b := range batches {
			if b.Kind.Rules().NeedsProgram {
				continue // Only its program has its steps.
			}
			if _, taken := busy.LoadOrStore(b.UID, true); taken {
				continue
			}
			working.Go(func() {
				defer busy.Delete(b.UID)
				serve(b, log.With("batch_id", b.ID))
			})
		}
	}
}

// batchesToServe lists the running batches, and the cancelled ones that a provider still holds calls of.
func (h *Host) batchesToServe(ctx context.Context) ([]*ledger.Batch, error) {
	running, err := h.Store.RunningBatches(ctx)
	if err != nil {
		return nil, err
	}
	unsettled, err := h.Store.UnsettledBatches(ctx)
	return append(running, unsettled...), err
}

// logging returns a host that tells one batch's log what happens.
func (h Host) logging(log *slog.Logger) *Host {
	h.Observer = Logging(log)
	h.Started = func() { log.Info("running the batch") }
	return &h
}

func (h *Host) serveBatch(ctx context.Context, b *ledger.Batch, log *slog.Logger) {
	held, err := h.logging(log).hold(ctx, b)
	switch {
	case problem.CodeOf(err) == problem.NotFound:
		log.Info("the batch has been deleted")
	case err != nil:
		log.Error("cannot run the batch", "error", err)
		// So that those who look at the batch, and not at this log, see why nothing happens.
		if err := h.Store.Decline(ctx, b, err.Error()); err != nil && ctx.Err() == nil {
			log.Error("cannot record that", "error", err)
		}
		h.awaitChange(ctx, b)
	case held:
		if now, err := h.reload(ctx, b); err == nil {
			log.Info("let go of the batch", "state", now.State, "succeeded", now.Counts.Succeeded, "failed", now.Counts.Failed, "pending", now.Counts.Pending)
		}
	}
}

// awaitChange waits until the batch is worth another try.
func (h *Host) awaitChange(ctx context.Context, b *ledger.Batch) {
	for since := time.Now(); ctx.Err() == nil && time.Since(since) < retryAfter; wait.For(ctx, 5*poll) {
		if now, err := h.Store.Reload(ctx, b); err == nil && now.Revision != b.Revision {
			return
		}
	}
}
