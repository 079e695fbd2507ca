package preflight

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/control/batches"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/wait"
)

const (
	idlePoll = 200 * time.Millisecond
	// maxHistory bounds the batches in which each new row is looked for.
	maxHistory = 200

	paysAgain  = "this run would pay for its rows again. To start over all the same, add `--fresh`, or first end it with: `tranche cancel %[1]s`"
	editsAgain = "this run would repeat its edits. Let it finish (`tranche resume %[1]s --wait`) or end it (`tranche cancel %[1]s`), " +
		"and the same line then runs only the rows that it has not done. To start over, add `--fresh`"
)

func errUnfinished(p *Preflight, b *ledger.Batch, why string) error {
	return problem.New(problem.IllegalTransition, "batch %[1]s has begun this job on an earlier version of %[2]s, and "+why, b.ID, p.Dataset.Name)
}

// findPrevious keeps a new batch from repeating what reuse cannot spare it: the edits and the tool calls of the job's batches on earlier data.
func (s *finder) findPrevious(ctx context.Context, p *Preflight) error {
	plan, writes, ownFolder := p.pipeline.Plan, p.pipeline.WritesInPlace(s.Config), s.editsSource(p)
	isNewJob := plan.Fresh || p.request.Job.DatasetVersionID != "" || p.request.Job.BatchID != "" && !writes
	if isNewJob || !plan.Kind.Rules().Reuses || plan.Source == "" || plan.Source == "-" || !writes && !p.pipeline.UsesTools() {
		return nil
	}
	earlier, then, err := s.batchesOfJob(ctx, p)
	if earlier == nil {
		return err
	}
	b := earlier[0]
	undone, err := s.isUndone(ctx, p, b)
	// The same data in a new batch is a request to run it again, unless the files then were already edited ones.
	isSameData := b.DatasetVersionID == p.DatasetVersionID && then.AttachmentDigest == plan.AttachmentDigest && !undone && (!ownFolder || then.Previous == "")
	switch {
	case err != nil || isSameData:
		return err
	case !batches.HasEnded(b) && writes:
		return errUnfinished(p, b, editsAgain)
	case b.State == job.Running || b.State == job.Paused && b.Pilot == nil && b.Counts.Succeeded > 0:
		return errUnfinished(p, b, paysAgain)
	case !writes:
		return nil
	}
	plan.Previous = b.ID
	if p.history, err = s.historyOf(ctx, p, earlier...); err != nil {
		return err
	}
	if !ownFolder {
		p.notice("rows that succeeded in batch %s or before it keep their results, and their steps are not run again. To run them all, add `--fresh`", b.ID)
		return nil
	}
	changed, _, err := s.changedFiles(ctx, p, p.history)
	if len(changed) > 0 {
		p.notice("new or changed since batch %s: %s", b.ID, listFiles(changed))
	}
	p.notice("files that batch %s or an earlier one has finished keep their results, and are not run again. To run them all, add `--fresh`", b.ID)
	return err
}

// batchesOfJob lists, newest first, those that have begun this job in this checkout. It also returns the plan of the newest.
func (s *finder) batchesOfJob(ctx context.Context, p *Preflight) (found []*ledger.Batch, newest *job.Plan, _ error) {
	plan := p.pipeline.Plan
	all, err := s.Store.Batches(ctx)
	for _, b := range all {
		if b.Kind != plan.Kind || !hasBegun(b) || !s.Lifecycle.IsLocal(b) || !slices.Equal(b.Models, plan.ModelNames()) {
			continue
		}
		stored, err := s.Store.Plan(ctx, b)
		if err != nil {
			return nil, nil, err
		}
		then := s.Lifecycle.Relocated(stored, plan)
		if !isSameJob(then, plan) {
			continue
		}
		if isNewCheckout(stored, plan) || len(found) == maxHistory {
			break
		}
		// What came before a fresh start on the whole source no longer counts.
		if found, newest = append(found, b), cmp.Or(newest, then); then.Fresh && then.Selection == "" {
			break
		}
	}
	return found, newest, err
}

// isSameJob says whether two plans differ only in what their source holds.
func isSameJob(then, now *job.Plan) bool {
	return then.Source == now.Source && !slices.ContainsFunc(now.Differences("", then, ""), func(field string) bool { return field != "attached_files" })
}

// RunningPredecessor returns the id of a batch that a host is running for the same job, on an
// earlier version of its file, or "". Side by side, both would pay for the rows that they
// share, so the job should wait for it. One whose host has died is paused instead.
func (s *Service) RunningPredecessor(ctx context.Context, p *Preflight) (string, error) {
	plan := p.pipeline.Plan
	info, err := os.Stat(plan.Source)
	isFile := err == nil && plan.Source != "-" && (info.IsDir() || info.Mode().IsRegular())
	if !isFile || plan.Fresh || p.RowsLeft() == 0 || p.batch != nil && p.batch.State == job.Running {
		return "", nil
	}
	if err := s.Store.Recover(ctx); err != nil {
		return "", err
	}
	all, err := s.Store.Batches(ctx)
	if err != nil {
		return "", err
	}
	for _, b := range all {
		if b.DatasetVersionID == p.DatasetVersionID || b.State != job.Running && b.Books.Live.Calls+b.Counts.Waiting == 0 {
			continue
		}
		stored, err := s.Store.Plan(ctx, b)
		if err != nil {
			return "", err
		}
		if !isSameJob(stored, plan) {
			continue
		}
		if !p.canReuse() {
			return "", errUnfinished(p, b, paysAgain)
		}
		if busy, err := s.finder.isBusy(ctx, b); busy || err != nil {
			return b.ID, err
		}
		if err := s.finder.pauseOrphan(ctx, p, b); err != nil {
			return "", err
		}
	}
	return "", nil
}

// canReuse says whether any step takes the answers of other batches.
func (p *Preflight) canReuse() bool {
	return p.pipeline.Plan.Kind.Rules().Reuses && slices.ContainsFunc(p.pipeline.Steps, p.isReusable)
}

func (p *Preflight) isReusable(step *pipeline.Step) bool {
	return step.Kind == job.PromptStep && len(step.Prompt.AllowedTools) == 0 && !p.targets[step.Prompt.Model].Demo
}

// isBusy says whether a host has the batch, or is finishing its last calls.
func (s *finder) isBusy(ctx context.Context, b *ledger.Batch) (bool, error) {
	if b.State != job.Running {
		return b.Books.Live.Calls > 0, nil
	}
	return s.Store.IsHosted(ctx, b)
}

// pauseOrphan keeps a later host from going on with a batch whose rows the job is about to pay for.
func (s *finder) pauseOrphan(ctx context.Context, p *Preflight, b *ledger.Batch) error {
	if b.Counts.Waiting > 0 {
		return problem.New(problem.IllegalTransition, "a provider holds %s of batch %s, on an earlier version of %s, which this run would pay for again. "+
			"Collect their answers first, with `tranche resume %[2]s --wait` or `tranche cancel %[2]s --wait`", text.Count(b.Counts.Waiting, "call"), b.ID, p.Dataset.Name)
	}
	if !hasBegun(b) {
		return nil
	}
	p.warn("batch %s, on an earlier version of %s, had lost its host and is now paused", b.ID, p.Dataset.Name)
	return s.Lifecycle.Interrupt(ctx, b.ID, "its host had stopped, and its job was run on a later version of the data")
}

// AwaitIdle returns once no host is at work on a batch.
func (s *Service) AwaitIdle(ctx context.Context, id string) error {
	for wait.For(ctx, idlePoll) {
		b, err := s.Batches.Recovered(ctx, id)
		if problem.CodeOf(err) == problem.NotFound {
			return nil
		}
		if err != nil {
			return err
		}
		if busy, err := s.finder.isBusy(ctx, b); !busy {
			return err
		}
	}
	return ctx.Err()
}

// countCarried counts the rows that need no call, since they keep what earlier batches made of them, and notes which those are.
func (s *finder) countCarried(ctx context.Context, p *Preflight) error {
	plan, sources := p.pipeline.Plan, map[int64]string{}
	defer func() {
		for _, number := range slices.Backward(slices.Sorted(maps.Keys(sources))) {
			plan.Earlier = append(plan.Earlier, sources[number])
		}
	}()
	for row, err := range s.Store.Rows(ctx, p.Dataset.Dataset, 0) {
		if err != nil {
			return err
		}
		item, from, err := p.history.Item(ctx, row)
		if err != nil {
			return err
		}
		if from != nil && from.ID != plan.Previous {
			sources[from.Number] = from.ID
		}
		fields := record.Parse(row.Data)
		if item == nil || !item.State.IsDone() || row.Invalid != "" || p.pipeline.Skips(fields) {
			continue
		}
		p.Reuse.spareSteps()
		p.Reuse.add(path{reused: item.State == job.ItemSucceeded}, p.pipeline.Size(fields))
	}
	return nil
}
