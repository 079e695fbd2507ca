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
	// FewRows that fail at the very end of a run are taken to be at fault themselves.
	FewRows = 3

	firstBackoff = 250 * time.Millisecond
	mostBackoff  = 15 * time.Second
	// A batch pauses when nothing has succeeded for this long, or no connection was ever made for that.
	longestOutage = 10 * time.Minute
	longestSearch = 10 * time.Second
	// Anthropic's status for being overloaded.
	statusOverloaded = 529
)

// health tells a provider's outage, which must fail no row, from rows that it cannot answer.
type health struct {
	mu        sync.Mutex
	connected bool
	successes int
	// newestSuccess is when the most recently sent of the successful calls was sent.
	newestSuccess time.Time
	// failingSince is zero unless the last call to end has failed.
	failingSince time.Time
	// failing counts the calls that are being resent, and unproven those among
	// them that have not been seen to fail while others succeed.
	failing, unproven int
}

// resends is the history of one call's faults.
type resends struct {
	tries, counted int
	proven         bool
	failedAt       time.Time
	successes      int
}

// verdict is what to do about a fault that resending may cure.
type verdict struct {
	backoff         time.Duration
	failRow, outage bool
}

func (h *health) succeeded(sent time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.connected, h.failingSince = true, time.Time{}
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
	if h.failingSince.IsZero() {
		h.failingSince = sent
	}
	if r.tries++; r.tries == 1 {
		h.failing++
		h.unproven++
	} else if !r.proven && h.newestSuccess.After(r.failedAt) {
		r.proven = true
		h.unproven--
	}
	works := h.successes > 0 || b.Answered != nil && b.Answered()
	alone := b.LastRows() && !IsDown(fault) && works && (h.failing <= FewRows || h.unproven == 0)
	if r.tries == 1 || h.successes > r.successes || alone || fault.Usage != nil {
		r.counted++
	}
	r.failedAt, r.successes = now, h.successes

	patience := longestOutage
	if !h.connected {
		patience = longestSearch
	}
	left := patience - now.Sub(h.failingSince)
	backoff := min(firstBackoff<<min(r.tries-1, 10), mostBackoff)
	backoff = max(backoff/2+rand.N(backoff/2), fault.Limits.RetryAfter)
	return verdict{backoff: min(backoff, left), failRow: r.counted > MostResends, outage: left <= 0}
}

// IsDown says whether a fault is the provider's by its own account, whichever row met it.
func IsDown(fault *model.Error) bool {
	return fault.Fault == model.Unreachable || fault.Status == http.StatusServiceUnavailable || fault.Status == statusOverloaded
}

// forget ends a call's resends, however they turned out.
func (h *health) forget(r *resends) {
	if r.tries == 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failing--
	if !r.proven {
		h.unproven--
	}
}
