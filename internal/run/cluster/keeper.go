package cluster

import (
	"context"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
)

// keeper does what only one of a batch's members may: it refills a queue that
// has run dry, and submits to providers' batch services.
type keeper struct {
	// delivered is nil unless a delivery has been started.
	delivered    chan error
	stopDelivery context.CancelCauseFunc
	// toppedUp is how things stood before the last refill, which need not be repeated until they change.
	toppedUp progress
}

type progress struct {
	counts                   job.Counts
	revision, epoch, nextRow int64
	queued, held, window     int
}

// deliver starts a delivery unless one is under way. If the last has ended, it returns why.
func (k *keeper) deliver(ctx, term context.Context, b *ledger.Batch, run func(context.Context, *ledger.Batch) error) error {
	if k.delivered != nil {
		if len(k.delivered) == 0 {
			return nil
		}
		return k.stop()
	}
	ctx, stop := context.WithCancelCause(ctx)
	delivered := make(chan error, 1)
	go func() {
		defer context.AfterFunc(term, func() { stop(ledger.ErrFenced) })()
		delivered <- run(ctx, b)
	}()
	k.delivered, k.stopDelivery = delivered, stop
	return nil
}

func (k *keeper) stop() error {
	if k.delivered == nil {
		return nil
	}
	k.stopDelivery(nil)
	err := <-k.delivered
	k.delivered = nil
	return err
}

// topUp queues rows that no claim has: the first, and those that have come back.
func (k *keeper) topUp(s *shift, standing ledger.Standing) (err error) {
	window, open := s.window(), standing.Queued
	if window.InOrder {
		open += standing.Held
	}
	short := open < window.Partitions && (standing.Pilot != nil || hasUnopenedRows(standing.Batch))
	now := progress{standing.Counts, standing.Revision, standing.Epoch, standing.NextRow, standing.Queued, standing.Held, window.Partitions}
	if now == k.toppedUp || !short && standing.QueuedAt == standing.Revision && standing.Counts.Unfinished() > 0 {
		return nil
	}
	for more := true; more && err == nil; {
		more, err = s.store.TopUp(s.working, s.batch, window)
	}
	if err == nil {
		k.toppedUp = now
	}
	return err
}
