package gate

import (
	"context"
	"errors"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/wait"
)

const (
	successPoll = 50 * time.Millisecond
	// A refusal in unknown words pauses the batch once this many probes in a row have had one.
	unknownRefusals = 3
)

// awaitSuccess waits for a call that was sent after the row's last fault to
// succeed. If no other row's does, it tries one probe, which may fail too.
func (s *sender) awaitSuccess(ctx context.Context) error {
	if err := s.awaitOthers(time.Second); err != nil || s.health.succeededSince(s.lastAt) {
		return err
	}
	return s.probeInTurn(ctx)
}

// awaitOthers gives other rows the time to show such a success, if any are under way.
func (s *sender) awaitOthers(least time.Duration) error {
	if err := s.journal.CommitSettlement(); err != nil {
		return err
	}
	for began := time.Now(); !s.health.succeededSince(s.lastAt); {
		if busy, latency := s.pacer.activity(&s.queue); !busy || time.Since(began) > max(least, 2*latency) {
			return nil
		}
		if !wait.For(s.batch.Stop, successPoll) {
			return ledger.ErrStopped
		}
	}
	return nil
}

// probeInTurn lets one probe answer for all the rows that wait.
func (s *sender) probeInTurn(ctx context.Context) error {
	select {
	case s.probing <- struct{}{}:
		defer func() { <-s.probing }()
	case <-s.batch.Stop.Done():
		return ledger.ErrStopped
	}
	for !s.health.succeededSince(s.lastAt) {
		if s.halt != nil {
			return s.halt
		}
		out, err := s.probe(ctx, false)
		if s.halt, _ = errors.AsType[*Halt](err); err != nil || out.fault != nil {
			return err
		}
	}
	return nil
}

// probe sends one, ahead of waiting rows or, if it is urgent, whatever the limits.
func (s *sender) probe(ctx context.Context, urgent bool) (outcome, error) {
	if err := s.journal.CommitSettlement(); err != nil {
		return outcome{}, err
	}
	op := s.op.Probe(false)
	t := &ticket{input: float64(op.Terms().Input), outputCap: op.OutputCap, probe: true, urgent: urgent}
	if err := s.pacer.acquire(s.batch.Stop, &s.queue, t); err != nil {
		return outcome{}, err
	}
	if !urgent && s.health.succeededSince(s.lastAt) {
		s.pacer.release(&s.queue, t, 0, outcome{})
		return outcome{}, nil
	}
	return s.sendProbe(ctx, t)
}

// sendProbe books a probe to the row, and commits it, so that the row's outcome is not taken for its own.
func (s *sender) sendProbe(ctx context.Context, t *ticket) (outcome, error) {
	t.probe, t.suspect, t.throttled = true, false, false
	op := s.op.Probe(t.costly)
	terms := op.Terms()
	terms.Time = s.health.probeTime(s.terms.Time)
	out, err := s.send(ctx, t, op, terms)
	if out.timedOut {
		out.fault = errNoReply
		s.health.probeTimedOut()
	}
	if err == nil && out.entry != nil && out.response == nil {
		out.entry.Message = "a probe: " + out.entry.Message
	}
	if err == nil && out.fault != nil {
		err = s.noteFault(out)
	}
	if err != nil {
		return out, err
	}
	// A probe with a lowered cap may be refused for that alone.
	if out.fault != nil && isRefusal(out.fault) && !t.costly && (t.trial > 0 || s.last != nil && isRefusal(s.last) && !s.health.succeededSince(s.lastAt)) {
		if _, refused := s.health.refusedInARow(); blamesJob(out.fault) || refused >= unknownRefusals {
			return out, haltFor(s.Name, out.fault)
		}
	}
	return out, s.journal.CommitSettlement()
}
