package engine

import (
	"bytes"
	"context"

	"github.com/tranche/tranche/internal/data/attachment"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/artifact"
)

// attachments is where the run finds the files that rows attach.
func (r *Run) attachments() attachment.Folder {
	folder := attachment.Folder{Root: r.pipeline.Plan.AttachmentRoot, Hidden: r.hidden}
	if r.batch.Attached {
		folder.Stored = func(name string) ([]byte, error) {
			var data bytes.Buffer
			err := r.Store.CopyFile(r.aborted, r.batch.Owner(0), name, &data)
			return data.Bytes(), err
		}
	}
	return folder
}

// storeFiles copies to a cluster's store what has changed in the item's folder.
// The record is left out until the item ends, since any host can write it anew.
func (t *Task) storeFiles(ctx context.Context, ended bool) error {
	// An embedded store has them only if it was restored from a backup, and they must not go stale there.
	if t.folder == nil || !t.run.Store.IsCluster() && !t.folder.HasFetched() {
		return nil
	}
	changed, err := t.folder.Changed(ended)
	if err != nil || len(changed) == 0 {
		return err
	}
	return t.journal.KeepFiles(ctx, changed)
}

// fetchFiles gives a resumed item the files that it made on other machines.
func (t *Task) fetchFiles(ctx context.Context) error {
	if t.Item.Entries == 0 {
		return nil
	}
	store, owner := t.run.Store, t.run.batch.Owner(t.Item.Number)
	names, err := store.FileNames(ctx, owner, "")
	if err != nil {
		return err
	}
	return fetch(ctx, store, owner, t.folder, names)
}

func fetch(ctx context.Context, store *ledger.Store, owner ledger.Owner, folder *artifact.Run, names []string) error {
	for _, name := range names {
		var data bytes.Buffer
		if err := store.CopyFile(ctx, owner, name, &data); err != nil {
			return err
		}
		if err := folder.Put(name, data.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

// GatherRunFolder writes into a batch's run folder the files of the items that ended on other machines.
func GatherRunFolder(ctx context.Context, store *ledger.Store, b *ledger.Batch) error {
	if b.RunFolder == "" {
		return nil
	}
	for item, err := range store.Items(ctx, b, ledger.Filter{}) {
		if err != nil {
			return err
		}
		if len(item.Position.Artifacts) == 0 || item.State != job.ItemSucceeded && item.State != job.ItemFailed {
			continue
		}
		folder, owner := artifact.Folder(b.RunFolder).Run(item.Number), b.Owner(item.Number)
		var stored bytes.Buffer
		if store.CopyFile(ctx, owner, artifact.LastFile, &stored) == nil && folder.Has(artifact.LastFile, stored.Bytes()) {
			continue
		}
		names, err := store.FileNames(ctx, owner, "")
		if err == nil {
			err = fetch(ctx, store, owner, folder, artifact.InOrder(names))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
