package ledger

import (
	"fmt"

	"github.com/tranche/tranche/internal/spec/job"
)

// failuresBeforePause is how many items must fail alike, with no other outcome before them.
const failuresBeforePause = 20

// streak watches a batch's first outcomes.
type streak struct {
	Code  string `json:"code,omitempty"`
	Count int    `json:"count,omitempty"`
	Over  bool   `json:"over,omitempty"`
}

// noteOutcome counts a finished item, and pauses the batch if the item calls for it.
func (s *session) noteOutcome(b *Batch, item *Item) {
	if item.isPartlyReused() {
		b.Counts.PartlyReused++
	}
	if item.Fault != nil && b.Settings.StopsOnError() {
		s.pause(b, job.PausedItemFailed, fmt.Sprintf("row %d failed: %s", item.Number, item.Fault.Message))
	}
	switch watch := &b.Streak; {
	case watch.Over, b.Kind == job.Requests:
	case item.Fault != nil && (item.Fault.Code == job.InvalidRow || item.Fault.Code == job.MissingValue || item.Position.FailedBefore):
		// These finish first, because they need no call, and say nothing about the job.
	case item.Fault == nil || watch.Count > 0 && item.Fault.Code != watch.Code:
		*watch = streak{Over: true}
	default:
		watch.Code = item.Fault.Code
		watch.Count++
		if watch.Over = watch.Count == failuresBeforePause; watch.Over && b.Counts.Unfinished() > 0 {
			s.pause(b, job.PausedFailureRate, fmt.Sprintf("the first %d items all failed with %s: %s", watch.Count, watch.Code, item.Fault.Message))
		}
	}
}
