package ledger

import (
	"context"
	"time"
)

// A sample reads runs of neighbouring rows, which cost far less than as many scattered ones.
const (
	sampleRuns = 40
	// SampleRun is how many neighbours a sample of a large batch takes at a time.
	SampleRun = 25
)

// ItemSummary is a finished item, in brief.
type ItemSummary struct {
	Usage Tally
	Ended time.Time
}

// SampleFinished returns a batch's finished items or, of more than a thousand, a sample
// spread evenly over them. Its cost does not grow with the batch.
func (s *Store) SampleFinished(ctx context.Context, b *Batch) (sample []*ItemSummary, err error) {
	finished, reach := b.Counts.Succeeded+b.Counts.Failed, b.Counts.Total
	runs, limit := int64(sampleRuns), int64(SampleRun)
	if finished <= runs*limit {
		runs, limit = 1, runs*limit
	} else if 2*b.NextRow > finished {
		// The work is going through the rows in order, and has come about this far.
		reach = min(max(b.NextRow, finished), reach)
	}
	err = s.read(ctx, func(r *session) error {
		for run := range runs {
			sample = append(sample, r.finishedItems(pack(b.Number, run*reach/runs+1), pack(b.Number, (run+1)*reach/runs), limit)...)
		}
		return nil
	})
	return sample, err
}

func (s *session) finishedItems(first, last, limit int64) (run []*ItemSummary) {
	const finished = "FROM items WHERE id BETWEEN $1 AND $2 AND state IN ('succeeded', 'failed') ORDER BY id LIMIT $3"
	byID := map[int64]*ItemSummary{}
	for scan := range s.rows("SELECT id, usage "+finished, first, last, limit) {
		var id int64
		var usage []byte
		item := &ItemSummary{}
		scan(&id, &usage)
		s.readTally(usage, &item.Usage)
		run, byID[id] = append(run, item), item
	}
	for id, e := range s.selectEntries(false, "(item, seq) IN (SELECT id, entries - 1 "+finished+")", first, last, limit) {
		if item := byID[id]; item != nil {
			item.Ended = e.Started.Add(e.Usage.Time)
		}
	}
	return run
}

// FirstUnfinished returns a row before which no item is pending or running.
func (s *Store) FirstUnfinished(ctx context.Context, of *Batch) (row int64, err error) {
	err = s.snapshot(ctx, func(r *session) error {
		b := r.batch(of.Number)
		if b == nil {
			return deleted(of)
		}
		row = b.NextRow
		if open := r.partitions(b); len(open) > 0 {
			row = min(row, open[0].First)
		}
		return nil
	})
	return row, err
}
