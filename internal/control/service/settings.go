package service

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// settleSettings lays the job's run settings over those of the batch that it goes on with, and checks them.
func (s *Service) settleSettings(_ context.Context, p *Preflight) error {
	var base job.Settings
	if p.batch != nil {
		base = p.batch.Settings
	} else if p.pipeline.Plan.Kind == job.PromptList {
		base = job.Settings{Concurrency: new(1), ContinueOnError: new(false)}
	}
	// A copy, since the batch is launched with what is implied here.
	p.request.Job = new(*p.request.Job)
	s.implyDelivery(p.pipeline.Plan, &p.request.Job.Settings, base)
	p.Settings = p.request.Job.Over(base)
	if err := s.validateSettings(p.pipeline, p.Settings); err != nil {
		return err
	}
	for name, target := range p.targets {
		p.targets[name] = target.Priced(p.Settings, p.pipeline.Plan.ModelNames())
	}
	return p.Settings.FixDeadline(time.Now())
}

// validateSettings checks run settings against the models that a batch calls.
func (s *Service) validateSettings(p *pipeline.Pipeline, settings job.Settings) error {
	if err := settings.Validate(); err != nil {
		return problem.Default(problem.InvalidJob, err)
	}
	for _, name := range profilesOf(p.Plan, settings) {
		target, err := s.Resolve(name)
		if err != nil && name == settings.Fallback() {
			return fmt.Errorf("fallback_profile: %w", err)
		}
		// A host with another configuration may know a profile that this one does not.
		if err == nil {
			if err := job.CheckPriced(name, target.Priced(settings, p.Plan.ModelNames()).Rates != nil, settings, s.Config.ProjectBudget); err != nil {
				return err
			}
		}
	}
	return s.checkDelivery(p.Plan, settings)
}

func profilesOf(plan *job.Plan, settings job.Settings) []string {
	names := slices.Sorted(maps.Keys(plan.Models))
	if fallback := settings.Fallback(); fallback != "" {
		names = append(names, fallback)
	}
	return names
}

// checkKeys opens each model, which fails for one whose key is missing.
func (s *Service) checkKeys(ctx context.Context, plan *job.Plan, settings job.Settings) error {
	for _, name := range profilesOf(plan, settings) {
		target, err := s.Resolve(name)
		if err == nil {
			_, err = target.Open(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// CheckKeys says whether this process has the keys that the job needs, if it has work left.
func (s *Service) CheckKeys(ctx context.Context, p *Preflight) error {
	if p.RowsLeft() == 0 {
		return nil
	}
	return s.checkKeys(ctx, p.pipeline.Plan, p.Settings)
}
