package batches

import (
	"context"

	"github.com/tranche/tranche/internal/control/estimate"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
)

func (s *Service) summary(ctx context.Context, b *ledger.Batch) (*job.Batch, error) {
	view := &job.Batch{
		ID: b.ID, Title: b.Title, Kind: b.Kind, State: b.State, Revision: b.Revision, Models: append([]string{}, b.Models...), PauseReason: b.Pause,
		Counts: b.Counts, Usage: b.Books.Used.Usage(), Unconfirmed: b.Books.Unconfirmed.Unconfirmed(), Settings: b.Settings,
		RunFolder: b.RunFolder, CreatedAt: b.CreatedAt, UpdatedAt: b.UpdatedAt,
	}
	if b.DatasetVersionID != "" {
		view.DatasetVersionID = &b.DatasetVersionID
	}
	if b.Books.Unconfirmed.Unpriced > 0 && b.Books.Used.Calls == 0 {
		view.Usage.CostUSD = nil
	}
	var err error
	if view.Agreement, err = s.Store.AgreementOf(ctx, b); err != nil {
		return nil, err
	}
	if view.Pilot, err = s.Store.PilotProgress(ctx, b); err != nil || b.State != job.Running {
		return view, err
	}
	view.Hosted, err = s.Store.IsHosted(ctx, b)
	if view.Declined = b.Declined; view.Hosted {
		view.Delay = b.Observed.CurrentDelay()
	}
	return view, err
}

// View adds a forecast to a summary, once there are finished items to make it from.
func (s *Service) View(ctx context.Context, b *ledger.Batch) (*job.Batch, error) {
	view, err := s.summary(ctx, b)
	if err != nil || b.Sample.Count == 0 || b.Counts.Unfinished() == 0 {
		return view, err
	}
	p, err := s.Pipeline(ctx, b)
	if err != nil {
		return nil, err
	}
	d, err := s.Store.DatasetOf(ctx, b)
	if err == nil {
		view.Forecast, _ = s.Forecaster.Measure(b, d, p)
		s.Forecaster.AwaitProvider(view.Forecast, p, b.Settings, float64(b.Counts.Total), estimate.Remainder{Used: b.Books.Used, Rows: b.Counts.Unfinished()}, 1)
	}
	return view, err
}

// Get returns a batch as it stands.
func (s *Service) Get(ctx context.Context, id string) (*job.Batch, error) {
	b, err := s.Store.Batch(ctx, id)
	if err != nil {
		return nil, err
	}
	return s.View(ctx, b)
}

// Show is Get with the history of its changes.
func (s *Service) Show(ctx context.Context, id string) (*job.Batch, error) {
	b, err := s.Recovered(ctx, id)
	if err != nil {
		return nil, err
	}
	view, err := s.View(ctx, b)
	if err == nil {
		view.History, err = s.Store.History(ctx, b)
	}
	return view, err
}

// List returns every batch, newest first.
func (s *Service) List(ctx context.Context) ([]*job.Batch, error) {
	all, err := s.Store.Batches(ctx)
	if err != nil {
		return nil, err
	}
	views := make([]*job.Batch, len(all))
	for i, b := range all {
		if views[i], err = s.summary(ctx, b); err != nil {
			return nil, err
		}
	}
	s.addExcerpts(ctx, all, views)
	return views, nil
}

// Definition returns what a batch was created from.
func (s *Service) Definition(ctx context.Context, id string) (*job.Plan, error) {
	_, p, err := s.Load(ctx, id)
	if err != nil {
		return nil, err
	}
	return p.Plan, nil
}
