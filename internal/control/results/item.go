package results

import (
	"context"

	"github.com/tranche/tranche/internal/ledger/transcript"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/artifact"
)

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
	b, p, err := s.Batches.Load(ctx, id)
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
