package delivery_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/model"
)

// paused returns a batch of ten rows with the provider, and no host. One more has run live, if it can.
func paused(t *testing.T, name string) *world {
	w := newWorld(t, name, nil, script())
	w.write("rows.csv", "text\n"+strings.Join(plainRows(10+w.trials()), "\n"))
	w.hold(true)
	w.launch(batchJob)
	wait := w.start()
	w.awaitSubmitted()
	w.apply(lifecycle.Change{Action: job.Pause})
	equal(t, "rows waiting", wait().Counts.Waiting, 10)
	equal(t, "calls at the provider", w.server.Bill().Waiting, 10)
	return w
}

func TestPauseLeavesSubmissionsForLater(t *testing.T) {
	everyProvider(t, func(t *testing.T, name string) {
		w := paused(t, name)
		_, err := w.Upkeep.DeleteBatch(t.Context(), batchID, false)
		equal(t, "deleting", problem.CodeOf(err), problem.IllegalTransition)
		w.hold(false)
		w.run(batchJob)
		w.checkCompleted()
		equal(t, "submissions", w.server.Bill().Submissions, 1)
	})
}

func TestCancelKeepsWhatWasDone(t *testing.T) {
	hosts := map[string]func(*world){
		"its own host": func(w *world) {
			w.launch(batchJob)
			wait := w.start()
			w.apply(lifecycle.Change{Action: job.Cancel})
			wait()
		},
		"no host": func(w *world) {
			w.apply(lifecycle.Change{Action: job.Cancel})
			ok(w, w.host().Settle(w.Context(), batchID, w))
		},
		"a later host": func(w *world) {
			w.apply(lifecycle.Change{Action: job.Cancel})
			ctx, stop := context.WithCancel(w.Context())
			var serving sync.WaitGroup
			defer serving.Wait()
			defer stop()
			serving.Go(func() { w.host().Serve(ctx, slog.New(slog.DiscardHandler)) })
			eventually(w, "it is settled", func() bool { return w.batch().Counts.Waiting == 0 })
		},
	}
	everyProvider(t, func(t *testing.T, name string) {
		together(t, []string{"its own host", "no host", "a later host"}, func(t *testing.T, who string) {
			w := paused(t, name)
			hosts[who](w)
			done := int64(5 + w.trials())
			equal(t, "counts", w.batch().Counts, job.Counts{Total: done + 5, Succeeded: done, Cancelled: 5})
			w.checkRows()
			w.checkBooks()

			w.hold(false)
			w.apply(lifecycle.Change{Action: job.Retry})
			w.run(batchJob)
			w.checkCompleted()
		})
	})
}

func TestRetryBeforeACancelIsSettledLosesNothing(t *testing.T) {
	t.Parallel()
	w := paused(t, "openai")
	w.apply(lifecycle.Change{Action: job.Cancel})
	w.apply(lifecycle.Change{Action: job.Retry})
	w.hold(false)
	equal(t, "rows done", w.run(batchJob).Counts.Succeeded, 11)
	w.checkCompleted()
	equal(t, "submissions", w.server.Bill().Submissions, 1)
}

func TestGoingLiveKeepsWhatWasDone(t *testing.T) {
	everyProvider(t, func(t *testing.T, name string) {
		w := paused(t, name)
		w.run(echoJob + "delivery: live")
		w.checkCompleted()
		equal(t, "live calls", w.liveCalls(), 5+w.trials())
	})
}

func TestForgottenSubmissionIsWrittenOffOnlyAfterAWarning(t *testing.T) {
	everyProvider(t, func(t *testing.T, name string) {
		w := paused(t, name)
		w.server.Forget()
		w.hold(false)
		b := w.run(batchJob)
		equal(t, "pause", b.Pause.Code, job.PausedBadRequest)
		contains(t, b.Pause.Message, "check that the key", "10 calls")
		equal(t, "rows waiting", b.Counts.Waiting, 10)

		b = w.run(batchJob)
		equal(t, "rows done", b.Counts.Succeeded, b.Counts.Total)
		equal(t, "unconfirmed calls", b.Books.Unconfirmed.Calls, 10)
		w.checkRows()
		w.checkBooks()
	})
}

func TestDeadlineFinishesLiveWhatTheProviderHasNotDone(t *testing.T) {
	t.Parallel()
	together(t, []string{"openai", "anthropic", "gemini"}, func(t *testing.T, name string) {
		w := paused(t, name)
		w.launch(batchJob + "deadline: 1h")
		wait := w.start()
		time.Sleep(300 * time.Millisecond)
		equal(t, "rows waiting while there is time", w.batch().Counts.Waiting, 10)
		w.launch(batchJob + "deadline: 2s")
		b := wait()
		w.checkCompleted()
		equal(t, "live calls", w.liveCalls(), 6)
		history, err := w.Store.History(t.Context(), b)
		ok(t, err)
		contains(t, history[len(history)-2].Reason, "going live", "10 rows")
	})
}

func TestDeadlineThatTheProviderMeetsCostsHalf(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "anthropic", plainRows(10), script())
	w.run(echoJob + "deadline: 6h")
	w.checkCompleted()
	equal(t, "live calls", w.liveCalls(), 1)
}

func TestDeadlineKeepsToTheBudget(t *testing.T) {
	t.Parallel()
	w := paused(t, "openai")
	w.run(batchJob + "deadline: 1s\nglobal_budget: {model_calls: 8}")
	equal(t, "pause", w.batch().Pause.Code, job.PausedBudget)
	equal(t, "calls billed", len(w.server.Bill().Charges), 8)
	w.checkBooks()
}

func TestDeadlineOutOfReachIsSaidAtOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "openai", plainRows(1000), script())
	w.configure("model: m, limits: {requests_per_minute: 6}")
	p, err := w.preflight(batchJob + "deadline: 1h")
	ok(t, err)
	contains(t, strings.Trim(fmt.Sprint(p.Warnings), "[]"), "the deadline may be missed")
	w.launch(batchJob + "deadline: 1h")
	wait := w.start()
	eventually(t, "it has gone live", func() bool { return strings.Contains(w.said(), "going live") })
	w.apply(lifecycle.Change{Action: job.Pause})
	wait()
	contains(t, w.said(), "the deadline will probably be missed", "2h 46m")
	equal(t, "submissions", w.server.Bill().Submissions, 0)
}

func TestDeadlineGivenAgainStaysWhereItWas(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "openai", plainRows(3), script())
	given := time.Now().Add(-5 * time.Hour).Truncate(time.Second)
	w.launch(echoJob + "deadline: 6h (" + given.Add(6*time.Hour).UTC().Format(time.RFC3339) + ")")
	revision := w.batch().Revision
	w.launch(echoJob + "deadline: 6h")
	equal(t, "deadline", w.batch().Settings.Due().Sub(given), 6*time.Hour)
	equal(t, "revision", w.batch().Revision, revision)

	_, err := w.Lifecycle.Apply(t.Context(), batchID, lifecycle.Change{Action: job.Configure, Settings: job.Settings{Deadline: new("2020-01-01 09:00")}})
	contains(t, err.Error(), "has passed")
	w.launch(echoJob + "deadline: none")
	equal(t, "lifted", w.batch().Settings.Due().IsZero(), true)
}

// The amounts are worked out from list prices, apart from the catalog, for a row
// with 10,000 input tokens, of which 6,000 are read from the cache, and 500
// output tokens, of which 400 are reasoning.
func TestBillFollowsPublishedRates(t *testing.T) {
	usage := model.Usage{InputTokens: 10_000, CacheReadTokens: 6000, OutputTokens: 500}
	for name, c := range map[string]struct {
		model   string
		written int64
		live    float64
	}{
		"openai":    {"gpt-4o-mini", 0, 4000*0.15e-6 + 6000*0.075e-6 + 500*0.6e-6},
		"anthropic": {"claude-haiku-4-5", 1000, 3000*1e-6 + 1000*1.25e-6 + 6000*0.1e-6 + 500*5e-6},
		"gemini":    {"gemini-2.5-flash", 0, 4000*0.3e-6 + 6000*0.03e-6 + 500*2.5e-6},
	} {
		t.Run(name, func(t *testing.T) {
			usage.CacheWriteTokens = c.written
			w := newWorld(t, name, plainRows(3), func(r fake.Request) fake.Answer {
				return fake.Answer{Text: echo(r.Prompt).Text, Usage: usage, Reasoning: 400}
			})
			for variable, value := range w.server.Env() {
				t.Setenv(variable, value)
			}
			b := w.run(batchJob + "model: " + name + "/" + c.model)
			equal(t, "billionths of a dollar for one row live and two at half price", b.Books.Used.Cost, int64(2*c.live*1e9+0.5))
			equal(t, "tokens from the cache", b.Books.Used.CacheRead, 18_000)
		})
	}
}
