package gate_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/gate"
	"github.com/tranche/tranche/internal/gate/gatetest"
	"github.com/tranche/tranche/internal/job"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/modeltest"
)

const answered = "answered"

// trial is rows that call a fake model, each call taking a second. Row n begins after n gaps.
type trial struct {
	rows   int
	gap    time.Duration
	system string
	traits model.Traits
	// fault decides a call by its row and the time since the first began. It returns nil for an answer.
	fault func(row int, at time.Duration) *model.Error

	batch *gatetest.Batch
	took  time.Duration
	mu    sync.Mutex
	// sent holds when each row's calls were made.
	sent     map[int][]time.Duration
	outcomes map[string]int
	message  string
}

func (tr *trial) run(t *testing.T) {
	if tr.batch == nil {
		tr.batch = gatetest.Start(t, tr.rows, job.Settings{Concurrency: new(tr.rows)})
	}
	tr.sent, tr.outcomes = map[int][]time.Duration{}, map[string]int{}
	began := time.Now()
	route := tr.batch.Route(modeltest.New(func(ctx context.Context, request *model.Request) (*model.Response, error) {
		row, _ := strconv.Atoi(request.Messages[0].Text)
		tr.mu.Lock()
		tr.sent[row] = append(tr.sent[row], time.Since(began))
		tr.mu.Unlock()
		if fault := tr.fault(row, time.Since(began)); fault != nil {
			return nil, fault
		}
		time.Sleep(time.Second)
		return modeltest.Text("fine"), ctx.Err()
	}), tr.traits)
	var calling sync.WaitGroup
	for row := 1; row <= tr.rows; row++ {
		j, _ := tr.batch.Journal(row)
		calling.Go(func() {
			time.Sleep(time.Duration(row) * tr.gap)
			_, _, err := route.Call(t.Context(), j, callOf(tr.system, strconv.Itoa(row)))
			tr.note(err)
			if err := j.Commit(); err != nil {
				t.Error(err)
			}
		})
	}
	calling.Wait()
	tr.took = time.Since(began)
}

func callOf(system, text string) *gate.Call {
	return &gate.Call{
		Request: &model.Request{System: system, Messages: []model.Message{{Role: model.User, Text: text}}, MaxOutputTokens: 100},
		Input:   forecast.Input{Bound: 50, Estimate: 10}, Time: time.Minute,
	}
}

func (tr *trial) note(err error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	outcome := answered
	if halt, halts := errors.AsType[*gate.Halt](err); halts {
		outcome, tr.message = "paused: "+halt.Code, halt.Message
	} else if own, fails := errors.AsType[*job.Fault](err); fails {
		outcome, tr.message = own.Code, own.Message
	} else if err != nil {
		outcome = err.Error()
	}
	tr.outcomes[outcome]++
}

func (tr *trial) expect(t *testing.T, want map[string]int) {
	if t.Helper(); !maps.Equal(tr.outcomes, want) {
		t.Errorf("the rows ended as %v after %s, not as %v; %s", tr.outcomes, tr.took, want, tr.message)
	}
}

func status(code int) *model.Error {
	return &model.Error{Fault: model.Transient, Status: code, Message: "no"}
}

// when gives the fault to the calls for which holds is true.
func when(fault *model.Error, holds func(row int, at time.Duration) bool) func(int, time.Duration) *model.Error {
	return func(row int, at time.Duration) *model.Error {
		if holds(row, at) {
			return fault
		}
		return nil
	}
}

func always(int, time.Duration) bool { return true }

func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func TestOutagesFailNoRow(t *testing.T) {
	refusedConnection := &model.Error{Fault: model.Unreachable, Message: "connection refused"}
	for name, fault := range map[string]*model.Error{"500": status(500), "503": status(503), "no connection": refusedConnection} {
		bubble(t, name+" for five minutes", func(t *testing.T) {
			tr := &trial{rows: 4, gap: 2 * time.Second, fault: when(fault, func(row int, at time.Duration) bool { return row > 3 && at < 5*time.Minute })}
			tr.run(t)
			tr.expect(t, map[string]int{answered: 4})
		})
		bubble(t, name+" for good", func(t *testing.T) {
			tr := &trial{rows: 5, gap: 2 * time.Second, fault: when(fault, func(row int, _ time.Duration) bool { return row > 3 })}
			tr.run(t)
			tr.expect(t, map[string]int{answered: 3, "paused: unreachable": 2})
			if tr.took.Truncate(time.Minute) != 10*time.Minute || strings.Contains(tr.message, "tranche cancel") != (name == "500") {
				t.Errorf("it paused after %s with: %s", tr.took, tr.message)
			}
		})
	}
	bubble(t, "just after the last row's connection was dropped", func(t *testing.T) {
		tr := &trial{rows: 2, gap: time.Millisecond}
		tr.fault = func(row int, at time.Duration) *model.Error {
			switch {
			case row == 2 || at > 5*time.Minute:
				return nil
			case at < time.Second:
				return &model.Error{Fault: model.Transient, Message: "connection reset"}
			}
			return status(500)
		}
		tr.run(t)
		tr.expect(t, map[string]int{answered: 2})
	})
	bubble(t, "never connected", func(t *testing.T) {
		tr := &trial{rows: 3, fault: when(refusedConnection, always)}
		tr.run(t)
		tr.expect(t, map[string]int{"paused: unreachable": 3})
		if books := tr.batch.Stored().Books; tr.took.Round(time.Second) != 10*time.Second || books != (ledger.Books{}) {
			t.Errorf("it paused after %s, with books of %+v", tr.took, books)
		}
	})
}

func TestRowThatFailsWhileOthersSucceedIsGivenUp(t *testing.T) {
	bubble(t, "on one host", func(t *testing.T) {
		tr := &trial{rows: 6, gap: time.Second / 4, fault: when(status(500), func(row int, _ time.Duration) bool { return row == 2 })}
		tr.run(t)
		tr.expect(t, map[string]int{answered: 5, job.ProviderError: 1})
		if sent := len(tr.sent[2]); sent <= gate.MostResends || sent > gate.MostResends+4 || tr.took > 2*time.Minute {
			t.Errorf("it was sent %d times in %s", sent, tr.took)
		}
	})
	bubble(t, "in two ways by turns", func(t *testing.T) {
		tr := &trial{rows: 2, gap: time.Millisecond}
		tries := 0
		tr.fault = func(row int, _ time.Duration) *model.Error {
			if row == 2 {
				return nil
			}
			tries++
			return status(500 + tries%2*2)
		}
		tr.run(t)
		tr.expect(t, map[string]int{answered: 1, job.ProviderError: 1})
	})
	bubble(t, "on other hosts", func(t *testing.T) {
		tr := &trial{rows: 1, batch: gatetest.Start(t, 1, job.Settings{})}
		tr.fault = func(_ int, at time.Duration) *model.Error {
			tr.batch.SucceededInCluster.Store(min(at, 2*time.Second).Milliseconds())
			return status(500)
		}
		tr.run(t)
		tr.expect(t, map[string]int{job.ProviderError: 1})
	})
}

func TestFaultsThatResendingCannotCure(t *testing.T) {
	for class, want := range map[model.Fault]string{
		model.Unauthorized: "paused: auth", model.NoQuota: "paused: quota", model.Misconfigured: "paused: bad_request",
		model.TooLarge: job.TooLarge, model.Blocked: job.ContentFiltered, model.Rejected: job.ProviderError,
	} {
		bubble(t, string(class), func(t *testing.T) {
			tr := &trial{rows: 1, fault: when(&model.Error{Fault: class}, always)}
			tr.run(t)
			tr.expect(t, map[string]int{want: 1})
			if books := tr.batch.Stored().Books; len(tr.sent[1]) != 1 || books != (ledger.Books{}) {
				t.Errorf("it was sent %d times, with books of %+v", len(tr.sent[1]), books)
			}
		})
	}
}

func TestThrottlingIsWaitedOutForAnyLength(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttled := &model.Error{Fault: model.Throttled, Status: 429, Limits: model.RateLimits{RetryAfter: 5 * time.Minute}}
		tr := &trial{rows: 3, gap: time.Second, fault: when(throttled, func(_ int, at time.Duration) bool { return at < time.Hour })}
		tr.run(t)
		tr.expect(t, map[string]int{answered: 3})
		if first := tr.sent[2][0]; first < 5*time.Minute {
			t.Errorf("another row was sent at %s, while the provider had asked all to wait", first)
		}
	})
}

func TestCallThatMayHaveBeenBilledStaysChargedAtItsWorstCase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dropped := &model.Error{Fault: model.Transient, MaybeBilled: true}
		tr := &trial{rows: 1, fault: when(dropped, func(_ int, at time.Duration) bool { return at < 100*time.Millisecond })}
		tr.run(t)
		want := ledger.Books{
			Used:        ledger.Tally{Input: 10, Output: 2, Calls: 1, Cost: 20_000, Time: time.Second},
			Unconfirmed: ledger.Tally{Input: 50, Output: 100, Calls: 1, Cost: 550_000},
		}
		if got := tr.batch.Stored().Books; got != want {
			t.Errorf("the books are %+v, not %+v", got, want)
		}
	})
}

func TestAWaitThatIsAskedForHoldsCallsThatWaitedForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttled := &model.Error{Fault: model.Throttled, Limits: model.RateLimits{RetryAfter: 30 * time.Second}}
		tr := &trial{rows: 10, fault: when(throttled, func(_ int, at time.Duration) bool { return at < 30*time.Second })}
		// A quarter of the budget has room for one call at a time.
		tr.batch = gatetest.Start(t, tr.rows, job.Settings{Concurrency: new(tr.rows), GlobalBudget: job.Budget{Tokens: new(int64(1000))}})
		tr.run(t)
		tr.expect(t, map[string]int{answered: 10})
		calls := 0
		for _, times := range tr.sent {
			calls += len(times)
		}
		if calls != 11 {
			t.Errorf("calls were sent at %v, and only one should have been refused", tr.sent)
		}
	})
}

func TestTimeoutsAreAnOutageOnlyAfterLongSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		batch := gatetest.Start(t, 12, job.Settings{})
		route := batch.Route(modeltest.New(func(ctx context.Context, _ *model.Request) (*model.Response, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}), model.Traits{})
		tr := &trial{outcomes: map[string]int{}}
		for row := 1; row <= 12; row++ {
			j, _ := batch.Journal(row)
			_, _, err := route.Call(t.Context(), j, callOf("", "hi"))
			if tr.note(err); j.Commit() != nil {
				t.Fatal("the call was not recorded")
			}
		}
		tr.expect(t, map[string]int{gate.ErrOutOfTime.Error(): 9, "paused: unreachable": 3})
	})
}

func TestNegativeUsageRefundsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		batch := gatetest.Start(t, 1, job.Settings{})
		route := batch.Route(modeltest.New(func(context.Context, *model.Request) (*model.Response, error) {
			response := modeltest.Text("fine")
			response.Usage = &model.Usage{InputTokens: -1000, OutputTokens: 2}
			return response, nil
		}), model.Traits{})
		j, _ := batch.Journal(1)
		if _, _, err := route.Call(t.Context(), j, callOf("", "hi")); errors.Join(err, j.Commit()) != nil {
			t.Fatal(err)
		}
		if got, want := batch.Stored().Books.Spent(), (ledger.Tally{Input: 50, Output: 100, Calls: 1, Cost: 550_000}); got != want {
			t.Errorf("the batch has spent %+v, not %+v", got, want)
		}
	})
}

func TestOneCallWarmsTheCache(t *testing.T) {
	long := strings.Repeat("shared ", 400)
	for name, c := range map[string]struct {
		system string
		warms  bool
		fault  *model.Error
		alone  int
	}{
		"a long prefix":        {long, true, nil, 1},
		"a short prefix":       {"short", true, nil, 5},
		"an automatic cache":   {long, false, nil, 5},
		"a first that is lost": {long, true, &model.Error{Fault: model.TooLarge}, 2},
	} {
		bubble(t, name, func(t *testing.T) {
			tr := &trial{rows: 5, gap: time.Millisecond, system: c.system, traits: model.Traits{WarmsCache: c.warms}}
			tr.fault = when(c.fault, func(row int, _ time.Duration) bool { return row == 1 })
			tr.run(t)
			early := slices.DeleteFunc(slices.Concat(slices.Collect(maps.Values(tr.sent))...), func(at time.Duration) bool { return at >= time.Second })
			if len(early) != c.alone || tr.took > 2500*time.Millisecond {
				t.Errorf("calls were sent at %v; want %d before the first answer, and the rest at once after it", tr.sent, c.alone)
			}
		})
	}
}

func TestNoCallIsSentUnlessItsWorstCaseFits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Each call reserves 150 tokens and takes 12.
		tr := &trial{rows: 20, fault: when(nil, always), batch: gatetest.Start(t, 20, job.Settings{GlobalBudget: job.Budget{Tokens: new(int64(200))}})}
		tr.run(t)
		tr.expect(t, map[string]int{answered: 5, ledger.ErrStopped.Error(): 15})
		if b := tr.batch.Stored(); b.Pause.Code != job.PausedBudget || b.Books.Used.Tokens() != 60 {
			t.Errorf("it paused with %+v, having used %+v", b.Pause, b.Books.Used)
		}
	})
}

func TestFaultyModelFailsOnlyItsRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := &trial{rows: 3, fault: func(row int, _ time.Duration) *model.Error {
			if row == 2 {
				panic("a bug")
			}
			return nil
		}}
		tr.run(t)
		tr.expect(t, map[string]int{answered: 2, job.ProviderError: 1})
	})
}
