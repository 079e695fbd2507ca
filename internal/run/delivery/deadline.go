package delivery

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

const unknownRowSeconds = 5

// keepDeadline makes the batch go live once waiting longer would risk its
// deadline, and warns as soon as even that would be too late.
func (d *deliverer) keepDeadline(ctx context.Context) error {
	b := d.batch
	due := b.Settings.Due()
	if due.IsZero() || !d.running() || b.Pilot != nil && !b.Settings.UsesFlex() || b.Counts.Unfinished() == 0 {
		return nil
	}
	work, offer, err := d.liveWork(ctx)
	if err != nil || !offer.Live {
		return err
	}
	left := time.Until(due)
	if need := work.Likely(); need > left && !d.warnedOf.Equal(due) {
		d.warnedOf = due
		d.Observer.Warn(tooLate(left, need))
	}
	if !b.Settings.IsDiscounted() || work.Safe()+offer.Recall < left {
		return nil
	}
	reason := fmt.Sprintf("going live, at full price, to finish %s by the deadline", text.Count(int64(work.Rows), "row"))
	if b.Settings.UsesFlex() {
		reason = fmt.Sprintf("leaving the flex tier, to finish %s by the deadline at full price", text.Count(int64(work.Rows), "row"))
	}
	live, err := d.Store.Apply(ctx, b, ledger.Command{
		Action: job.Configure, ExpectedRevision: &b.Revision, Reason: reason, Settings: job.Settings{Delivery: new(job.DeliverLive)},
	})
	if err != nil {
		return err
	}
	d.batch = live
	d.Observer.Warn(reason)
	return nil
}

func tooLate(left, need time.Duration) string {
	if left <= 0 {
		return "the deadline has passed; the batch goes on until it is done"
	}
	return fmt.Sprintf("the deadline will probably be missed: it is %s away, and the rows that are left need about %s live",
		text.Duration(left.Seconds()), text.Duration(need.Seconds()))
}

// liveWork sizes what would be left to do if the batch went live now, by the rows that have run live.
func (d *deliverer) liveWork(ctx context.Context) (work forecast.LiveWork, offer batchapi.Offer, err error) {
	b := d.batch
	if err := d.loadPipeline(ctx); err != nil {
		return work, offer, err
	}
	work = forecast.LiveWork{
		Rows: float64(b.Counts.Unfinished()), Slots: d.pipeline.Slots(d.Config, b.Settings), Adaptive: b.Settings.Concurrency == nil,
		// Until a row has finished, all the work so far is that of the row that goes ahead.
		RowSeconds: cmp.Or(b.Sample.Seconds.Weighted(), b.Books.Used.Time.Seconds()),
		RowCalls:   max(b.Sample.Calls[0]/max(b.Sample.Count, 1), 1), RowTokens: b.Sample.Tokens[0] / max(b.Sample.Count, 1),
	}
	offer = batchapi.Offer{Live: true, KeepsPartial: true}
	for name := range d.pipeline.Plan.Models {
		target, pace, err := d.Gate.Live(ctx, name)
		if err != nil {
			return work, offer, err
		}
		work.Limit(target.Limits.Concurrency, pace.Calls, pace.Tokens)
		if own, offered := batchapi.OfferOf(target.Traits); offered && !b.Settings.UsesFlex() {
			offer = offer.With(own)
		}
	}
	if b.Settings.UsesFlex() {
		// The calls in flight are waited for. While all are refused, nothing shows how long a row takes.
		if b.Sample.Count == 0 {
			work.RowSeconds = unknownRowSeconds
		}
		offer.Recall = job.Seconds(work.RowSeconds) + idlePassEvery
	}
	for _, sub := range d.open {
		work.Limit(0, sub.Live.Calls, sub.Live.Tokens)
		if offer.KeepsPartial && d.pipeline.Single && !d.pipeline.UsesTools() {
			work.Rows = max(work.Rows-float64(min(sub.Done, sub.Calls)), 0)
		}
	}
	return work, offer, nil
}
