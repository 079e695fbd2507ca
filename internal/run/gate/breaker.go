package gate

import (
	"math/bits"
	"time"

	"github.com/tranche/tranche/model"
)

const (
	// The breaker opens after this many errors in a row, or this many refusals, which cost nothing.
	openAfterErrors, openAfterRefusals = 4, 16
	maxBackoff                         = 15 * time.Second
	// A trial call that hangs holds up the next for no longer than this.
	maxTrialWait = time.Minute

	// The window narrows above the first share of errors and widens below the second. The third keeps recovery quick.
	narrowAbove, widenBelow, maxShare = 0.35, 0.5, 0.6
)

// breaker holds one batch's calls back from a provider that is failing. Many errors narrow
// its window. While nothing succeeds it is open, and lets one trial call out at a time.
type breaker struct {
	// granted counts tickets, and sending those whose calls have left.
	granted, sending int
	// window is set by errors and queueLimit by timeouts. 0 is no limit.
	window, queueLimit int
	// share is a moving average of calls that end in errors.
	share            float64
	errors, refusals int
	// trials counts those since the breaker opened. The next may go at nextTrial.
	trials    int
	nextTrial time.Time
	connected bool
	// costly says that the last fault may have been billed.
	costly bool
}

func (b *breaker) isOpen() bool {
	return b.errors >= openAfterErrors || b.refusals >= openAfterRefusals
}

func (b *breaker) fits(calls int) bool {
	return (b.window == 0 || calls < b.window) && (b.queueLimit == 0 || calls < b.queueLimit)
}

func (b *breaker) hasRoom(now time.Time) bool {
	if b.isOpen() {
		return !now.Before(b.nextTrial)
	}
	return b.fits(b.granted)
}

// admits says whether a ticket that was granted earlier is still good.
func (b *breaker) admits(t *ticket) bool {
	if b.isOpen() {
		return t.trial > 0
	}
	return b.fits(b.sending)
}

func (b *breaker) grant(t *ticket, now time.Time) {
	if b.granted++; b.isOpen() && !t.urgent {
		b.trials++
		t.trial, t.costly, b.nextTrial = b.trials, b.costly, now.Add(max(maxTrialWait, 4*t.typicalLatency))
	}
}

// suitsProbe says whether a row should give its turn to a probe, which loses less and is
// no bad row. Ever fewer trials are rows, in case it is the probe that the provider fails on.
func (t *ticket) suitsProbe() bool { return bits.OnesCount(uint(t.trial)) > 1 }

func (b *breaker) release(t *ticket, latency time.Duration, out outcome, now time.Time) {
	if b.granted--; t.sending > 0 {
		b.sending--
	}
	wasOpen := b.isOpen()
	switch {
	case out.response != nil:
		b.succeeded(t, latency)
	case out.silent:
		b.failed(errNoReply)
	case out.fault != nil && !t.suspect:
		b.failed(out.fault)
	}
	switch {
	case t.trial > 0 && t.sending == 0:
		b.nextTrial = now
	case !b.isOpen() || wasOpen && t.trial == 0:
	case b.connected:
		b.nextTrial = now.Add(backoff(b.trials+1, maxBackoff))
	default:
		b.nextTrial = now.Add(backoff(b.trials+1, LongestSearch/10))
	}
}

func (b *breaker) succeeded(t *ticket, latency time.Duration) {
	b.connected, b.costly, b.errors, b.refusals, b.trials = true, false, 0, 0, 0
	if b.share *= decay; b.window > 0 {
		if b.window = max(b.window, b.sending+1); b.share < widenBelow {
			b.window++
		}
	}
	// One more in the queue must still be answered in time.
	if n := time.Duration(b.queueLimit); n > 0 && t.sending == b.queueLimit && !t.probe && latency*(n+1)/n < t.timeout*8/10 {
		b.queueLimit++
	}
}

func (b *breaker) failed(fault *model.Error) {
	b.connected = b.connected || fault.Fault != model.Unreachable
	switch {
	case fault.Fault == model.Throttled || isAdjustment(fault):
	case isRefusal(fault):
		if b.costly = false; fault.Status != 0 {
			b.refusals++
		}
	default:
		b.errors++
		b.costly = fault.MaybeBilled
		if b.share = min(b.share*decay+1-decay, maxShare); b.share > narrowAbove && (b.window == 0 || b.window > b.sending) {
			b.window = max(b.sending, 1)
		}
	}
}
