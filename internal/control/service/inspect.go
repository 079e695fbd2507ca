package service

import (
	"context"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/ledger/transcript"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/artifact"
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
	if view.Pilot, err = s.Store.PilotProgress(ctx, b); err != nil || b.State != job.Running {
		return view, err
	}
	view.Hosted, err = s.Store.IsHosted(ctx, b)
	if view.Declined = b.Declined; view.Hosted {
		view.Delay = b.Observed.CurrentDelay()
	}
	return view, err
}

// view adds a forecast to a summary, once there are finished items to make it from.
func (s *Service) view(ctx context.Context, b *ledger.Batch) (*job.Batch, error) {
	view, err := s.summary(ctx, b)
	if err != nil || b.Sample.Count == 0 || b.Counts.Unfinished() == 0 {
		return view, err
	}
	p, err := s.pipeline(ctx, b)
	if err == nil {
		view.Forecast, _, err = s.measure(ctx, b, p)
	}
	if err == nil {
		s.awaitProvider(view.Forecast, p, b.Settings, float64(b.Counts.Total), remainder{used: b.Books.Used, rows: b.Counts.Unfinished()}, 1)
	}
	return view, err
}

// Batch returns a batch as it stands.
func (s *Service) Batch(ctx context.Context, id string) (*job.Batch, error) {
	b, err := s.Store.Batch(ctx, id)
	if err != nil {
		return nil, err
	}
	return s.view(ctx, b)
}

// Show is Batch with the history of its changes.
func (s *Service) Show(ctx context.Context, id string) (*job.Batch, error) {
	b, err := s.recovered(ctx, id)
	if err != nil {
		return nil, err
	}
	view, err := s.view(ctx, b)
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
	return views, nil
}

// Definition returns what a batch was created from.
func (s *Service) Definition(ctx context.Context, id string) (*job.Plan, error) {
	_, p, err := s.load(ctx, id)
	if err != nil {
		return nil, err
	}
	return p.Plan, nil
}

// ItemRef names an item by a prefix of its key or, if that is "", by its row.
type ItemRef struct {
	Key string
	Row int64
}

// ItemRecord is an item with its whole history.
type ItemRecord struct {
	*job.Item
	History []*transcript.Attempt `json:"history"`
	// ArtifactNames are the artifacts' paths within the item's folder.
	ArtifactNames []string `json:"artifact_names"`
}

// Item returns one item and its attempts, oldest first.
func (s *Service) Item(ctx context.Context, id string, ref ItemRef) (*ItemRecord, error) {
	b, p, err := s.load(ctx, id)
	if err == nil && ref.Key != "" {
		ref.Row, err = s.Store.RowOfKey(ctx, b, ref.Key)
	}
	if err != nil {
		return nil, err
	}
	item, err := s.Store.Item(ctx, b, ref.Row)
	if err != nil {
		return nil, err
	}
	entries, err := s.Store.Entries(ctx, b, ref.Row, 0)
	if err != nil {
		return nil, err
	}
	attempts, err := transcript.Attempts(p, b, item, entries)
	found := &ItemRecord{Item: item.View(b), History: attempts, ArtifactNames: []string{}}
	for _, path := range found.Artifacts {
		found.ArtifactNames = append(found.ArtifactNames, artifact.Folder(b.RunFolder).Run(item.Number).Name(path))
	}
	return found, err
}
