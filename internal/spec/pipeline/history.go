package pipeline

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"sync"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/workspace"
)

// History is what other batches of a job have made of the rows of its present data. It is safe for concurrent use.
type History struct {
	store    Ledger
	attached ledger.Attached
	batches  []*otherBatch
}

type otherBatch struct {
	*ledger.Batch
	attached ledger.Attached
	// edits is nil unless the job writes to the folder that it reads.
	edits *workspace.Edits
	// If the two datasets are not keyed alike, rows are found by the columns that both have.
	shared    []string
	byContent func() (map[[sha256.Size]byte]int64, error)
}

// History takes the batches newest first.
func (p *Pipeline) History(ctx context.Context, store Ledger, cfg *config.Config, d *ledger.Dataset, attached ledger.Attached, batches ...*ledger.Batch) (*History, error) {
	h := &History{store: store, attached: attached}
	for _, b := range batches {
		other := &otherBatch{Batch: b, edits: p.Edits(store, cfg, b)}
		theirs, err := store.DatasetOf(ctx, b)
		if err != nil {
			return nil, err
		}
		if other.attached, err = store.Attached(ctx, b); err != nil {
			return nil, err
		}
		if names := theirs.ColumnNames(); theirs.IdentityField != d.IdentityField || !slices.Equal(names, d.ColumnNames()) {
			other.shared = slices.DeleteFunc(d.ColumnNames(), func(name string) bool { return !slices.Contains(names, name) })
			other.byContent = sync.OnceValues(func() (map[[sha256.Size]byte]int64, error) {
				return other.index(context.WithoutCancel(ctx), store, theirs)
			})
		}
		h.batches = append(h.batches, other)
	}
	return h, nil
}

func (b *otherBatch) index(ctx context.Context, store Ledger, d *ledger.Dataset) (map[[sha256.Size]byte]int64, error) {
	rows := map[[sha256.Size]byte]int64{}
	for row, err := range store.Rows(ctx, d, 0) {
		if err != nil {
			return nil, err
		}
		if content := b.contentOf(row.Data); rows[content] == 0 && len(b.shared) > 0 {
			rows[content] = row.Number
		}
	}
	return rows, nil
}

func (b *otherBatch) contentOf(data []byte) [sha256.Size]byte {
	var content []byte
	fields := record.Parse(data)
	for _, name := range b.shared {
		value, _ := fields.Get(name)
		content = record.AppendString(content, value.Text())
	}
	return sha256.Sum256(content)
}

// Item returns what the newest batch that worked on a row made of it, or nil if the row is new
// or its user has changed it. A file that a batch itself wrote counts as skipped.
func (h *History) Item(ctx context.Context, row job.Row) (*ledger.Item, *ledger.Batch, error) {
	var waiting *ledger.Item
	var waitingIn *ledger.Batch
	for _, b := range h.batches {
		item, changed, err := h.itemIn(ctx, b, row)
		switch {
		case err != nil || changed:
			return nil, nil, err
		case item == nil:
		case item.Entries > 0 || item.State == job.ItemSucceeded || item.State == job.ItemSkipped:
			return item, b.Batch, nil
		case waiting == nil:
			waiting, waitingIn = item, b.Batch
		}
	}
	return waiting, waitingIn, nil
}

// HasChanged says whether a row's file is no longer as the newest batch left it.
func (h *History) HasChanged(row job.Row) bool {
	_, _, changed := h.batches[0].fileOf(row)
	return changed
}

func (b *otherBatch) fileOf(row job.Row) (edit workspace.Edit, noted, changed bool) {
	if b.edits == nil {
		return edit, false, false
	}
	path, digest := FileOf(record.Parse(row.Data))
	edit, noted = b.edits.Get(path)
	isAsLeft := func(now string) bool { return now != "" && (now == edit.Digest || now == edit.Later) }
	return edit, noted, noted && !edit.Busy && !isAsLeft(digest) && !isAsLeft(b.edits.Digest(path))
}

// itemIn returns nil, and no change, for a row that the batch did not have.
func (h *History) itemIn(ctx context.Context, b *otherBatch, row job.Row) (item *ledger.Item, changed bool, err error) {
	edit, noted, changed := b.fileOf(row)
	if changed {
		return nil, true, nil
	}
	if edit.Row == 0 {
		if edit.Row, err = h.rowIn(ctx, b, row); edit.Row == 0 && noted && err == nil {
			return &ledger.Item{State: job.ItemSkipped}, false, nil
		} else if edit.Row == 0 {
			return nil, false, err
		}
	}
	if item, err = h.store.Item(ctx, b.Batch, edit.Row); err != nil {
		return nil, false, err
	}
	_, digest := FileOf(record.Parse(row.Data))
	switch {
	case item.Fault != nil && *item.Fault == FileChanged:
		changed = true
	case noted:
	case b.byContent == nil && !bytes.Equal(item.Data, row.Data), b.byContent != nil && b.contentOf(item.Data) != b.contentOf(row.Data):
		changed = true
	case b.edits != nil:
		changed = digest == "" && item.State == job.ItemSucceeded // Nothing shows that a file with no text is the same.
	default:
		changed = !b.attached.Same(item.Number, h.attached, row.Number)
	}
	return item, changed, nil
}

// rowIn returns 0 if there is no such row.
func (h *History) rowIn(ctx context.Context, b *otherBatch, row job.Row) (int64, error) {
	number, err := h.store.RowOfKey(ctx, b.Batch, hex.EncodeToString(row.Key[:]))
	if problem.CodeOf(err) != problem.NotFound {
		return number, err
	}
	if b.byContent == nil {
		return 0, nil
	}
	rows, err := b.byContent()
	return rows[b.contentOf(row.Data)], err
}
