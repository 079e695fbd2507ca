package lifecycle

import (
	"context"
	"errors"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/tools/artifact"
)

// Create stores a batch as ready. Its error is ledger.ErrExists if the id is taken.
func (s *Service) Create(ctx context.Context, draft ledger.Draft, withRunFolder bool) (*ledger.Batch, error) {
	if withRunFolder {
		draft.Plan.RunFolder = string(artifact.NameFolder(s.Config.OutputsRoot(), ledger.NewUID(), time.Now()))
	}
	return s.Store.Create(ctx, draft)
}

// FindOrCreate returns the batch that find gives, which follows its project to where the draft's
// plan has it, or else a new one. find is asked again if another process takes the id first.
func (s *Service) FindOrCreate(ctx context.Context, draft ledger.Draft, withRunFolder bool, find func() (*ledger.Batch, error)) (*ledger.Batch, error) {
	for {
		b, err := find()
		if err != nil {
			return nil, err
		}
		if b != nil {
			return s.FollowMove(ctx, b, draft.Plan)
		}
		if b, err = s.Create(ctx, draft, withRunFolder); !errors.Is(err, ledger.ErrExists) {
			return b, err
		}
	}
}
