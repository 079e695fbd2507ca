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
	usualLull        = 5 * time.Second
	longestGathering = time.Minute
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
		now.Sub(g.changed) >= lull*time.Duration(1+len(open)) || now.Sub(g.began) >= longestGathering)
}

// submitGathered makes one submission for each profile that has calls and room for them.
func (c *courier) submitGathered(ctx context.Context) error {
	lull := usualLull
	if !c.batch.Settings.GlobalBudget.IsZero() || !c.Config.ProjectBudget.IsZero() {
		lull = budgetLull
	}
	if !c.gathered.isComplete(c.batch, c.open, lull) || c.allBlocked() {
		return nil
	}
	profiles, err := c.Store.UnsubmittedProfiles(ctx, c.batch)
	if err != nil {
		return err
	}
	for _, profile := range profiles {
		l, err := c.lane(ctx, profile)
		if err != nil {
			return err
		}
		if room := c.room(l); room > 0 && c.running() {
			if err := c.submit(ctx, l, room); err != nil {
				return err
			}
		}
	}
	return nil
}

// allBlocked spares the store a search of the parked calls on most passes of a long wait.
func (c *courier) allBlocked() bool {
	for _, l := range c.lanes {
		if c.room(l) > 0 {
			return false
		}
	}
	if len(c.lanes) == 0 || time.Since(c.searched) > longestGathering || c.gathered.changed.After(c.searched) {
		c.searched = time.Now()
		return false
	}
	return true
}

// room is how many calls a lane may submit now. If none, the user is told why.
func (c *courier) room(l *lane) int64 {
	for _, t := range [...]*trouble{&l.refused, &l.barren} {
		if t.isWaiting() {
			c.Observer.Waiting("submitting again after a fault: " + text.Line(t.cause, 100))
			return 0
		}
	}
	room := l.queue.room(c.openOn(l))
	if room == 0 && len(c.open) == 0 {
		c.Observer.Waiting("the provider's batch queue is full")
	}
	return min(room, int64(l.Limits().Requests))
}

func (c *courier) openOn(l *lane) []*ledger.Submission {
	return slices.DeleteFunc(slices.Clone(c.open), func(sub *ledger.Submission) bool { return sub.Profile != l.name })
}

func (c *courier) submit(ctx context.Context, l *lane, room int64) error {
	_, pace, err := c.Gate.Live(ctx, l.name)
	if err != nil {
		return err
	}
	sub := &ledger.Submission{Profile: l.name, Token: batchapi.NewToken(), Live: pace}
	if err := c.Store.OpenSubmission(ctx, c.batch, sub, room, l.Limits().Bytes); err != nil {
		return err
	}
	if time.Since(sub.Began) > staleAfter {
		return c.close(ctx, sub)
	}
	c.Observer.Waiting("submitting to the provider's batch API: " + text.Count(sub.Requests, "call"))
	w := c.watch(sub)
	w.alone = len(c.openOn(l)) == 0
	c.open, c.gathered.calls = append(c.open, sub), max(c.gathered.calls-sub.Calls, 0)

	timed, cancel := context.WithTimeout(ctx, transferTime)
	defer cancel()
	status, sendErr := l.Submit(timed, sub.Token, c.Store.Requests(timed, sub))
	// What became of it is recorded even if the host is stopping.
	ctx = context.WithoutCancel(ctx)
	if sendErr == nil {
		l.connected, l.refused, w.next = true, trouble{}, time.Now().Add(firstPoll)
		return c.adopt(ctx, l, sub, status.ID)
	}
	fault, _ := errors.AsType[*model.Error](sendErr)
	if fault != nil && fault.MaybeBilled {
		err = c.Store.Amend(ctx, c.batch, sub, func(sub *ledger.Submission) { sub.Stopped = time.Now() })
	} else {
		err = c.close(ctx, sub)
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
func (c *courier) adopt(ctx context.Context, l *lane, sub *ledger.Submission, id string) error {
	err := c.Store.Amend(ctx, c.batch, sub, func(sub *ledger.Submission) { sub.ID = id })
	if errors.Is(err, ledger.ErrFenced) {
		// This host was frozen for so long that another has given the calls up for unsent.
		timed, cancel := context.WithTimeout(ctx, requestTime)
		defer cancel()
		if err := l.Cancel(timed, id); err != nil {
			c.Observer.Warn("the provider's batch " + id + " is no longer needed, and could not be cancelled; cancel it at the provider")
		}
	}
	return err
}
