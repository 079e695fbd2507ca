package pipeline

import (
	"bytes"
	"context"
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
	// paired is set if the two datasets are not keyed alike. It maps the numbers of the present rows to the batch's.
	paired func() (map[int64]int64, error)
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
		if theirs.IdentityField != d.IdentityField || !slices.Equal(theirs.ColumnNames(), d.ColumnNames()) {
			thenColumns, nowColumns := pairColumns(theirs.ColumnNames(), d.ColumnNames())
			if other.edits != nil {
				thenColumns, nowColumns = []string{"path"}, []string{"path"}
			}
			other.paired = sync.OnceValues(func() (map[int64]int64, error) {
				return pairRows(context.WithoutCancel(ctx), store, theirs, d, thenColumns, nowColumns)
			})
		}
		h.batches = append(h.batches, other)
	}
	return h, nil
}

// Item returns what has been made of a row, or nil if the row is new or its user has changed it. That is a success
// if there is one, and else the newest work. A file that a batch itself wrote counts as skipped.
func (h *History) Item(ctx context.Context, row job.Row) (found *ledger.Item, in *ledger.Batch, _ error) {
	worked := false
	for _, b := range h.batches {
		item, changed, err := h.itemIn(ctx, b, row)
		switch {
		case err != nil || changed && !worked:
			return nil, nil, err
		case changed:
			return found, in, nil
		case item == nil:
		case item.State.IsDone():
			// Unless it came of a retry, it is older than the work that has been found.
			if !worked || item.Redone {
				return item, b.Batch, nil
			}
			return found, in, nil
		case !worked && (item.Entries > 0 || b.edits != nil && WasEdited(item, row)):
			found, in, worked = item, b.Batch, true
		case found == nil:
			found, in = item, b.Batch
		}
	}
	return found, in, nil
}

// WasEdited says whether a row's file has another text than an earlier batch's item began with.
func WasEdited(item *ledger.Item, row job.Row) bool {
	_, then := FileOf(record.Parse(item.Data))
	_, now := FileOf(record.Parse(row.Data))
	return then != now || now == "" && item.Entries > 0 && !bytes.Equal(item.Data, row.Data)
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
	isAsLeft := edit.Left(digest)
	if !isAsLeft && (noted || digest == "") {
		digest = b.edits.Digest(path)
		isAsLeft = edit.Left(digest)
	}
	// Renaming a folder leaves its files' dates alone, so they pass for files that the batch made.
	if !isAsLeft || edit.Row == 0 {
		if moved, found := b.edits.Moved(path, digest); found {
			return moved, true, false
		}
	}
	return edit, noted, noted && !edit.Busy && !isAsLeft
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
	switch {
	case item.Fault != nil && *item.Fault == FileChanged:
		// Unless it was only away, with the row's edit in it.
		path, _ := FileOf(record.Parse(row.Data))
		changed = !noted || !WasEdited(item, row) || edit.Digest != b.edits.Digest(path)
	case noted:
	case b.paired == nil && !bytes.Equal(item.Data, row.Data):
		changed = true
	case b.edits != nil:
		changed = b.fileDiffers(item, row)
	default:
		changed = !b.attached.Same(item.Number, h.attached, row.Number)
	}
	return item, changed, nil
}

// fileDiffers judges a file of which the batch has no record.
func (b *otherBatch) fileDiffers(item *ledger.Item, row job.Row) bool {
	path, now := FileOf(record.Parse(row.Data))
	_, then := FileOf(record.Parse(item.Data))
	if now != "" {
		return now != then
	}
	// Only its age shows that a file with no text is the same.
	return (item.State == job.ItemSucceeded || then != "") && !b.edits.Predates(path)
}

// rowIn returns 0 if there is no such row.
func (h *History) rowIn(ctx context.Context, b *otherBatch, row job.Row) (int64, error) {
	if b.paired != nil {
		rows, err := b.paired()
		return rows[row.Number], err
	}
	number, err := h.store.RowOfKey(ctx, b.Batch, hex.EncodeToString(row.Key[:]))
	if problem.CodeOf(err) == problem.NotFound {
		return 0, nil
	}
	return number, err
}
