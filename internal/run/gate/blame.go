package gate

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/wait"
	"github.com/tranche/tranche/model"
)

// A strike is a failure after which another call succeeded. These many make a fault the row's own.
const (
	refusalStrikes = 3
	// ErrorStrikes is for a server's errors and dropped connections.
	ErrorStrikes = 7
	// A provider that says that it is overloaded is believed for longer.
	overloadStrikes = 14
	// More are needed while good requests fail too, so that one is given up on with no more than this chance.
	maxInjustice = 1e-9
	// A pack is only split, which costs little if it was not to blame.
	packStrikes, packInjustice = 2, 0.01
)

// A fault is shared if this many rows get it and no row like them succeeds. A 429 lets few rows out.
const manyFailing, manyThrottled = 20, 3

const (
	firstBackoff = 250 * time.Millisecond
	// maxRowBackoff is short, since a row waits anyway while no call succeeds.
	maxRowBackoff = 4 * time.Second
	// freeResends go without waiting for another call's success. Most faults have passed by then.
	freeResends = 3
	// Refusals that blame their rows are doubted once there are this many in a row.
	probeAfterRefusals = 4

	// A row that is throttled fails after a whole minute, since limits are counted by
	// the minute, and only if probes got through at these times, each just after it was refused.
	firstThrottleProbe, throttleProbeEvery, throttleProbes = 10 * time.Second, 25 * time.Second, 3
)

// resends is the history of one call's faults.
type resends struct {
	// failures leaves out throttling, which sends counts too.
	sends, failures int
	last            *model.Error
	lastAt          time.Time
	// firstAt is when the call began to get its last fault's status.
	firstAt time.Time
	// strikes counts them all, and alike the last ones that had one status.
	strikes, alike, status int
	// throttledSince is when the present run of 429s began. passed counts the probes that got through in it.
	throttledSince time.Time
	passed         int
	// excused counts the timeouts that were put down to a queue.
	excused int
	// turnedAway counts the refusals by a full flex tier.
	turnedAway      int
	turnedAwaySince time.Time
}

// mark tells the pacer what a call's history means for others, if it fails again.
func (s *sender) mark(t *ticket) {
	if s.last == nil {
		return
	}
	t.throttled = !s.throttledSince.IsZero()
	t.suspect = s.health.succeededSince(s.lastAt) && s.health.failureRate() < 0.1
	if t.throttled && s.pacer.limitShownSince(s.throttledSince) {
		t.suspect = t.suspect && s.sends > freeResends
	} else if s.passed > 0 {
		t.suspect = true
	}
}

// handle returns nil once the call may be sent again.
func (s *sender) handle(ctx context.Context, out outcome) error {
	fault := out.fault
	if amended, err := s.op.Amend(out.entry.Reserved, fault); amended || err != nil {
		return err
	}
	if s.isCrowded(fault) {
		if waited, err := s.awaitFlex(fault); waited {
			return err
		}
	}
	if isRefusal(fault) && fault.Status == 0 {
		// It did not come from a server, so no other call can tell more.
		return Judge(s.Name, fault)
	}
	if s.last == nil || s.last.Status != fault.Status {
		s.health.beganToFail(s.terms.Shape)
		s.firstAt = time.Now()
	}
	s.sends, s.last, s.lastAt = s.sends+1, fault, time.Now()
	if err := s.noteFault(out); err != nil {
		return err
	}
	switch {
	case fault.Fault == model.Throttled:
		return s.handleThrottling(ctx)
	case blamesRow(fault):
		return s.handleRowFault(ctx)
	}
	s.failures++
	s.throttledSince, s.passed = time.Time{}, 0
	// Words about the key or the model are checked at once, so that few more rows meet them.
	if blamesJob(fault) && s.failures == 1 {
		if err := s.awaitSuccess(ctx); err != nil {
			return err
		}
	}
	if err := s.backOff(max(backoff(s.failures, maxRowBackoff), fault.Limits.RetryAfter)); err != nil {
		return err
	}
	if isRefusal(fault) || s.failures >= freeResends {
		if err := s.awaitSuccess(ctx); err != nil {
			return err
		}
	}
	if s.health.succeededSince(s.lastAt) && s.strike() {
		return s.giveUp(ctx)
	}
	return nil
}

// noteFault returns a *Halt if nothing has succeeded for too long.
func (s *sender) noteFault(out outcome) error {
	if s.isCrowded(out.fault) && time.Since(s.opened) < flexPatience || !s.health.failed(out.fault, out.entry.Started, out.entry.Probe) {
		return nil
	}
	trouble := "is not answering"
	if out.fault.Fault == model.Throttled {
		trouble = fmt.Sprintf("has let no call through for %.0f minutes", LongestOutage.Minutes())
	}
	return &Halt{job.Fault{Code: job.PausedUnreachable, Message: fmt.Sprintf("%s at %s %s: %s", s.Name, s.Target.Traits.Address, trouble, out.fault)}}
}

func backoff(failures int, limit time.Duration) time.Duration {
	d := min(firstBackoff<<min(failures-1, 10), limit)
	return d/2 + rand.N(d/2)
}

// backOff waits, and lets another row start meanwhile.
func (s *sender) backOff(d time.Duration) error {
	if err := s.journal.CommitSettlement(); err != nil {
		return err
	}
	s.batch.BackingOff()
	s.health.backingOff.Add(1)
	defer s.health.backingOff.Add(-1)
	if !wait.For(s.batch.Stop, min(d, LongestOutage)) {
		return ledger.ErrStopped
	}
	return nil
}

// strike counts the last failure against the row, and says whether that is enough.
func (s *sender) strike() bool {
	if s.last.Status != s.status {
		s.alike, s.status = 0, s.last.Status
	}
	s.strikes++
	s.alike++
	beyondChance := func(strikes int) bool { return math.Pow(s.health.failureRate(), float64(strikes)) <= maxInjustice }
	switch {
	case s.terms.Pack != nil && !IsDown(s.last):
		return isRefusal(s.last) || s.strikes >= ErrorStrikes || s.strikes >= packStrikes && math.Pow(s.health.failureRate(), float64(s.strikes)) <= packInjustice
	case isRefusal(s.last) && s.alike >= refusalStrikes && beyondChance(s.alike):
		return true
	case IsDown(s.last):
		return s.strikes >= overloadStrikes && beyondChance(s.strikes/2)
	}
	return s.strikes >= ErrorStrikes && beyondChance(s.strikes)
}

// giveUp fails the row, unless only probes vouch for the provider and it is the same with many rows.
// A probe is short and plain, so it gets through where a balance is low or images are refused.
func (s *sender) giveUp(ctx context.Context) error {
	own := &job.Fault{Code: job.ProviderError, Message: fmt.Sprintf("%s (sent %s, while other calls succeeded)", s.last, text.Count(s.sends, "time"))}
	if s.terms.Pack != nil {
		return own
	}
	shape, many := s.terms.Shape, manyFailing
	switch {
	case s.last.Fault == model.NoQuota, blamesJob(s.last) && (shape.Attaches || shape.LaterTurn) && !s.batch.hasSucceeded.Load():
		many = 1
	case s.last.Fault == model.Throttled:
		many = manyThrottled
	}
	alike := s.health.failingAlike(shape, s.firstAt)
	// While more rows are joining it, it is too soon to tell.
	for before := 1; before < alike && alike < many; before, alike = alike, s.health.failingAlike(shape, s.firstAt) {
		if _, latency := s.pacer.activity(&s.queue); !wait.For(s.batch.Stop, time.Second+latency) {
			return ledger.ErrStopped
		}
	}
	if alike < many {
		return own
	}
	history, err := s.journal.History(ctx, 0)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(history, s.isSameFaultInEarlierRun) {
		return own // The user has been told once, and has gone on.
	}
	halt := haltFor(s.Name, s.last)
	halt.Message = fmt.Sprintf("%s: %s; every row now gets this, though a short probe does not. If you go on and they get it again, those rows fail", s.Name, s.last)
	return halt
}

func (s *sender) isSameFaultInEarlierRun(e *ledger.Entry) bool {
	return e.Started.Before(s.opened) && !e.Probe && (strings.HasPrefix(e.Message, fmt.Sprintf("HTTP %d:", s.last.Status)) || e.Message == s.last.Error())
}

// handleRowFault believes a provider that blames the row, unless it says the same of all.
func (s *sender) handleRowFault(ctx context.Context) error {
	if busy, _ := s.pacer.activity(&s.queue); busy {
		if err := s.backOff(firstBackoff); err != nil {
			return err
		}
	}
	if refusals, _ := s.health.refusedInARow(); refusals >= probeAfterRefusals {
		if err := s.awaitSuccess(ctx); err != nil || !s.health.succeededSince(s.lastAt) {
			return err
		}
	}
	return Judge(s.Name, s.last)
}

// handleThrottling leaves the waiting to the pacer, unless this row alone is refused.
func (s *sender) handleThrottling(ctx context.Context) error {
	if s.throttledSince.IsZero() || s.pacer.limitShownSince(s.throttledSince) {
		s.throttledSince, s.passed = s.lastAt, 0
	}
	if s.lastAt.Sub(s.throttledSince) >= firstThrottleProbe+time.Duration(s.passed)*throttleProbeEvery {
		// After any wait, a probe could take the very room that the row is waiting for.
		out, err := s.probe(ctx, true)
		if err != nil {
			return err
		}
		if out.response != nil {
			if s.passed++; s.passed == throttleProbes || s.terms.Pack != nil {
				return s.giveUp(ctx)
			}
		}
	}
	pause := s.last.Limits.RetryAfter
	if s.passed > 0 || s.sends > freeResends {
		pause = max(pause, backoff(s.sends, 2*time.Second))
	}
	if err := s.backOff(pause); err != nil {
		return err
	}
	// Other rows go first, so that they can show whether there is a limit.
	return s.awaitOthers(maxRowBackoff)
}
