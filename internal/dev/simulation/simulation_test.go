// Package simulation runs the real host, engine, gate and ledger on a fake
// clock, through faults drawn from a seed, and judges the five promises against
// the books of a fake provider.
//
// A seed fixes the job and its faults but not the order of goroutines, so a
// failing one may need -count to fail again.
package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/ledger"
)

// seedsVariable holds a number of seeds, as in 10000, or a range, as in 17-17.
const seedsVariable = "TRANCHE_TEST_SEEDS"

func TestPromises(t *testing.T) {
	from, to, isRange := strings.Cut(cmp.Or(os.Getenv(seedsVariable), "100"), "-")
	if !isRange {
		from, to = "1", from
	}
	first, firstErr := strconv.ParseUint(from, 10, 64)
	last, lastErr := strconv.ParseUint(to, 10, 64)
	if err := cmp.Or(firstErr, lastErr); err != nil {
		t.Fatalf("%s: %v", seedsVariable, err)
	}
	counts := &census{seen: map[string]int{}}
	for seed := first; seed <= last; seed++ {
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { simulate(t, seed, counts) })
		}) {
			t.Errorf("seed %d failed; run it again with: %s=%[1]d-%[1]d go test ./internal/dev/simulation", seed, seedsVariable)
		}
	}
	t.Logf("seeds %d to %d:\n%s", first, last, counts)
}

// census counts what happened, over all seeds.
type census struct {
	mu   sync.Mutex
	seen map[string]int
}

func (c *census) add(what string, n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seen[what] += n
}

func (c *census) String() string {
	var table strings.Builder
	for _, what := range slices.Sorted(maps.Keys(c.seen)) {
		fmt.Fprintf(&table, "%9d  %s\n", c.seen[what], what)
	}
	return table.String()
}

// world is one seed's store, provider, hosts and user.
type world struct {
	t      *testing.T
	seed   uint64
	counts *census
	// dice is the user's. The provider draws from its own, for each call.
	dice   dice
	folder string
	began  time.Time

	job      scenario
	provider *provider
	store    *ledger.Store
	batch    *ledger.Batch
	machines []*machine
	// idle is signalled whenever a host has stopped executing.
	idle chan struct{}

	mu     sync.Mutex
	upsets []upset
	redos  []redo
	story  []string
}

func simulate(t *testing.T, seed uint64, counts *census) {
	w := &world{t: t, seed: seed, counts: counts, dice: newDice(seed, 0), folder: testenv.MemoryFolder(t), began: time.Now(), idle: make(chan struct{}, 1)}
	w.job = drawScenario(seed, w.dice)
	w.provider = newProvider(w)
	w.createBatch()
	defer w.store.Close()
	defer func() {
		if t.Failed() {
			t.Logf("%s\n%s", w.job, strings.Join(w.story, "\n"))
		}
	}()
	counts.add("job: "+string(w.job.shape), 1)
	counts.add("rows", len(w.job.texts))

	stopMachines := w.startMachines()
	w.disturb()
	w.seeThrough()
	stopMachines()
	w.judge()
}

// note counts an event, and adds it to the story that a failing seed prints.
func (w *world) note(what string, details ...any) {
	w.counts.add(what, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.story = append(w.story, fmt.Sprintf("%14s  %s %s", time.Since(w.began), what, fmt.Sprint(details...)))
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Errorf("the simulation cannot go on: %v", err)
		panic(fmt.Sprintf("seed %d: %v", w.seed, err))
	}
}

// sleep waits for about d, until an instant that is the actor's own. The fake
// clock stands still while anyone works, so actors never contend for the
// database's lock, whose retries would need the clock to move.
func sleep(d time.Duration, actor int) {
	time.Sleep(time.Until(time.Now().Add(d).Truncate(time.Microsecond).Add(time.Microsecond + time.Duration(actor+1))))
}

type dice struct{ *rand.Rand }

func newDice(seed, stream uint64) dice {
	return dice{rand.New(rand.NewPCG(seed*0x9e3779b97f4a7c15, stream*0xbf58476d1ce4e5b9+1))}
}

func (d dice) chance(percent float64) bool { return d.Float64()*100 < percent }

func (d dice) millis(least, most int) time.Duration {
	return time.Duration(least+d.IntN(most-least+1)) * time.Millisecond
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }
