package tranche

import (
	"errors"

	"github.com/tranche/tranche/internal/spec/job"
)

var (
	// ErrStopped is in the error of a [Batch.Run] that ended with work left to do.
	// An [*Error] beside it says why.
	ErrStopped = errors.New("the batch has stopped")
	// ErrNoTask is in the error for an id that the batch does not have.
	ErrNoTask = errors.New("there is no such task")
)

// Error is why a task failed, a model gave no answer, or a batch stopped.
type Error struct {
	// Code is one that the tranche command shows, such as "step_failed",
	// "schema_mismatch" or "budget". More may be added.
	Code    string
	Message string
}

func (e *Error) Error() string { return e.Message }

func errorOf(fault *job.Fault) error {
	if fault == nil {
		return nil
	}
	return &Error{Code: fault.Code, Message: fault.Message}
}
