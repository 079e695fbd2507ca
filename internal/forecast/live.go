package forecast

import (
	"time"

	"github.com/tranche/tranche/internal/spec/job"
)

// Where concurrency adapts, how far it grows depends on limits that only the provider knows.
const (
	likelySlots = 64
	safeSlots   = 16
	safeMargin  = 1.5
)

// LiveWork is rows that have yet to be run live.
type LiveWork struct {
	Rows float64
	// These are what one row takes.
	RowSeconds, RowCalls, RowTokens float64
	// Slots is how many rows may run at once, and Adaptive says that the batch starts with fewer.
	Slots    int
	Adaptive bool

	// pace is the least seconds between rows that the rate limits allow.
	pace float64
}

// Limit holds the work to a profile's concurrency and its rates for each second. 0 stands for no limit.
func (w *LiveWork) Limit(concurrency int, calls, tokens float64) {
	if concurrency > 0 {
		w.Slots = min(w.Slots, concurrency)
	}
	if calls > 0 {
		w.pace = max(w.pace, w.RowCalls/calls)
	}
	if tokens > 0 {
		w.pace = max(w.pace, w.RowTokens/tokens)
	}
}

// Likely is how long the work is expected to take.
func (w *LiveWork) Likely() time.Duration { return job.Seconds(w.seconds(likelySlots)) }

// Safe is the time to allow for it.
func (w *LiveWork) Safe() time.Duration { return job.Seconds(safeMargin * w.seconds(safeSlots)) }

func (w *LiveWork) seconds(adaptedSlots int) float64 {
	slots := w.Slots
	if w.Adaptive {
		slots = min(slots, adaptedSlots)
	}
	return w.RowSeconds + max(w.Rows-1, 0)*max(w.RowSeconds/float64(max(slots, 1)), w.pace)
}
