package engine

import (
	"context"
	"errors"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// runItem takes an item as far as it can go. If that is not to its end, the
// item is put back and the error says why.
func (r *Run) runItem(item *ledger.Item, lease ledger.Lease, vacate func()) error {
	t := &Task{run: r, journal: r.Store.Journal(r.batch, lease, item), Item: item, row: record.Parse(item.Data), vacate: vacate, place: nowhere}
	r.supply.move(&t.place, 0)
	defer r.supply.move(&t.place, nowhere)
	t.journal.Size = r.pipeline.Size(t.row)
	err := t.runToEnd(r.aborted)
	if err == nil {
		if r.Finished != nil && item.State != job.ItemPending {
			r.Finished(r.batch, item)
		}
		if item.Fault != nil && r.batch.Settings.StopsOnError() {
			r.stop()
		}
		return nil
	}
	if !errors.Is(err, ledger.ErrFenced) && item.State != job.ItemWaiting {
		// Others are stopped first, so that they do not meet the same fault meanwhile.
		r.meet(err)
		item.Fault = nil
		err = t.journal.Suspend()
	}
	return errors.Join(err, t.leaveWorkspace(r.aborted, false))
}

func (t *Task) runToEnd(ctx context.Context) error {
	if phase := t.run.errand(); phase != "" {
		return t.runErrand(ctx, phase)
	}
	p, position := t.run.pipeline, &t.Item.Position
	if ended, err := t.endsUnrun(ctx); err != nil {
		return err
	} else if ended {
		return t.journal.Commit()
	}
	if err := t.begin(ctx); err != nil {
		return err
	}
	if p.Single {
		return t.runSingle(ctx)
	}
	for position.Failing == nil && position.Step < len(p.Steps) {
		if t.blank = t.provesBlank(ctx); t.blank {
			break
		}
		if t.hasLostFile(p.Steps[position.Step]) {
			// No hook runs, since one that undoes the row's work would undo its user's.
			position.Failing, position.Hooks = new(pipeline.FileChanged), len(p.Hooks)
			t.journal.EndAttempt(position.Failing.Code, position.Failing.Message)
			break
		}
		if err := t.runStep(ctx, p.Steps[position.Step]); err != nil {
			return err
		}
	}
	if position.Hooks == 0 {
		// Before the hooks, which may well undo the changes.
		if err := t.savePatch(ctx); err != nil {
			return err
		}
	}
	for position.Failing != nil && position.Hooks < len(p.Hooks) {
		if err := t.runStep(ctx, p.Hooks[position.Hooks]); err != nil {
			return err
		}
	}
	t.Item.Output = t.added.JSON()
	return t.finish(ctx)
}

// begin gives a retried item its fresh start, and opens its folders.
func (t *Task) begin(ctx context.Context) error {
	item, position := t.Item, &t.Item.Position
	if item.StartsOver() {
		item.Output, item.Confidence, *position = nil, nil, ledger.Position{Since: item.Entries}
	} else if item.Retried && position.Failing != nil {
		backToStep(item) // It was cancelled on its way to failing.
	}
	if t.run.batch.Kind.Rules().NeedsProgram && item.Output == nil {
		item.Output = item.Data
	}
	if !t.run.pipeline.Single {
		t.added = record.Parse(item.Output)
	}
	if err := t.openFolder(ctx); err != nil {
		return err
	}
	if item.Retried {
		item.Retried, position.Rewinds = false, nil
		if item.Attempts > 0 {
			position.Tried = map[int]bool{everyStep: true}
		}
		if item.Entries > position.Since {
			// A cancelled item goes on with its conversation.
			t.journal.Step, t.journal.Thread = int64(position.Step), position.Since
			t.journal.Add(&ledger.Entry{Kind: ledger.NoteEntry, State: ledger.Retried})
			if err := t.journal.Commit(); err != nil {
				return err
			}
		}
	}
	return t.enterWorkspace(ctx)
}

// runSingle is runStep for a one-prompt job, which keeps no more than it must.
func (t *Task) runSingle(ctx context.Context) error {
	if t.Item.Position.Failing == nil {
		if err := t.enterStep(ctx, t.run.pipeline.Steps[0]); err != nil {
			return err
		}
		err := t.run.steps[0](ctx, t)
		fault, own := errors.AsType[*job.Fault](err)
		if err != nil && !own {
			return err
		}
		t.Item.Position.Failing = fault
	}
	if err := t.savePatch(ctx); err != nil {
		return err
	}
	return t.finish(ctx)
}

// finish records the item's outcome, after its files are in their places.
func (t *Task) finish(ctx context.Context) error {
	item, position := t.Item, &t.Item.Position
	if t.reader != nil || t.Space != nil {
		// What was paid for must outlive a failure to write those files.
		item.State = job.ItemRunning
		if err := t.commit(); err != nil {
			return err
		}
	}
	finished := *item
	switch {
	case position.Failing != nil:
		finished.State, finished.Fault = job.ItemFailed, position.Failing
		backToStep(&finished)
	case t.blank:
		finished.State, finished.Output = job.ItemSkipped, nil
	case item.Attempts == 0:
		// Every step that runs ends an attempt.
		finished.State = job.ItemSkipped
	default:
		finished.State = job.ItemSucceeded
		// A call that reported no usage is counted only in the allowance.
		finished.Reused = item.Reused || item.TookAnswer && item.Usage.Calls+item.Allowance.Calls == 0
	}
	if err := errors.Join(t.closeFolder(&finished), t.leaveWorkspace(ctx, true)); err != nil {
		return err
	}
	if t.run.workers.independent && t.journal.Settling() {
		// The next item's reservation can then share a transaction with this one's outcome.
		t.vacate()
	}
	unfinished := *item
	*item = finished
	err := t.journal.Commit()
	if err != nil {
		*item = unfinished
	}
	return err
}

// backToStep readies a failing item for a retry, which starts the step again
// with a new conversation and the files that it began with.
func backToStep(item *ledger.Item) {
	position := &item.Position
	position.Failing, position.Hooks, position.Since, position.Snapshot = nil, 0, item.Entries, position.Before
}
