package gate

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tranche/tranche/internal/config"
	"github.com/tranche/tranche/internal/ledger"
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
	mostInFlight int
	// chargesCap says that the provider counts a call's whole output cap.
	chargesCap bool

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
}

// ticket is leave to send one call.
type ticket struct {
	input, outputCap float64
	granted          chan struct{}

	sent            time.Time
	taken, marks    [limitCount]float64
	round, inFlight int
	typicalLatency  time.Duration
}

func newPacer(target *config.Target) *pacer {
	p := &pacer{mostInFlight: target.Limits.Concurrency, chargesCap: target.Traits.CapUsesRateLimit, window: newWindow(), typicalOutput: 256}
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
	if now := time.Now(); len(p.queues) == 0 && p.hasRoom(q) && p.wait(t, now) <= 0 {
		p.grant(t, now)
		p.mu.Unlock()
		return nil
	}
	t.granted = make(chan struct{})
	if q.tickets = append(q.tickets, t); len(q.tickets) == 1 {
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
	} else if q.tickets = slices.Delete(q.tickets, at, at+1); len(q.tickets) == 0 {
		p.queues = slices.DeleteFunc(p.queues, func(other *queue) bool { return other == q })
	}
	p.dispatch()
}

// isHeld says whether a refusal holds every call. One may have come while a granted call waited for room in a budget.
func (p *pacer) isHeld() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Now().Before(p.throttle.holdUntil)
}

func (p *pacer) hasRoom(q *queue) bool {
	return (p.mostInFlight == 0 || p.inFlight < p.mostInFlight) && (!q.adaptive || p.inFlight < p.window.size)
}

func (p *pacer) amounts(t *ticket, input, output float64) [limitCount]float64 {
	counted := output
	if p.chargesCap {
		counted = t.outputCap
	}
	return [...]float64{setRequests: 1, setTokens: input + output, toldRequests: 1, toldTokens: input + counted, toldInput: input, toldOutput: counted}
}

// wait is how long until every limit has room for t.
func (p *pacer) wait(t *ticket, now time.Time) time.Duration {
	t.taken = p.amounts(t, t.input, min(p.typicalOutput, t.outputCap))
	wait := p.throttle.wait(now)
	for i := range p.buckets {
		wait = max(wait, p.buckets[i].wait(t.taken[i], now))
	}
	return wait
}

func (p *pacer) grant(t *ticket, now time.Time) {
	p.inFlight++
	p.throttle.sent(now)
	for i := range p.buckets {
		t.marks[i] = p.buckets[i].take(t.taken[i])
	}
	t.sent, t.round, t.inFlight, t.typicalLatency = now, p.window.round, p.inFlight, p.typicalLatency
}

// dispatch lets calls go for as long as there is room, one from each batch in turn.
func (p *pacer) dispatch() {
	for len(p.queues) > 0 {
		at := slices.IndexFunc(p.queues, p.hasRoom)
		if at < 0 {
			return
		}
		q, now := p.queues[at], time.Now()
		t := q.tickets[0]
		if wait := p.wait(t, now); wait > 0 {
			p.timer.Reset(wait)
			if now.Before(p.throttle.holdUntil) {
				q.waiting("the provider is throttling calls")
			} else {
				q.waiting("keeping to the rate limit")
			}
			return
		}
		p.grant(t, now)
		close(t.granted)
		p.queues = slices.Delete(p.queues, at, at+1)
		if q.tickets = q.tickets[1:]; len(q.tickets) > 0 {
			p.queues = append(p.queues, q)
		}
	}
}

// release ends a ticket whose call got a response, a fault, or neither because it was never sent.
func (p *pacer) release(t *ticket, latency time.Duration, response *model.Response, fault *model.Error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.inFlight--
	switch {
	case response != nil:
		p.throttle.succeeded()
		p.window.succeeded(t.round, t.inFlight, latency)
		p.typicalLatency += (latency - p.typicalLatency) / 8
		if usage := response.Usage; isReport(usage) {
			p.typicalOutput += (float64(usage.OutputTokens) - p.typicalOutput) / 8
			p.correct(t, p.amounts(t, float64(usage.InputTokens), float64(usage.OutputTokens)))
		}
		p.sync(t, response.Limits, now)
	case fault != nil && fault.Fault == model.Throttled:
		for i := toldRequests; i < limitCount; i++ {
			p.buckets[i].refund(t.taken[i], t.sent)
		}
		exhausted := p.sync(t, fault.Limits, now)
		p.throttle.refused(t.sent, fault.Limits.RetryAfter, exhausted, now)
	case fault != nil:
		p.sync(t, fault.Limits, now)
	}
	p.dispatch()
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
	return exhausted
}
