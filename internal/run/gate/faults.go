package gate

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/model"
)

// Anthropic's status for being overloaded.
const statusOverloaded = 529

// Halt is a fault that every row would meet. It pauses the batch.
type Halt struct {
	job.Fault
}

func (h *Halt) Error() string { return h.Message }

func classify(err error) *model.Error {
	if fault, ok := errors.AsType[*model.Error](err); ok {
		return fault
	}
	return &model.Error{Fault: model.Rejected, Message: err.Error(), Err: err}
}

// Judge goes by a fault's class alone. It returns the row's own *job.Fault or
// a *Halt, or nil for a fault that waiting may cure.
func Judge(profile string, fault *model.Error) error {
	switch {
	case !isRefusal(fault):
		return nil
	case blamesJob(fault):
		return haltFor(profile, fault)
	case fault.Fault == model.TooLarge:
		return &job.Fault{Code: job.TooLarge, Message: fault.Error()}
	case fault.Fault == model.Blocked:
		return &job.Fault{Code: job.ContentFiltered, Message: fault.Error()}
	}
	return &job.Fault{Code: job.ProviderError, Message: fault.Error()}
}

// haltFor is the pause for a refusal that every call gets.
func haltFor(profile string, fault *model.Error) *Halt {
	code, advice := job.PausedBadRequest, "every call is refused so, whatever its row"
	switch fault.Fault {
	case model.Unauthorized:
		code, advice = job.PausedAuth, "check the key"
	case model.NoQuota:
		code, advice = job.PausedQuota, "add credit or raise the account's limit"
	case model.Throttled, model.Transient, model.Unreachable:
		code = job.PausedUnreachable
	case model.Misconfigured:
		advice = "check the model's name, address and parameters"
	}
	return &Halt{job.Fault{Code: code, Message: fmt.Sprintf("%s: %s; %s", profile, fault, advice)}}
}

// isRefusal says whether the provider turned a call down, as opposed to failing on it or asking for a wait.
func isRefusal(fault *model.Error) bool {
	return fault.Fault != model.Throttled && fault.Fault != model.Transient && fault.Fault != model.Unreachable
}

// blamesJob says whether a refusal's own words are of something that all rows share.
func blamesJob(fault *model.Error) bool {
	return fault.Fault == model.Unauthorized || fault.Fault == model.NoQuota || fault.Fault == model.Misconfigured
}

// blamesRow says whether they are of the row's content.
func blamesRow(fault *model.Error) bool {
	return fault.Fault == model.TooLarge || fault.Fault == model.Blocked
}

// isAdjustment says whether an adapter has learnt from a refusal how to ask, and wants the call again.
func isAdjustment(fault *model.Error) bool {
	return fault.Fault == model.Transient && fault.Status/100 == 4 && fault.Status != http.StatusRequestTimeout
}

// IsDown says whether a fault is the provider's by its own account, whichever row met it.
func IsDown(fault *model.Error) bool {
	return fault.Fault == model.Unreachable || fault.Status == http.StatusServiceUnavailable || fault.Status == statusOverloaded
}
