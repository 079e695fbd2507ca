package preflight

import (
	"context"
	"reflect"
	"slices"

	"github.com/tranche/tranche/internal/control/review"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
)

// findCorrections works out which of other batches' corrections follow their rows into this one.
func (s *Service) findCorrections(ctx context.Context, p *Preflight) error {
	b := p.batch
	if b == nil {
		b = &ledger.Batch{Number: ledger.Newest, ID: p.BatchID, Dataset: p.Dataset.Number, Status: ledger.Status{Counts: job.Counts{Total: p.Rows}}}
	}
	in, offer, err := s.Review.Expect(ctx, &review.Subject{Batch: b, Dataset: p.Dataset.Dataset, Pipeline: p.pipeline, Attached: &p.files}, p.request.Corrections)
	if err != nil {
		return err
	}
	if p.batch == nil || p.request.Corrections != "" {
		p.Warnings = append(p.Warnings, in.Warnings()...)
	}
	if p.Offered = offer; in.Rows > 0 {
		p.Corrections = in
	} else if named := p.request.Corrections; named != "" && p.batch == nil {
		p.warn("batch %s has no corrections for these rows", named)
	}
	return nil
}

// findOldFailures keeps a new batch from paying again for the rows that the job's last batch could not do.
func (s *Service) findOldFailures(ctx context.Context, p *Preflight) error {
	plan := p.pipeline.Plan
	if p.batch != nil {
		stored, err := s.Store.Plan(ctx, p.batch)
		if err == nil {
			plan.FailedIn = stored.FailedIn
		}
		return err
	}
	if plan.Fresh || p.request.RetryFailed || plan.Source == "" || !p.canReuse() || !p.pipeline.FailsAlike() {
		return nil
	}
	all, err := s.Store.Batches(ctx)
	if err != nil {
		return err
	}
	for _, b := range all {
		if b.Kind != plan.Kind || b.State != job.Completed || b.Counts.Total == 0 || !slices.Equal(b.Models, plan.ModelNames()) {
			continue
		}
		stored, err := s.Store.Plan(ctx, b)
		if err != nil {
			return err
		}
		if stored.Series() != plan.Series() {
			continue
		}
		if b.Counts.Failed > 0 && reflect.DeepEqual(b.Settings.Effort(), p.Settings.Effort()) && reflect.DeepEqual(stored.Addresses, plan.Addresses) {
			plan.FailedIn = b.ID
		}
		break
	}
	return nil
}
