//go:build unix

package delivery_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/spec/job"
)

var runLine = []string{"run", "rows.csv", "-p", "%{text}", "--schema", "echo", "-m", "p", "--batch-id", batchID, "--delivery", "batch", "-o", "out.jsonl"}

// program is one run of the real binary.
type program struct {
	*exec.Cmd
	output bytes.Buffer
}

func (w *world) spawn(args ...string) *program {
	binary := testenv.Binary(w)
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	w.Cleanup(cancel)
	p := &program{Cmd: exec.CommandContext(ctx, binary, append(args, "--config", "tranche.yaml")...)}
	p.Dir, p.Env, p.Stdout, p.Stderr = w.dir, []string{"HOME=" + w.dir, keyVariable + "=" + fake.Key, "GORACE=halt_on_error=1"}, &p.output, &p.output
	ok(w, p.Start())
	return p
}

// end returns the exit status, which is -1 after a kill.
func (p *program) end() int {
	_ = p.Wait() // Its status says it all.
	return p.ProcessState.ExitCode()
}

// tranche runs a command, which must end with this status, and returns what it wrote.
func (w *world) tranche(status int, args ...string) string {
	w.Helper()
	p := w.spawn(args...)
	if got := p.end(); got != status {
		w.Fatalf("%v ended with %d, not %d:\n%s", args, got, status, &p.output)
	}
	return p.output.String()
}

// killAt runs a command and kills it at its first call of a stage, before or after that takes effect.
func (w *world) killAt(stage fake.Stage, after bool, args ...string) {
	w.Helper()
	victim := make(chan *program, 1)
	var struck atomic.Bool
	w.server.Set(func(s *fake.Settings) {
		s.Hook = func(_ context.Context, at fake.Stage, done bool) fake.Action {
			if at != stage || done != after || struck.Swap(true) {
				return fake.Proceed
			}
			_ = (<-victim).Process.Kill() // The status below shows whether it died.
			return fake.Drop
		}
	})
	p := w.spawn(args...)
	victim <- p
	if status := p.end(); status != -1 || !struck.Load() {
		w.Fatalf("it ended with %d before it could be killed at %s:\n%s", status, stage, &p.output)
	}
}

// One batch is killed at each stage in turn, so that most kills also meet the recovery from another.
func TestKillAtEveryStage(t *testing.T) {
	everyProvider(t, func(t *testing.T, name string) {
		w := newWorld(t, name, plainRows(16, "sloppy", "long", "huge", "flaky"), script())
		w.server.Set(func(s *fake.Settings) { s.Expire, s.Looks = 1, 3 })
		for range 3 {
			w.server.AddForeign(2)
		}
		line := append(runLine, "-c", "1")
		for _, stage := range []fake.Stage{
			fake.Live, fake.Upload, fake.Create, fake.List, fake.Poll, fake.Results, fake.File,
		} {
			if stage == fake.Live && name == "azure" || name == "anthropic" && (stage == fake.Upload || stage == fake.File) {
				continue
			}
			w.killAt(stage, false, line...)
			w.killAt(stage, true, line...)
		}
		w.tranche(1, line...)
		equal(t, "state", w.batch().State, job.Completed)
		equal(t, "unconfirmed calls, which are the live ones that were killed", int(w.batch().Books.Unconfirmed.Calls), 2*w.trials())
		w.checkRows()
		w.checkBooks()
		w.checkBatchedBill()
		exported, err := os.ReadFile(filepath.Join(w.dir, "out.jsonl"))
		ok(t, err)
		equal(t, "rows exported as succeeded", bytes.Count(exported, []byte(`"state":"succeeded"`)), 18)
	})
}

// checkBatchedBill checks that the ledger lacks nothing of the bill but the one live call whose reply a kill cut off.
func (w *world) checkBatchedBill() {
	bill := w.server.Bill()
	bill.Charges = bill.Charges[w.trials():]
	equal(w, "cost", w.batch().Books.Used.Cost, int64(bill.Cost(w.rates)))
}

func TestKillWhileCancelling(t *testing.T) {
	everyProvider(t, func(t *testing.T, name string) {
		w := paused(t, name)
		for _, stage := range []fake.Stage{fake.Cancel, fake.Poll, fake.Results} {
			w.killAt(stage, false, "cancel", batchID)
			w.killAt(stage, true, "cancel", batchID, "--wait")
		}
		w.tranche(0, "cancel", batchID, "--wait")
		done := int64(5 + w.trials())
		equal(t, "counts", w.batch().Counts, job.Counts{Total: done + 5, Succeeded: done, Cancelled: 5})
		w.checkRows()
		w.checkBooks()
		w.tranche(4, "cancel", batchID)
		w.tranche(0, "delete", batchID, "--yes")
	})
}

// These kills fall between calls to the provider: while calls are parked, gathered or settled.
// TRANCHE_TEST_KILLS sets how many there are.
func TestKillAtAnyMoment(t *testing.T) {
	kills, err := strconv.Atoi(os.Getenv("TRANCHE_TEST_KILLS"))
	if err != nil {
		kills = 4
	}
	everyProvider(t, func(t *testing.T, name string) {
		w := newWorld(t, name, plainRows(150*kills), script())
		w.server.Set(func(s *fake.Settings) { s.Expire, s.Looks, s.Queue = kills/4, 0, 1200 })
		random := rand.New(rand.NewPCG(uint64(kills), 1))
		for range kills {
			w.killOnProgress(time.Duration(random.IntN(20)) * time.Millisecond)
		}
		w.tranche(0, runLine...)
		w.checkRows()
		w.checkBooks()
	})
}

// killOnProgress kills a run a little after it has first changed the number of waiting rows.
func (w *world) killOnProgress(delay time.Duration) {
	waiting := func() int64 {
		if b, err := w.Store.Batch(w.Context(), batchID); err == nil {
			return b.Counts.Waiting
		}
		return 0
	}
	before, p := waiting(), w.spawn(runLine...)
	var ended atomic.Bool
	var running sync.WaitGroup
	running.Go(func() { ended.Store(p.end() >= -1) })
	eventually(w, "the run gets on", func() bool { return ended.Load() || waiting() != before })
	time.Sleep(delay)
	_ = p.Process.Kill() // It may have finished.
	running.Wait()
}

func TestCommandsSayWhatTheProviderHolds(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "anthropic", plainRows(11), script())
	w.hold(true)
	p := w.spawn(append(runLine, "--deadline", "6h")...)
	w.awaitSubmitted()
	time.Sleep(500 * time.Millisecond)
	ok(t, p.Process.Signal(os.Interrupt))
	equal(t, "status", p.end(), 130)
	contains(t, p.output.String(), "at half price, after one row live", "Deadline", "10 calls in batch_", "goes on with these, and bills them", "To go on")
	t.Log(&p.output)
	equal(t, "calls at the provider", w.server.Bill().Waiting, 10)
	contains(t, w.tranche(4, "delete", batchID, "--yes"), "cancel b --wait")

	w.server.Set(func(s *fake.Settings) {
		s.Hook = func(context.Context, fake.Stage, bool) fake.Action { return fake.Fail }
	})
	contains(t, w.tranche(0, "cancel", batchID), "is cancelled", "not answering", "cancel b --wait")
	w.server.Set(func(s *fake.Settings) { s.Hook = nil })
	contains(t, w.tranche(0, "cancel", batchID, "--wait", "--json"), `"succeeded": 6`, `"cancelled": 5`)
	w.checkBooks()

	for deadline, want := range map[string]string{"soon": "is not a deadline", "2020-01-01T09:00": "has passed"} {
		contains(t, w.tranche(2, "run", "rows.csv", "-p", "{text}", "-m", "p", "--deadline", deadline), want)
	}
}
