package upkeep

import (
	"context"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/control/batches"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

// Retention says what a prune keeps. A batch goes only if neither rule keeps it.
type Retention struct {
	// Keep counts each job's newest completed batches, and is at least 1, since the next run reuses the newest's answers.
	Keep int
	// Age is that up to which everything stays.
	Age time.Duration
}

// Pruning is what a prune deletes, and the batches that it spares for a person's work in them.
type Pruning struct {
	Batches  []string `json:"batch_ids"`
	Datasets []string `json:"dataset_version_ids"`
	Reviewed []string `json:"kept_for_corrections"`
}

// PlanPrune lists each job's older batches that have ended, and the dataset versions that no other batch uses.
func (s *Service) PlanPrune(ctx context.Context, keep Retention) (*Pruning, error) {
	// Versions are listed first, so that one whose batch is made meanwhile is seen to be in use.
	versions, err := s.Store.Datasets(ctx)
	if err != nil {
		return nil, err
	}
	all, err := s.Store.Batches(ctx)
	if err != nil {
		return nil, err
	}
	p := &Pruning{Batches: []string{}, Datasets: []string{}, Reviewed: []string{}}
	newer, needed, inUse := map[string]int{}, map[string]bool{}, map[int64]bool{}
	seriesOf, seen := map[int64]string{}, map[string]bool{}
	for _, b := range all {
		plan, err := s.Store.Plan(ctx, b)
		if err != nil {
			return nil, err
		}
		for _, id := range append(plan.Predecessors(), plan.FailedIn) {
			needed[id] = needed[id] || !batches.HasEnded(b)
		}
		// The newest batch of a job that works in place knows all its edits.
		series := plan.Series()
		needed[b.ID] = needed[b.ID] || plan.Previous != "" && !seen[series]
		if seen[series] = true; plan.Source == "" {
			series += b.Title
		}
		seriesOf[b.Number] = series
	}
	// A job whose data has gone back to an earlier state goes on with that older batch.
	slices.SortStableFunc(all, func(a, b *ledger.Batch) int { return lastUse(b).Compare(lastUse(a)) })
	for _, b := range all {
		series := seriesOf[b.Number]
		old := (b.Kind == job.Table || b.Kind == job.PromptList) && batches.HasEnded(b) && !b.IsUnsettled() && !needed[b.ID] &&
			newer[series] >= max(keep.Keep, 1) && min(time.Since(b.UpdatedAt), time.Since(lastUse(b))) >= keep.Age
		switch {
		case old && b.Review.Own == 0:
			p.Batches = append(p.Batches, b.ID)
			continue
		case old:
			p.Reviewed = append(p.Reviewed, b.ID)
		case b.State == job.Completed && b.Counts.Succeeded > 0:
			newer[series]++
		}
		inUse[b.Dataset] = true
	}
	for _, d := range versions {
		if !inUse[d.Number] && d.VersionID != "" && time.Since(d.CreatedAt) >= keep.Age {
			p.Datasets = append(p.Datasets, d.VersionID)
		}
	}
	return p, nil
}

func lastUse(b *ledger.Batch) time.Time {
	if b.UsedAt.IsZero() {
		return b.CreatedAt
	}
	return b.UsedAt
}

// Prune deletes what was planned. What has gone, or has been taken up again, since then is passed over.
func (s *Service) Prune(ctx context.Context, p *Pruning) error {
	passing := func(_ *Deleted, err error) error {
		if code := problem.CodeOf(err); code == problem.NotFound || code == problem.IllegalTransition {
			return nil
		}
		return err
	}
	for _, id := range p.Batches {
		if err := passing(s.DeleteBatch(ctx, id, true)); err != nil {
			return err
		}
	}
	for _, id := range p.Datasets {
		if err := passing(s.DeleteDataset(ctx, id)); err != nil {
			return err
		}
	}
	return nil
}
