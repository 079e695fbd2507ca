package tranche

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/tranche/tranche/internal/control/batches"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/run/engine"
	"github.com/tranche/tranche/internal/run/host"
	"github.com/tranche/tranche/internal/spec/job"
)

// Run takes every unfinished task from the step at which it stands to its end.
// It calls finished, unless that is nil, with each task that comes to its end, once
// the outcome is stored: on Run's own goroutine, and before that task's place is given to another.
//
// Run returns nil once no task is left, even if some have failed. If it stops
// early, because of [Batch.Abort], a budget, a fault of the provider or the tranche
// command, its error holds [ErrStopped] and an [*Error]. Ending ctx interrupts the
// steps and calls under way, and the error is ctx's. Either way, Run again resumes.
func (b *Batch[R]) Run(ctx context.Context, finished func(Task[R])) error {
	hosting, abort := context.WithCancel(ctx)
	defer abort()
	if !b.abort.CompareAndSwap(nil, &abort) {
		return problem.New(problem.Usage, "batch %s is running already; wait for Run to return", b.opened.ID)
	}
	defer b.abort.Store(nil)
	for {
		now, err := b.lifecycle.LaunchProgram(ctx, b.opened, b.plan, b.settings)
		if err == nil && now.State == job.Running {
			now, err = b.conclude(hosting, b.execute(ctx, hosting, finished))
		}
		switch {
		case err == nil && now.State == job.Completed:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return err
		case now.State == job.Cancelled:
			return stopped(&Error{Code: string(job.Cancelled), Message: "it was cancelled; make its tasks pending with Retry, or with: tranche retry " + now.ID})
		case now.State == job.Paused && (now.Pause.Message != ledger.RecordsAdded || hosting.Err() != nil):
			return stopped(errorOf(now.Pause))
		}
		// Tasks were added after the last one had finished, or a command resumed the batch as soon as it had paused.
	}
}

func stopped(why error) error { return fmt.Errorf("%w: %w", ErrStopped, why) }

// Abort makes the Run that is under way return: it starts no more steps or model
// calls, and lets those that have started finish. Abort itself returns at once,
// so it may be called from anywhere. It does nothing if the batch is not running.
func (b *Batch[R]) Abort() {
	if abort := b.abort.Load(); abort != nil {
		(*abort)()
	}
}

// execute hosts the batch. Ending hosting lets work finish, and ending ctx does not.
func (b *Batch[R]) execute(ctx, hosting context.Context, finished func(Task[R])) (err error) {
	h, tasks, handled := *b.host, make(chan Task[R]), make(chan struct{})
	h.Steps = map[string]engine.Step{}
	for _, s := range b.stages {
		h.Steps[s.name] = b.adapt(ctx, s)
	}
	var turn sync.Mutex
	h.Finished = func(_ *ledger.Batch, item *ledger.Item) {
		b.logOutcome(item)
		if finished == nil {
			return
		}
		task, _ := b.task(item) // A record that cannot be read has failed its task, which says so.
		turn.Lock()
		defer turn.Unlock()
		tasks <- task
		<-handled
	}
	go func() {
		defer close(tasks)
		err = h.Execute(hosting, b.opened.ID, host.Logging(b.log))
	}()
	// If finished panics, the host is stopped before the panic goes on.
	calling := false
	defer func() {
		if calling {
			b.Abort()
			close(handled)
			for range tasks { //nolint:revive // These outcomes are stored, and nobody is left to hear of them.
			}
		}
	}()
	for task := range tasks {
		calling = true
		finished(task)
		calling = false
		handled <- struct{}{}
	}
	return err
}

// conclude pauses the batch if its host has given up or was told to, and returns it as it stands.
func (b *Batch[R]) conclude(hosting context.Context, hostErr error) (*ledger.Batch, error) {
	ctx, reason := context.WithoutCancel(hosting), "its program ended the run"
	switch {
	case problem.CodeOf(hostErr) == problem.Store:
		// A store that has failed is not asked for more.
		return nil, hostErr
	case hostErr != nil:
		reason = "its program could not go on: " + hostErr.Error()
	case hosting.Err() == nil:
		return b.store.Reload(ctx, b.opened)
	}
	now, err := b.lifecycle.Pause(ctx, b.opened, reason)
	return now, errors.Join(hostErr, err)
}

// Retry makes the tasks with these ids pending again, or with no ids all that have
// failed or were cancelled, for the next Run. A task goes on at the step that failed,
// with the record and the files that the step began with; if failure hooks have run,
// it starts over from the record as it was added. Its attempts, rewinds and TaskBudget start afresh.
func (b *Batch[R]) Retry(ctx context.Context, ids ...string) error {
	now, rows, err := b.find(ctx, ids...)
	if err != nil || len(ids) == 0 && !batches.CanRetry(now) {
		return err
	}
	hosted, err := b.store.IsHosted(ctx, now)
	if err != nil {
		return err
	}
	if hosted || b.abort.Load() != nil {
		return problem.New(problem.IllegalTransition, "batch %s is running; retry its tasks once Run has returned", now.ID)
	}
	_, err = b.lifecycle.Retry(ctx, now, rows)
	return err
}

func (b *Batch[R]) logOutcome(item *ledger.Item) {
	switch item.State {
	case job.ItemFailed:
		b.log.Warn("a task failed", "task", idOf(item), "code", item.Fault.Code, "error", item.Fault.Message)
	case job.ItemSkipped:
		b.log.Info("a task was skipped", "task", idOf(item))
	default:
		b.log.Info("a task succeeded", "task", idOf(item))
	}
}
