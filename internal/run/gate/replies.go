package gate

import (
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/model"
)

const (
	// Gateways cut silent calls after as little as 30 seconds.
	slowReply = 15 * time.Second
	// A reply is remembered for one or two times this many others, so that one long one does not slow a batch for good.
	lengthMemory = 256
	// Cloudflare's status for a gateway's timeout.
	statusOriginTimeout = 524
)

// replies is what a route's calls have shown of the size, price and speed of the next.
type replies struct {
	// slow is set once calls are to be streamed.
	slow atomic.Bool

	mu    sync.Mutex
	steps map[int64]*lengths
	// earlier is the longest reply of the whole batch, which serves a step that has had none in this run.
	earlier int64
	// accepted is the highest cap that was answered, and capped says that a higher one was refused.
	accepted int64
	capped   bool
	markup   float64
}

// lengths are those of one step's replies, in tokens.
type lengths struct {
	count, recent, prior int64
}

// inherit takes in what other runs and hosts have seen.
func (r *replies) inherit(observed ledger.Observed) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.earlier, r.markup = observed.LongestReply, max(r.markup, observed.Markup)
}

// expect returns a length that a step's next reply is unlikely to pass, or 0
// if nothing is known, and the cap to send where a high one costs nothing.
func (r *replies) expect(step int64) (longest, generous int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if generous = job.GenerousCap; r.capped {
		generous = r.accepted
	}
	seen := r.steps[step]
	if seen == nil {
		return 2 * r.earlier, generous
	}
	// A few replies say little, so they are given more room.
	longest = max(seen.recent, seen.prior, 1)
	return max(2*longest, min(2*longest+8*longest/seen.count, generous)), generous
}

func (r *replies) accepts(outputCap int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return outputCap <= r.accepted
}

// noteCap takes one that was answered. lowered says that the same call was refused with a higher one.
func (r *replies) noteCap(outputCap int64, lowered bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.accepted = max(r.accepted, outputCap)
	r.capped = (r.capped || lowered) && r.accepted < job.GenerousCap
}

func (r *replies) noteLength(step, tokens int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	seen := r.steps[step]
	if seen == nil {
		seen = &lengths{}
		r.steps[step] = seen
	}
	if seen.count++; seen.count%lengthMemory == 0 {
		seen.prior, seen.recent = seen.recent, 0
	}
	seen.recent = max(seen.recent, tokens)
}

// noteMarkup returns the highest so far.
func (r *replies) noteMarkup(markup float64) float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.markup = max(r.markup, markup)
	return r.markup
}

// noteTime takes how long a call took, and its error if it had one.
func (r *replies) noteTime(took time.Duration, err error) {
	fault, _ := errors.AsType[*model.Error](err)
	if took > slowReply || fault != nil && (fault.Status == http.StatusGatewayTimeout || fault.Status == statusOriginTimeout) {
		r.slow.Store(true)
	}
}
