package service

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/artifact"
	"github.com/tranche/tranche/internal/tools/tool"
)

// Create stores a checked job's batch as ready. One that exists stays in its state, and takes the job's run settings.
func (s *Service) Create(ctx context.Context, p *Preflight) (*job.Batch, error) {
	err := s.create(ctx, p)
	if settings := p.request.Job.Settings; err == nil && p.Existing != nil && changesSettings(p.batch, settings) {
		p.batch, err = s.Store.Apply(ctx, p.batch, ledger.Command{Action: job.Configure, Settings: settings})
	}
	if err != nil {
		return nil, err
	}
	return s.view(ctx, p.batch)
}

func changesSettings(b *ledger.Batch, settings job.Settings) bool {
	return !reflect.DeepEqual(settings.Over(b.Settings), b.Settings)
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
		Reusable: p.Reuse.reusable,
	})
	if errors.Is(err, ledger.ErrExists) {
		if p.batch, err = s.namedBatch(ctx, p); p.batch == nil && err == nil {
			return s.createBatch(ctx, p)
		}
	}
	return err
}
