package delivery

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/internal/run/gate"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
)

const (
	// Calls are submitted once none has been added for a lull, or the first has waited this long.
	usualLull    = 5 * time.Second
	maxGathering = time.Minute
	// budgetLull is the lull under a budget, where it most likely means that there is no room for more.
	budgetLull = 500 * time.Millisecond
	// staleAfter is the age at which an intent is no longer acted on: its host was frozen, and may have lost the batch.
	staleAfter = 10 * time.Second
)

// gathering follows the calls that are parked and not yet submitted.
type gathering struct {
	calls          int64
	began, changed time.Time
}

// isComplete says whether more calls are no longer worth waiting for. Providers
// limit the number of submissions, so the more are open, the longer it waits.
func (g *gathering) isComplete(b *ledger.Batch, open []*ledger.Submission, lull time.Duration) bool {
	now, calls := time.Now(), b.Unsubmitted(open)
	if g.calls == 0 {
		g.began = now
	}
	if calls > g.calls {
		g.changed = now
	}
	g.calls = calls
	return calls > 0 && (b.Counts.Waiting == b.Counts.Unfinished() ||
		now.Sub(g.changed) >= lull*time.Duration(1+len(open)) || now.Sub(g.began) >= maxGathering)
}

// submitGathered makes one submission for each profile that has calls and room for them.
func (d *deliverer) submitGathered(ctx context.Context) error {
	lull := usualLull
	if !d.batch.Settings.GlobalBudget.IsZero() || !d.Config.ProjectBudget.IsZero() {
		lull = budgetLull
	}
	if !d.gathered.isComplete(d.batch, d.open, lull) || d.allBlocked() {
		return nil
	}
	profiles, err := d.Store.UnsubmittedProfiles(ctx, d.batch)
	if err != nil {
		return err
	}
	for _, profile := range profiles {
		l, err := d.lane(ctx, profile)
		if err != nil {
			return err
		}
		if room := d.room(l); room > 0 && d.running() {
			if err := d.submit(ctx, l, room); err != nil {
				return err
			}
		}
	}
	return nil
}

// allBlocked spares the store a search of the parked calls on most passes of a long wait.
func (d *deliverer) allBlocked() bool {
	for _, l := range d.lanes {
		if d.room(l) > 0 {
			return false
		}
	}
	if len(d.lanes) == 0 || time.Since(d.searched) > maxGathering || d.gathered.changed.After(d.searched) {
		d.searched = time.Now()
		return false
	}
	return true
}

// room is how many calls a lane may submit now. If none, the user is told why.
func (d *deliverer) room(l *lane) int64 {
	for _, t := range [...]*trouble{&l.refused, &l.stalled} {
		if t.isWaiting() {
			d.Observer.Waiting("submitting again after a fault: " + text.Line(t.cause, 100))
			return 0
		}
	}
	room := l.queue.room(d.openOn(l))
	if room == 0 && len(d.open) == 0 {
		d.Observer.Waiting("the provider's batch queue is full")
	}
	return min(room, int64(l.Limits().Requests))
}

func (d *deliverer) openOn(l *lane) []*ledger.Submission {
	return slices.DeleteFunc(slices.Clone(d.open), func(sub *ledger.Submission) bool { return sub.Profile != l.name })
}

func (d *deliverer) submit(ctx context.Context, l *lane, room int64) error {
	_, pace, err := d.Gate.Live(ctx, l.name)
	if err != nil {
		return err
	}
	sub := &ledger.Submission{Profile: l.name, Token: batchapi.NewToken(), Live: pace}
	if err := d.Store.OpenSubmission(ctx, d.batch, sub, room, l.Limits().Bytes); err != nil {
		return err
	}
	if time.Since(sub.Began) > staleAfter {
		return d.close(ctx, sub)
	}
	d.Observer.Waiting("submitting to the provider's batch API: " + text.Count(sub.Requests, "call"))
	w := d.watch(sub)
	w.alone = len(d.openOn(l)) == 0
	d.open, d.gathered.calls = append(d.open, sub), max(d.gathered.calls-sub.Calls, 0)

	timed, cancel := context.WithTimeout(ctx, transferTime)
	defer cancel()
	status, sendErr := l.Submit(timed, sub.Token, d.Store.Requests(timed, sub))
	// What became of it is recorded even if the host is stopping.
	ctx = context.WithoutCancel(ctx)
	if sendErr == nil {
		l.connected, l.refused, w.next = true, trouble{}, time.Now().Add(firstPoll)
		return d.adopt(ctx, l, sub, status.ID)
	}
	fault, _ := errors.AsType[*model.Error](sendErr)
	if fault != nil && fault.MaybeBilled {
		err = d.Store.Amend(ctx, d.batch, sub, func(sub *ledger.Submission) { sub.Stopped = time.Now() })
	} else {
		err = d.close(ctx, sub)
	}
	switch {
	case err != nil:
		return err
	case fault != nil && fault.Fault == batchapi.QueueFull:
		return l.didNotFit(sub, w.alone, fault)
	case fault != nil && fault.Fault == model.TooLarge && sub.Requests > 1:
		return l.didNotFit(sub, true, fault)
	}
	return l.endure(&l.refused, sendErr, gate.LongestOutage)
}

// didNotFit arranges for a submission's calls to go later, or fewer at a time.
func (l *lane) didNotFit(sub *ledger.Submission, alone bool, fault *model.Error) error {
	l.connected = true
	l.queue.refused(sub, alone)
	// Whatever fills the queue has left it by the end of the provider's window.
	return l.wait(&l.queue.refusals, fault, 2*l.Limits().Window)
}

// adopt records the provider's id for a submission.
func (d *deliverer) adopt(ctx context.Context, l *lane, sub *ledger.Submission, id string) error {
	err := d.Store.Amend(ctx, d.batch, sub, func(sub *ledger.Submission) { sub.ID = id })
	if errors.Is(err, ledger.ErrFenced) {
		// This host was frozen for so long that another has given the calls up for unsent.
		timed, cancel := context.WithTimeout(ctx, requestTime)
		defer cancel()
		if err := l.Cancel(timed, id); err != nil {
			d.Observer.Warn("the provider's batch " + id + " is no longer needed, and could not be cancelled; cancel it at the provider")
		}
	}
	return err
}
