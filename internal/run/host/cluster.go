package host

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/run/cluster"
	"github.com/tranche/tranche/internal/wait"
)

// DefaultSlots is how many items a worker of a cluster works on at once, unless told otherwise.
const DefaultSlots = 1000

func (h *Host) duties() cluster.Duties {
	return cluster.Duties{Env: h.Env, Started: h.Started, Deliver: h.deliver}
}

// executeInCluster joins as a worker for one batch. If it cannot run the batch, it follows those that can.
func (h *Host) executeInCluster(ctx context.Context, id string) error {
	calm := context.WithoutCancel(ctx)
	b, err := h.Store.Batch(calm, id)
	if err != nil {
		return err
	}
	worker, err := cluster.Join(ctx, h.Store, h.Slots, slog.New(slog.DiscardHandler))
	if ctx.Err() != nil && err != nil {
		return nil
	}
	if err != nil {
		return err
	}
	defer worker.Leave()
	for {
		err := worker.Run(ctx, b, h.duties())
		if err == nil || b.Kind.Rules().NeedsProgram || !h.follow(ctx, b, err) {
			return err
		}
	}
}

// follow waits while other workers run a batch that this one could not, and reports whether any did.
func (h *Host) follow(ctx context.Context, b *ledger.Batch, why error) (followed bool) {
	for ; ctx.Err() == nil; wait.For(ctx, 5*poll) {
		if hosted, err := h.Store.IsHosted(ctx, b); !hosted && !ledger.IsOutage(err) {
			break
		}
		if !followed {
			h.Observer.Warn("the batch is left to other workers, since it cannot run here: " + why.Error())
		}
		followed = true
	}
	return followed
}

func (h *Host) serveInCluster(ctx context.Context, log *slog.Logger) {
	var worker *cluster.Worker
	for worker == nil {
		var err error
		if worker, err = cluster.Join(ctx, h.Store, cmp.Or(h.Slots, DefaultSlots), log); err != nil {
			if ctx.Err() != nil {
				return
			}
			log.Error("cannot join the cluster", "error", err)
			wait.For(ctx, retryAfter)
		}
	}
	defer worker.Leave()
	h.serveEach(ctx, log, func(b *ledger.Batch, log *slog.Logger) { h.serveClusterBatch(ctx, worker, b, log) })
}

func (h *Host) serveClusterBatch(ctx context.Context, worker *cluster.Worker, b *ledger.Batch, log *slog.Logger) {
	switch err := worker.Run(ctx, b, h.logging(log).duties()); {
	case err == nil:
		log.Info("let go of the batch")
	case problem.CodeOf(err) == problem.NotFound:
		log.Info("the batch has been deleted")
	case !ledger.IsOutage(err):
		log.Error("cannot run the batch", "error", err)
		if err := h.declineInCluster(ctx, b, err); err != nil && ctx.Err() == nil {
			log.Error("cannot record that", "error", err)
		}
		h.awaitChange(ctx, b)
	}
}

// declineInCluster records why nothing happens to a batch, if no other worker runs it either.
func (h *Host) declineInCluster(ctx context.Context, of *ledger.Batch, why error) error {
	b, err := h.Store.Reload(ctx, of)
	if err != nil {
		return err
	}
	reason := "no worker can take it; on " + ledger.Machine() + ": " + why.Error()
	if hosted, err := h.Store.IsHosted(ctx, b); hosted || err != nil || b.Declined == reason {
		return err
	}
	return h.Store.Decline(ctx, b, reason)
}
