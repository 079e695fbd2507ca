package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tranche/tranche/internal/spec/job"
)

const maxFaults = 50

// Check verifies the store's invariants on one consistent view, and returns what breaks them.
func (s *Store) Check(ctx context.Context) ([]string, error) {
	faults, err := s.db.verify(ctx)
	if err != nil || len(faults) > 0 {
		return faults, s.explain(err)
	}
	err = s.snapshot(ctx, func(r *session) error {
		faults = r.check()
		return nil
	})
	return faults, err
}

func (s *session) check() (faults []string) {
	report := func(format string, args ...any) {
		if len(faults) < maxFaults {
			faults = append(faults, fmt.Sprintf(format, args...))
		}
	}
	for _, d := range s.datasets("version_id IS NOT NULL") {
		var rows, keyBytes int64
		s.row("SELECT COUNT(*) FROM dataset_rows WHERE id BETWEEN $1 AND $2", pack(d.Number, 1), pack(d.Number, lastRow))(&rows)
		s.row("SELECT COALESCE(SUM(LENGTH(pairs)), 0) FROM key_blocks WHERE dataset = $1", d.Number)(&keyBytes)
		if rows != d.Rows || keyBytes != d.Rows*pairSize {
			report("dataset %s should have %d rows, and has %d with %d keys", d.VersionID, d.Rows, rows, keyBytes/pairSize)
		}
	}
	var all Books
	for _, b := range s.batches("1 = 1") {
		s.checkBatch(b, func(format string, args ...any) { report("batch %s: %s", b.ID, fmt.Sprintf(format, args...)) })
		all.Used.Add(b.Books.Spent())
		all.Live.Add(b.Books.Live)
		all.Parked.Add(b.Books.Parked)
	}
	project := s.project().total()
	if spent := project.Spent(); spent.Calls < all.Used.Calls || spent.Tokens() < all.Used.Tokens() || spent.Cost < all.Used.Cost {
		report("the project's books show less than its batches spent")
	}
	if project.Live != all.Live || project.Parked != all.Parked {
		report("the project's reservations differ from its batches'")
	}
	return faults
}

func (s *session) checkBatch(b *Batch, report func(format string, args ...any)) {
	open := s.partitions(b)
	for i := 1; i < len(open); i++ {
		if open[i].First <= open[i-1].Last {
			report("row %d is leased twice", open[i].First)
		}
	}
	if len(s.datasets("number = $1", b.Dataset)) == 0 {
		report("its dataset is missing")
	}
	if (b.State == job.Paused) != (b.Pause != nil) {
		report("it is %s, which does not agree with its reason for a pause", b.State)
	}
	leased := func(row int64) bool {
		return slices.ContainsFunc(open, func(l Lease) bool { return l.First <= row && row <= l.Last })
	}
	var counts job.Counts
	var entries, guessed int64
	for after := int64(0); after < b.Counts.Total && s.err == nil; {
		var page []*Item
		page, after = s.itemPage(b, Filter{After: after})
		for _, item := range page {
			counts.Total++
			*counts.Of(item.State)++
			if item.Reused {
				counts.Reused++
			}
			if item.isPartlyReused() {
				counts.PartlyReused++
			}
			if entries += item.Entries; item.Position.Guessed {
				guessed++
			}
			switch {
			case item.State == job.ItemSucceeded && item.Output == nil:
				report("row %d succeeded with no output", item.Number)
			case (item.State == job.ItemFailed) != (item.Fault != nil):
				report("row %d is %s, which does not agree with its error", item.Number, item.State)
			case (item.State == job.ItemRunning || item.State == job.ItemPending && item.Number < b.NextRow) && !leased(item.Number):
				report("row %d is %s, and no host would find it", item.Number, item.State)
			}
		}
	}
	if r := cmp.Or(b.Rounds, &Rounds{}); guessed != r.CheapRows || guessed > 0 && !r.Certified {
		report("it has %d guesses, which its certificate does not cover", guessed)
	}
	if counts != b.Counts {
		report("its counts are %+v, and its items add up to %+v", b.Counts, counts)
	}
	if b.State == job.Completed && counts.Unfinished() > 0 {
		report("it is completed with %d items unfinished", counts.Unfinished())
	}
	if left := counts.Pending + counts.Running; b.State == job.Cancelled && left > 0 {
		report("it is cancelled with %d items still to run", left)
	}
	var books Books
	s.visitEntries(b, func(row int64, e *Entry) {
		entries--
		books.post(e, (*Tally).Add)
		if e.State == Sent && !leased(row) {
			report("row %d has a call in flight and no host", row)
		}
	})
	if entries != 0 {
		report("its history differs by %d entries from what its items count", entries)
	}
	if books != b.Books {
		report("its books show %+v, and its calls add up to %+v", b.Books, books)
	}
	s.checkReview(b, report)
	var events, plans, parked int64
	s.row("SELECT COUNT(*) FROM events WHERE id BETWEEN $1 AND $2", pack(b.Number, 0), pack(b.Number, lastRow))(&events)
	s.row("SELECT COUNT(*) FROM plans WHERE batch = $1", b.Number)(&plans)
	s.row("SELECT COUNT(*) FROM parked_calls WHERE item BETWEEN $1 AND $2", pack(b.Number, 0), pack(b.Number, lastRow))(&parked)
	if events != b.Revision || plans != 1 {
		report("it is at revision %d, with %d recorded changes and %d definitions", b.Revision, events, plans)
	}
	var followers int64
	s.row("SELECT COUNT(*) FROM followers WHERE item BETWEEN $1 AND $2", pack(b.Number, 0), pack(b.Number, lastRow))(&followers)
	if parked != books.Parked.Calls || followers != b.Followers || parked+followers != counts.Waiting {
		report("it has %d items waiting on %d parked calls", counts.Waiting, parked)
	}
}
