package tranche

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/run/engine"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// Step is one run of a step for one task. It is valid until the step returns.
type Step[R any] struct {
	// Task is as the step found it. Changes to its Record are saved, and no others.
	Task[R]
	// Batch reads the other tasks in the store, and can be given new ones.
	Batch *Batch[R]
	// Workspace has no Dir if the batch has neither a workspace nor a repo.
	Workspace Workspace
	Git       Git
	// LastError is the reason for the task's last rewind or failure, or "".
	LastError string
	// Rewinds is how often this step has sent the task back.
	Rewinds int

	// life ends when the step is interrupted or has returned.
	life context.Context
	mu   sync.Mutex
	work *engine.Task
	// closed is why no more may be asked: the run is stopping, or the step is over.
	closed error
}

// RewindTo returns the error with which a step sends its task back to a step that
// it has completed. That step and those after it run again, with the record and
// the files as they are now, and with the reason as their LastError.
func RewindTo(step, reason string) error { return &rewind{step, reason} }

type rewind struct{ step, reason string }

func (r *rewind) Error() string { return fmt.Sprintf("rewind to %q: %s", r.step, r.reason) }

var errStepOver = errors.New("the step has returned, and can ask no more")

// adapt makes a stage one of the engine's steps, for a run that interrupt cuts short.
func (b *Batch[R]) adapt(interrupt context.Context, of stage[R]) engine.Step {
	return func(ctx context.Context, work *engine.Task) error {
		life, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(interrupt, cancel)()
		s := &Step[R]{Batch: b, life: life, work: work}
		err := b.guard(of.name, work.Item, func() error {
			if err := s.begin(); err != nil {
				return b.verdict(err, &work.Item.Position)
			}
			return s.keepRecord(b.verdict(of.run(life, s), &work.Item.Position))
		})
		// This waits for any conversation that the step left behind in a goroutine.
		cancel()
		s.mu.Lock()
		defer s.mu.Unlock()
		stopping := s.closed
		s.closed = errStepOver
		switch {
		case interrupt.Err() != nil:
			// Even nil may come of a step that took the cancellation for a result.
			return ledger.ErrStopped
		case stopping != nil:
			return stopping
		}
		return err
	}
}

func (s *Step[R]) begin() (err error) {
	item, space := s.work.Item, s.work.Space
	if s.Task, err = s.Batch.task(item); err != nil {
		return err
	}
	s.Err, s.LastError, s.Rewinds = errorOf(item.Position.Failing), item.Position.LastError, item.Position.Rewinds[item.Position.Step]
	if s.Git = (noGit{}); space != nil {
		s.Workspace, s.Git = Workspace{Dir: space.Dir, Env: space.Env}, spaceGit{space}
	}
	if replace := s.Batch.config.Git; replace != nil {
		s.Git = replace(s.Workspace, s.Git)
	}
	return nil
}

// keepRecord hands the engine the record of a step that ended well or rewinds.
func (s *Step[R]) keepRecord(verdict error) error {
	if _, failed := errors.AsType[*job.Fault](verdict); failed {
		return verdict
	}
	data, err := encodeRecord(&s.Record)
	if err != nil {
		return stepFailed(err.Error())
	}
	s.work.Replace(record.Parse(data))
	return verdict
}

// guard turns a panic into the step's fault. The goroutine does the same for
// runtime.Goexit, which a test's t.Fatal calls.
func (b *Batch[R]) guard(step string, item *ledger.Item, run func() error) error {
	ended := make(chan error)
	go func() {
		var err error = stepFailed("it ended its goroutine without returning")
		defer func() {
			if cause := recover(); cause != nil {
				err = stepFailed(fmt.Sprint("panic: ", cause))
				b.log.Error("a step panicked", "task", idOf(item), "step", step, "panic", cause, "stack", string(debug.Stack()))
			}
			ended <- err
		}()
		err = run()
	}()
	return <-ended
}

func stepFailed(message string) *job.Fault { return &job.Fault{Code: job.StepFailed, Message: message} }

// verdict says in the engine's terms what a step's error means for its task.
func (b *Batch[R]) verdict(err error, at *ledger.Position) error {
	if err == nil || errors.Is(err, engine.ErrNothingToAsk) {
		return err
	}
	fault := stepFailed(err.Error())
	back, rewinds := errors.AsType[*rewind](err)
	if !rewinds {
		if own, ok := errors.AsType[*Error](err); ok && own != nil && slices.Contains(job.FaultCodes(), own.Code) {
			fault.Code = own.Code
		}
		return fault
	}
	limit := cmp.Or(b.config.MaxRewinds, defaultMaxRewinds)
	switch to := slices.Index(b.steps[:at.Step], back.step); {
	case at.Failing != nil:
		fault.Message = "a failure hook cannot rewind"
	case to < 0:
		fault.Message = fmt.Sprintf("cannot rewind to %q, which is not a step that the task has completed", back.step)
	case at.Rewinds[at.Step] >= limit:
		fault.Code, fault.Message = job.RewindLimit, fmt.Sprintf("it still failed after %s to %q: %s", text.Count(limit, "rewind"), back.step, back.reason)
	default:
		return &engine.Rewind{Step: to, Reason: back.reason}
	}
	return fault
}
