//go:build unix

package process

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/dev/testenv"
)

func TestMain(m *testing.M) {
	Reexec()
	if script := os.Getenv("PROCESS_TEST_SCRIPT"); script != "" {
		_, _ = Run(context.Background(), sh("", script))
		return
	}
	os.Exit(m.Run())
}

func sh(dir, script string) Command {
	return Command{Args: []string{"sh", "-c", script}, Dir: dir, Env: BareEnv(nil)}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRun(t *testing.T) {
	c := sh(t.TempDir(), `cat; printf 'bad\377' >&2; exit 3`)
	c.Stdin = []byte("in")
	got, err := Run(t.Context(), c)
	must(t, err)
	if got.ExitCode != 3 || got.Stdout != "in" || got.StdoutCut || !strings.Contains(got.Combined, "bad\uFFFD") {
		t.Errorf("got %+v", got)
	}
	if got, _ := Run(t.Context(), sh("", "kill -9 $$")); got.ExitCode != 137 {
		t.Errorf("after a signal: %+v", got)
	}
	if _, err := Run(t.Context(), Command{Args: []string{"no-such-program"}}); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("a missing program: %v", err)
	}
	if got, _ := Run(t.Context(), Command{Args: []string{"env"}}); got.Stdout != "" {
		t.Errorf("an empty environment held %q", got.Stdout)
	}
}

func TestLongOutputAndUnreadInput(t *testing.T) {
	c := sh("", "printf start; head -c 1000000 /dev/zero; printf ended >&2")
	c.MaxOutput, c.MergeStderr, c.Stdin = 10, true, make([]byte, 1<<20)
	got, err := Run(t.Context(), c)
	must(t, err)
	if got.Combined != "start\n[... 1,000,000 bytes cut ...]\nended" || !got.StdoutCut || len(got.Stdout) != 10 {
		t.Errorf("got %+v", got)
	}
}

// witness makes a FIFO named "alive" for a child to hold. The function returned
// waits for the child to open it, calls end, and waits for the child to be gone.
func witness(t *testing.T) (dir string, outlives func(end func()) bool) {
	dir = t.TempDir()
	must(t, syscall.Mkfifo(filepath.Join(dir, "alive"), 0o600))
	return dir, func(end func()) bool {
		fifo, err := os.Open(filepath.Join(dir, "alive"))
		must(t, err)
		defer fifo.Close()
		end()
		gone := make(chan bool)
		go func() { _, _ = io.ReadAll(fifo); close(gone) }()
		select {
		case <-gone:
			return false
		case <-time.After(15 * time.Second):
			return true
		}
	}
}

func TestChildrenEnd(t *testing.T) {
	const child = `sh -c 'trap "" TERM; exec sleep 30 3>alive' & `
	t.Run("with the program", func(t *testing.T) {
		dir, outlives := witness(t)
		go func() { _, _ = Run(t.Context(), sh(dir, child+"until test -e stop; do sleep 0.01; done")) }()
		if outlives(func() { must(t, os.WriteFile(filepath.Join(dir, "stop"), nil, 0o600)) }) {
			t.Error("the child lives")
		}
	})
	for _, prefix := range []string{"env", "timeout 30", "setsid"} {
		t.Run("with the context, under "+prefix, func(t *testing.T) {
			testenv.Program(t, strings.Fields(prefix)[0])
			dir, outlives := witness(t)
			ctx, cancel := context.WithCancel(t.Context())
			ended := make(chan error)
			go func() { _, err := Run(ctx, sh(dir, prefix+" "+child+"wait")); ended <- err }()
			if outlives(cancel) {
				t.Error("the child lives")
			}
			if err := <-ended; !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
		})
	}
	t.Run("with the caller", func(t *testing.T) {
		dir, outlives := witness(t)
		self, err := os.Executable()
		must(t, err)
		caller := exec.Command(self)
		caller.Dir, caller.Env = dir, append(os.Environ(), "PROCESS_TEST_SCRIPT=sleep 0.1; "+child+"wait")
		must(t, caller.Start())
		if outlives(func() { must(t, caller.Process.Kill()); _ = caller.Wait() }) {
			t.Error("the child lives")
		}
	})
}

func TestEnvironments(t *testing.T) {
	t.Setenv("SECRET", "s")
	t.Setenv("PLAIN", "p")
	t.Setenv("HUGE", "inherited")
	extra := map[string]string{"A": "1", "NUL": "a\x00b", "HUGE": strings.Repeat("x", 1<<20), "B=C": "2"}
	for want, env := range map[string][]string{"A=1": BareEnv(extra), "PLAIN=p A=1": EnvWithout([]string{"SECRET"}, extra)} {
		env = slices.DeleteFunc(env, func(entry string) bool { return !named(entry, "SECRET", "PLAIN", "A", "B", "NUL", "HUGE") })
		if got := strings.Join(env, " "); got != want {
			t.Errorf("got %.80q, want %q", got, want)
		}
	}
}

func BenchmarkRun(b *testing.B) {
	for b.Loop() {
		if _, err := Run(b.Context(), sh("", ":")); err != nil {
			b.Fatal(err)
		}
	}
}
