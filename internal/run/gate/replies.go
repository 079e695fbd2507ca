package gate

import (
	"errors"
	"math"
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
	manyReplies  = 64
	// endlessCap still has room for long reasoning, in a batch where some replies never end.
	endlessCap = job.GenerousCap / 2
	// Blank replies are the provider's fault once there are this many in a row.
	maxBlanks = 8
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
	// endless says that a reply has filled the highest cap, and finished is the longest that came to its end.
	endless  bool
	finished int64
	// blanks counts the replies in a row that had nothing in them.
	blanks int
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

// expectation is what to make a step's cap from, in tokens.
type expectation struct {
	// fitted is a length that the next reply is unlikely to pass, or 0 if nothing is known.
	fitted int64
	// generous is the cap where a high one costs nothing, and loose the same once many replies have been short.
	generous, loose int64
	// limit is as high as it is worth going after a reply was cut off.
	limit int64
}

func (r *replies) expect(step int64) expectation {
	r.mu.Lock()
	defer r.mu.Unlock()
	e, seen := expectation{fitted: 2 * r.earlier, generous: job.GenerousCap, limit: math.MaxInt64}, r.steps[step]
	if seen != nil {
		// A few replies say little, so they are given more room.
		longest := max(seen.recent, seen.prior, 1)
		e.fitted = max(2*longest, min(2*longest+8*longest/seen.count, job.GenerousCap))
	}
	if e.generous = max(e.generous, e.fitted); r.capped {
		e.generous = r.accepted
	}
	if r.endless {
		e.limit = max(4*r.finished, endlessCap)
	}
	if e.loose = e.generous; seen != nil && seen.count >= manyReplies {
		// A call that is lost stays on the books at its cap, where a later budget meets it.
		e.loose = min(e.generous, max(8*e.fitted, safeCap/2))
	}
	return e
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

func (r *replies) noteEndless() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.endless = true
}

// noteBlank says whether a provider that used to answer now gives every call a blank reply.
func (r *replies) noteBlank(blank bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !blank {
		r.blanks = 0
	} else if r.finished > 0 {
		r.blanks++
	}
	return r.blanks >= maxBlanks
}

func (r *replies) noteLength(step, tokens int64, finished bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if finished {
		r.finished = max(r.finished, tokens)
	}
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

func (r *replies) noteMarkup(markup float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.markup = max(r.markup, markup)
}

func (r *replies) highestMarkup() float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.markup
}

// noteTime takes how long a call took, and its error if it had one.
func (r *replies) noteTime(took time.Duration, err error) {
	fault, _ := errors.AsType[*model.Error](err)
	if took > slowReply || fault != nil && (fault.Status == http.StatusGatewayTimeout || fault.Status == statusOriginTimeout) {
		r.slow.Store(true)
	}
}
