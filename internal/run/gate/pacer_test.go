package gate

import (
	"context"
	"math"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/model"
)

// meanOutput is that of a lognormal with a median of 100 and a σ of 0.5. A call's work follows its output.
const meanOutput = 113.3

// server is a simulated provider with one limit, a bucket that fills evenly.
type server struct {
	// perMinute is in calls, or in tokens if byTokens is set. burst is how many seconds' worth the bucket holds.
	perMinute, burst float64
	byTokens         bool
	// byTheMinute fills the bucket only at the start of each minute. maxAtOnce, if set, refuses calls beyond it instead.
	byTheMinute bool
	maxAtOnce   int
	// tells puts the limit in headers, and saysWhen gives a refusal a time to wait.
	tells, saysWhen bool
	latency         time.Duration
	// slots, if set, is how many calls it works on at once. Others queue, and none is refused.
	slots chan struct{}

	mu                sync.Mutex
	random            *rand.Rand
	level             float64
	filled            time.Time
	offered, used     float64
	accepted, refused int
	working           int
	longestCall       time.Duration
}

func (s *server) fill() {
	if s.filled.IsZero() {
		s.random, s.filled, s.level = rand.New(rand.NewPCG(1, 2)), time.Now(), s.perMinute/60*s.burst
		s.offered = s.level
	}
	added := time.Since(s.filled).Minutes() * s.perMinute
	if s.byTheMinute {
		added = time.Now().Truncate(time.Minute).Sub(s.filled.Truncate(time.Minute)).Minutes() * s.perMinute
	}
	s.level, s.offered, s.filled = min(s.level+added, s.perMinute/60*s.burst), s.offered+added, time.Now()
}

func (s *server) admit(input float64) (response *model.Response, fault *model.Error, work time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fill()
	output, takes := math.Round(100*math.Exp(s.random.NormFloat64()/2)), 1.0
	if s.byTokens {
		takes = input + output
	}
	fits := s.level >= takes || s.slots != nil
	if s.maxAtOnce > 0 {
		fits = s.working < s.maxAtOnce
	}
	if fits {
		s.level -= takes
		s.working++
	}
	var limits model.RateLimits
	if limit := (model.RateLimit{PerMinute: int64(s.perMinute), Remaining: int64(s.level)}); s.tells && s.byTokens {
		limits.Tokens = limit
	} else if s.tells {
		limits.Requests = limit
	}
	if !fits {
		if s.refused++; s.saysWhen {
			limits.RetryAfter = time.Duration(math.Ceil((takes-s.level)/s.perMinute*60)) * time.Second
		}
		return nil, &model.Error{Fault: model.Throttled, Status: http.StatusTooManyRequests, Limits: limits}, 10 * time.Millisecond
	}
	s.accepted, s.used = s.accepted+1, s.used+takes
	usage := &model.Usage{InputTokens: int64(input), OutputTokens: int64(output)}
	return &model.Response{Usage: usage, Limits: limits}, nil, time.Duration(float64(s.latency) * output / meanOutput)
}

// travel is the time from a call's leave to its arrival, which a commit and a network make uneven.
// It follows from the ticket, so that the order in which goroutines wake changes nothing.
func travel(t *ticket) time.Duration {
	return time.Duration(rand.New(rand.NewPCG(uint64(t.sent.UnixNano()), uint64(t.inFlight))).Int64N(int64(20 * time.Millisecond)))
}

func (s *server) call(t *ticket) (*model.Response, *model.Error) {
	began := time.Now()
	time.Sleep(travel(t))
	if s.slots != nil {
		s.slots <- struct{}{}
		defer func() { <-s.slots }()
	}
	response, fault, work := s.admit(t.input)
	time.Sleep(work)
	s.mu.Lock()
	defer s.mu.Unlock()
	if response != nil {
		s.working--
	}
	s.longestCall = max(s.longestCall, time.Since(began))
	return response, fault
}

// measure returns the shares of the limit that was used and of the calls that were refused, over the coming span.
func (s *server) measure(span time.Duration) (used, refused float64) {
	time.Sleep(span)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fill()
	used, refused = s.used/s.offered, float64(s.refused)/float64(s.accepted+s.refused)
	s.used, s.offered, s.accepted, s.refused = 0, 0, 0, 0
	return used, refused
}

func (s *server) setLimit(perMinute float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fill()
	s.perMinute = perMinute
}

// demand is one batch, whose rows never run out.
type demand struct {
	mu       sync.Mutex
	answered int
}

func pacerFor(target *config.Target) *pacer {
	connections := new(atomic.Int64)
	connections.Store(math.MaxInt64)
	return newPacer(target, connections)
}

// press keeps calls coming until the test ends. workers is 0 for adaptive concurrency.
func press(t *testing.T, p *pacer, s *server, workers int) *demand {
	d, q := &demand{}, &queue{adaptive: workers == 0, waiting: func(string) {}}
	if q.adaptive {
		workers = job.MaxAdaptiveConcurrency
	}
	ctx, stop := context.WithCancel(t.Context())
	var working sync.WaitGroup
	t.Cleanup(func() {
		stop()
		working.Wait()
	})
	for worker := range workers {
		working.Go(func() {
			for ctx.Err() == nil {
				ticket := &ticket{input: float64(200 + worker%16*40), outputCap: func() int64 { return 4096 }}
				if p.acquire(ctx, q, ticket) != nil {
					return
				}
				if !p.begin(q, ticket) {
					p.release(q, ticket, 0, outcome{})
					continue
				}
				response, fault := s.call(ticket)
				p.release(q, ticket, time.Since(ticket.sent), outcome{response: response, fault: fault})
				if d.mu.Lock(); response != nil {
					d.answered++
				}
				d.mu.Unlock()
			}
		})
	}
	return d
}

func (d *demand) count() float64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return float64(d.answered)
}

func expectShares(t *testing.T, s *server, span time.Duration, minUsed, maxRefused float64) {
	t.Helper()
	used, refused := s.measure(span)
	t.Logf("over %s, %.1f%% of the limit was used and %.1f%% of calls were refused", span, 100*used, 100*refused)
	if used < minUsed || refused > maxRefused {
		t.Errorf("want at least %.0f%% used and at most %.1f%% refused", 100*minUsed, 100*maxRefused)
	}
}

func TestPacerFindsTheLimit(t *testing.T) {
	const second = time.Second
	for name, c := range map[string]struct {
		*server
		limits              config.Limits
		workers             int
		span                time.Duration
		minUsed, maxRefused float64
	}{
		"in headers":                          {server: &server{perMinute: 12_000, burst: 1, tells: true, latency: second / 2}, span: 30 * second, minUsed: 0.92, maxRefused: 0.005},
		"in headers, a long burst":            {server: &server{perMinute: 500, burst: 60, tells: true, latency: 2 * second}, span: 5 * time.Minute, minUsed: 0.95, maxRefused: 0.005},
		"hidden":                              {server: &server{perMinute: 12_000, burst: 1, latency: second / 2}, span: 30 * second, minUsed: 0.88, maxRefused: 0.03},
		"hidden, with retry-after":            {server: &server{perMinute: 3000, burst: 1, saysWhen: true, latency: second}, span: 2 * time.Minute, minUsed: 0.85, maxRefused: 0.03},
		"hidden, a long burst":                {server: &server{perMinute: 500, burst: 60, latency: 2 * second}, span: 10 * time.Minute, minUsed: 0.9, maxRefused: 0.06},
		"hidden, fixed concurrency":           {server: &server{perMinute: 3000, burst: 1, latency: second}, workers: 200, span: 2 * time.Minute, minUsed: 0.88, maxRefused: 0.05},
		"tokens in headers":                   {server: &server{perMinute: 200_000, burst: 60, byTokens: true, tells: true, latency: 2 * second}, span: 10 * time.Minute, minUsed: 0.95, maxRefused: 0.005},
		"tokens, hidden":                      {server: &server{perMinute: 200_000, burst: 10, byTokens: true, latency: 2 * second}, span: 10 * time.Minute, minUsed: 0.9, maxRefused: 0.05},
		"tokens, configured":                  {server: &server{perMinute: 200_000, burst: 5, byTokens: true, latency: 2 * second}, limits: config.Limits{TokensPerMinute: 200_000}, span: 10 * time.Minute, minUsed: 0.95, maxRefused: 0.005},
		"30 a minute in headers":              {server: &server{perMinute: 30, burst: 60, tells: true, saysWhen: true, latency: second}, span: 20 * time.Minute, minUsed: 0.95, maxRefused: 0.005},
		"30 a minute, hidden":                 {server: &server{perMinute: 30, burst: 60, latency: second}, span: 20 * time.Minute, minUsed: 0.9, maxRefused: 0.1},
		"30 a minute, hidden, tight":          {server: &server{perMinute: 30, burst: 4, saysWhen: true, latency: second}, span: 20 * time.Minute, minUsed: 0.85, maxRefused: 0.1},
		"one call at a time, in headers":      {server: &server{perMinute: 30, burst: 2, tells: true, saysWhen: true, latency: second / 2}, span: 20 * time.Minute, minUsed: 0.95, maxRefused: 0.015},
		"one slow call at a time, in headers": {server: &server{perMinute: 60, burst: 1, tells: true, saysWhen: true, latency: 5 * second}, span: 20 * time.Minute, minUsed: 0.95, maxRefused: 0.015},
		"one call at a time, hidden":          {server: &server{perMinute: 30, burst: 2, latency: second / 2}, span: 20 * time.Minute, minUsed: 0.8, maxRefused: 0.1},
		"a short job, in headers":             {server: &server{perMinute: 30, burst: 2, tells: true, saysWhen: true, latency: second / 2}, span: 2 * time.Minute, minUsed: 0.94, maxRefused: 0.12},
		"by the minute, in headers":           {server: &server{perMinute: 600, burst: 60, byTheMinute: true, tells: true, latency: second}, span: 10*time.Minute - second, minUsed: 0.95, maxRefused: 0.06},
		"by the minute, hidden":               {server: &server{perMinute: 600, burst: 60, byTheMinute: true, latency: second}, span: 10*time.Minute - second, minUsed: 0.85, maxRefused: 0.08},
		"30 by the minute, in headers":        {server: &server{perMinute: 30, burst: 60, byTheMinute: true, tells: true, latency: second}, span: 20*time.Minute - second, minUsed: 0.95, maxRefused: 0.04},
		"30 by the minute, hidden":            {server: &server{perMinute: 30, burst: 60, byTheMinute: true, latency: second}, span: 20*time.Minute - second, minUsed: 0.95, maxRefused: 0.22},
		"calls at once, hidden":               {server: &server{perMinute: 600, maxAtOnce: 20, latency: 2 * second}, span: 10 * time.Minute, minUsed: 0.7, maxRefused: 0.05},
		"30 a minute, configured":             {server: &server{perMinute: 30, burst: 4, latency: second}, limits: config.Limits{RequestsPerMinute: 30}, span: 20 * time.Minute, minUsed: 0.98},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				press(t, pacerFor(&config.Target{Limits: c.limits}), c.server, c.workers)
				expectShares(t, c.server, c.span, c.minUsed, c.maxRefused)
			})
		})
	}
}

func TestPacerFollowsALimitThatChanges(t *testing.T) {
	for name, tells := range map[string]bool{"in headers": true, "hidden": false} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &server{perMinute: 1200, burst: 2, tells: tells, latency: time.Second}
				press(t, pacerFor(&config.Target{}), s, 0)
				s.measure(time.Minute)
				s.setLimit(240)
				expectShares(t, s, 2*time.Minute, 0.85, 0.08)
				s.setLimit(2400)
				expectShares(t, s, 3*time.Minute, 0.8, 0.03)
			})
		})
	}
}

func TestPacerDoesNotFloodAServerThatQueues(t *testing.T) {
	for _, c := range []struct {
		slots            int
		latency, longest time.Duration
	}{
		{1, 2 * time.Second, time.Minute}, {1, 20 * time.Second, job.Settings{}.Timeout()}, {4, 2 * time.Second, time.Minute}, {32, 10 * time.Second, 3 * time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := &server{perMinute: float64(c.slots) / c.latency.Minutes(), latency: c.latency, slots: make(chan struct{}, c.slots)}
			press(t, pacerFor(&config.Target{}), s, 0)
			expectShares(t, s, 600*c.latency, 0.95, 0)
			s.mu.Lock()
			defer s.mu.Unlock()
			t.Logf("with %d slots and %s of work, the longest call took %s", c.slots, c.latency, s.longestCall.Round(time.Second))
			if s.longestCall > c.longest {
				t.Errorf("want at most %s", c.longest)
			}
		})
	}
}

func TestPacerGrowsWhereNothingLimitsIt(t *testing.T) {
	for _, latency := range []time.Duration{time.Second, time.Minute, 4 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			s := &server{perMinute: 1e9, burst: 60, latency: latency}
			d := press(t, pacerFor(&config.Target{}), s, 0)
			time.Sleep(10 * latency)
			before := d.count()
			time.Sleep(10 * latency)
			if inFlight := (d.count() - before) / 10; inFlight < 0.95*job.MaxAdaptiveConcurrency {
				t.Errorf("%.0f calls of %s were in flight after ten had had time to end", inFlight, latency)
			}
		})
	}
}

func TestBatchesShareAProfileFairly(t *testing.T) {
	for name, c := range map[string]struct {
		*server
		limits config.Limits
	}{
		"rate in headers": {server: &server{perMinute: 1200, burst: 2, tells: true, latency: time.Second}},
		"hidden rate":     {server: &server{perMinute: 1200, burst: 2, latency: time.Second}},
		"concurrency":     {&server{perMinute: 1200, burst: 600, latency: time.Second}, config.Limits{Concurrency: 20}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := pacerFor(&config.Target{Limits: c.limits})
				large := press(t, p, c.server, 0)
				c.measure(30 * time.Second)
				before, small := large.count(), press(t, p, c.server, 32)
				expectShares(t, c.server, 2*time.Minute, 0.9, 0.03)
				share := small.count() / (small.count() + large.count() - before)
				if t.Logf("the later, smaller batch had %.1f%% of the calls", 100*share); math.Abs(share-0.5) > 0.03 {
					t.Error("that is not half")
				}
			})
		})
	}
}
