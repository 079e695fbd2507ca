//go:build unix

package tool

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/tools/process"
)

func shellBench(t *testing.T, sandboxed bool) bench {
	t.Helper()
	if err := process.CheckSandbox(); sandboxed && err != nil {
		testenv.Lacks(t, err.Error())
	}
	scope := approving("shell")
	scope.NoSandbox = !sandboxed
	return newBench(t, &config.Config{}, scope)
}

func eachShell(t *testing.T, test func(b bench, sandboxed bool)) {
	t.Run("sandboxed", func(t *testing.T) { test(shellBench(t, true), true) })
	t.Run("unconfined", func(t *testing.T) { test(shellBench(t, false), false) })
}

func script(command string) args { return args{"command": command} }

func TestShellRunsInTheWorkspaceWithoutKeys(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "secret")
	eachShell(t, func(b bench, _ bool) {
		b.env.Vars = map[string]string{"WORKER": "7"}
		b.gives("shell", script(`echo "$WORKER,$OPENAI_API_KEY" | tee made; echo err >&2`), "7,\nerr\n")
		b.holds("made", "7,\n")
		b.fails("shell", script("echo why; exit 3"), "Error: exit status 3\nwhy")
		b.env.Dir = ""
		b.gives("shell", script("touch made; ls"), "made\n")
		b.gives("shell", script("ls"), "(no output)")
	})
}

func TestOnlyTheSandboxRefusesFilesOutside(t *testing.T) {
	eachShell(t, func(b bench, sandboxed bool) {
		b.write("../outside", "outside-text")
		b.link("link", b.path("../outside"))
		for _, path := range []string{"../outside", b.path("../outside"), "link"} {
			if got := b.call("shell", script("cat "+path)); got.IsError != sandboxed || (got.Text == "outside-text") == sandboxed {
				b.Errorf("reading %s gave %+v", path, got)
			}
		}
		b.call("shell", script("echo changed > ../outside"))
		b.holds("../outside", map[bool]string{true: "outside-text", false: "changed\n"}[sandboxed])
	})
}

func TestTheSandboxHidesWhatFileToolsDo(t *testing.T) {
	b := shellBench(t, true)
	b.env.Hidden = []string{b.path("store")}
	b.write(".env", "secret")
	b.write("store/db", "secret")
	if got := b.call("shell", script("cat .env store/db; echo x > store/db")); strings.Contains(got.Text, "secret") {
		t.Errorf("got %+v", got)
	}
	b.holds("store/db", "secret")
}

func TestOnlyTheSandboxRefusesAConnection(t *testing.T) {
	testenv.Program(t, "bash")
	eachShell(t, func(b bench, sandboxed bool) {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		ok(b, err)
		defer listener.Close()
		got := b.call("shell", script(fmt.Sprintf("bash -c 'echo started; echo hello > /dev/tcp/127.0.0.1/%d'", listener.Addr().(*net.TCPAddr).Port)))
		ok(b, listener.SetDeadline(time.Now().Add(200*time.Millisecond)))
		connection, err := listener.Accept()
		if err == nil {
			connection.Close()
		}
		if !strings.Contains(got.Text, "started") || got.IsError != sandboxed || (err == nil) == sandboxed {
			b.Errorf("the command gave %+v, and the listener %v", got, err)
		}
	})
}

// lifeline makes the pipe "alive". Opening it waits for a writer, and reading it
// ends when the last writer has gone.
func lifeline(b bench, opened func()) (wait func()) {
	ok(b, syscall.Mkfifo(b.path("alive"), 0o600))
	ended := make(chan error, 1)
	go func() {
		pipe, err := os.Open(b.path("alive"))
		if opened(); err == nil {
			defer pipe.Close()
			_, err = io.Copy(io.Discard, pipe)
		}
		ended <- err
	}()
	return func() {
		select {
		case err := <-ended:
			ok(b, err)
		case <-time.After(20 * time.Second):
			b.Error("a child outlived its command")
		}
	}
}

const stubborn = `trap '' TERM; echo started; (sleep 60 & sleep 60) > alive & wait`

func TestEndingTheItemEndsTheShellsChildren(t *testing.T) {
	eachShell(t, func(b bench, _ bool) {
		ctx, cancel := context.WithCancel(b.Context())
		defer lifeline(b, cancel)()
		if got := b.set.Run(ctx, b.env, toolCall("shell", script(stubborn))); !got.IsError {
			b.Errorf("got %+v", got)
		}
	})
}

func TestATimeoutEndsACommandsChildren(t *testing.T) {
	t.Parallel()
	eachShell(t, func(b bench, sandboxed bool) {
		slow := config.Command{Command: []string{"sh", "-c", stubborn}, TimeoutSeconds: 1, Sandbox: sandboxed}
		b = newBench(b.T, &config.Config{Tools: map[string]config.Command{"slow": slow}}, approving("slow"))
		defer lifeline(b, func() {})()
		b.fails("slow", args{}, "timed out and was ended\nstarted")
	})
}

func declare(words ...string) *config.Config {
	parameters := json.RawMessage(`{"type":"object","properties":{"text":{"type":"string"},"n":{"type":"integer"}},"required":["text"]}`)
	return &config.Config{Tools: map[string]config.Command{"own": {Command: words, Parameters: parameters, Env: map[string]string{"OWN": "1"}}}}
}

func TestADeclaredCommandsArgumentsStayText(t *testing.T) {
	b := newBench(t, declare("printf", "<%s>", "{text}", "--n={n}", "{other}"), approving("own"))
	const text = "$(touch made); `touch made` * {n} 'a b'"
	b.gives("own", args{"text": text, "n": 12}, "<"+text+"><--n=12><{other}>")
	b.gives("own", args{"text": "", "n": nil}, "<><{other}>")
	b.refuses("own", args{"text": "--help"}, "dash")
	b.fails("own", args{"n": 1}, "bad arguments")
	b.lacks("made")
	newBench(t, declare("printf", "<%s>", "--", "{text}"), approving("own")).gives("own", args{"text": "-x"}, "<--><-x>")
	newBench(t, declare("sh", "-c", `echo $OWN "$1"; cat`, "sh", "{text}"), approving("own")).gives("own", args{"text": "a"}, "1 a\n"+`{"text":"a"}`)
}

func TestAMissingProgramIsNamedBeforeAnyCall(t *testing.T) {
	for _, program := range []string{"no-such-program", filepath.Join(t.TempDir(), "gone")} {
		_, err := NewBox(declare(program)).Set(t.Context(), approving("own"))
		hasProblem(t, err, problem.InvalidConfig, program+", which this machine lacks")
	}
	// An item may yet write this one.
	newBench(t, declare("./no-such-program"), approving("own")).fails("own", args{"text": ""}, "no-such-program")
}

func TestACommandMayNotRunAModelsText(t *testing.T) {
	for _, words := range [][]string{
		{"{text}"}, {"sh", "-c", "wc {text}"}, {"env", "/bin/bash", "-ec", "{text}"}, {"sh", "-c", "--", "wc {text}"},
		{"bash", "-c", "-o", "pipefail", "wc {text}"}, {"bash", "-Eeuo", "pipefail", "-c", "wc {text}"},
		{"busybox", "ash", "-c", "wc {text}"}, {"CMD.exe", "/c", "type", "{text}"}, {"powershell", "Get-Item", "{text}"},
		{"pwsh", "-File", "{text}"}, {"pwsh", "-Command", "Get-Item", "-File", "a", "{text}"},
	} {
		_, err := Review(declare(words...), approving("own"))
		hasProblem(t, err, problem.InvalidJob, "placeholder")
	}
	for _, words := range [][]string{{"sh", "count.sh", "-c", "{text}"}, {"pwsh", "-NoProfile", "-File", "count.ps1", "{text}"}, {"go", "run", "./cmd", "{text}"}} {
		_, err := Review(declare(words...), approving("own"))
		ok(t, err)
	}
}
