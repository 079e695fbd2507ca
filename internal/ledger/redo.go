package ledger

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

// cancelItems cancels all pending and running items without creating a row for
// each. Waiting items follow when their provider's batch has been settled.
func (s *session) cancelItems(p *project, b *Batch) int64 {
	s.abort(p, b)
	s.exec("UPDATE items SET state = 'cancelled' WHERE id BETWEEN $1 AND $2 AND state = 'pending'", pack(b.Number, b.NextRow), pack(b.Number, lastRow))
	s.dropUnsubmitted(p, b, job.ItemCancelled)
	s.markDropped(b, true)
	cancelled := b.Counts.Pending
	b.Counts.Move(job.ItemPending, job.ItemCancelled, cancelled)
	b.RestCancelled = true
	return cancelled
}

// abort takes every partition from its host.
func (s *session) abort(p *project, b *Batch) {
	b.Aborts++
	for _, lease := range s.partitions(b) {
		s.release(p, b, lease)
	}
}

// retryItems makes failed and cancelled items pending. Their hosts give them
// fresh retries when they see flagRetried.
func (s *session) retryItems(b *Batch, rows []int64, code string) (moved int64, err error) {
	retry := func(from job.ItemState, first, last int64) int64 {
		sql := fmt.Sprintf(`UPDATE items SET state = 'pending', error_code = '', error_message = NULL, allowance = NULL, flags = flags | %d
			WHERE id BETWEEN $1 AND $2 AND state = '%s' AND $3 IN ('', error_code)`, flagRetried|flagRedone, from)
		return s.exec(sql, pack(b.Number, first), pack(b.Number, last), code)
	}
	reopen := func(from job.ItemState, first, count int64) {
		if count > 0 {
			b.Counts.Move(from, job.ItemPending, count)
			b.NextRow = min(b.NextRow, first)
			moved += count
		}
	}
	for _, row := range slices.Compact(slices.Sorted(slices.Values(rows))) {
		item := s.item(b, row)
		if item.State != job.ItemFailed && item.State != job.ItemCancelled {
			return 0, problem.New(problem.IllegalTransition, "row %d of batch %s is %s; only failed and cancelled items can be retried", row, b.ID, item.State)
		}
		s.insert(upsertItems, s.itemValues(nil, b.Number, item)...)
		reopen(item.State, row, retry(item.State, row, row))
	}
	if len(rows) == 0 {
		var first int64
		s.row("SELECT COALESCE(MIN(id), 0) FROM items WHERE id BETWEEN $1 AND $2 AND state = 'failed'", pack(b.Number, 1), pack(b.Number, lastRow))(&first)
		reopen(job.ItemFailed, first&lastRow, retry(job.ItemFailed, 1, lastRow))
		if code == "" {
			s.markDropped(b, false)
		}
		if code == "" && b.Counts.Cancelled > 0 {
			retry(job.ItemCancelled, 1, lastRow)
			reopen(job.ItemCancelled, 1, b.Counts.Cancelled)
			b.RestCancelled = false
		}
	}
	if moved == 0 && code != "" {
		return 0, problem.New(problem.NotFound, "batch %s has no such item that failed with %s; see its failures with: `tranche report %s`", b.ID, code, b.ID)
	}
	return moved, nil
}

// rewindItems returns the items that have reached a step to where they stood
// when the step before it last finished.
func (s *session) rewindItems(p *project, b *Batch, rows []int64, step int) (moved int64, err error) {
	if b.Counts.Waiting > 0 {
		return 0, problem.New(problem.IllegalTransition, "batch %s has items waiting on a provider's batch; resume it until they are back, then rewind", b.ID)
	}
	// Calls that are finishing after a pause are cut short only if their own items may be rewound.
	if len(rows) == 0 || slices.ContainsFunc(rows, func(row int64) bool {
		state := s.item(b, row).State
		return state != job.ItemSucceeded && state != job.ItemFailed && state != job.ItemSkipped
	}) {
		s.abort(p, b)
	}
	rewind := func(item *Item) bool {
		if item.Entries == 0 || item.Position.Step < step {
			return false
		}
		before := s.lastVersion(b, item.Number, func(e *Entry) bool { return e.Step == int64(step)-1 && e.Completed() })
		if item.isPartlyReused() {
			b.Counts.PartlyReused--
		}
		if item.Reused {
			b.Counts.Reused--
		}
		if item.Position.Guessed {
			b.Rounds.CheapRows--
		}
		item.Reused, item.TookAnswer = false, step > 0 && (item.TookAnswer || item.Reused)
		b.Counts.Move(item.State, job.ItemPending, 1)
		b.NextRow = min(b.NextRow, item.Number)
		item.State, item.Fault, item.Output, item.Allowance = job.ItemPending, nil, before.Output, Tally{}
		item.Confidence = before.Confidence
		tried := map[int]bool{}
		maps.Copy(tried, item.Position.Tried)
		for at := step; at <= item.Position.Step && item.Attempts > 0; at++ {
			tried[at] = true
		}
		item.Position = Position{Step: step, Tried: tried, Since: item.Entries, Snapshot: before.Snapshot, Before: before.Snapshot, LastError: before.LastError}
		item.Retried, item.Redone = false, true
		s.insert(upsertItems, s.itemValues(nil, b.Number, item)...)
		moved++
		return true
	}
	for _, row := range slices.Compact(slices.Sorted(slices.Values(rows))) {
		if !rewind(s.item(b, row)) {
			return 0, problem.New(problem.IllegalTransition, "row %d of batch %s has not reached that step", row, b.ID)
		}
	}
	for after := int64(0); len(rows) == 0 && after < b.Counts.Total && s.err == nil; {
		var page []*Item
		page, after = s.itemPage(b, Filter{After: after})
		for _, item := range page {
			rewind(item)
		}
	}
	return moved, nil
}

// StartsOver says whether a retried item is about to begin again from its row, as it does once failure hooks have run.
func (i *Item) StartsOver() bool {
	return i.Retried && i.Position.Hooked
}
