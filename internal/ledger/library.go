package ledger

import (
	"context"
	"encoding/binary"
	"encoding/hex"

	"github.com/tranche/tranche/internal/data/extsort"
	"github.com/tranche/tranche/internal/spec/job"
)

// RecordsAdded is why a completed batch is paused once it has gained rows.
const RecordsAdded = "records were added"

// Append adds rows to a library batch, numbering them, and leaves out those
// whose keys it has already.
func (s *Store) Append(ctx context.Context, to *Batch, rows []job.Row) (*Batch, error) {
	return s.change(ctx, to, func(t *session, _ *project, b *Batch) error {
		before := b.Counts.Total
		for _, row := range rows {
			if len(t.rowsWithKey(b.Dataset, hex.EncodeToString(row.Key[:]))) > 0 {
				continue
			}
			b.Counts.Total++
			b.Counts.Pending++
			row.Number = b.Counts.Total
			t.insert(newRows, rowValues(nil, b.Dataset, row)...)
			pair := extsort.Pair{Key: binary.BigEndian.Uint64(row.Key[:]), Value: uint64(row.Number)}
			t.insert(newKeyBlocks, blockValues(nil, b.Dataset, appendPair(nil, pair))...)
			if b.State == job.Cancelled {
				b.Counts.Move(job.ItemPending, job.ItemCancelled, 1)
			} else if b.RestCancelled {
				t.insert(upsertItems, t.itemValues(nil, b.Number, &Item{Row: row, State: job.ItemPending})...)
			}
		}
		if b.Counts.Total > before && b.State.Allows(job.Reopen) {
			pause := job.Fault{Code: job.PausedByUser, Message: RecordsAdded}
			t.enter(b, job.Paused, pause, job.Event{Action: job.Reopen, Items: b.Counts.Total - before})
		}
		return nil
	})
}
