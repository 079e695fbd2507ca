package delivery

import (
	"time"

	"github.com/tranche/tranche/internal/ledger"
)

// queueProbe is how often a full queue is tried again, in case other users of the account have left it.
const queueProbe = 10 * time.Minute

// queue finds how much a provider lets an account have waiting. No API tells it,
// and it may be counted in tokens, requests or submissions.
type queue struct {
	// size is how many calls a submission may have.
	size int64
	// refusals are those since a submission last ended.
	refusals trouble
	// heldUntil is set when the batch's own submissions fill the queue, until one of them ends.
	heldUntil time.Time
	// refusalDelay is how long a submission that was taken may yet turn out to be refused.
	refusalDelay time.Duration
}

// room is how many calls may be submitted now, beside the open submissions of the same profile.
func (q *queue) room(open []*ledger.Submission) int64 {
	if q.refusals.isWaiting() || len(open) > 0 && time.Now().Before(q.heldUntil) {
		return 0
	}
	var taken int64
	for _, sub := range open {
		if time.Since(sub.Began) < q.refusalDelay {
			return 0
		}
		taken += sub.Requests
	}
	// What is in the queue doubles with each submission, so a guess that was too low is soon made up for.
	return max(q.size, taken)
}

// refused takes a submission that did not fit. alone says that the batch had no other in the queue when it was sent.
func (q *queue) refused(sub *ledger.Submission, alone bool) {
	if alone {
		q.size = max(sub.Requests/2, 1)
	} else {
		q.heldUntil = time.Now().Add(queueProbe)
	}
	if sub.ID != "" {
		q.refusalDelay = min(2*time.Since(sub.Began), queueProbe)
	}
}

// ended takes a submission that was run.
func (q *queue) ended(sub *ledger.Submission) {
	q.size, q.refusals, q.heldUntil = max(q.size, sub.Requests), trouble{}, time.Time{}
}
