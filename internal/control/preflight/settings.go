package preflight

import (
	"context"
	"time"

	"github.com/tranche/tranche/internal/spec/job"
)

// settleSettings lays the job's run settings over those of the batch that it goes on with, and checks them.
func (s *Service) settleSettings(_ context.Context, p *Preflight) error {
	var base job.Settings
	if p.batch != nil {
		base = p.batch.Settings
	} else if p.pipeline.Plan.Kind.Rules().Sequential {
		base = job.Settings{Concurrency: new(1), ContinueOnError: new(false)}
	}
	// A copy, since the batch is launched with what is implied here.
	p.request.Job = new(*p.request.Job)
	s.Lifecycle.ImplyDelivery(p.pipeline.Plan, &p.request.Job.Settings, base)
	p.Settings = p.request.Job.Over(base)
	if err := s.Lifecycle.ValidateSettings(p.pipeline, p.Settings); err != nil {
		return err
	}
	for name, target := range p.targets {
		p.targets[name] = target.Priced(p.Settings, p.pipeline.Plan.ModelNames())
	}
	return p.Settings.FixDeadline(time.Now())
}

// CheckKeys says whether this process has the keys that the job needs, if it has work left.
func (s *Service) CheckKeys(ctx context.Context, p *Preflight) error {
	if p.RowsLeft() == 0 {
		return nil
	}
	return s.Lifecycle.CheckKeys(ctx, p.pipeline.Plan, p.Settings)
}
