package delivery_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tranche/tranche/internal/control/batches"
	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/model"
)

const batchJob = echoJob + "delivery: batch\n"

// inOrder makes the first row the one that is tried live.
const inOrder = "concurrency: 1\n"

func everyProvider(t *testing.T, test func(t *testing.T, name string)) {
	t.Parallel()
	together(t, fake.Providers(), test)
}

func TestRowsEndRightDespiteFaultsExpiryAndAFullQueue(t *testing.T) {
	everyProvider(t, func(t *testing.T, name string) {
		w := newWorld(t, name, plainRows(24, "sloppy a", "sloppy b", "hopeless", "long", "huge", "flaky"), script())
		w.server.Set(func(s *fake.Settings) { s.Expire, s.Queue, s.LateQueueFull, s.Looks = 1, 20, name == "azure", 0 })
		w.run(batchJob + inOrder)
		w.checkCompleted()
		equal(t, "live calls", w.liveCalls(), w.trials())
		equal(t, "uploads left", w.server.Bill().Uploads, 0)
		equal(t, "failed rows", w.batch().Counts.Failed, 3)
	})
}

func TestSmallBatchIsOneSubmissionWhoseAnswersAreReused(t *testing.T) {
	everyProvider(t, func(t *testing.T, name string) {
		w := newWorld(t, name, plainRows(30, "sloppy"), script())
		w.run(batchJob + inOrder)
		w.checkCompleted()
		equal(t, "submissions, with one for the retry", w.server.Bill().Submissions, 2)
		p, err := w.preflight(batchJob + "batch_id: other")
		ok(t, err)
		equal(t, "rows to reuse", p.Reuse.Reused, 31)
	})
}

// narrowed is a model whose batch API has lower limits.
type narrowed struct {
	model.Model
	batchapi.API
	limits batchapi.Limits
}

func (n narrowed) BatchAPI() batchapi.API  { return n }
func (n narrowed) Limits() batchapi.Limits { return n.limits }

func TestSubmissionsKeepToTheProvidersSize(t *testing.T) {
	t.Parallel()
	// A line has a little over 10,000 bytes.
	limits := map[string]batchapi.Limits{"calls": {Requests: 4, Bytes: 1 << 30}, "bytes": {Requests: 100, Bytes: 50_000}}
	together(t, []string{"calls", "bytes"}, func(t *testing.T, by string) {
		w := newWorld(t, "openai", plainRows(19), script())
		resolve := w.Resolve
		w.Resolve = func(name string) (*config.Target, error) {
			target, err := resolve(name)
			if err != nil {
				return nil, err
			}
			whole, err := target.Open(t.Context())
			api, _ := batchapi.Of(whole)
			target.Open = func(context.Context) (model.Model, error) { return narrowed{whole, api, limits[by]}, nil }
			return target, err
		}
		w.hold(true)
		w.launch(batchJob + "system_prompt: " + strings.Repeat("x", 10_000))
		wait := w.start()
		w.awaitSubmitted()
		open, err := w.Batches.Submissions(t.Context(), batchID)
		ok(t, err)
		equal(t, "the largest submission", slices.MaxFunc(open, func(a, b batches.Submission) int { return int(a.Calls - b.Calls) }).Calls, 4)
		w.hold(false)
		wait()
		w.checkCompleted()
	})
}

func TestRowsGoLiveUntilOneIsValid(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "openai", append([]string{"long a", "huge"}, plainRows(5)...), script())
	w.run(batchJob + inOrder)
	w.checkCompleted()
	equal(t, "live calls", w.liveCalls(), 2)
}

func TestMistakeShowsLiveBeforeAnythingIsSubmitted(t *testing.T) {
	t.Parallel()
	for code, answer := range map[string]fake.Answer{
		job.PausedAuth: {Status: 401, Text: "bad key"}, job.PausedFailureRate: {Text: "{", Truncated: true},
	} {
		w := newWorld(t, "anthropic", plainRows(50), func(fake.Request) fake.Answer { return answer })
		b := w.run(batchJob)
		equal(t, "pause", b.Pause.Code, code)
		equal(t, "submissions", w.server.Bill().Submissions, 0)
		w.checkBooks()
	}
}

func TestRowThatIsNeverAnsweredFailsButAnOutageFailsNone(t *testing.T) {
	t.Parallel()
	together(t, []string{"openai", "anthropic"}, func(t *testing.T, name string) {
		rest, outage := script(), 3*9
		w := newWorld(t, name, plainRows(5, "cursed a", "cursed b", "cursed c", "cursed d"), func(r fake.Request) fake.Answer {
			if r.Batched && outage >= 8 {
				outage--
				return fake.Answer{Status: 500, Text: "down"}
			}
			return rest(r)
		})
		w.server.Set(func(s *fake.Settings) { s.Looks = 0 })
		w.run(batchJob + inOrder)
		w.checkCompleted()
		item, err := w.Store.Item(t.Context(), w.batch(), 9)
		ok(t, err)
		contains(t, item.Fault.Message, "submitted 7 times")
	})
}

func TestAccountFaultInResultsPausesAndFailsNoRow(t *testing.T) {
	everyProvider(t, func(t *testing.T, name string) {
		var mended atomic.Bool
		answered := 0
		w := newWorld(t, name, plainRows(12), func(r fake.Request) fake.Answer {
			if answered++; answered > 5 && !mended.Load() {
				return fake.Answer{Status: 401, Text: "the key was revoked"}
			}
			return echo(r.Prompt)
		})
		b := w.run(batchJob)
		equal(t, "pause", b.Pause.Code, job.PausedAuth)
		equal(t, "counts", b.Counts, job.Counts{Total: 12, Succeeded: 5, Pending: 7})
		mended.Store(true)
		w.run(batchJob)
		w.checkCompleted()
	})
}

// Every call to the batch API breaks once in each way, before it takes effect and after.
func TestBrokenConnectionsLoseNothing(t *testing.T) {
	everyProvider(t, func(t *testing.T, name string) {
		together(t, []string{"dropped", "unavailable"}, func(t *testing.T, how string) {
			w := newWorld(t, name, plainRows(10), script())
			hook := once(map[string]fake.Action{"dropped": fake.Drop, "unavailable": fake.Fail}[how])
			w.server.Set(func(s *fake.Settings) { s.Hook = hook })
			w.run(batchJob)
			w.checkCompleted()
			equal(t, "submissions", w.server.Bill().Submissions, 1)
		})
	})
}

func once(action fake.Action) fake.Hook {
	met := make(chan map[string]bool, 1)
	met <- map[string]bool{}
	return func(_ context.Context, stage fake.Stage, done bool) fake.Action {
		seen, key := <-met, fmt.Sprint(stage, done)
		defer func() { seen[key] = true; met <- seen }()
		if seen[key] || stage == fake.Live {
			return fake.Proceed
		}
		return action
	}
}

func TestQueueThatOthersFillIsWaitedOut(t *testing.T) {
	everyProvider(t, func(t *testing.T, name string) {
		w := newWorld(t, name, plainRows(12), script())
		w.server.Set(func(s *fake.Settings) { s.Queue, s.Looks = 50, 0 })
		w.server.AddForeign(50)
		w.launch(batchJob)
		wait := w.start()
		eventually(t, "the queue is found full", func() bool { return strings.Contains(w.said(), "queue is full") })
		w.server.Set(func(s *fake.Settings) { s.Queue = 100 })
		wait()
		w.checkCompleted()
	})
}

func TestBudgetHoldsAcrossSubmissions(t *testing.T) {
	everyProvider(t, func(t *testing.T, name string) {
		costly := func(r fake.Request) fake.Answer {
			answer := echo(r.Prompt)
			answer.Usage = model.Usage{InputTokens: 100, OutputTokens: 20_000}
			return answer
		}
		w := newWorld(t, name, plainRows(20), costly)
		w.server.Set(func(s *fake.Settings) { s.Looks = 0 })
		// A call reserves a little over $0.20 and takes $0.10, or twice that live.
		b := w.run(batchJob + "max_output_tokens: 40000\nglobal_budget: {cost_usd: 1}")
		equal(t, "pause", b.Pause.Code, job.PausedBudget)
		equal(t, "rows done", b.Counts.Succeeded, int64(8-w.trials()))
		equal(t, "rows paid for", int(b.Counts.Succeeded), len(w.server.Bill().Charges))
		if bill := w.server.Bill(); bill.Cost(rates) > price.Dollar || bill.Submissions < 3 {
			t.Errorf("%d submissions cost %s", bill.Submissions, bill.Cost(rates))
		}
		w.checkBooks()
		w.run(batchJob + "global_budget: {cost_usd: 5}")
		w.checkCompleted()
	})
}

func TestAgentsAndPipelinesTakeARoundForEachCall(t *testing.T) {
	everyProvider(t, func(t *testing.T, name string) {
		w := newWorld(t, name, plainRows(4), func(r fake.Request) fake.Answer {
			switch path := strings.TrimPrefix(r.Prompt, "read "); {
			case path == r.Prompt:
				return fake.Answer{Text: strings.ToUpper(r.Prompt)}
			case r.Turns == 1:
				return fake.Answer{Calls: []model.ToolCall{{ID: "call_1", Name: "read_file", Arguments: fmt.Sprintf(`{"path":%q}`, path)}}}
			case strings.Contains(r.Raw, "inside "+path):
				return echo("inside " + path)
			}
			return echo("the tool's result is missing")
		})
		ok(t, os.Mkdir(filepath.Join(w.dir, "files"), 0o700))
		for _, row := range plainRows(4) {
			w.write("files/"+row, "inside "+row)
		}
		w.server.Set(func(s *fake.Settings) { s.Looks = 0 })
		b := w.run(`delivery: batch
workspace: {source_root: files, init_mode: copy}
steps:
  - {name: read, prompt_template: 'read %{text}', allowed_tools: [read_file], output_schema: echo}
  - {name: shout, prompt_template: '%{echo}', save_as: loud}`)
		for item, err := range w.Store.Items(t.Context(), b, ledger.Filter{}) {
			ok(t, err)
			equal(t, "output", string(item.Output), fmt.Sprintf(`{"echo":"inside row %d","loud":"INSIDE ROW %[1]d"}`, item.Number))
		}
		equal(t, "calls", b.Books.Used.Calls, 12)
		equal(t, "live calls", w.liveCalls(), 3*w.trials())
		w.checkBooks()
	})
}

func TestPilotRunsLiveAndForecastsHalfPrice(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "openai", plainRows(40), func(r fake.Request) fake.Answer {
		return fake.Answer{Text: echo(r.Prompt).Text, Usage: model.Usage{InputTokens: 500, OutputTokens: 100}}
	})
	p, err := w.preflightPilot(batchJob, 10)
	ok(t, err)
	_, err = w.Preflight.Launch(t.Context(), p)
	ok(t, err)
	equal(t, "pause", w.start()().Pause.Code, job.PausedPilot)
	equal(t, "live calls", w.liveCalls(), 10)
	// A live call costs $0.002.
	for delivery, want := range map[string]float64{"batch": 0.05, "live": 0.08} {
		p, err = w.preflight(echoJob + "delivery: " + delivery)
		ok(t, err)
		equal(t, "forecast for "+delivery, p.Forecast.CostUSD.Expected, want)
	}
	equal(t, "cost", price.USD(w.run(batchJob).Books.Used.Cost).Dollars(), 0.05)
	w.checkCompleted()
}

func BenchmarkDelivery(b *testing.B) {
	const rows = 20_000
	for b.Loop() {
		w := newWorld(b, "anthropic", plainRows(rows), script())
		equal(b, "rows done", w.run(batchJob).Counts.Succeeded, rows)
		b.ReportMetric(float64(w.server.Bill().Submissions), "submissions")
	}
	b.ReportMetric(float64(rows*b.N)/b.Elapsed().Seconds(), "rows/s")
}
