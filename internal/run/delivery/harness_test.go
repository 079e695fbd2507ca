package delivery_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/control"
	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/control/preflight"
	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/run/host"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
)

const (
	keyVariable = "DELIVERY_TEST_KEY"
	batchID     = "b"
	echoJob     = "prompt_template: '%{text}'\noutput_schema: echo\n"
	// patience only keeps a broken test from hanging.
	patience = 3 * time.Minute
)

var rates = &price.Rates{Input: 2 * price.Dollar, Output: 10 * price.Dollar, CacheRead: 2 * price.Dollar, CacheWrite: 2 * price.Dollar}

func TestMain(m *testing.M) {
	// The tests mostly wait, so more run at once than there are processors.
	if err := errors.Join(os.Setenv(keyVariable, fake.Key), flag.Set("test.parallel", "8")); err != nil {
		panic(err)
	}
	m.Run()
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
}

// together runs subtests at once, however few the processors, since they mostly wait.
func together(t *testing.T, names []string, test func(t *testing.T, name string)) {
	var running sync.WaitGroup
	for _, name := range names {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(t, name) }) })
	}
	running.Wait()
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for since := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(since) > patience {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

// script answers as a row's first word says, and otherwise echoes the row.
func script() func(fake.Request) fake.Answer {
	seen := map[string]int{}
	return func(r fake.Request) fake.Answer {
		seen[r.Prompt]++
		switch word, _, _ := strings.Cut(r.Prompt, " "); {
		case word == "sloppy" && r.Turns == 1, word == "hopeless":
			return fake.Answer{Text: "not JSON"}
		case word == "long":
			return fake.Answer{Text: `{"ec`, Truncated: true}
		case word == "huge":
			return fake.Answer{Status: 400, Text: "prompt is too long: the input token count exceeds the maximum context length"}
		case word == "flaky" && seen[r.Prompt] == 1, word == "cursed":
			return fake.Answer{Status: 500, Text: "internal error"}
		}
		return echo(r.Prompt)
	}
}

func echo(text string) fake.Answer {
	return fake.Answer{Text: fmt.Sprintf(`{"echo":%q}`, text)}
}

// plainRows are n rows that are simply echoed, and then any others.
func plainRows(n int, others ...string) (rows []string) {
	for i := range n {
		rows = append(rows, fmt.Sprint("row ", i+1))
	}
	return append(rows, others...)
}

// world is a folder with a table, a store and a profile that leads to a fake provider.
type world struct {
	testing.TB
	*control.Services
	provider, dir string
	server        *fake.Server
	rates         *price.Rates

	mu    sync.Mutex
	heard map[string]bool
}

func newWorld(t testing.TB, name string, rows []string, answer func(fake.Request) fake.Answer) *world {
	w := &world{TB: t, provider: name, dir: t.TempDir(), server: fake.New(t, name, answer), rates: rates, heard: map[string]bool{}}
	w.write("rows.csv", "text\n"+strings.Join(rows, "\n")+"\n")
	w.configure("model: m, price: {input: 2, output: 10}")
	return w
}

func (w *world) write(name, content string) {
	ok(w, os.WriteFile(filepath.Join(w.dir, name), []byte(content), 0o600))
}

// configure writes the profile p, and opens the store under it.
func (w *world) configure(fields string) {
	w.write("tranche.yaml", fmt.Sprintf("outputs: {root: out}\nprofiles:\n  p: {provider: %s, base_url: %q, api_key_env: %s, %s}\n", w.provider, w.server.URL, keyVariable, fields))
	cfg, err := config.Load(filepath.Join(w.dir, "tranche.yaml"))
	ok(w, err)
	services, err := control.Open(w.Context(), filepath.Join(w.dir, ".tranche"), cfg, provider.NewResolver(cfg))
	ok(w, err)
	w.Services = services
	w.Cleanup(func() { ok(w, services.Close()) })
}

func (w *world) Waiting(reason string) { w.Warn(reason) }

func (w *world) Warn(message string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.heard[message] = true
}

func (w *world) said() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(slices.Sorted(maps.Keys(w.heard)), "\n")
}

func (w *world) preflight(fields string) (*preflight.Preflight, error) {
	return w.preflightPilot(fields, 0)
}

func (w *world) preflightPilot(fields string, rows int) (*preflight.Preflight, error) {
	if !strings.Contains(fields, "batch_id:") {
		fields += "\nbatch_id: " + batchID
	}
	if !strings.Contains(fields, "model:") {
		fields += "\nmodel: p"
	}
	j, err := job.Parse("job.yaml", []byte("dataset: rows.csv\n"+fields), w.dir)
	if err != nil {
		return nil, err
	}
	return w.Preflight.Check(w.Context(), preflight.Request{Job: j, WorkDir: w.dir, Pilot: rows})
}

func (w *world) launch(fields string) {
	w.Helper()
	p, err := w.preflight(fields)
	ok(w, err)
	_, err = w.Preflight.Launch(w.Context(), p)
	ok(w, err)
}

func (w *world) host() *host.Host { return host.New(w.Store, w.Config, w.Resolve, false) }

// start executes the batch in the background. wait returns it once its host has let go.
func (w *world) start() (wait func() *ledger.Batch) {
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	var err error
	var running sync.WaitGroup
	running.Go(func() { err = w.host().Execute(ctx, batchID, w) })
	w.Cleanup(running.Wait)
	return func() *ledger.Batch {
		w.Helper()
		defer cancel()
		running.Wait()
		if err != nil || ctx.Err() != nil {
			w.Fatalf("the host ended with %v (%v) at %+v, having said:\n%s", err, ctx.Err(), w.batch().Counts, w.said())
		}
		return w.batch()
	}
}

func (w *world) run(fields string) *ledger.Batch {
	w.Helper()
	w.launch(fields)
	return w.start()()
}

func (w *world) apply(change lifecycle.Change) {
	w.Helper()
	_, err := w.Lifecycle.Apply(w.Context(), batchID, change)
	ok(w, err)
}

func (w *world) batch() *ledger.Batch {
	w.Helper()
	b, err := w.Store.Batch(w.Context(), batchID)
	ok(w, err)
	return b
}

func (w *world) hold(held bool) { w.server.Set(func(s *fake.Settings) { s.Hold = held }) }

// awaitSubmitted returns once every unfinished row is known to be with the provider.
func (w *world) awaitSubmitted() {
	w.Helper()
	eventually(w, "all rows are submitted", func() bool {
		open, _ := w.Batches.Submissions(w.Context(), batchID) // The batch may not exist yet.
		var calls int64
		for _, sub := range open {
			if sub.ID != "" {
				calls += sub.Calls
			}
		}
		return calls > 0 && calls == w.batch().Counts.Unfinished()
	})
}

// liveCalls counts the calls that the provider billed at full price.
func (w *world) liveCalls() int {
	return len(slices.DeleteFunc(w.server.Bill().Charges, func(c fake.Charge) bool { return c.Batched }))
}

// trials is how many rows go live ahead of the others.
func (w *world) trials() int {
	if w.provider == "azure" {
		return 0
	}
	return 1
}

// checkRows checks that each row of the echo job ended as its script says, and was paid for no more often.
func (w *world) checkRows() {
	w.Helper()
	paid := map[string]int{}
	for _, charge := range w.server.Bill().Charges {
		paid[charge.Prompt]++
	}
	b := w.batch()
	lost := int(b.Books.Unconfirmed.Calls)
	for item, err := range w.Store.Items(w.Context(), b, ledger.Filter{}) {
		ok(w, err)
		text := strings.TrimSuffix(strings.TrimPrefix(string(item.Data), `{"text":"`), `"}`)
		type ending struct {
			result   string
			attempts int64
			paid     int
		}
		word, _, _ := strings.Cut(text, " ")
		want, special := map[string]ending{
			"sloppy": {echo(text).Text, 2, 2}, "hopeless": {job.InvalidJSON, 3, 3}, "long": {job.Truncated, 1, 1},
			"huge": {job.TooLarge, 1, 0}, "cursed": {job.ProviderError, 1, 0},
		}[word]
		got := ending{string(item.Output), item.Attempts, paid[text]}
		switch {
		case item.State == job.ItemCancelled && b.State == job.Cancelled:
			want = ending{}
		case item.Fault != nil:
			got.result = item.Fault.Code
		case !special:
			want = ending{echo(text).Text, 1, 1}
		}
		if got.paid > want.paid && lost > 0 {
			got.paid, lost = got.paid-1, lost-1
		}
		equal(w, text, got, want)
	}
}

// checkBooks checks that the ledger is sound, holds nothing open, and shows the provider's own bill.
func (w *world) checkBooks() {
	w.Helper()
	faults, err := w.Upkeep.Check(w.Context())
	ok(w, err)
	equal(w, "faults of the store", strings.Join(faults, "\n"), "")
	b, bill := w.batch(), w.server.Bill()
	open, err := w.Store.Submissions(w.Context(), b)
	ok(w, err)
	equal(w, "open submissions, parked calls and calls at the provider", [3]int{len(open), int(b.Books.Parked.Calls), bill.Waiting}, [3]int{})
	billed, used := ledger.Tally{Cost: int64(bill.Cost(w.rates)), Calls: int64(len(bill.Charges))}, b.Books.Used
	for _, charge := range bill.Charges {
		billed.Input, billed.Output = billed.Input+charge.Usage.InputTokens, billed.Output+charge.Usage.OutputTokens
	}
	// Only a live call can be lost in flight.
	if lost := b.Books.Unconfirmed; lost.Calls > 0 {
		if lost.Calls > int64(w.liveCalls()) && billed.Calls > used.Calls || billed.Cost < used.Cost || billed.Cost > used.Cost+lost.Cost {
			w.Errorf("the provider billed %+v, and the ledger has %+v with %+v unconfirmed", billed, used, lost)
		}
		return
	}
	equal(w, "the ledger's bill", ledger.Tally{Cost: used.Cost, Calls: used.Calls, Input: used.Input, Output: used.Output}, billed)
}

// checkCompleted checks all that should hold of an echo job that met no lost call.
func (w *world) checkCompleted() {
	w.Helper()
	b := w.batch()
	if b.State != job.Completed {
		w.Fatalf("the batch is %s (%+v) at %+v", b.State, b.Pause, b.Counts)
	}
	equal(w, "unconfirmed calls", b.Books.Unconfirmed.Calls, 0)
	w.checkRows()
	w.checkBooks()
}
