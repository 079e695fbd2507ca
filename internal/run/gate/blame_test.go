package gate_test

import (
	"context"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/run/gate"
	"github.com/tranche/tranche/internal/run/gate/gatetest"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/modeltest"
)

var (
	noConnection = &model.Error{Fault: model.Unreachable, Message: "connection refused"}
	dropped      = &model.Error{Fault: model.Transient, Message: "connection reset", MaybeBilled: true}
	throttled    = &model.Error{Fault: model.Throttled, Status: 429, Message: "slow down", Limits: model.RateLimits{RetryAfter: time.Second}}
)

func refusal(class model.Fault, status int) *model.Error {
	return &model.Error{Fault: class, Status: status, Message: "in its own words"}
}

func quickly(context.Context, int) *model.Response {
	time.Sleep(50 * time.Millisecond)
	return modeltest.Text("fine")
}

func TestOutagesFailNoRow(t *testing.T) {
	for name, fault := range map[string]*model.Error{"500": status(500), "503": status(503), "no connection": noConnection, "dropped": dropped, "429": throttled} {
		bubble(t, name+" for five minutes", func(t *testing.T) {
			tr := &trial{rows: 4, gap: 2 * time.Second, fault: when(fault, func(_ int, at time.Duration) bool { return at > 7*time.Second && at < 5*time.Minute })}
			tr.run(t)
			tr.expect(t, map[string]int{answered: 4})
		})
		bubble(t, name+" for good", func(t *testing.T) {
			tr := &trial{rows: 5, gap: 2 * time.Second, fault: when(fault, func(_ int, at time.Duration) bool { return at > 7*time.Second })}
			tr.run(t)
			tr.expect(t, map[string]int{answered: 3, "paused: unreachable": 2})
			if tr.took.Truncate(time.Minute) != gate.LongestOutage || !strings.Contains(tr.message, fault.Message) {
				t.Errorf("it paused after %s with: %s", tr.took, tr.message)
			}
		})
	}
	bubble(t, "just after the last row met the same status", func(t *testing.T) {
		tr := &trial{rows: 2, gap: time.Millisecond, fault: when(status(500), func(row int, at time.Duration) bool {
			return at < 5*time.Minute && (row == 1 || at > time.Second)
		})}
		tr.run(t)
		tr.expect(t, map[string]int{answered: 2})
	})
	bubble(t, "never connected", func(t *testing.T) {
		tr := &trial{rows: 3, fault: when(noConnection, always)}
		tr.run(t)
		tr.expect(t, map[string]int{"paused: unreachable": 3})
		if books := tr.batch.Stored().Books; tr.took < gate.LongestSearch || tr.took > 15*time.Second || books != (ledger.Books{}) {
			t.Errorf("it paused after %s, with books of %+v", tr.took, books)
		}
	})
}

func TestOutageCostsFewReservations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := &trial{rows: 300, gap: 10 * time.Millisecond, fault: when(dropped, func(_ int, at time.Duration) bool { return at > 1500*time.Millisecond && at < 5*time.Minute })}
		tr.run(t)
		tr.expect(t, map[string]int{answered: 300})
		// A hundred calls were in flight when it began, each of which lets another out, and some forty trials follow.
		if lost, late := tr.batch.Stored().Books.Unconfirmed.Calls, tr.sentBetween(time.Minute, 2*time.Minute); lost > 160 || late > 9 {
			t.Errorf("%d calls were lost, %d of them in the outage's second minute", lost, late)
		}
	})
}

func TestOverloadFailsNoRowAndSlowsDown(t *testing.T) {
	for name, fault := range map[string]*model.Error{"529": status(529), "500": status(500)} {
		for _, rows := range []int{1, 9, 100} {
			bubble(t, name, func(t *testing.T) {
				var mu sync.Mutex
				dice := rand.New(rand.NewPCG(1, uint64(rows)))
				tr := &trial{rows: rows, gap: time.Millisecond, work: quickly, fault: when(fault, func(row int, at time.Duration) bool {
					mu.Lock()
					defer mu.Unlock()
					return at < 5*time.Minute && (dice.IntN(5) > 0 || row == 1 && at < 10*time.Second)
				})}
				tr.run(t)
				tr.expect(t, map[string]int{answered: rows})
				if calls := tr.sentBetween(time.Second, 11*time.Second); calls > 250 {
					t.Errorf("%d calls were made in ten seconds of overload", calls)
				}
			})
		}
	}
}

func TestRowThatAlwaysFailsIsGivenUp(t *testing.T) {
	for name, fault := range map[string]*model.Error{
		"firewall": refusal(model.Unauthorized, 403), "a parameter's words": refusal(model.Misconfigured, 400), "unknown words": refusal(model.Rejected, 400),
		"402": refusal(model.NoQuota, 402), "429": throttled, "429 with no wait": refusal(model.Throttled, 429), "500": status(500), "503": status(503), "dropped": dropped,
	} {
		for _, rows := range []int{1, 100} {
			bubble(t, name, func(t *testing.T) {
				tr := &trial{rows: rows, gap: 50 * time.Millisecond, work: quickly, fault: when(fault, func(row int, _ time.Duration) bool { return row == 1 })}
				tr.run(t)
				want := map[string]int{job.ProviderError: 1}
				if rows > 1 {
					want[answered] = rows - 1
				} else if fault.Fault == model.NoQuota {
					want = map[string]int{"paused: quota": 1} // The balance may cover a probe and no more.
				}
				tr.expect(t, want)
				if tr.took > 65*time.Second || len(tr.sent[0]) > 14 || rows > 1 && tr.ended[rows] > 5100*time.Millisecond {
					t.Errorf("it took %s and %d probes, and the last of %d rows ended at %s", tr.took, len(tr.sent[0]), rows, tr.ended[rows])
				}
			})
		}
	}
	bubble(t, "in two ways by turns", func(t *testing.T) {
		tries := 0
		tr := &trial{rows: 1, fault: func(row int, _ time.Duration) *model.Error {
			if row == 0 {
				return nil
			}
			tries++
			return status(500 + tries%2*2)
		}}
		tr.run(t)
		tr.expect(t, map[string]int{job.ProviderError: 1})
	})
	for name, fault := range map[string]*model.Error{"500": status(500), "400": refusal(model.Rejected, 400)} {
		bubble(t, "a hundred in a row with "+name, func(t *testing.T) {
			tr := &trial{rows: 200, gap: time.Millisecond, work: quickly, fault: when(fault, func(row int, _ time.Duration) bool { return row > 50 && row <= 150 })}
			tr.run(t)
			if tr.expect(t, map[string]int{answered: 100, job.ProviderError: 100}); tr.took > 3*time.Minute {
				t.Errorf("it took %s", tr.took)
			}
		})
	}
}

func TestRefusalThatEveryCallGetsPauses(t *testing.T) {
	for class, code := range map[model.Fault]string{
		model.Unauthorized: "auth", model.NoQuota: "quota", model.Misconfigured: "bad_request", model.Rejected: "bad_request", model.Blocked: "bad_request",
		model.TooLarge: "bad_request",
	} {
		bubble(t, string(class), func(t *testing.T) {
			tr := &trial{rows: 60, gap: 10 * time.Millisecond, fault: when(refusal(class, 400), func(_ int, at time.Duration) bool { return at > 305*time.Millisecond })}
			tr.edit = func(_ int, call *gate.Call) { call.Request.MaxOutputTokens = 0 }
			tr.run(t)
			tr.expect(t, map[string]int{answered: 30, "paused: " + code: 30})
			if !strings.Contains(tr.message, "in its own words") || tr.took > 10*time.Second {
				t.Errorf("it paused after %s with: %s", tr.took, tr.message)
			}
		})
	}
}

func TestFaultThatEveryRowGetsAndNoProbePausesOnce(t *testing.T) {
	for fault, code := range map[*model.Error]string{
		refusal(model.NoQuota, 402): "quota", refusal(model.Rejected, 400): "bad_request", status(500): "unreachable", throttled: "unreachable",
	} {
		bubble(t, fault.Error(), func(t *testing.T) {
			tr := &trial{rows: 40, gap: 100 * time.Millisecond, work: quickly, fault: when(fault, func(row int, _ time.Duration) bool { return row > 10 })}
			tr.run(t)
			tr.expect(t, map[string]int{answered: 10, "paused: " + code: 30})
			tr.fault = when(fault, func(row int, _ time.Duration) bool { return row > 0 })
			tr.only = func(row int) bool { return row > 10 }
			tr.run(t)
			tr.expect(t, map[string]int{job.ProviderError: 30})
		})
	}
}

func TestCallsThatHangAreAnOutageUnlessAProbeIsAnswered(t *testing.T) {
	hangs := func(holds func(row int, at time.Duration) bool) func(context.Context, int) *model.Response {
		began := time.Now()
		return func(ctx context.Context, row int) *model.Response {
			if holds(row, time.Since(began)) {
				<-ctx.Done()
			}
			return quickly(ctx, row)
		}
	}
	for name, c := range map[string]struct {
		holds func(row int, at time.Duration) bool
		want  map[string]int
	}{
		"for five minutes": {func(_ int, at time.Duration) bool { return at > 5500*time.Millisecond && at < 5*time.Minute }, map[string]int{answered: 10}},
		"for good":         {func(_ int, at time.Duration) bool { return at > 5500*time.Millisecond }, map[string]int{answered: 5, "paused: unreachable": 5}},
		"on the last rows": {func(row int, _ time.Duration) bool { return row > 8 }, map[string]int{answered: 8, gate.ErrOutOfTime.Error(): 2}},
	} {
		bubble(t, name, func(t *testing.T) {
			tr := &trial{rows: 10, gap: time.Second, fault: when(nil, always), work: hangs(c.holds)}
			tr.run(t)
			tr.expect(t, c.want)
		})
	}
}

func TestBlankRepliesToEveryCallAreAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, blanks := time.Now(), atomic.Int64{}
		tr := &trial{rows: 100, gap: 100 * time.Millisecond, fault: when(nil, always), work: func(context.Context, int) *model.Response {
			if at := time.Since(began); at > time.Second && at < time.Minute {
				blanks.Add(1)
				return modeltest.Text("")
			}
			return modeltest.Text("fine")
		}}
		tr.run(t)
		if tr.expect(t, map[string]int{answered: 100}); blanks.Load() > 30 {
			t.Errorf("%d blank replies were paid for", blanks.Load())
		}
	})
}

func TestOneRowsLongWaitHoldsNoOthersThatGetThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		long := &model.Error{Fault: model.Throttled, Status: 429, Limits: model.RateLimits{RetryAfter: time.Minute}}
		tr := &trial{rows: 20, gap: 100 * time.Millisecond, fault: func(row int, at time.Duration) *model.Error {
			if row != 5 || at > time.Minute {
				return nil
			}
			time.Sleep(150 * time.Millisecond)
			return long
		}}
		tr.run(t)
		if tr.expect(t, map[string]int{answered: 20}); tr.ended[20] > 10*time.Second || len(tr.sent[5]) != 2 {
			t.Errorf("calls were sent at %v", tr.sent)
		}
	})
}

func TestFaultsThatNeedNoEvidence(t *testing.T) {
	for fault, want := range map[*model.Error]string{
		{Fault: model.Unauthorized}: "paused: auth", {Fault: model.Rejected}: job.ProviderError,
		refusal(model.TooLarge, 400): job.TooLarge, refusal(model.Blocked, 400): job.ContentFiltered,
	} {
		bubble(t, string(fault.Fault), func(t *testing.T) {
			tr := &trial{rows: 1, fault: when(fault, always)}
			tr.run(t)
			tr.expect(t, map[string]int{want: 1})
			if books := tr.batch.Stored().Books; tr.sentBetween(0, time.Hour) != 1 || books != (ledger.Books{}) {
				t.Errorf("calls were sent at %v, with books of %+v", tr.sent, books)
			}
		})
	}
}

func TestAWaitThatIsAskedForHoldsEveryRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		long := &model.Error{Fault: model.Throttled, Status: 429, Limits: model.RateLimits{RetryAfter: 5 * time.Minute}}
		tr := &trial{rows: 3, gap: time.Second, fault: when(long, func(_ int, at time.Duration) bool { return at < 5*time.Minute })}
		tr.run(t)
		if tr.expect(t, map[string]int{answered: 3}); tr.sentBetween(0, 5*time.Minute) != 1 {
			t.Errorf("calls were sent at %v", tr.sent)
		}
	})
}

func TestTightHiddenLimitFailsNoRow(t *testing.T) {
	for _, rows := range []int{2, 3, 30} {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			next := time.Duration(0)
			tr := &trial{rows: rows, work: quickly, fault: when(refusal(model.Throttled, 429), func(_ int, at time.Duration) bool {
				mu.Lock()
				defer mu.Unlock()
				if at < next {
					return true
				}
				next = at + 90*time.Second
				return false
			})}
			tr.run(t)
			tr.expect(t, map[string]int{answered: rows})
		})
	}
}

func TestRequestOverTheLimitHoldsUpNoOther(t *testing.T) {
	for _, tokens := range []int64{9000, 500_000} {
		synctest.Test(t, func(t *testing.T) {
			limits := model.RateLimits{Tokens: model.RateLimit{PerMinute: 10_000, Remaining: 10_000}}
			tooLarge := &model.Error{Fault: model.TooLarge, Status: 429, Limits: limits}
			tr := &trial{rows: 10, gap: time.Second, fault: when(tooLarge, func(row int, _ time.Duration) bool { return row == 3 })}
			tr.work = func(context.Context, int) *model.Response {
				response := modeltest.Text("fine")
				response.Limits = limits
				return response
			}
			tr.edit = func(row int, call *gate.Call) {
				if row == 3 {
					call.Input.Estimate = tokens
				}
			}
			tr.run(t)
			if tr.expect(t, map[string]int{answered: 9, job.TooLarge: 1}); tr.sent[4][0] > 4100*time.Millisecond {
				t.Errorf("calls were sent at %v", tr.sent)
			}
		})
	}
}

func TestCacheReadsThatAreNotMeteredAreNotPaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := &trial{rows: 100, gap: 100 * time.Millisecond, traits: model.Traits{CacheReadsUnmetered: true}, fault: when(nil, always)}
		tr.edit = func(_ int, call *gate.Call) { call.Input.Estimate = 10_000 }
		tr.work = func(context.Context, int) *model.Response {
			response := modeltest.Text("fine")
			response.Usage = &model.Usage{InputTokens: 10_000, CacheReadTokens: 9_950, OutputTokens: 5}
			response.Limits.InputTokens = model.RateLimit{PerMinute: 50_000, Remaining: 49_000}
			return response
		}
		tr.run(t)
		if tr.expect(t, map[string]int{answered: 100}); tr.took > 11*time.Second {
			t.Errorf("it took %s", tr.took)
		}
	})
}

func TestRowsThatTimeOutInAServersQueueAreSentAgain(t *testing.T) {
	for name, dropsAbandoned := range map[string]bool{"which drops them": true, "which works them off": false} {
		for _, each := range []time.Duration{10 * time.Second, 40 * time.Second} {
			bubble(t, name, func(t *testing.T) {
				var server sync.WaitGroup
				defer server.Wait()
				slot := make(chan struct{}, 1)
				tr := &trial{rows: 24, batch: gatetest.Start(t, 24, job.Settings{}), fault: when(nil, always)}
				tr.work = func(ctx context.Context, row int) *model.Response {
					done := make(chan struct{})
					server.Go(func() {
						slot <- struct{}{}
						if row > 0 && (!dropsAbandoned || ctx.Err() == nil) {
							time.Sleep(each)
						}
						<-slot
						close(done)
					})
					select {
					case <-done:
					case <-ctx.Done():
					}
					return modeltest.Text("fine")
				}
				tr.run(t)
				if tr.expect(t, map[string]int{answered: 24}); tr.took > 2*24*each {
					t.Errorf("it took %s", tr.took)
				}
			})
		}
	}
}

func TestDelayQuotesTheProvider(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := &trial{rows: 1, batch: gatetest.Start(t, 1, job.Settings{}), traits: model.Traits{Name: "fake"}}
		tr.fault = when(status(529), func(_ int, at time.Duration) bool { return at < time.Minute })
		during := make(chan string, 1)
		time.AfterFunc(30500*time.Millisecond, func() { during <- tr.batch.Delay() })
		tr.run(t)
		time.Sleep(5 * time.Second)
		if got, want := <-during, "no call to fake succeeds: HTTP 529: no (for 30s)"; got != want || tr.batch.Delay() != "" {
			t.Errorf("it said %q during the outage, not %q, and %q after it", got, want, tr.batch.Delay())
		}
	})
}
