package engine

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/tools/workspace"
)

// loadHistory finds the job's other batches, whose failures must not be paid for again, nor their edits made twice.
func (r *Run) loadHistory(ctx context.Context) (err error) {
	if r.oldFailures, err = r.pipeline.OldFailures(ctx, r.Store); err != nil || !r.pipeline.WritesInPlace(r.Config) {
		return err
	}
	all, err := r.Store.Batches(ctx)
	if err != nil {
		return err
	}
	var earlier, later []*ledger.Batch
	for _, id := range r.pipeline.Plan.Predecessors() {
		at := slices.IndexFunc(all, func(b *ledger.Batch) bool { return b.ID == id })
		if at < 0 {
			r.lostHistory = problem.New(problem.InvalidJob, "batch %s takes its finished rows from batch %s, which has been deleted; to run every row, add `--fresh`", r.batch.ID, id)
			continue
		}
		earlier = append(earlier, all[at])
	}
	// Successors of successors count too, so the oldest comes first.
	line := []string{r.batch.ID}
	for _, b := range slices.Backward(all) {
		if b.Number <= r.batch.Number {
			continue
		}
		plan, err := r.Store.Plan(ctx, b)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(plan.Predecessors(), func(id string) bool { return slices.Contains(line, id) }) {
			line, later = append(line, b.ID), slices.Insert(later, 0, b)
		}
	}
	if r.earlier, err = r.historyOf(ctx, earlier); err == nil {
		r.later, err = r.historyOf(ctx, later)
	}
	return err
}

func (r *Run) historyOf(ctx context.Context, batches []*ledger.Batch) (*pipeline.History, error) {
	if batches == nil {
		return nil, nil
	}
	d, err := r.Store.DatasetOf(ctx, r.batch)
	if err != nil {
		return nil, err
	}
	attached, err := r.Store.Attached(ctx, r.batch)
	if err != nil {
		return nil, err
	}
	return r.pipeline.History(ctx, r.Store, r.Config, d, attached, batches...)
}

// failsAsBefore ends an item that has not been tried in this batch as it ended in the last.
func (t *Task) failsAsBefore() bool {
	if t.Item.Position.FailedBefore = false; t.Item.Entries > 0 {
		return false
	}
	fault := t.run.oldFailures.Of(t.Item.Row)
	if fault != nil {
		t.fail(fault)
		t.Item.Position.FailedBefore, t.Item.Position.Since = true, t.Item.Entries
	}
	return fault != nil
}

// holdBack fails a row that might repeat an edit, so that it waits for its user.
func (t *Task) holdBack(fault *job.Fault) {
	t.fail(fault)
	t.Item.Position.HeldBack = true
}

func unfinishedEdit(b *ledger.Batch, retry string) *job.Fault {
	return &job.Fault{Code: job.StepFailed, Message: "batch " + b.ID + " began to edit for this row and did not finish it; a retry " + retry}
}

// carryOver gives a row the outcome that it had in another batch of the job, or lets it go on from where that left it.
func (t *Task) carryOver(ctx context.Context) (carried bool, _ error) {
	r, item := t.run, t.Item
	t.wasHeldBack, item.Position.HeldBack = item.Position.HeldBack, false
	if carried, err := t.takeLaterWork(ctx); carried || err != nil {
		return carried, err
	}
	isUntouched := item.Entries == 0 && !item.Redone
	if isUntouched && r.lostHistory != nil {
		return false, r.lostHistory
	}
	if r.earlier == nil || !isUntouched && !item.Retried {
		return false, nil
	}
	earlier, b, err := r.earlier.Item(ctx, item.Row)
	switch {
	case earlier == nil:
		return false, err
	case earlier.State.IsDone() && (item.Entries == 0 || earlier.Redone):
		t.takeOutcome(earlier)
	case item.Entries > 0:
		return false, nil
	case earlier.Position.Hooked && r.writesBefore(earlier.Position.Step):
		t.holdBack(unfinishedEdit(b, "starts it from the first step"))
	case earlier.Fault != nil && earlier.Position.HeldBack:
		t.goOnFrom(earlier)
		t.holdBack(earlier.Fault)
	case r.edits != nil && pipeline.WasEdited(earlier, item.Row):
		t.goOnFrom(earlier)
		t.holdBack(unfinishedEdit(b, "goes on at the step where it stopped"))
	default:
		if r.writesBefore(earlier.Position.Step) {
			t.goOnFrom(earlier)
		}
		return false, nil
	}
	return true, t.takeEdits(b, earlier)
}

// takeEdits carries over what another batch knows of the row's file.
func (t *Task) takeEdits(b *ledger.Batch, earlier *ledger.Item) error {
	r, item := t.run, t.Item
	if r.edits == nil {
		return nil
	}
	path, digest := pipeline.FileOf(t.row)
	if content, _ := os.ReadFile(filepath.Join(r.edits.Dir, path)); digest == "" || !utf8.Valid(content) {
		digest = r.edits.Digest(path)
	}
	theirs := r.pipeline.Edits(r.Store, r.Config, b)
	if err := r.edits.Put(path, workspace.Edit{Row: item.Number, Digest: digest}); err != nil || theirs == nil {
		return err
	}
	if err := r.edits.TakeContent(theirs, path, digest); err != nil || !item.Position.HeldBack {
		return err
	}
	then, _ := pipeline.FileOf(record.Parse(earlier.Data))
	if edit, _ := theirs.Get(then); !edit.Left(digest) {
		return nil // Its user has changed it since.
	}
	// A retry then puts the file back, as it would have in that batch.
	return r.edits.TakeCopy(workspace.Write{Row: item.Number, Entries: item.Entries}, theirs, workspace.Write{Row: earlier.Number, Entries: earlier.Entries})
}

func (r *Run) writesBefore(step int) bool {
	return step < len(r.pipeline.Steps) && slices.ContainsFunc(r.pipeline.Steps[:step], (*pipeline.Step).MayWrite)
}

// takeLaterWork keeps a row that is tried again from repeating what a later batch has done for it.
func (t *Task) takeLaterWork(ctx context.Context) (taken bool, _ error) {
	r, item := t.run, t.Item
	if r.later == nil || !item.Retried && item.Entries > 0 {
		return false, nil
	}
	done, b, err := r.later.Item(ctx, item.Row)
	switch {
	case done == nil:
		return false, err
	case done.State == job.ItemSucceeded:
		t.takeOutcome(done)
	case done.Position.Step > item.Position.Step && r.writesBefore(done.Position.Step):
		t.fail(&job.Fault{Code: job.StepFailed, Message: "batch " + b.ID + " has taken this row further; retry it there"})
	default:
		return false, nil
	}
	return true, nil
}

// goOnFrom records the steps that another batch's item has finished, so that they do not run again and can be rewound to.
func (t *Task) goOnFrom(earlier *ledger.Item) {
	var before record.Record
	t.Item.Confidence = earlier.Confidence
	for step := range earlier.Position.Step {
		after := record.Parse(earlier.Output)
		t.journal.Step, t.journal.Thread = int64(step), t.Item.Entries
		t.journal.EndStep(&ledger.Entry{Kind: ledger.StepEntry, State: ledger.Done, Started: time.Now(), Message: "done in an earlier batch"}, before, after)
		before = after
	}
	t.Item.Position.Step, t.Item.Position.Since = earlier.Position.Step, t.Item.Entries
}

func (t *Task) takeOutcome(of *ledger.Item) {
	item := t.Item
	item.State, item.Output, item.Confidence, item.Model, item.Reused = of.State, of.Output, of.Confidence, of.Model, of.State == job.ItemSucceeded
	item.Retried, item.Position.Chained = false, false
}
