package preflight

import (
	"cmp"
	"context"

	"github.com/tranche/tranche/internal/control/attachments"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/tool"
)

// Create stores a checked job's batch as ready. One that exists stays in its state, and takes the job's run settings.
func (s *Service) Create(ctx context.Context, p *Preflight) (*job.Batch, error) {
	err := s.create(ctx, p)
	if err == nil && p.Existing != nil {
		p.batch, err = s.Lifecycle.Configure(ctx, p.batch, p.request.Job.Settings)
	}
	if err != nil {
		return nil, err
	}
	return s.Batches.View(ctx, p.batch)
}

func (s *Service) create(ctx context.Context, p *Preflight) (err error) {
	draft := ledger.Draft{
		ID: p.BatchID, Title: cmp.Or(p.request.Job.Title, p.Dataset.Name), Dataset: p.Dataset.Dataset, Plan: p.pipeline.Plan, Settings: p.Settings, ToSkip: p.toSkip,
		Reusable: p.Reuse.reusable,
	}
	looked := false
	p.batch, err = s.Lifecycle.FindOrCreate(ctx, draft, p.pipeline.KeepsRunFolders() || p.pipeline.Access() == tool.Private, func() (*ledger.Batch, error) {
		if looked {
			return s.finder.namedBatch(ctx, p)
		}
		looked = true
		return p.batch, nil
	})
	if err == nil && p.files.Marks != nil {
		err = s.Store.KeepMarks(ctx, p.batch, p.files.Marks)
	}
	if err == nil && p.Corrections != nil {
		if _, err = s.Review.Take(ctx, p.batch, p.Corrections); err == nil {
			p.batch, err = s.Store.Batch(ctx, p.batch.ID)
		}
	}
	if err == nil && s.Store.IsCluster() {
		p.batch, err = attachments.Store(ctx, s.Store, p.batch, p.pipeline, s.Batches.Workspace(p.batch, p.pipeline.Plan).Hidden)
	}
	return err
}

// Launch creates a checked job's batch if need be, and makes it running unless it has completed.
func (s *Service) Launch(ctx context.Context, p *Preflight) (*job.Batch, error) {
	if err := s.create(ctx, p); err != nil {
		return nil, err
	}
	b, err := s.Lifecycle.Launch(ctx, p.batch, p.request.Job.Settings, p.request.RetryFailed, p.request.Pilot, p.request.Draw)
	if err != nil {
		return nil, err
	}
	return s.Batches.View(ctx, b)
}
