package cli

import (
	"context"
	"time"

	"github.com/tranche/tranche/internal/control/preflight"
	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// recallTimeout is how long cancel, without --wait, waits for a provider to end its batch.
const recallTimeout = 3 * time.Second

func describeDelivery(s *terminal.Screen, p *preflight.Preflight) {
	if d := p.Delivery; d != nil {
		first := ""
		if d.TriesLive {
			first = ", after one row live"
		}
		s.Field("Delivery", "the provider's batch API, at half price%s; it takes up to %s", first, text.Count(int(d.WindowSeconds/3600), "hour"))
		s.Field("", "%s", terminal.Faint.Of("once the calls are submitted you may stop tranche, and go on later to collect them"))
	}
	if p.Settings.UsesFlex() {
		s.Field("Delivery", "the provider's flex tier, at half price; calls are slower, and wait while it is full")
	}
	if due := p.Settings.Due(); !due.IsZero() {
		note := ""
		if p.Delivery != nil || p.Settings.UsesFlex() {
			note = "; what the provider has not done in time is finished live, at full price, if tranche is running then"
		}
		s.Field("Deadline", "%s%s", due.Local().Format("2006-01-02 15:04:05 MST"), note)
	}
}

// describeSubmissions shows what a batch has with providers.
func (a *app) describeSubmissions(ctx context.Context, s *terminal.Screen, b *job.Batch) error {
	const maxShown = 5
	open, err := a.svc.Batches.Submissions(ctx, b.ID)
	if len(open) == 0 {
		return err
	}
	label := "Submitted"
	for _, sub := range open[:min(len(open), maxShown)] {
		s.Field(label, "%s, since %s", sub.String(), when(s, sub.SubmittedAt))
		label = ""
	}
	if len(open) > maxShown {
		s.Field("", "and %s more", text.Number(len(open)-maxShown))
	}
	switch b.State {
	case job.Paused:
		s.Field("", "The provider goes on with these, and bills them. Go on with the batch to collect them, or stop them with: %s", a.command("cancel", b.ID))
	case job.Cancelled:
		s.Field("", "The provider has yet to give these back, and bills what it has done. Collect that with: %s", a.command("cancel", b.ID, "--wait"))
	}
	return nil
}

// recall ends a cancelled batch's submissions at their provider, since there may be no host to do it.
func (a *app) recall(ctx context.Context, b *job.Batch, wait bool) (*job.Batch, error) {
	calm := context.WithoutCancel(ctx)
	if !wait {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, recallTimeout)
		defer cancel()
	}
	progress := a.showProgress(calm, b)
	err := a.host().Settle(ctx, b.ID, progress)
	progress.stop()
	if err != nil && wait {
		return nil, err
	}
	if err != nil {
		a.warn("the provider's batch may still be running: " + err.Error())
	}
	return a.svc.Batches.Get(calm, b.ID)
}
