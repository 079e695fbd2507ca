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
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/run/gate"
	"github.com/tranche/tranche/internal/run/gate/gatetest"
	"github.com/tranche/tranche/internal/spec/job"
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
	// fault decides a call by its row, which is 0 for a probe, and the time since the first began. It returns nil for an answer.
	fault func(row int, at time.Duration) *model.Error
	// work, if set, takes the place of that second.
	work func(ctx context.Context, row int) *model.Response
	// only, if set, chooses the rows to run.
	only func(row int) bool
	// edit, if set, changes each row's call.
	edit func(row int, call *gate.Call)

	batch *gatetest.Batch
	took  time.Duration
	mu    sync.Mutex
	// sent holds when each row's calls were made.
	sent     map[int][]time.Duration
	ended    map[int]time.Duration
	outcomes map[string]int
	message  string
}

func (tr *trial) run(t *testing.T) {
	if tr.batch == nil {
		tr.batch = gatetest.Start(t, tr.rows, job.Settings{Concurrency: new(tr.rows)})
	}
	tr.sent, tr.ended, tr.outcomes = map[int][]time.Duration{}, map[int]time.Duration{}, map[string]int{}
	began := time.Now()
	route := tr.batch.Route(modeltest.New(func(ctx context.Context, request *model.Request) (*model.Response, error) {
		row, _ := strconv.Atoi(request.Messages[0].Text)
		tr.mu.Lock()
		tr.sent[row] = append(tr.sent[row], time.Since(began))
		tr.mu.Unlock()
		if fault := tr.fault(row, time.Since(began)); fault != nil {
			return nil, fault
		}
		if tr.work != nil {
			response := tr.work(ctx, row)
			return response, ctx.Err()
		}
		time.Sleep(time.Second)
		return modeltest.Text("fine"), ctx.Err()
	}), tr.traits)
	var calling sync.WaitGroup
	for row := 1; row <= tr.rows; row++ {
		if tr.only != nil && !tr.only(row) {
			continue
		}
		j, _ := tr.batch.Journal(row)
		calling.Go(func() {
			time.Sleep(time.Duration(row) * tr.gap)
			call := callOf(tr.system, strconv.Itoa(row))
			if tr.edit != nil {
				tr.edit(row, call)
			}
			_, _, err := route.Call(t.Context(), j, call)
			tr.note(err)
			tr.mu.Lock()
			tr.ended[row] = time.Since(began)
			tr.mu.Unlock()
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
		Probe: func() (*model.Request, forecast.Input) {
			probe := callOf(system, "hello")
			return probe.Request, probe.Input
		},
	}
}

// sentBetween counts the calls, probes too, that were made in a span.
func (tr *trial) sentBetween(from, to time.Duration) (calls int) {
	for _, at := range slices.Concat(slices.Collect(maps.Values(tr.sent))...) {
		if from <= at && at < to {
			calls++
		}
	}
	return calls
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

func TestCallThatMayHaveBeenBilledStaysChargedAtItsWorstCase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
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
		held := &model.Error{Fault: model.Throttled, Limits: model.RateLimits{RetryAfter: 30 * time.Second}}
		tr := &trial{rows: 10, fault: when(held, func(_ int, at time.Duration) bool { return at < 30*time.Second })}
		// A quarter of the budget has room for one call at a time.
		tr.batch = gatetest.Start(t, tr.rows, job.Settings{Concurrency: new(tr.rows), GlobalBudget: job.Budget{Tokens: new(int64(1000))}})
		tr.run(t)
		tr.expect(t, map[string]int{answered: 10})
		if tr.sentBetween(0, time.Hour) != 11 {
			t.Errorf("calls were sent at %v, and only one should have been refused", tr.sent)
		}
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
