package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/spec/job"
)

// minDowntime is longer than a host takes to find a batch.
const minDowntime = time.Second

// stretch is a span of time, as its two ends in milliseconds.
type stretch [2]int64

// noteDowntime is called when a host asks for rows. Unless another was at work, or a
// provider, the time since the last work is recorded if the batch was running in it.
func (s *session) noteDowntime(b *Batch, othersAtWork bool) {
	since := b.WorkedAt
	if b.WorkedAt = s.now; othersAtWork || since.IsZero() || b.Counts.Waiting > 0 || s.now.Sub(since) < minDowntime {
		return
	}
	var running time.Duration
	until := s.now
	for _, event := range slices.Backward(s.history(b)) {
		from := event.At
		if from.Before(since) {
			from = since
		}
		if event.State == job.Running {
			running += until.Sub(from)
		}
		until = from
	}
	if running >= minDowntime {
		b.Downtime = append(b.Downtime, stretch{since.UnixMilli(), s.now.UnixMilli()})
	}
}

// WorkHistory is History for measuring running time: a stretch in which no host
// worked on the batch shows as a pause, also if it has not ended.
func (s *Store) WorkHistory(ctx context.Context, b *Batch) ([]job.Event, error) {
	events, err := s.History(ctx, b)
	if err != nil {
		return nil, err
	}
	hosted, err := s.IsHosted(ctx, b)
	for _, down := range b.Downtime {
		events = withPause(events, time.UnixMilli(down[0]), time.UnixMilli(down[1]))
	}
	if !hosted && !b.WorkedAt.IsZero() && b.Counts.Waiting == 0 {
		events = withPause(events, b.WorkedAt, time.Time{})
	}
	return events, err
}

// withPause replaces the events from one time until another, or for good if that is zero.
func withPause(events []job.Event, from, until time.Time) []job.Event {
	after := func(t time.Time) int {
		if at := slices.IndexFunc(events, func(e job.Event) bool { return e.At.After(t) }); at >= 0 {
			return at
		}
		return len(events)
	}
	before := append(slices.Clone(events[:after(from)]), job.Event{At: from, State: job.Paused})
	if next := after(until); next > 0 {
		return slices.Concat(before, []job.Event{{At: until, State: events[next-1].State}}, events[next:])
	}
	return before
}
