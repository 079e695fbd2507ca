package gate

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
)

const (
	// LongestOutage is how long nothing may succeed before a batch pauses.
	LongestOutage = 10 * time.Minute
	// LongestSearch takes its place if no connection was ever made.
	LongestSearch = 10 * time.Second

	// faultLife is how long a fault is still shown once other calls succeed.
	faultLife = 3 * time.Second
	// Each success leaves this much of the weight of what came before it.
	decay = 7.0 / 8
)

// health is the evidence by which a route tells its provider's faults from a row's own.
type health struct {
	// answers counts successes, and backingOff the rows that wait after a fault.
	answers, backingOff atomic.Int64

	mu        sync.Mutex
	connected bool
	// newestSuccess is when the most recently sent of the successful calls was sent, and lastSuccess when one last ended.
	newestSuccess, lastSuccess time.Time
	// failingSince is zero unless calls have failed since the last success.
	failingSince time.Time
	lastFault    *model.Error
	lastFaultAt  time.Time
	// innocent weighs the recent failures of requests that are known to be good: probes, and rows that succeeded later.
	innocent float64
	// refusals counts those that no later call's success has followed, the first at refusedSince, and probeRefusals the probes among them.
	refusals, probeRefusals int
	refusedSince            time.Time
	shapes                  map[Shape]*streak
	timeouts
}

// streak is the rows of one shape that have begun to fail since one last succeeded.
type streak struct {
	// newestSuccess is when that one was sent, and since when the first of them failed.
	newestSuccess, since time.Time
	rows                 int
}

func (h *health) streakOf(shape Shape) *streak {
	if h.shapes[shape] == nil {
		h.shapes[shape] = &streak{}
	}
	return h.shapes[shape]
}

func (h *health) beganToFail(shape Shape) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.streakOf(shape)
	if s.rows++; s.rows == 1 {
		s.since = time.Now()
	}
}

// failingAlike counts the rows of a shape that fail, or is 0 if one that was sent since the given time has succeeded.
func (h *health) failingAlike(shape Shape, since time.Time) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.streakOf(shape); s.newestSuccess.Before(since) {
		return max(s.rows, 1)
	}
	return 0
}

// rowSucceeded takes a call that had failed so many times before.
func (h *health) rowSucceeded(sent time.Time, failures int, shape Shape) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.succeeded(sent, failures)
	s := h.streakOf(shape)
	if h.silent, h.rowAnswered = 0, time.Now(); sent.After(s.newestSuccess) {
		s.newestSuccess = sent
	}
	if !sent.Before(s.since) {
		s.rows = 0
	}
}

// probeSucceeded takes one that was late if it took longer than a row may.
func (h *health) probeSucceeded(sent time.Time, late bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.succeeded(sent, 0); late && !h.rowAnswered.IsZero() {
		h.stalled = time.Now()
	}
}

func (h *health) succeeded(sent time.Time, failures int) {
	h.answers.Add(1)
	h.connected, h.failingSince, h.lastSuccess = true, time.Time{}, time.Now()
	if !sent.Before(h.refusedSince) {
		h.refusals, h.probeRefusals = 0, 0
	}
	h.innocent = h.innocent*decay + float64(min(failures, 8))
	if sent.After(h.newestSuccess) {
		h.newestSuccess = sent
	}
}

// failed takes a fault, and says whether nothing has succeeded for too long.
func (h *health) failed(fault *model.Error, sent time.Time, probe bool) (outage bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.connected = h.connected || fault.Fault != model.Unreachable
	if probe && fault.Fault != model.Throttled {
		h.innocent = min(h.innocent+1, 32)
	}
	if isRefusal(fault) {
		if h.refusals++; h.refusals == 1 {
			h.refusedSince = time.Now()
		}
		if probe {
			h.probeRefusals++
		}
		if blamesRow(fault) && !probe {
			return false
		}
	}
	if h.lastFault, h.lastFaultAt = fault, time.Now(); h.failingSince.IsZero() {
		if h.failingSince = sent; h.lastSuccess.After(sent) {
			h.failingSince = h.lastSuccess
		}
	}
	if !h.connected {
		return time.Since(h.failingSince) >= LongestSearch
	}
	return time.Since(h.failingSince) >= LongestOutage
}

// succeededSince says whether a call that was sent at this time or later has succeeded.
func (h *health) succeededSince(moment time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !h.newestSuccess.Before(moment)
}

// failureRate estimates the chance that a good request fails just now.
func (h *health) failureRate() float64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.innocent / (h.innocent + 1/(1-decay))
}

func (h *health) refusedInARow() (calls, probes int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.refusals, h.probeRefusals
}

// describe says how calls are failing, in the provider's words, or is "".
func (h *health) describe(profile string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	stalled := !h.failingSince.IsZero()
	if h.lastFault == nil || !stalled && time.Since(h.lastFaultAt) > faultLife && h.backingOff.Load() == 0 {
		return ""
	}
	words := text.Line(h.lastFault.Error(), 200)
	switch lasted := time.Since(h.failingSince); {
	case stalled && lasted > faultLife:
		return fmt.Sprintf("no call to %s succeeds: %s (for %s)", profile, words, text.Duration(lasted.Truncate(time.Second).Seconds()))
	case h.lastFault.Fault == model.Throttled:
		return fmt.Sprintf("%s is throttling calls: %s", profile, words)
	}
	return fmt.Sprintf("resending calls to %s after a fault: %s", profile, words)
}
