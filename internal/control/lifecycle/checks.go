package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/tranche/tranche/internal/control/attachments"
	"github.com/tranche/tranche/internal/control/estimate"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// ValidateSettings checks run settings against the models that a batch calls.
func (s *Service) ValidateSettings(p *pipeline.Pipeline, settings job.Settings) error {
	if err := settings.Validate(); err != nil {
		return problem.Default(problem.InvalidJob, err)
	}
	if p.Plan.Agree != nil && settings.Fallback() != "" {
		return problem.New(problem.InvalidJob, "`--agree` holds answers to one model's, and a fallback would mix in another's; leave out `--fallback-profile`")
	}
	for _, name := range estimate.ProfilesOf(p.Plan, settings) {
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
	return cmp.Or(s.checkDelivery(p.Plan, settings), p.CheckModels(s.Resolve, settings))
}

// CheckKeys opens each model, which fails for one whose key is missing.
func (s *Service) CheckKeys(ctx context.Context, plan *job.Plan, settings job.Settings) error {
	for _, name := range estimate.ProfilesOf(plan, settings) {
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

func (s *Service) checkDelivery(plan *job.Plan, settings job.Settings) error {
	if _, lacking := s.Forecaster.OfferOf(plan); settings.UsesBatchAPI() && lacking != "" {
		return problem.New(problem.InvalidJob, "delivery: batch needs a provider's batch API, and tranche has none for %s; "+
			"use `--delivery live`, or a model of %s", lacking, batchapi.Providers)
	}
	for name := range plan.Models {
		if target, err := s.Resolve(name); err == nil && settings.UsesFlex() && !target.Flex && name != plan.Helper() {
			return problem.New(problem.InvalidJob, "delivery: %s has no flex tier; use `--delivery live`, or a model of openai, azure, openrouter, gemini, vertex or bedrock", name)
		}
	}
	if settings.IsDiscounted() && plan.Kind.Rules().LiveOnly {
		return problem.New(problem.InvalidJob, "delivery: requests that come through the Batch API are always sent live")
	}
	return nil
}

// ImplyDelivery takes a deadline as leave to wait for the provider's batch, where no delivery has been chosen.
func (s *Service) ImplyDelivery(plan *job.Plan, change *job.Settings, stored job.Settings) {
	if change.HasDeadline() && change.Delivery == nil && stored.Delivery == nil {
		if offer, lacking := s.Forecaster.OfferOf(plan); lacking == "" && offer.Live && offer.Window > 0 {
			change.Delivery = new(job.DeliverBatch)
		}
	}
}

// checkSameAttachments refuses to go on with a batch whose files have changed, where this machine can tell.
func (s *Service) checkSameAttachments(ctx context.Context, b *ledger.Batch, p *pipeline.Pipeline) error {
	if _, err := os.Stat(p.Plan.AttachmentRoot); err != nil || b.Attached || !b.IsAtHome() {
		return nil
	}
	d, err := s.Store.DatasetOf(ctx, b)
	if err != nil {
		return err
	}
	targets := map[string]*config.Target{}
	for name := range p.Plan.Models {
		if targets[name], err = s.Resolve(name); err != nil {
			return nil // The batch is for a host that has its profiles.
		}
	}
	now, err := attachments.Inspect(s.Store.Rows(ctx, d, 0), d, p, targets, s.Config.Hidden(s.Store.Folder()))
	if now == nil || now.Digest == p.Plan.AttachmentDigest {
		return err
	}
	return problem.New(problem.InvalidData, "attachments in %s have changed since batch %s was created; bring them back, "+
		"or run the job as a new batch, which pays only for the rows that changed", p.Plan.AttachmentRoot, b.ID)
}
