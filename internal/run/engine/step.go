package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/run/agent"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/text"
)

// everyStep is the key in Position.Tried that stands for all steps.
const everyStep = -1

// enterStep reads what an earlier host did of the step's present run.
func (t *Task) enterStep(ctx context.Context, step *pipeline.Step) (err error) {
	since := t.Item.Position.Since
	t.step, t.journal.Step, t.journal.Thread = step, int64(step.Index), since
	t.onStage(agent.Coming)
	t.started, t.asking, t.asked, t.sure, t.output = time.Now(), 0, "", nil, ""
	t.history, err = t.journal.History(ctx, since)
	return err
}

// runStep runs one step, and commits its record together with where the item goes next.
func (t *Task) runStep(ctx context.Context, step *pipeline.Step) error {
	if t.run.stopped.Err() != nil {
		return ledger.ErrStopped
	}
	if err := t.enterStep(ctx, step); err != nil {
		return err
	}
	if err := t.replayStart(ctx); err != nil {
		return err
	}
	end := &ledger.Entry{Kind: ledger.StepEntry, State: ledger.Done, Started: t.started}
	before := append(record.Record(nil), t.added...)
	skipped, err := t.perform(ctx)
	if errors.Is(err, ErrNothingToAsk) {
		skipped, err = true, nil
	}
	fault, _ := errors.AsType[*job.Fault](err)
	back, _ := errors.AsType[*Rewind](err)
	if ctx.Err() != nil {
		return ledger.ErrStopped
	}
	if err != nil && fault == nil && back == nil {
		t.added = before
		return err
	}
	if back != nil {
		fault = &job.Fault{Code: job.StepFailed, Message: back.Reason}
	}
	if !skipped {
		if err := t.snapshot(ctx); err != nil {
			t.added = before
			return err
		}
	}

	position := &t.Item.Position
	switch {
	case skipped:
		end.State = ledger.Skipped
	case fault != nil:
		end.State, end.Message = ledger.Failed, fault.Message
		// A hook that fails does not hide from the next why the item did.
		if position.Failing == nil {
			position.LastError = fault.Message
		}
	default:
		end.Message = t.output
	}
	if step.Prompt == nil && !skipped {
		end.Usage.Time = time.Since(t.started) - t.asking
		t.Item.Allowance.Time += end.Usage.Time
	}
	t.Item.Confidence = step.KeepConfidence(t.sure, t.Item.Confidence.Unchanged(before, t.added))
	t.journal.EndStep(end, before, t.added)
	// A step that ends as its conversation did has had its attempts counted by the agent.
	if outcome := outcomeOf(fault); step.Prompt == nil && !skipped && outcome != t.asked {
		t.journal.EndAttempt(outcome, end.Message)
	}
	t.moveOn(fault, back)
	t.Item.State = job.ItemRunning
	return t.commit()
}

func outcomeOf(fault *job.Fault) string {
	if fault != nil {
		return fault.Code
	}
	return ledger.Succeeded
}

// perform runs the step, unless its condition says not to.
func (t *Task) perform(ctx context.Context) (skipped bool, err error) {
	step, settings := t.step, t.run.batch.Settings
	if step.Condition != nil && len(t.history) == 0 {
		holds, err := t.holds(ctx, step.Condition, "when: "+step.When)
		if !holds {
			return err == nil, err
		}
	}
	if position := &t.Item.Position; position.Failing != nil && !position.Hooked {
		// Recorded first, since a hook that is cut short may have done its work.
		position.Hooked, t.Item.State = true, job.ItemRunning
		if err := t.commit(); err != nil {
			return false, err
		}
	}
	if step.Prompt != nil {
		return false, t.run.steps[step.Index](ctx, t)
	}
	if t.Item.Position.Failing == nil && agent.TimeLeft(settings, t.Item.Allowance.Time) <= 0 {
		return false, agent.BudgetSpent(settings)
	}
	if t.Item.State != job.ItemRunning {
		// This also shows that the item is still this host's, before anything is done that cannot be undone.
		t.Item.State = job.ItemRunning
		if err := t.commit(); err != nil {
			return false, err
		}
	}
	return false, t.run.steps[step.Index](ctx, t)
}

// moveOn sets the item's position after a step.
func (t *Task) moveOn(fault *job.Fault, back *Rewind) {
	step, position := t.step, &t.Item.Position
	rewindable := fault != nil && step.OnError != nil && fault.Code != job.UnableToFulfill && fault.Code != job.ItemBudget
	switch {
	case position.Failing != nil:
		position.Hooks++
	case back != nil:
		t.rewind(back.Step)
	case fault == nil:
		position.Step++
	case rewindable && position.Rewinds[step.Index] < step.OnError.Max:
		t.rewind(step.RewindTo)
	case rewindable:
		position.Failing = &job.Fault{Code: job.RewindLimit, Message: fmt.Sprintf("step %q still failed after %s to %q: %s",
			step.Name, text.Count(step.OnError.Max, "rewind"), step.OnError.RewindTo, fault.Message)}
	default:
		position.Failing = &job.Fault{Code: fault.Code, Message: fmt.Sprintf("step %q: %s", step.Name, fault.Message)}
	}
	position.Since, position.Replay = t.Item.Entries, nil
	if position.Failing == nil {
		position.Before = position.Snapshot
	}
}

func (t *Task) rewind(to int) {
	position := &t.Item.Position
	rewinds, tried := map[int]int{}, map[int]bool{}
	maps.Copy(rewinds, position.Rewinds)
	maps.Copy(tried, position.Tried)
	rewinds[position.Step]++
	for step := to; step <= position.Step; step++ {
		tried[step] = true
	}
	position.Step, position.Rewinds, position.Tried = to, rewinds, tried
}
