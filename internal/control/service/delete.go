package service

import (
	"context"
	"os"
	"path/filepath"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/tools/workspace"
)

// Deleted says what a delete removed. An id is "" for what it did not.
type Deleted struct {
	BatchID          string `json:"batch_id"`
	DatasetVersionID string `json:"dataset_version_id"`
}

// DeleteBatch removes a batch together with its dataset version, unless another
// batch uses that or keepDataset is set. Run folders and branches stay, and so
// does the spending on the project's books.
func (s *Service) DeleteBatch(ctx context.Context, id string, keepDataset bool) (*Deleted, error) {
	deleted := &Deleted{BatchID: id}
	b, p, err := s.load(ctx, id)
	if problem.CodeOf(err) == problem.NotFound && s.IsRefusedOrder(ctx, id) {
		return deleted, s.Store.DeleteFile(ctx, ledger.StoreOwner, refusedPrefix+id)
	}
	if err != nil {
		return nil, err
	}
	dropped, err := s.Store.Delete(ctx, b, keepDataset)
	if err != nil {
		return nil, err
	}
	s.pipelines.Delete(b.UID)
	if dropped {
		deleted.DatasetVersionID = b.DatasetVersionID
	}
	options := pipeline.Workspace(s.Store, s.Config, b, p.Plan)
	if _, err := os.Stat(options.StateDir); err == nil {
		_ = os.Remove(filepath.Join(options.StateDir, ledger.WorkLock)) // Only a cluster has one.
		return deleted, workspace.Forget(ctx, options)
	}
	return deleted, nil
}

// DeleteDataset removes a version that no batch uses.
func (s *Service) DeleteDataset(ctx context.Context, versionID string) (*Deleted, error) {
	d, err := s.Store.Dataset(ctx, versionID)
	if err != nil {
		return nil, err
	}
	return &Deleted{DatasetVersionID: versionID}, s.Store.DeleteDataset(ctx, d)
}
