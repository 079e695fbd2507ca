package gate

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/model"
)

// staleAfter is the age at which a reservation is no longer acted on: its host
// was frozen, and may have lost the item.
const staleAfter = 10 * time.Second

// ErrOutOfTime means that a call took all the time that it was given.
var ErrOutOfTime = errors.New("the call ran out of time")

// Operation is something to ask of a provider, with a worst case and a bill.
type Operation interface {
	Terms() Terms
	// OutputCap and Worst are asked for when its turn comes, since replies that come while it waits may make them far smaller.
	OutputCap() int64
	// Worst has its output lowered as far towards maxOutput as it can go.
	Worst(maxOutput int64) ledger.Tally
	// Send makes it once, within what was reserved. The response's usage is its bill.
	Send(ctx context.Context, reserved ledger.Tally) (*model.Response, error)
	// Amend says whether it has changed itself in answer to a fault. Its error ends it.
	Amend(reserved ledger.Tally, fault *model.Error) (bool, error)
	// Probe is the same with short, neutral values. One that is likely to be lost should reserve little.
	Probe(likelyLost bool) Operation
}

// Terms are what does not change about an operation.
type Terms struct {
	// Input is its likely tokens, and Time the longest that it may take.
	Input   int64
	Time    time.Duration
	Closing bool
	// Prefix, if set, stands for text that one call should write to the provider's cache ahead of the others.
	Prefix uint64
	Shape  Shape
	// Pack is set if it serves several items. It is given up sooner, since it can be split.
	Pack ledger.Pack
}

// Shape tells apart operations that a provider may treat differently. A probe has a step and no more.
type Shape struct {
	Step                int64
	LaterTurn, Attaches bool
}

// sender takes one operation through its resends, and the probes that go between them.
type sender struct {
	*Route
	journal *ledger.Journal
	op      Operation
	terms   Terms
	resends
}

// outcome is how one sending ended. With no response, fault or timeout, nothing was sent or learnt.
type outcome struct {
	entry    *ledger.Entry
	response *model.Response
	fault    *model.Error
	// silent marks a timeout during which no later call succeeded.
	timedOut, silent bool
	// served is how many calls the provider answered meanwhile.
	served int64
}

// Do sends an operation until it is answered, and stages the settled entry in j.
// ctx aborts it. Its error may be the row's own *job.Fault, a *Halt,
// ErrOutOfTime, or the ledger's.
func (r *Route) Do(ctx context.Context, j *ledger.Journal, op Operation) (*ledger.Entry, *model.Response, error) {
	s := &sender{Route: r, journal: j, op: op, terms: op.Terms()}
	for {
		out, err := s.sendRow(ctx)
		switch {
		case err != nil:
		case out.response != nil:
			return out.entry, out.response, nil
		case out.fault != nil:
			err = s.handle(ctx, out)
		case out.timedOut:
			err = s.handleTimeout(ctx, out)
		}
		if err != nil {
			return nil, nil, err
		}
	}
}

// sendRow sends the row's own request once, unless its turn goes to a probe.
func (s *sender) sendRow(ctx context.Context) (out outcome, err error) {
	if err := s.journal.CommitSettlement(); err != nil {
		return out, err
	}
	if prefix := s.terms.Prefix; prefix != 0 {
		warmed, err := leaderOf(&s.leaders, prefix).await(s.batch.Stop, math.MaxInt)
		if err != nil {
			return out, err
		}
		if warmed != nil {
			defer func() { warmed(out.response != nil) }()
		}
	}
	t := &ticket{input: float64(s.terms.Input), outputCap: s.op.OutputCap}
	s.mark(t)
	if err := s.pacer.acquire(s.batch.Stop, &s.queue, t); err != nil {
		return out, err
	}
	if t.suitsProbe() {
		_, err = s.sendProbe(ctx, t)
		return out, err
	}
	return s.send(ctx, t, s.op, s.terms)
}

// send reserves, sends and settles a call that has been granted its ticket.
func (s *sender) send(ctx context.Context, t *ticket, op Operation, terms Terms) (out outcome, err error) {
	var took time.Duration
	defer func() { s.pacer.release(&s.queue, t, took, out) }()
	entry, err := s.reserve(t, op, terms)
	if errors.Is(err, ledger.ErrWithdrawn) {
		return out, nil
	}
	if err != nil {
		return out, err
	}
	defer s.journal.Settle(entry)
	if time.Since(entry.Started) > staleAfter {
		entry.State, entry.Message = ledger.Rejected, "not sent, because its host had been held up"
		return out, nil
	}
	if !s.pacer.begin(&s.queue, t) {
		entry.State, entry.Message = ledger.Rejected, "not sent, because other calls had been refused meanwhile"
		return out, nil
	}

	timed, cancel := context.WithTimeout(ctx, entry.Reserved.Time)
	defer cancel()
	before := s.health.answers.Load()
	out.entry, entry.Started, t.timeout = entry, time.Now(), entry.Reserved.Time
	response, err := op.Send(timed, entry.Reserved)
	took, out.served = time.Since(entry.Started), s.health.answers.Load()-before
	switch {
	case err == nil:
		out.response = response
		s.answered(entry, terms, response, took)
		return out, nil
	case ctx.Err() != nil:
		entry.State, entry.Message = ledger.Lost, "the call was aborted"
		return out, ledger.ErrStopped
	}
	if fault := classify(err); timed.Err() == nil || fault.Fault == model.Unreachable {
		if out.fault = fault; s.isCrowded(fault) {
			fault.Fault = model.Transient // It narrows the window as overload does, and shows no rate limit.
		}
		Refuse(s.ratesOf(entry, took), entry, fault)
		return out, nil
	}
	entry.State, entry.Message, entry.Usage.Time = ledger.Lost, "no reply came in time", max(took, entry.Reserved.Time)
	// If the batch's budget of seconds cut it short, the next reservation will say so.
	out.timedOut = entry.Reserved.Time == terms.Time
	out.silent = out.timedOut && !s.health.succeededSince(overtakenFrom(entry.Started, terms.Time))
	return out, nil
}

func (s *sender) reserve(t *ticket, op Operation, terms Terms) (*ledger.Entry, error) {
	worst := func(maxOutput int64) ledger.Tally {
		worst := op.Worst(maxOutput)
		worst.Time = terms.Time
		return worst
	}
	return s.journal.Reserve(&ledger.Reservation{
		Stop: s.batch.Stop, Model: s.Target.Traits.Name, Worst: worst, MinTime: min(t.typicalLatency, terms.Time),
		Closing: terms.Closing, Probe: t.probe, Pack: terms.Pack, ProjectBudget: s.batch.ProjectBudget,
		Profile: s.Name, Limits: s.Target.Limits, ExpectedTokens: int64(t.taken[setTokens]), CacheReadsUnmetered: s.Target.Traits.CacheReadsUnmetered,
		Wanted: func() bool { return s.pacer.maySend(&s.queue, t) }, Waiting: s.batch.waiting,
	})
}
