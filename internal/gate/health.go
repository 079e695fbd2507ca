package gate

import (
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/tranche/tranche/model"
)

const (
	// MostResends is how often a call is sent again before its row fails.
	MostResends = 6

	firstBackoff = 250 * time.Millisecond
	mostBackoff  = 15 * time.Second
	// LongestOutage is how long nothing may succeed before a batch pauses.
	LongestOutage = 10 * time.Minute
	// LongestSearch takes its place if no connection was ever made.
	LongestSearch = 10 * time.Second
	// Timeouts are an outage once this many rows have met nothing else for LongestOutage,
	// or, in a batch that is known to work, this many for any time.
	fewSilent, manySilent = 3, 20
	// Anthropic's status for being overloaded.
	statusOverloaded = 529
)

// health tells a provider's outage, which must fail no row, from rows that it cannot answer.
type health struct {
	mu        sync.Mutex
	connected bool
	successes int64
	// newestSuccess is when the most recently sent of the successful calls was sent.
	newestSuccess time.Time
	lastSuccess   time.Time
	// silent counts the rows whose first tries have timed out with no success since they were sent, the first at silentSince.
	silent      int
	silentSince time.Time
	// failingSince is zero unless the last call to end has failed.
	failingSince time.Time
	// unproven counts the calls being resent whose last fault is not known to be their own.
	unproven int
	// elsewhere is how many of the batch's rows had succeeded, on any host, when a call last failed.
	elsewhere int64
}

// resends is the history of one call's faults.
type resends struct {
	tries, counted int
	// status is that of the last fault, and firstSent says when each status was first met.
	status    int
	firstSent map[int]time.Time
	// own holds the statuses that the call was seen to meet while later calls succeeded.
	// Any other may be an outage that began after a passing fault.
	own map[int]bool
	// successes and elsewhere are the route's at the last fault, and overtaken says that they had grown since the one before.
	successes, elsewhere int64
	overtaken            bool
}

func (r *resends) isUnproven() bool { return r.tries > 0 && !r.own[r.status] }

// verdict is what to do about a fault that resending may cure.
type verdict struct {
	backoff         time.Duration
	failRow, outage bool
}

func (h *health) succeeded(sent time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.connected, h.failingSince = true, time.Time{}
	h.lastSuccess, h.silent = time.Now(), 0
	h.successes++
	if sent.After(h.newestSuccess) {
		h.newestSuccess = sent
	}
}

// reached notes a reply that was a refusal, which shows that the provider is there.
func (h *health) reached() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.connected, h.failingSince = true, time.Time{}
}

// failed judges a fault.
func (h *health) failed(r *resends, fault *model.Error, sent time.Time, b *Batch) verdict {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	h.connected = h.connected || fault.Fault != model.Unreachable
	// A host that cannot connect has a fault of its own, whatever the others achieve.
	if done := b.SucceededInCluster.Load(); done > h.elsewhere && !IsDown(fault) {
		h.elsewhere, h.failingSince = done, time.Time{}
	}
	if h.failingSince.IsZero() {
		h.failingSince = sent
	}
	overtaken := h.successes > r.successes || h.elsewhere > r.elsewhere
	h.track(r, fault.Status, sent, overtaken)
	// With no other row left to try, only rows that are known to fail by themselves are given up on.
	alone := b.LastRows() && !IsDown(fault) && h.unproven == 0
	if r.tries == 1 || overtaken || alone || fault.Usage != nil {
		r.counted++
	}
	r.successes, r.elsewhere, r.overtaken = h.successes, h.elsewhere, overtaken && r.tries > 1

	patience := LongestOutage
	if !h.connected {
		patience = LongestSearch
	}
	left := patience - now.Sub(h.failingSince)
	backoff := min(firstBackoff<<min(r.tries-1, 10), mostBackoff)
	backoff = max(backoff/2+rand.N(backoff/2), fault.Limits.RetryAfter)
	return verdict{backoff: min(backoff, left), failRow: r.counted > MostResends, outage: left <= 0}
}

// track adds a fault to a call's history, and learns which of its earlier ones were its own.
func (h *health) track(r *resends, status int, sent time.Time, overtaken bool) {
	if r.isUnproven() {
		h.unproven--
	}
	for met, first := range r.firstSent {
		// A call that was sent later has succeeded since. When other hosts' calls were
		// sent is not known, so they must have succeeded during two waits in a row.
		if overtaken && (h.newestSuccess.After(first) || r.overtaken && h.elsewhere > 0) {
			r.own[met] = true
		}
	}
	if r.tries++; r.tries == 1 {
		r.firstSent, r.own = map[int]time.Time{}, map[int]bool{}
	}
	if _, met := r.firstSent[status]; !met {
		r.firstSent[status] = sent
	}
	if r.status = status; r.isUnproven() {
		h.unproven++
	}
}

// timedOut says whether a call that got no reply in time is part of an outage. A row that has
// failed before is no sign of one, so that slow rows cannot pause a batch over and over.
func (h *health) timedOut(sent time.Time, firstTry bool, b *Batch) (outage bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if firstTry && !h.lastSuccess.After(sent) {
		if h.silent++; h.silent == 1 {
			h.silentSince = sent
		}
	}
	return h.silent >= fewSilent && time.Since(h.silentSince) >= LongestOutage || h.silent >= manySilent && (b.Proven || h.successes > 0)
}

// IsDown says whether a fault is the provider's by its own account, whichever row met it.
func IsDown(fault *model.Error) bool {
	return fault.Fault == model.Unreachable || fault.Status == http.StatusServiceUnavailable || fault.Status == statusOverloaded
}

// Doubt is what to add to the news of an outage that, in a batch whose other rows were answered, only the last rows have met.
func Doubt(fault *model.Error, lastRows bool) string {
	if !lastRows || IsDown(fault) {
		return ""
	}
	return "; other rows were answered, so the fault may lie with those that are left, and tranche cancel gives up on them"
}

func (h *health) hasSucceeded() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.successes > 0
}

// forget ends a call's resends, however they turned out.
func (h *health) forget(r *resends) {
	if !r.isUnproven() {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.unproven--
}
