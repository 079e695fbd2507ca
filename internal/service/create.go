package service

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/tranche/tranche/internal/artifact"
	"github.com/tranche/tranche/internal/job"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/tool"
)

// Create stores a checked job's batch as ready, unless it exists already.
func (s *Service) Create(ctx context.Context, p *Preflight) (*job.Batch, error) {
	if err := s.create(ctx, p); err != nil {
		return nil, err
	}
	return s.view(ctx, p.batch)
}

func (s *Service) create(ctx context.Context, p *Preflight) (err error) {
	if err = s.createBatch(ctx, p); err == nil && s.Store.Folder() == "" {
		p.batch, err = s.storeAttachments(ctx, s.Store, p.batch, p.pipeline)
	}
	return err
}

func (s *Service) createBatch(ctx context.Context, p *Preflight) (err error) {
	if p.batch != nil {
		return s.followMove(ctx, p)
	}
	plan := p.pipeline.Plan
	if p.pipeline.KeepsRunFolders() || p.pipeline.Access() == tool.Private {
		plan.RunFolder = string(artifact.NameFolder(s.Config.OutputsRoot(), ledger.NewUID(), time.Now()))
	}
	p.batch, err = s.Store.Create(ctx, ledger.Draft{
		ID: p.BatchID, Title: cmp.Or(p.request.Job.Title, p.Dataset.Name), Dataset: p.Dataset.Dataset, Plan: plan, Settings: p.Settings, ToSkip: p.toSkip,
	})
	if errors.Is(err, ledger.ErrExists) {
		if p.batch, err = s.namedBatch(ctx, p); p.batch == nil && err == nil {
			return s.createBatch(ctx, p)
		}
	}
	return err
}

// followMove gives a batch the job's present folders in place of those that are gone.
func (s *Service) followMove(ctx context.Context, p *Preflight) error {
	stored, err := s.Store.Plan(ctx, p.batch)
	if err != nil || !p.batch.IsAtHome() {
		return err
	}
	place := func(then, now string) string {
		if _, err := os.Stat(then); then != "" && errors.Is(err, os.ErrNotExist) {
			return cmp.Or(now, then)
		}
		return then
	}
	attachments, work := place(stored.AttachmentRoot, p.pipeline.Plan.AttachmentRoot), place(stored.WorkDir, p.pipeline.Plan.WorkDir)
	if attachments == stored.AttachmentRoot && work == stored.WorkDir {
		return nil
	}
	_, err = s.Store.AmendPlan(ctx, p.batch, func(plan *job.Plan, _ *ledger.Batch) error {
		plan.AttachmentRoot, plan.WorkDir = attachments, work
		return nil
	})
	return err
}
