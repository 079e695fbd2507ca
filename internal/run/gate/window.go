package gate

import (
	"math"
	"time"

	"github.com/tranche/tranche/internal/spec/job"
)

const (
	firstWindow = 8
	// Shorter waits in a server's queue do no harm.
	harmlessLatency = 500 * time.Millisecond
	slowCall        = 10 * time.Second
	// A queue that is any longer soon outlasts the usual timeout.
	verySlowCall = 3 * time.Minute
	// A ceiling is forgotten after this many rounds, since rows and servers change.
	ceilingRounds = 30
)

// window is how many calls may be in flight when the user has not said. It
// grows by one for each success, until more calls only make a server's queue longer.
type window struct {
	size, ceiling int
	// round numbers the spells over which latency is judged, and rounds counts those under the ceiling.
	round, rounds int
	// firstRound is the one with which the present search began.
	firstRound           int
	first, best, present load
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

// beats asks for more gain the more calls it took, since a few calls of uneven length measure throughput roughly.
func (l load) beats(other load) bool {
	return l.throughput() > other.throughput()*max(1.25, math.Sqrt(l.meanInFlight()/other.meanInFlight()))
}

func newWindow() window { return window{size: firstWindow, ceiling: job.MaxAdaptiveConcurrency} }

// succeeded takes a call that was sent in the given round with this many in flight.
func (w *window) succeeded(round, inFlight int, latency time.Duration) {
	if round >= w.firstRound && !w.seemsQueued(latency) {
		w.size = min(w.size+1, w.ceiling)
	}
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

// seemsQueued goes by one call, because a round of slow ones takes so long to judge that the queue
// could outgrow the timeout meanwhile. The best round may have been lucky; the first had the least queue.
func (w *window) seemsQueued(latency time.Duration) bool {
	return w.best.calls > 0 && (latency > max(slowCall, 2*w.best.meanLatency()) || latency > max(verySlowCall, 2*w.first.meanLatency()))
}

func (w *window) judge(last load) {
	if w.first.calls == 0 {
		w.first = last
	}
	limited := w.ceiling < job.MaxAdaptiveConcurrency
	if limited {
		w.rounds++
	}
	switch {
	case w.rounds > ceilingRounds:
		*w = window{size: w.size / 4, ceiling: job.MaxAdaptiveConcurrency, round: w.round, firstRound: w.round + 1}
	case w.best.calls == 0 || last.beats(w.best):
		w.best, w.ceiling, w.rounds = last, job.MaxAdaptiveConcurrency, 0
	case !limited && last.meanInFlight() > 2*w.best.meanInFlight() && last.meanLatency() > harmlessLatency:
		w.ceiling = min(max(int(2*w.best.meanInFlight()), firstWindow), job.MaxAdaptiveConcurrency)
		w.size = min(w.size, w.ceiling)
	}
}
