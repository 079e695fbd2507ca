package attachments

import (
	"context"
	"io"
	"iter"

	"github.com/tranche/tranche/internal/data/attachment"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// maxAttachmentBytes is more than any model takes. A larger file fails its row, and is not stored.
const maxAttachmentBytes = 100 << 20

// Ledger is the part of the store that this package uses.
type Ledger interface {
	FileNames(ctx context.Context, owner ledger.Owner, prefix string) (names []string, err error)
	Items(ctx context.Context, b *ledger.Batch, f ledger.Filter) iter.Seq2[*ledger.Item, error]
	NoteAttached(ctx context.Context, of *ledger.Batch) (*ledger.Batch, error)
	PutFile(ctx context.Context, owner ledger.Owner, name string, content io.Reader) (int64, error)
}

// Store copies the files that a batch's rows attach from this machine
// into a store, so that any machine can run it. It goes on from where it was interrupted.
func Store(ctx context.Context, into Ledger, b *ledger.Batch, p *pipeline.Pipeline, hidden []string) (*ledger.Batch, error) {
	if p.Plan.AttachmentRoot == "" || b.Attached {
		return b, nil
	}
	folder := attachment.Folder{Root: p.Plan.AttachmentRoot, Hidden: hidden}
	for item, err := range into.Items(ctx, b, ledger.Filter{}) {
		if err != nil {
			return b, err
		}
		row := record.Parse(item.Data)
		for _, step := range p.Prompts {
			attached, _ := attachedBy(step, row) // A row's faults show when it runs.
			for _, path := range attached.Files {
				if err := storeAttachment(ctx, into, b, folder, path); err != nil {
					return b, err
				}
			}
		}
	}
	return into.NoteAttached(ctx, b)
}

func storeAttachment(ctx context.Context, into Ledger, b *ledger.Batch, folder attachment.Folder, path string) error {
	name := attachment.StoredName(path)
	if stored, err := into.FileNames(ctx, b.Owner(0), name); err != nil || len(stored) > 0 {
		return err
	}
	file, size, err := folder.Open(path)
	if problem.CodeOf(err) == problem.InvalidData {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	if size <= maxAttachmentBytes {
		_, err = into.PutFile(ctx, b.Owner(0), name, file)
	}
	return err
}
