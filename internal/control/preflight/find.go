package preflight

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/tranche/tranche/internal/control/batches"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

// findBatch decides which batch a job stands for: one that exists, or else the id of a new one.
func (s *finder) findBatch(ctx context.Context, p *Preflight) (err error) {
	if p.BatchID = p.request.Job.BatchID; p.BatchID != "" {
		p.batch, err = s.namedBatch(ctx, p)
	} else {
		p.batch, p.BatchID, err = s.matchingBatch(ctx, p)
	}
	if err == nil && p.batch != nil {
		p.Existing, err = s.Batches.View(ctx, p.batch)
	} else if err == nil {
		err = s.findPrevious(ctx, p)
	}
	return err
}

// leavesNothingToDo says whether a batch has ended, with no item that this request would retry.
func (r Request) leavesNothingToDo(b *ledger.Batch) bool {
	return batches.HasEnded(b) && (!r.RetryFailed || b.Counts.Succeeded+b.Counts.Skipped == b.Counts.Total)
}

func (s *finder) namedBatch(ctx context.Context, p *Preflight) (*ledger.Batch, error) {
	b, err := s.Store.Batch(ctx, p.BatchID)
	if problem.CodeOf(err) == problem.NotFound {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	stored, err := s.Store.Plan(ctx, b)
	if err != nil {
		return nil, err
	}
	var match *looseMatch
	differing, resumes := p.pipeline.Plan.Differences(p.DatasetVersionID, stored, b.DatasetVersionID), true
	if len(differing) > 0 {
		if match, err = s.matchOf(ctx, p, b); match != nil {
			resumes, err = s.shouldResume(ctx, p, match)
		}
		if err != nil {
			return nil, err
		}
	}
	if s.asksAnotherServer(p, b, stored) {
		differing, resumes = append(differing, "the model's address"), false
	}
	if undone, err := s.isUndone(ctx, p, b); err != nil {
		return nil, err
	} else if undone {
		differing, resumes = append(differing, "its files, whose edits have been undone"), false
	}
	if len(differing) > 0 && (match == nil || !resumes) {
		return nil, problem.New(problem.InvalidJob, "batch %s exists with another definition, which differs in: %s. A definition never changes: "+
			"choose another batch_id, go on with the old batch as it was (`tranche resume %[1]s --wait`), or remove it with: `tranche delete %[1]s`", b.ID, strings.Join(differing, ", "))
	}
	if p.request.Fresh && (p.request.leavesNothingToDo(b) || !stored.Fresh) {
		return nil, problem.New(problem.InvalidJob, "`--fresh` makes a new batch, and the id %s is taken; choose another with `--batch-id`", b.ID)
	}
	if match != nil {
		err = s.adopt(ctx, p, match)
	}
	return b, err
}

// accepts says whether the job, if it is that of this batch, wants it rather than a new one.
func (s *finder) accepts(p *Preflight, b *ledger.Batch, stored *job.Plan) bool {
	plan := p.pipeline.Plan
	startsAfresh := plan.Fresh || plan.Kind.Rules().Sequential && b.State == job.Completed
	return (!startsAfresh || !p.request.leavesNothingToDo(b)) && (stored.Fresh || !plan.Fresh) && !s.asksAnotherServer(p, b, stored)
}

// looselyMatchingBatch returns the batch that the job goes on with although its fingerprint has changed, or nil.
func (s *finder) looselyMatchingBatch(ctx context.Context, p *Preflight, after int64) (*ledger.Batch, error) {
	m, err := s.newestMatch(ctx, p, after)
	if m == nil || !s.accepts(p, m.batch, m.plan) {
		return nil, err
	}
	if resumes, err := s.shouldResume(ctx, p, m); !resumes {
		return nil, err
	}
	return m.batch, s.adopt(ctx, p, m)
}

func (s *finder) matchingBatch(ctx context.Context, p *Preflight) (b *ledger.Batch, id string, err error) {
	version := p.DatasetVersionID
	fingerprint := p.pipeline.Plan.Fingerprint(version)
	like, err := s.Store.BatchesLike(ctx, fingerprint)
	if err != nil {
		return nil, "", err
	}
	var newest int64
	if len(like) > 0 {
		stored, err := s.Store.Plan(ctx, like[0])
		if err != nil {
			return nil, "", err
		}
		if newest = like[0].Number; s.accepts(p, like[0], stored) {
			b = like[0]
		}
	}
	if b == nil || p.request.leavesNothingToDo(b) {
		later, err := s.looselyMatchingBatch(ctx, p, newest)
		if err != nil {
			return nil, "", err
		}
		b = cmp.Or(later, b)
	}
	if b != nil && b.DatasetVersionID != version {
		return b, b.ID, nil // The job has taken the batch's own rows, which say nothing of the files as they are now.
	}
	if b != nil {
		if undone, err := s.isUndone(ctx, p, b); !undone {
			return b, b.ID, err
		}
	}
	for n := len(like) + 1; ; n++ {
		if id = "b-" + fingerprint[:10]; n > 1 {
			id = fmt.Sprintf("%s-%d", id, n)
		}
		// If another process has just created this very batch, Create finds it.
		taken, err := s.Store.Batch(ctx, id)
		if problem.CodeOf(err) == problem.NotFound || err == nil && taken.Fingerprint == fingerprint && taken.Number > newest {
			return nil, id, nil
		}
		if err != nil {
			return nil, "", err
		}
	}
}
