package upkeep

import (
	"context"
	"errors"
	"io/fs"

	"github.com/tranche/tranche/internal/control/attachments"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/tools/artifact"
)

// Backup writes the store as it is at one moment to a file.
func (s *Service) Backup(ctx context.Context, path string) error {
	if err := s.Exports.Protect(ctx, path, nil); err != nil {
		return err
	}
	return s.Store.Backup(ctx, path, s.addLocalFiles)
}

// Restore replaces the store at a location with a backup, and keeps what it replaces.
func Restore(ctx context.Context, location, path string) (ledger.Restored, error) {
	return ledger.Restore(ctx, location, path)
}

// addLocalFiles puts into a backup of an embedded store what a cluster keeps in
// its own: the attachments of batches, and their items' artifacts.
func (s *Service) addLocalFiles(ctx context.Context, backup *ledger.Store) error {
	batches, err := backup.Batches(ctx)
	if err != nil || s.Store.IsCluster() {
		return err
	}
	for _, b := range batches {
		p, err := pipeline.Load(ctx, backup, b)
		if err != nil {
			return err
		}
		if b.Counts.Succeeded+b.Counts.Skipped < b.Counts.Total {
			if _, err := attachments.Store(ctx, backup, b, p, s.Batches.Workspace(b, p.Plan).Hidden); err != nil {
				return err
			}
		}
		if err := storeArtifacts(ctx, backup, b); err != nil {
			return err
		}
	}
	return nil
}

func storeArtifacts(ctx context.Context, into *ledger.Store, b *ledger.Batch) error {
	if b.RunFolder == "" {
		return nil
	}
	for item, err := range into.Items(ctx, b, ledger.Filter{}) {
		if err != nil {
			return err
		}
		if item.Entries == 0 {
			continue
		}
		files, err := artifact.Folder(b.RunFolder).Run(item.Number).Changed(true)
		// A host that is running may be replacing them.
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := into.KeepFiles(ctx, b.Owner(item.Number), files); err != nil {
			return err
		}
	}
	return nil
}
