package gate

import (
	"time"

	"github.com/tranche/tranche/internal/job"
)

const (
	firstWindow = 8
	// Shorter waits in a server's queue do no harm.
	harmlessLatency = 500 * time.Millisecond
	// A ceiling is forgotten after this many rounds, since rows and servers change.
	ceilingRounds = 30
)

// window is how many calls may be in flight when the user has not said. It
// grows by one for each success, until more calls only make a server's queue longer.
type window struct {
	size, ceiling int
	// round numbers the spells over which latency is judged, and rounds counts those under the ceiling.
	round, rounds int
	present, best load
}

// load sums up the calls of one round.
type load struct {
	calls, inFlight float64
	latency         time.Duration
}

func (l load) meanInFlight() float64      { return l.inFlight / l.calls }
func (l load) meanLatency() time.Duration { return l.latency / time.Duration(l.calls) }

// throughput follows from Little's law.
func (l load) throughput() float64 { return l.inFlight / l.latency.Seconds() }

func newWindow() window { return window{size: firstWindow, ceiling: job.MaxAdaptiveConcurrency} }

// succeeded takes a call that was sent in the given round with this many in flight.
func (w *window) succeeded(round, inFlight int, latency time.Duration) {
	w.size = min(w.size+1, w.ceiling)
	if round != w.round {
		return
	}
	w.present.calls++
	w.present.inFlight += float64(inFlight)
	w.present.latency += max(latency, time.Microsecond)
	if w.present.calls >= max(firstWindow, w.present.meanInFlight()) {
		w.judge(w.present)
		w.present = load{}
		w.round++
	}
}

func (w *window) judge(last load) {
	limited := w.ceiling < job.MaxAdaptiveConcurrency
	if limited {
		w.rounds++
	}
	switch {
	case w.rounds > ceilingRounds:
		*w = window{size: max(w.size/4, firstWindow), ceiling: job.MaxAdaptiveConcurrency, round: w.round}
	case w.best.calls == 0 || last.throughput() > 1.25*w.best.throughput():
		w.best, w.ceiling, w.rounds = last, job.MaxAdaptiveConcurrency, 0
	case !limited && last.meanInFlight() > 2*w.best.meanInFlight() && last.meanLatency() > harmlessLatency:
		w.ceiling = min(max(int(2*w.best.meanInFlight()), firstWindow), job.MaxAdaptiveConcurrency)
		w.size = min(w.size, w.ceiling)
	}
}
