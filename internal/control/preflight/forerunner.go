package preflight

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/wait"
)

const forerunnerPoll = 200 * time.Millisecond

// Forerunner returns the id of a batch that a host is running for the same job, on an
// earlier version of its file, or "". Side by side, both would pay for the rows that they
// share, so the job should wait for it. One whose host has died is paused instead.
func (s *Service) Forerunner(ctx context.Context, p *Preflight) (string, error) {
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
		if stored.AttachmentDigest = plan.AttachmentDigest; stored.Source != plan.Source || len(plan.Differences("", stored, "")) > 0 {
			continue
		}
		if !p.canReuse() {
			p.warn("batch %s is running this job on an earlier version of %s, and none of its work can be reused. Both go on, unless you type: tranche cancel %[1]s", b.ID, p.Dataset.Name)
			continue
		}
		if busy, err := s.finder.isBusy(ctx, b); busy || err != nil {
			return b.ID, err
		}
		if err := s.finder.retire(ctx, p, b); err != nil {
			return "", err
		}
	}
	return "", nil
}

// canReuse says whether any step takes the answers of other batches.
func (p *Preflight) canReuse() bool {
	return p.pipeline.Plan.Kind == job.Table && slices.ContainsFunc(p.pipeline.Steps, p.isReusable)
}

func (p *Preflight) isReusable(step *pipeline.Step) bool {
	return step.Prompt != nil && len(step.Prompt.AllowedTools) == 0 && !p.targets[step.Prompt.Model].Demo
}

// isBusy says whether a host has the batch, or is finishing its last calls.
func (s *finder) isBusy(ctx context.Context, b *ledger.Batch) (bool, error) {
	if b.State != job.Running {
		return b.Books.Live.Calls > 0, nil
	}
	return s.Store.IsHosted(ctx, b)
}

// retire keeps a later host from going on with a batch whose rows the job is about to pay for.
func (s *finder) retire(ctx context.Context, p *Preflight, b *ledger.Batch) error {
	if b.Counts.Waiting > 0 {
		return problem.New(problem.IllegalTransition, "a provider holds %s of batch %s, on an earlier version of %s, which this run would pay for again. "+
			"Collect their answers first, with tranche resume %[2]s --wait or tranche cancel %[2]s --wait", text.Count(b.Counts.Waiting, "call"), b.ID, p.Dataset.Name)
	}
	if !hasBegun(b) {
		return nil
	}
	p.warn("batch %s, on an earlier version of %s, had lost its host and is now paused", b.ID, p.Dataset.Name)
	return s.Lifecycle.Interrupt(ctx, b.ID, "its host had stopped, and its job was run on a later version of the data")
}

// AwaitIdle returns once no host is at work on a batch.
func (s *Service) AwaitIdle(ctx context.Context, id string) error {
	for wait.For(ctx, forerunnerPoll) {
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
