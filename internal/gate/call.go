package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/job"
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
	Request *model.Request
	Input   forecast.Input
	Time    time.Duration
	Closing bool
}

// Call sends a request until it is answered, and stages the settled entry in j.
// ctx aborts it. Its error may be the row's own *job.Fault, a *Halt,
// ErrOutOfTime, or the ledger's.
func (r *Route) Call(ctx context.Context, j *ledger.Journal, call *Call) (*ledger.Entry, *model.Response, error) {
	var history resends
	defer r.health.forget(&history)
	for {
		entry, response, fault, err := r.try(ctx, j, call)
		if err != nil || response != nil {
			return entry, response, err
		}
		if fault == nil {
			continue
		}
		if err := r.handle(j, fault, entry.Started, &history); err != nil {
			return nil, nil, err
		}
	}
}

// try sends the request once. With no response, fault or error, it is to be tried again at once.
func (r *Route) try(ctx context.Context, j *ledger.Journal, call *Call) (entry *ledger.Entry, response *model.Response, fault *model.Error, err error) {
	if err := j.CommitSettlement(); err != nil {
		return nil, nil, nil, err
	}
	warmed, err := r.awaitCache(call.Request)
	if err != nil {
		return nil, nil, nil, err
	}
	if warmed != nil {
		defer func() { warmed(response != nil) }()
	}
	t := &ticket{input: float64(call.Input.Estimate), outputCap: float64(call.Request.MaxOutputTokens)}
	if err := r.pacer.acquire(r.batch.Stop, &r.queue, t); err != nil {
		return nil, nil, nil, err
	}
	var took time.Duration
	defer func() { r.pacer.release(t, took, response, fault) }()
	if entry, err = r.reserve(j, call, t); err != nil {
		return nil, nil, nil, err
	}
	defer j.Settle(entry)
	if time.Since(entry.Started) > staleAfter {
		entry.State, entry.Message = ledger.Rejected, "not sent, because its host had been held up"
		return entry, nil, nil, nil
	}

	if r.pacer.isHeld() {
		entry.State, entry.Message = ledger.Rejected, "not sent, because the provider had asked for a wait meanwhile"
		return entry, nil, nil, nil
	}
	timed, cancel := context.WithTimeout(ctx, entry.Reserved.Time)
	defer cancel()
	entry.Started = time.Now()
	response, err = r.generate(timed, call.Request)
	took = time.Since(entry.Started)
	switch {
	case err == nil:
		r.health.succeeded(entry.Started)
		r.answered(j, entry, call, response, took)
		return entry, response, nil, nil
	case ctx.Err() != nil:
		entry.State, entry.Message = ledger.Lost, "the call was aborted"
		return entry, nil, nil, ledger.ErrStopped
	}
	fault = classify(err)
	if timed.Err() == nil || fault.Fault == model.Unreachable {
		Refuse(r.Target.Rates, entry, fault)
		return entry, nil, fault, nil
	}
	entry.State, entry.Message, entry.Usage.Time = ledger.Lost, "no reply came in time", max(took, entry.Reserved.Time)
	if entry.Reserved.Time < call.Time {
		// The batch's budget of seconds cut it short, and the next reservation will say so.
		return entry, nil, nil, nil
	}
	if r.health.timedOut(entry.Started, j.Item.Attempts == 0, r.batch) {
		entry.Usage.Time = 0 // It would use up the attempt.
		message := fmt.Sprintf("%s at %s takes calls, but has stopped answering them in time; if it is only slow, raise --timeout", r.Name, r.Target.Traits.Address)
		return entry, nil, nil, &Halt{job.Fault{Code: job.PausedUnreachable, Message: message}}
	}
	j.Item.Allowance.Time += entry.Usage.Time
	return entry, nil, nil, ErrOutOfTime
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

func (r *Route) reserve(j *ledger.Journal, call *Call, t *ticket) (*ledger.Entry, error) {
	worst := Worst(r.Target.Rates, call.Input.Bound, int64(call.Request.MaxOutputTokens))
	worst.Time = call.Time
	return j.Reserve(&ledger.Reservation{
		Stop: r.batch.Stop, Model: r.Target.Traits.Name, Worst: worst, LeastTime: min(t.typicalLatency, call.Time), Closing: call.Closing,
		ProjectBudget: r.batch.ProjectBudget, Profile: r.Name, Limits: r.Target.Limits, ExpectedTokens: int64(t.taken[setTokens]),
		Waiting: r.queue.waiting,
	})
}
