package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/job"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/price"
	"github.com/tranche/tranche/internal/text"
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
	if err := flush(j); err != nil {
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
	j.Item.Allowance.Time += entry.Usage.Time
	return entry, nil, nil, ErrOutOfTime
}

// flush commits a call's end ahead of a wait, so that its reservation holds up no other.
func flush(j *ledger.Journal) error {
	if j.Settling() {
		return j.Commit()
	}
	return nil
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

func classify(err error) *model.Error {
	if fault, ok := errors.AsType[*model.Error](err); ok {
		return fault
	}
	return &model.Error{Fault: model.Rejected, Message: err.Error(), Err: err}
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

// Worst is the most that a call with at most these tokens can take.
func Worst(rates *price.Rates, input, output int64) ledger.Tally {
	worst := ledger.Tally{Input: input, Output: output, Calls: 1, Unpriced: 1}
	if rates != nil {
		worst.Cost, worst.Unpriced = int64(rates.Ceiling(input, output)), 0
	}
	return worst
}

// Bill prices what a provider reported of one call.
func Bill(rates *price.Rates, usage model.Usage) ledger.Tally {
	bill := ledger.Tally{
		Input: usage.InputTokens, Output: usage.OutputTokens, CacheRead: usage.CacheReadTokens, CacheWrite: usage.CacheWriteTokens,
		Calls: 1, Unpriced: 1,
	}
	if rates != nil {
		bill.Cost, bill.CacheSaving, bill.Unpriced = int64(rates.Cost(usage)), int64(rates.CacheSaving(usage)), 0
	}
	return bill
}

func (r *Route) answered(j *ledger.Journal, entry *ledger.Entry, call *Call, response *model.Response, took time.Duration) {
	entry.Raw = response.Raw
	var charged ledger.Tally
	if response.Usage != nil {
		charged = Bill(r.Target.Rates, *response.Usage)
		entry.State, entry.Usage = ledger.Answered, charged
	} else {
		charged = Bill(r.Target.Rates, model.Usage{InputTokens: call.Input.Estimate, OutputTokens: forecast.Tokens(len(response.Message.Text))})
		entry.State, entry.Usage = ledger.Unreported, ledger.Tally{Unpriced: charged.Unpriced}
		r.batch.Observer.Warn(r.Name + " reports no usage, so its calls stay charged at their worst case")
	}
	entry.Usage.Time, charged.Time = took, took
	j.Item.Allowance.Add(charged)
	if response.Warning != "" {
		r.batch.Observer.Warn(response.Warning)
	}
}

// Refuse settles the entry of a call that met a fault.
func Refuse(rates *price.Rates, entry *ledger.Entry, fault *model.Error) {
	entry.State, entry.Message, entry.Raw = ledger.Rejected, fault.Error(), fault.Raw
	if fault.Usage != nil {
		entry.Usage = Bill(rates, *fault.Usage)
	} else if fault.MaybeBilled {
		entry.State = ledger.Lost
	}
}

// Judge returns the row's own *job.Fault or a *Halt, or nil for a fault that waiting may cure.
func Judge(profile string, fault *model.Error) error {
	halt := func(code, advice string) error {
		return &Halt{job.Fault{Code: code, Message: fmt.Sprintf("%s: %s; %s", profile, fault, advice)}}
	}
	switch fault.Fault {
	case model.Throttled, model.Transient, model.Unreachable:
		return nil
	case model.Unauthorized:
		return halt(job.PausedAuth, "check the key")
	case model.NoQuota:
		return halt(job.PausedQuota, "add credit or raise the account's limit")
	case model.Misconfigured:
		return halt(job.PausedBadRequest, "check the model's name, address and parameters")
	case model.TooLarge:
		return &job.Fault{Code: job.TooLarge, Message: fault.Error()}
	case model.Blocked:
		return &job.Fault{Code: job.ContentFiltered, Message: fault.Error()}
	}
	return &job.Fault{Code: job.ProviderError, Message: fault.Error()}
}

// handle returns nil once the call may be sent again.
func (r *Route) handle(j *ledger.Journal, fault *model.Error, sent time.Time, history *resends) error {
	if final := Judge(r.Name, fault); final != nil || fault.Fault == model.Throttled {
		r.health.reached()
		return final
	}
	verdict := r.health.failed(history, fault, sent, r.batch)
	switch {
	case verdict.failRow:
		return &job.Fault{Code: job.ProviderError, Message: fmt.Sprintf("%s (sent %d times)", fault, history.tries)}
	case verdict.outage:
		message := fmt.Sprintf("%s at %s is not answering: %s", r.Name, r.Target.Traits.Address, fault)
		if r.batch.Proven || r.health.hasSucceeded() {
			message += Doubt(fault, r.batch.LastRows())
		}
		return &Halt{job.Fault{Code: job.PausedUnreachable, Message: message}}
	}
	if err := flush(j); err != nil {
		return err
	}
	r.batch.BackingOff()
	r.batch.Observer.Waiting("resending after a fault: " + text.Line(fault.Error(), 100))
	select {
	case <-time.After(verdict.backoff):
		return nil
	case <-r.batch.Stop.Done():
		return ledger.ErrStopped
	}
}
