package host

import (
	"context"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/run/delivery"
	"github.com/tranche/tranche/internal/wait"
)

// deliver submits a batch's parked calls and settles them, until ctx ends. The
// caller holds the batch's lock, which makes it the only submitter.
func (h *Host) deliver(ctx context.Context, b *ledger.Batch) error {
	return delivery.Run(ctx, h.deliveryEnv(), b)
}

// delivering runs work beside the batch's delivery, and ends work's context if that fails.
// If the batch is then cancelled, it stays until the provider has given back its calls.
func (h *Host) delivering(ctx context.Context, b *ledger.Batch, work func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	delivered := make(chan error, 1)
	go func() {
		defer stop()
		delivered <- h.deliver(ctx, b)
	}()
	err := work(ctx)
	for now := b; err == nil && ctx.Err() == nil; wait.For(ctx, poll) {
		if now, err = h.reload(ctx, now); !now.IsUnsettled() {
			break
		}
	}
	stop()
	if failure := <-delivered; failure != nil {
		return failure
	}
	return err
}

// Settle cancels the submissions of a cancelled batch at their provider, and
// records what had been done, until none is left or ctx ends. It takes no lock:
// nothing is submitted, and a call is settled once however many hosts try.
func (h Host) Settle(ctx context.Context, id string, observer Observer) error {
	h.Observer = observer
	b, err := h.Store.Batch(ctx, id)
	if err != nil || !b.IsUnsettled() {
		return err
	}
	env := h.deliveryEnv()
	env.SettleOnly = true
	return delivery.Run(ctx, env, b)
}

func (h *Host) deliveryEnv() delivery.Env {
	return delivery.Env{Store: h.Store, Gate: h.Gate, Config: h.Config, Observer: h.Observer, Finished: h.Finished}
}
