package cluster

import (
	"context"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
)

// leader does what only one of a batch's members may: it refills a queue that
// has run dry, and submits to providers' batch services.
type leader struct {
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
	round                    int64
}

// deliver starts a delivery unless one is under way. If the last has ended, it returns why.
func (l *leader) deliver(ctx, term context.Context, b *ledger.Batch, run func(context.Context, *ledger.Batch) error) error {
	if l.delivered != nil {
		if len(l.delivered) == 0 {
			return nil
		}
		return l.stop()
	}
	ctx, stop := context.WithCancelCause(ctx)
	delivered := make(chan error, 1)
	go func() {
		defer context.AfterFunc(term, func() { stop(ledger.ErrFenced) })()
		delivered <- run(ctx, b)
	}()
	l.delivered, l.stopDelivery = delivered, stop
	return nil
}

func (l *leader) stop() error {
	if l.delivered == nil {
		return nil
	}
	l.stopDelivery(nil)
	err := <-l.delivered
	l.delivered = nil
	return err
}

// topUp queues rows that no claim has: the first, and those that have come back.
func (l *leader) topUp(c *consumer, standing ledger.Standing) (err error) {
	c.run.Conduct(standing.Batch)
	window, open := c.window(), standing.Queued
	if window.InOrder {
		open += standing.Held
	}
	short := open < window.Partitions && (standing.IsHeld() || hasUnopenedRows(standing.Batch))
	now := progress{standing.Counts, standing.Revision, standing.Epoch, standing.NextRow, standing.Queued, standing.Held, window.Partitions, 0}
	if standing.Rounds != nil {
		now.round = standing.Rounds.Round
	}
	if now == l.toppedUp || !short && standing.QueuedAt == standing.Revision && standing.Counts.Unfinished() > 0 {
		return nil
	}
	for more := true; more && err == nil; {
		more, err = c.store.TopUp(c.working, c.batch, window)
	}
	if err == nil {
		l.toppedUp = now
	}
	return err
}
