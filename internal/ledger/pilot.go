package ledger

import (
	"context"
	"fmt"
	"hash/crc32"

	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// Pilot describes a batch's rows in the table pilot_rows. It survives pauses, retries
// and rewinds, and is over only when the batch is resumed from the pause at its end.
type Pilot struct {
	Rows int64 `json:"rows"`
	// After is the row that was leased last, where the next search starts.
	After int64 `json:"after,omitempty"`
	// Digest tells apart pilots of one size. Those of the first formats have none.
	Digest uint32 `json:"digest,omitempty"`
}

func digestOf(rows []int64) uint32 { return crc32.ChecksumIEEE(fmt.Append(nil, rows)) }

// Is says whether the pilot, which may be nil, is of these rows.
func (p *Pilot) Is(rows []int64) bool {
	if p == nil {
		return len(rows) == 0
	}
	return p.Rows == int64(len(rows)) && (p.Digest == 0 || p.Digest == digestOf(rows))
}

var newPilotRows = &table{name: "pilot_rows", columns: []string{"id"}}

// setPilot holds a batch to these rows or, if there are none, frees it.
func (s *session) setPilot(b *Batch, rows []int64) {
	if b.Pilot != nil {
		s.exec("DELETE FROM pilot_rows WHERE id BETWEEN $1 AND $2", pack(b.Number, 0), pack(b.Number, lastRow))
	}
	if b.Pilot = nil; len(rows) == 0 {
		return
	}
	ids := make([]any, len(rows))
	for i, row := range rows {
		ids[i] = pack(b.Number, row)
	}
	s.insert(newPilotRows, ids...)
	b.Pilot = &Pilot{Rows: int64(len(rows)), Digest: digestOf(rows)}
}

func (b *Batch) pilotRows() chosenRows {
	return chosenRows{table: "pilot_rows", size: b.Pilot.Rows, after: &b.Pilot.After}
}

// openPilotPartition leases a range with up to size of the pilot's rows, or ends
// the pilot if all are done. Its host runs only those: see Filter.Pilot.
func (s *session) openPilotPartition(b *Batch, open []Lease, size int64, worker string) *Lease {
	lease := s.leaseChosen(b, b.pilotRows(), open, size, worker)
	if lease == nil && len(open) == 0 && b.Counts.Waiting == 0 {
		s.pause(b, job.PausedPilot, fmt.Sprintf("the pilot of %s has ended", text.Count(b.Pilot.Rows, "row")))
	}
	return lease
}

// PilotProgress is nil for a batch that is no pilot.
func (s *Store) PilotProgress(ctx context.Context, b *Batch) (*job.Pilot, error) {
	if b.Pilot == nil {
		return nil, nil
	}
	pilot := &job.Pilot{Rows: b.Pilot.Rows}
	return pilot, s.read(ctx, func(r *session) error {
		r.row("SELECT COUNT(*) "+b.pilotRows().items()+" AND i.state IN ('succeeded', 'failed', 'skipped')", pack(b.Number, 0), pack(b.Number, lastRow))(&pilot.Done)
		return nil
	})
}

// PilotOf lists the rows to which a batch is held, or none.
func (s *Store) PilotOf(ctx context.Context, b *Batch) (rows []int64, err error) {
	err = s.read(ctx, func(r *session) error {
		for scan := range r.rows("SELECT id FROM pilot_rows WHERE id BETWEEN $1 AND $2 ORDER BY id", pack(b.Number, 0), pack(b.Number, lastRow)) {
			var id int64
			scan(&id)
			rows = append(rows, id-pack(b.Number, 0))
		}
		return nil
	})
	return rows, err
}
