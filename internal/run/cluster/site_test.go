//go:build unix

package cluster_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
)

// site is a store, a provider and a folder, with the processes that use them. Its batch is called b.
type site struct {
	testing.TB
	*provider
	dir, store string
	// env and flags are given to every process.
	env, flags []string
	ledger     *ledger.Store
}

func newSite(t testing.TB, store string, answer func(call) message) *site {
	return &site{TB: t, provider: newProvider(t, answer), dir: t.TempDir(), store: store}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, not %v", what, got, want)
	}
}

func await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain for " + what)
		}
	}
}

// command runs on a machine of the given name, with a key of that name.
func (s *site) command(machine string, args ...string) *exec.Cmd {
	command := exec.Command(testenv.Binary(s), append(args, s.flags...)...)
	command.Dir = s.dir
	command.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(s.dir, "homes", machine), "TRANCHE_MACHINE=" + machine, "TRANCHE_STORE=" + s.store,
		"OPENAI_BASE_URL=" + s.url, "OPENAI_API_KEY=key-of-" + machine, "GORACE=halt_on_error=1",
	}, s.env...)
	return command
}

// run runs a command on the machine "home", and returns its standard output.
func (s *site) run(args ...string) []byte {
	s.Helper()
	return s.output(s.command("home", args...))
}

func (s *site) output(command *exec.Cmd) []byte {
	s.Helper()
	said := &bytes.Buffer{}
	command.Stderr = said
	output, err := command.Output()
	if err != nil {
		s.Fatalf("%s: %v\n%s%s", command, err, output, said)
	}
	return output
}

func (s *site) decode(into any, args ...string) {
	s.Helper()
	must(s, json.Unmarshal(s.run(append(args, "--json")...), into))
}

func (s *site) write(name, content string) {
	s.Helper()
	must(s, os.MkdirAll(filepath.Dir(filepath.Join(s.dir, name)), 0o755))
	must(s, os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o644))
}

// create makes the batch over rows that are called row1, row2 and so on. more is added to its job file.
func (s *site) create(rows int, more string) {
	s.Helper()
	var table strings.Builder
	for n := range rows {
		fmt.Fprintf(&table, `{"text":"row%d","picture":"pictures/%d.png"}`+"\n", n+1, n%2)
	}
	s.write("rows.jsonl", table.String())
	if !strings.Contains(more, "model:") {
		more += "\nmodel: openai/m"
	}
	if !strings.Contains(more, "steps:") {
		more += "\nprompt_template: '{text}'"
	}
	s.write("job.yaml", "batch_id: b\ndataset: rows.jsonl\n"+more)
	s.run("create", "job.yaml")
}

// worker starts one that ends with the test. Elements of more are flags, or else variables.
func (s *site) worker(machine string, more ...string) *exec.Cmd {
	command, log := s.command(machine, "worker"), &bytes.Buffer{}
	for _, word := range more {
		if strings.HasPrefix(word, "--") {
			command.Args = append(command.Args, word)
		} else {
			command.Env = append(command.Env, word)
		}
	}
	command.Stderr, command.WaitDelay = log, time.Second
	must(s, command.Start())
	s.Cleanup(func() {
		kill(command)
		// The other workers would finish the batch of one that the race detector has ended.
		if strings.Contains(log.String(), "DATA RACE") {
			s.Errorf("worker %s met a data race", machine)
		}
		if s.Failed() {
			s.Logf("worker %s:\n%s", machine, log)
		}
	})
	return command
}

// shortenLeases is for a test that waits for one to end. The others keep the usual, which a busy machine does not miss.
func shortenLeases(t testing.TB, store string) {
	conn, err := pgx.Connect(t.Context(), store)
	must(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), "ALTER DATABASE "+conn.Config().Database+" SET tranche.lease = '4 seconds'")
	must(t, err)
}

func kill(command *exec.Cmd) {
	_ = command.Process.Kill()
	_ = command.Wait()
}

// open looks into the store without the cost of a process.
func (s *site) open() *ledger.Store {
	s.Helper()
	if s.ledger == nil {
		store, err := ledger.Open(s.Context(), s.store)
		must(s, err)
		s.Cleanup(func() { store.Close() })
		s.ledger = store
	}
	return s.ledger
}

func (s *site) batch() *ledger.Batch {
	s.Helper()
	b, err := s.open().Batch(s.Context(), "b")
	must(s, err)
	return b
}

func (s *site) awaitWorkers(count int) {
	s.Helper()
	await(s, fmt.Sprint(count, " workers"), func() bool {
		workers, err := s.open().Workers(s.Context())
		return err == nil && len(workers) == count
	})
}

func (s *site) awaitState(state job.State) (b *ledger.Batch) {
	s.Helper()
	await(s, "the batch to be "+string(state), func() bool {
		b = s.batch()
		return b.State == state && b.Books.Live.Calls == 0
	})
	return b
}

// answers checks that the store is sound and that each row has its own answer, and returns who asked for each.
func (s *site) answers() (askedBy map[string]string) {
	s.Helper()
	faults, err := s.open().Check(s.Context())
	must(s, err)
	expect(s, "what check found", strings.Join(faults, "; "), "")
	askedBy = map[string]string{}
	for item, err := range s.open().Items(s.Context(), s.batch(), ledger.Filter{}) {
		must(s, err)
		row, worker, _ := strings.Cut(strings.Trim(string(item.Output), `"`), " by ")
		if item.State != job.ItemSucceeded || row != fmt.Sprint("row", item.Number) {
			s.Fatalf("row %d is %s with %s (%v)", item.Number, item.State, item.Output, item.Fault)
		}
		askedBy[row] = worker
	}
	return askedBy
}
