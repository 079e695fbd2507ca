package engine

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/tools/workspace"
)

// loadHistory finds the job's other batches, whose edits must not be made twice.
func (r *Run) loadHistory(ctx context.Context) error {
	if !r.pipeline.WritesInPlace(r.Config) {
		return nil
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

// carryOver gives a row the outcome that it had in another batch of the job, or lets it go on from where that left it.
func (t *Task) carryOver(ctx context.Context) (carried bool, _ error) {
	r, item := t.run, t.Item
	if r.later != nil && (item.Retried || item.Entries == 0) {
		done, _, err := r.later.Item(ctx, item.Row)
		if err != nil {
			return false, err
		}
		if done != nil && done.State == job.ItemSucceeded {
			t.takeOutcome(done)
			return true, nil
		}
	}
	if item.Entries > 0 || item.Redone || r.earlier == nil && r.lostHistory == nil {
		return false, nil
	}
	if r.lostHistory != nil {
		return false, r.lostHistory
	}
	earlier, b, err := r.earlier.Item(ctx, item.Row)
	switch {
	case earlier == nil:
		return false, err
	case earlier.State == job.ItemSucceeded || earlier.State == job.ItemSkipped:
		t.takeOutcome(earlier)
	case r.edits != nil && earlier.Entries > 0 && !bytes.Equal(earlier.Data, item.Data):
		t.fail(&job.Fault{Code: job.StepFailed, Message: "batch " + b.ID + " began to edit for this row and did not finish it; a retry starts it from the first step"})
	default:
		if step := earlier.Position.Step; !earlier.Position.Hooked && step < len(r.pipeline.Steps) && slices.ContainsFunc(r.pipeline.Steps[:step], (*pipeline.Step).MayWrite) {
			// As after a retry, the steps that it has finished do not run again.
			item.Output, item.Confidence, item.Position.Step = earlier.Output, earlier.Confidence, step
		}
		return false, nil
	}
	if r.edits != nil {
		path, digest := pipeline.FileOf(t.row)
		edit := workspace.Edit{Row: item.Number, Digest: digest}
		if content, _ := os.ReadFile(filepath.Join(r.edits.Dir, path)); digest == "" || !utf8.Valid(content) {
			edit.Digest = r.edits.Digest(path)
		}
		err = r.edits.Put(path, edit)
	}
	return true, err
}

func (t *Task) takeOutcome(of *ledger.Item) {
	item := t.Item
	item.State, item.Output, item.Confidence, item.Model, item.Reused = of.State, of.Output, of.Confidence, of.Model, of.State == job.ItemSucceeded
	item.Retried, item.Position.Chained = false, false
}
