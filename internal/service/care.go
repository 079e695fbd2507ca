package service

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/tranche/tranche/internal/job"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/pipeline"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/workspace"
)

// Backup writes the store as it is at one moment to a file.
func (s *Service) Backup(ctx context.Context, path string) error {
	if err := s.protect(path, nil); err != nil {
		return err
	}
	return s.Store.Backup(ctx, path, s.addLocalFiles)
}

// Restore replaces the store at a location with a backup, and keeps what it replaces.
func Restore(ctx context.Context, location, path string) (ledger.Restored, error) {
	return ledger.Restore(ctx, location, path)
}

// Check verifies the store's invariants, and returns what breaks them.
func (s *Service) Check(ctx context.Context) ([]string, error) {
	faults, err := s.Store.Check(ctx)
	return append([]string{}, faults...), err
}

// Deleted says what a delete removed.
type Deleted struct {
	BatchID          string `json:"batch_id,omitempty"`
	DatasetVersionID string `json:"dataset_version_id,omitempty"`
}

// IsDatasetID says whether an id names a dataset version rather than a batch.
func IsDatasetID(id string) bool { return strings.HasPrefix(id, "dsv_") }

// Delete removes a dataset version that no batch uses, or a batch together with
// its version, unless another batch uses that or keepDataset is set. Run folders
// and branches stay, and so does the spending on the project's books.
func (s *Service) Delete(ctx context.Context, id string, keepDataset bool) (*Deleted, error) {
	b, p, err := s.load(ctx, id)
	if problem.CodeOf(err) == problem.NotFound && IsDatasetID(id) {
		d, err := s.Store.Dataset(ctx, id)
		if err != nil {
			return nil, err
		}
		return &Deleted{DatasetVersionID: id}, s.Store.DeleteDataset(ctx, d)
	}
	if err != nil {
		return nil, err
	}
	dropped, err := s.Store.Delete(ctx, b, keepDataset)
	if err != nil {
		return nil, err
	}
	s.pipelines.Delete(b.UID)
	deleted := &Deleted{BatchID: id}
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

// Merge merges the branch of each succeeded item into a branch, in row order.
func (s *Service) Merge(ctx context.Context, id, into string) (workspace.MergeResult, error) {
	b, p, err := s.load(ctx, id)
	if err != nil {
		return workspace.MergeResult{}, err
	}
	if p.Plan.Repo == nil {
		return workspace.MergeResult{}, problem.New(problem.Usage, "batch %s has no repo, so its items have no branches to merge", b.ID)
	}
	return workspace.Merge(ctx, pipeline.Workspace(s.Store, s.Config, b, p.Plan), into, func(yield func(int64, error) bool) {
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
