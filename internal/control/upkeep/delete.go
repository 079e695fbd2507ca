package upkeep

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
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
	b, p, err := s.Batches.Load(ctx, id)
	if problem.CodeOf(err) == problem.NotFound && s.IsRefusedOrder(ctx, id) {
		return deleted, s.Store.DeleteFile(ctx, ledger.StoreOwner, RefusedOrders+id)
	}
	if err != nil {
		return nil, err
	}
	dropped, err := s.Store.Delete(ctx, b, keepDataset)
	if err != nil {
		return nil, err
	}
	s.Batches.Forget(b)
	if dropped {
		deleted.DatasetVersionID = b.DatasetVersionID
	}
	options := s.Batches.Workspace(b, p.Plan)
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

// RefusedOrders begins the names of the store's notes on orders, made through OpenAI's Batch API, whose file was refused.
const RefusedOrders = "requests/refused/"

// IsRefusedOrder says whether an id is that of such an order, which has no batch.
func (s *Service) IsRefusedOrder(ctx context.Context, id string) bool {
	names, _ := s.Store.FileNames(ctx, ledger.StoreOwner, RefusedOrders)
	return slices.Contains(names, RefusedOrders+id)
}
