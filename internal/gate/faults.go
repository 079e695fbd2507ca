package gate

import (
	"errors"
	"fmt"
	"time"

	"github.com/tranche/tranche/internal/job"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/wait"
	"github.com/tranche/tranche/model"
)

func classify(err error) *model.Error {
	if fault, ok := errors.AsType[*model.Error](err); ok {
		return fault
	}
	return &model.Error{Fault: model.Rejected, Message: err.Error(), Err: err}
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
	if err := j.CommitSettlement(); err != nil {
		return err
	}
	r.batch.BackingOff()
	r.batch.Observer.Waiting("resending after a fault: " + text.Line(fault.Error(), 100))
	if !wait.For(r.batch.Stop, verdict.backoff) {
		return ledger.ErrStopped
	}
	return nil
}

// Halt is a fault that every row would meet. It pauses the batch.
type Halt struct {
	job.Fault
}

func (h *Halt) Error() string { return h.Message }
