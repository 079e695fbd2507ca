package gate

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/model"
)

// The limits that a pacer keeps to: two from the configuration and four from headers.
const (
	setRequests = iota
	setTokens
	toldRequests
	toldTokens
	toldInput
	toldOutput
	limitCount
)

// pacer decides when each call to one profile may go. Batches take turns.
type pacer struct {
	maxInFlight int
	connections *atomic.Int64
	traits      model.Traits
	// metersCap is set once the provider, which counts a call's whole output cap, has shown a limit.
	metersCap atomic.Bool

	mu       sync.Mutex
	queues   []*queue
	timer    *time.Timer
	inFlight int
	buckets  [limitCount]bucket
	throttle throttle
	window   window
	// typicalOutput and typicalLatency are moving averages.
	typicalOutput  float64
	typicalLatency time.Duration
}

// queue is one batch's calls that wait for a pacer.
type queue struct {
	// adaptive says that the batch sets no concurrency of its own.
	adaptive bool
	waiting  func(reason string)
	tickets  []*ticket
	breaker  breaker
	// cached is how much input the last reply read from the prompt cache or wrote to it.
	cached float64
}

// ticket is leave to send one call.
type ticket struct {
	input float64
	// outputCap is asked for when the ticket's turn comes.
	outputCap func() int64
	// A probe goes first, as does a call that was throttled, and an urgent one goes at once.
	probe, urgent bool
	// suspect marks a call that has failed while others succeeded, and throttled one that was last told to wait.
	suspect, throttled bool
	granted            chan struct{}

	sent            time.Time
	taken, marks    [limitCount]float64
	round, inFlight int
	typicalLatency  time.Duration
	// trial numbers a call that goes while the breaker is open, and costly says that the last one may have been billed.
	trial  int
	costly bool
	// sending is how many of the batch's calls were out once this one had left, or 0 if it never did.
	sending int
	timeout time.Duration
}

func newPacer(target *config.Target, connections *atomic.Int64) *pacer {
	p := &pacer{maxInFlight: target.Limits.Concurrency, connections: connections, traits: target.Traits, window: newWindow(), typicalOutput: 256}
	p.buckets[setRequests] = configured(target.Limits.RequestsPerMinute, time.Now())
	p.buckets[setTokens] = configured(target.Limits.TokensPerMinute, time.Now())
	p.timer = time.AfterFunc(time.Hour, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.dispatch()
	})
	p.timer.Stop()
	return p
}

// acquire waits for t's turn.
func (p *pacer) acquire(stop context.Context, q *queue, t *ticket) error {
	p.mu.Lock()
	if now := time.Now(); t.urgent || len(p.queues) == 0 && p.hasRoom(q, now) && p.wait(q, t, now) <= 0 {
		p.grant(q, t, now)
		p.mu.Unlock()
		return nil
	}
	t.granted = make(chan struct{})
	place := len(q.tickets)
	if t.probe || t.throttled {
		place = 0
	}
	if q.tickets = slices.Insert(q.tickets, place, t); len(q.tickets) == 1 {
		p.queues = append(p.queues, q)
	}
	p.dispatch()
	p.mu.Unlock()

	select {
	case <-t.granted:
		return nil
	case <-stop.Done():
		p.withdraw(q, t)
		return ledger.ErrStopped
	}
}

func (p *pacer) withdraw(q *queue, t *ticket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if at := slices.Index(q.tickets, t); at < 0 {
		p.inFlight--
		q.breaker.release(t, 0, outcome{}, time.Now())
	} else if q.tickets = slices.Delete(q.tickets, at, at+1); len(q.tickets) == 0 {
		p.queues = slices.DeleteFunc(p.queues, func(other *queue) bool { return other == q })
	}
	p.dispatch()
}

// maySend says whether a ticket is still good. Faults may have come while its call waited for room in a budget.
func (p *pacer) maySend(q *queue, t *ticket) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.admits(q, t)
}

func (p *pacer) admits(q *queue, t *ticket) bool {
	return t.urgent || q.breaker.admits(t) && !time.Now().Before(p.throttle.holdUntil)
}

// begin is maySend for a call that then leaves.
func (p *pacer) begin(q *queue, t *ticket) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.admits(q, t) {
		q.breaker.sending++
		t.sending = q.breaker.sending
	}
	return t.sending > 0
}

// activity says whether a batch has calls out or waiting, and how long one takes.
func (p *pacer) activity(q *queue) (busy bool, latency time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return q.breaker.granted+len(q.tickets) > 0, p.typicalLatency
}

// limitQueue holds a batch to as many calls as its server answers in time.
func (p *pacer) limitQueue(q *queue, calls int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	q.breaker.queueLimit = max(min(calls, cmp.Or(q.breaker.queueLimit, calls)), 1)
}

// limitShownSince says whether the provider has shown, since then, that its 429s are for more than some bad rows.
func (p *pacer) limitShownSince(moment time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.throttle.shown.Before(moment)
}

func (p *pacer) hasRoom(q *queue, now time.Time) bool {
	return (p.maxInFlight == 0 || p.inFlight < p.maxInFlight) && int64(p.inFlight) < p.connections.Load() &&
		(!q.adaptive || p.inFlight < p.window.size) && q.breaker.hasRoom(now)
}

func (p *pacer) amounts(input, cached, output, outputCap float64) [limitCount]float64 {
	if p.traits.CacheReadsUnmetered {
		input = max(input-cached, 0)
	}
	counted := output
	if p.traits.CapUsesRateLimit {
		counted = outputCap
	}
	return [...]float64{setRequests: 1, setTokens: input + output, toldRequests: 1, toldTokens: input + counted, toldInput: input, toldOutput: counted}
}

// wait is how long until every limit has room for t.
func (p *pacer) wait(q *queue, t *ticket, now time.Time) time.Duration {
	outputCap := float64(t.outputCap())
	t.taken = p.amounts(t.input, q.cached, min(p.typicalOutput, outputCap), outputCap)
	wait := p.throttle.wait(now)
	for i := range p.buckets {
		if p.buckets[i].exceeds(t.taken[i]) && (!t.throttled || t.suspect) {
			t.taken[i] = 0 // It is all but sure to be refused, so no other call should wait for it.
		}
		wait = max(wait, p.buckets[i].wait(t.taken[i], now))
	}
	return wait
}

func (p *pacer) grant(q *queue, t *ticket, now time.Time) {
	p.inFlight++
	p.throttle.sent(now)
	for i := range p.buckets {
		t.marks[i] = p.buckets[i].take(t.taken[i])
	}
	t.sent, t.round, t.inFlight, t.typicalLatency = now, p.window.round, p.inFlight, p.typicalLatency
	q.breaker.grant(t, now)
}

// dispatch lets calls go for as long as there is room, one from each batch in turn.
func (p *pacer) dispatch() {
	for len(p.queues) > 0 {
		now := time.Now()
		at := slices.IndexFunc(p.queues, func(q *queue) bool { return p.hasRoom(q, now) })
		if at < 0 {
			p.awaitTrial(now)
			return
		}
		q := p.queues[at]
		t := q.tickets[0]
		if wait := p.wait(q, t, now); wait > 0 {
			p.timer.Reset(wait)
			if now.Before(p.throttle.holdUntil) {
				q.waiting("the provider is throttling calls")
			} else {
				q.waiting("keeping to the rate limit")
			}
			return
		}
		p.grant(q, t, now)
		close(t.granted)
		p.queues = slices.Delete(p.queues, at, at+1)
		if q.tickets = q.tickets[1:]; len(q.tickets) > 0 {
			p.queues = append(p.queues, q)
		}
	}
}

// awaitTrial sets the timer for the first open breaker that will let a call out.
func (p *pacer) awaitTrial(now time.Time) {
	var soonest time.Duration
	for _, q := range p.queues {
		if wait := q.breaker.nextTrial.Sub(now); q.breaker.isOpen() && wait > 0 {
			soonest = min(wait, cmp.Or(soonest, wait))
		}
	}
	if soonest > 0 {
		p.timer.Reset(soonest)
	}
}

// release ends a ticket, whether or not its call was sent.
func (p *pacer) release(q *queue, t *ticket, latency time.Duration, out outcome) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.inFlight--
	q.breaker.release(t, latency, out, now)
	switch fault := out.fault; {
	case out.response != nil:
		p.succeeded(q, t, latency, out.response, now)
	case t.sending == 0:
		p.giveBack(t, setRequests, setTokens, toldRequests, toldTokens, toldInput, toldOutput)
	case fault == nil:
	case fault.Fault == model.Throttled && !t.suspect:
		p.throttled(t, fault.Limits, now)
	default:
		if !fault.MaybeBilled && fault.Usage == nil {
			p.giveBack(t, setTokens, toldTokens, toldInput, toldOutput)
		}
		if p.sync(t, fault.Limits, now); fault.Fault == model.Throttled {
			p.throttle.blameRow()
		}
	}
	p.dispatch()
}

func (p *pacer) giveBack(t *ticket, limits ...int) {
	for _, i := range limits {
		p.buckets[i].giveBack(t.taken[i])
	}
}

func (p *pacer) succeeded(q *queue, t *ticket, latency time.Duration, response *model.Response, now time.Time) {
	if p.throttle.succeeded(t.sent); t.throttled {
		p.throttle.shown = now
	}
	usage := response.Usage
	if isReport(usage) {
		q.cached = float64(usage.CacheReadTokens + usage.CacheWriteTokens)
		p.correct(t, p.amounts(float64(usage.InputTokens), float64(usage.CacheReadTokens), float64(usage.OutputTokens), t.taken[toldOutput]))
	}
	p.sync(t, response.Limits, now)
	if t.probe {
		return
	}
	p.window.succeeded(t.round, t.inFlight, latency)
	if p.typicalLatency += (latency - p.typicalLatency) / 8; isReport(usage) {
		p.typicalOutput += (float64(usage.OutputTokens) - p.typicalOutput) / 8
	}
}

func (p *pacer) throttled(t *ticket, limits model.RateLimits, now time.Time) {
	p.giveBack(t, setTokens)
	for i := toldRequests; i < limitCount; i++ {
		p.buckets[i].refund(t.taken[i], t.sent)
	}
	if t.probe {
		p.throttle.shown = now
	} else if !t.throttled {
		p.throttle.rows++
	}
	p.metersCap.Store(p.traits.CapUsesRateLimit)
	p.throttle.refused(t.sent, min(limits.RetryAfter, LongestOutage), p.sync(t, limits, now), now)
}

// correct replaces what a call was expected to take with what it took.
func (p *pacer) correct(t *ticket, actual [limitCount]float64) {
	for i := range p.buckets {
		p.buckets[i].level += t.taken[i] - actual[i]
	}
}

// sync takes in a reply's headers, and says whether they show no room for its call.
func (p *pacer) sync(t *ticket, limits model.RateLimits, now time.Time) (exhausted bool) {
	for i, limit := range [...]model.RateLimit{toldRequests: limits.Requests, toldTokens: limits.Tokens, toldInput: limits.InputTokens, toldOutput: limits.OutputTokens} {
		p.buckets[i].sync(limit, t.sent, t.marks[i], now)
		exhausted = exhausted || limit.PerMinute > 0 && float64(limit.Remaining) < t.taken[i]
	}
	if p.traits.CapUsesRateLimit && limits.Tokens.PerMinute+limits.OutputTokens.PerMinute > 0 {
		p.metersCap.Store(true)
	}
	return exhausted
}
