package exports

import (
	"context"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/workspace"
)

// Merge merges the branch of each succeeded item into a branch, in row order.
func (s *Service) Merge(ctx context.Context, id, into string) (workspace.MergeResult, error) {
	b, p, err := s.Batches.Load(ctx, id)
	if err != nil {
		return workspace.MergeResult{}, err
	}
	return workspace.Merge(ctx, s.Batches.Workspace(b, p.Plan), into, func(yield func(int64, error) bool) {
		for item, err := range s.Store.Items(ctx, b, ledger.Filter{State: job.ItemSucceeded}) {
			if err != nil {
				yield(0, err)
				return
			}
			if !yield(item.Number, nil) {
				return
			}
		}
	})
}
