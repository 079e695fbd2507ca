package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/model"
)

// staleAfter is the age at which a reservation is no longer acted on: its host
// was frozen, and may have lost the item.
const staleAfter = 10 * time.Second

// ErrOutOfTime means that a call took all the time that it was given.
var ErrOutOfTime = errors.New("the call ran out of time")

// Call is one request and its limits.
type Call struct {
	// Request has a MaxOutputTokens of 0 if the gate is to choose the cap.
	Request *model.Request
	Input   forecast.Input
	// MaxOutput, if set, bounds the cap that is chosen. CutAt is one that has cut this request's reply off.
	MaxOutput, CutAt int64
	Time             time.Duration
	Closing          bool
	// Probe returns the job's request with short, neutral values.
	Probe func() (*model.Request, forecast.Input)
	// OwnParams says that the row chose its parameters, and so is to blame if they are refused.
	OwnParams bool
}

// sender takes one call through its resends, and the probes that go between them.
type sender struct {
	*Route
	journal *ledger.Journal
	call    *Call
	// maxCap, if set, lies below a cap that the provider has refused.
	maxCap int64
	resends
}

// outcome is how one sending ended. With no response, fault or timeout, nothing was sent or learnt.
type outcome struct {
	entry    *ledger.Entry
	response *model.Response
	fault    *model.Error
	timedOut bool
	// served is how many calls the provider answered meanwhile.
	served int64
}

// Call sends a request until it is answered, and stages the settled entry in j.
// ctx aborts it. Its error may be the row's own *job.Fault, a *Halt,
// ErrOutOfTime, or the ledger's.
func (r *Route) Call(ctx context.Context, j *ledger.Journal, call *Call) (*ledger.Entry, *model.Response, error) {
	s := &sender{Route: r, journal: j, call: call}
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
	warmed, err := s.awaitCache(s.call.Request)
	if err != nil {
		return out, err
	}
	if warmed != nil {
		defer func() { warmed(out.response != nil) }()
	}
	t := s.newTicket(s.call)
	s.mark(t)
	if err := s.pacer.acquire(s.batch.Stop, &s.queue, t); err != nil {
		return out, err
	}
	if t.suitsProbe() {
		_, err = s.sendProbe(ctx, t)
		return out, err
	}
	return s.send(ctx, t, s.call)
}

func (s *sender) newTicket(call *Call) *ticket {
	t := &ticket{input: float64(call.Input.Estimate)}
	t.outputCap = func() float64 {
		wanted, _ := s.caps(call)
		return float64(wanted)
	}
	return t
}

// send reserves, sends and settles a call that has been granted its ticket.
func (s *sender) send(ctx context.Context, t *ticket, call *Call) (out outcome, err error) {
	var took time.Duration
	defer func() { s.pacer.release(&s.queue, t, took, out) }()
	entry, err := s.reserve(t, call)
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
	response, err := s.generate(timed, s.request(call, entry.Reserved.Output))
	took, out.served = time.Since(entry.Started), s.health.answers.Load()-before
	switch {
	case err == nil:
		out.response = response
		s.answered(entry, call, response, took)
		return out, nil
	case ctx.Err() != nil:
		entry.State, entry.Message = ledger.Lost, "the call was aborted"
		return out, ledger.ErrStopped
	}
	if fault := classify(err); timed.Err() == nil || fault.Fault == model.Unreachable {
		out.fault = fault
		Refuse(s.Target.Rates, entry, fault)
		s.replies.noteFault(fault, took)
		return out, nil
	}
	entry.State, entry.Message, entry.Usage.Time = ledger.Lost, "no reply came in time", max(took, entry.Reserved.Time)
	// If the batch's budget of seconds cut it short, the next reservation will say so.
	out.timedOut = entry.Reserved.Time == call.Time
	return out, nil
}

// request is the call's as it is sent.
func (s *sender) request(call *Call, outputCap int64) *model.Request {
	request := *call.Request
	request.MaxOutputTokens, request.MaxPrice = int(outputCap), s.maxPrice(&request)
	request.Stream = call.CutAt > 0 || s.replies.slow.Load() || thinksHard(request.Params)
	return &request
}

// generate keeps a faulty model of a library's user from ending the process.
func (r *Route) generate(ctx context.Context, request *model.Request) (response *model.Response, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			response, err = nil, &model.Error{Fault: model.Rejected, Message: fmt.Sprint("the model panicked: ", cause), MaybeBilled: true}
		}
	}()
	if response, err = r.model.Generate(ctx, request); err != nil {
		return nil, err
	}
	if response == nil {
		return nil, errors.New("the model returned neither a response nor an error")
	}
	return response, nil
}

func (s *sender) reserve(t *ticket, call *Call) (*ledger.Entry, error) {
	return s.journal.Reserve(&ledger.Reservation{
		Stop: s.batch.Stop, Model: s.Target.Traits.Name, Worst: s.worst(call, s.Target.Rates), MinTime: min(t.typicalLatency, call.Time),
		Closing: call.Closing, Probe: t.probe, ProjectBudget: s.batch.ProjectBudget,
		Profile: s.Name, Limits: s.Target.Limits, ExpectedTokens: int64(t.taken[setTokens]), CacheReadsUnmetered: s.Target.Traits.CacheReadsUnmetered,
		Wanted: func() bool { return s.pacer.maySend(&s.queue, t) }, Waiting: s.batch.waiting,
	})
}
