//go:build linux

package e2e

import (
	"bytes"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/tranche/tranche/internal/dev/testenv"
)

// process is one run of a program. It is killed, if need be, when its test ends.
type process struct {
	u              *user
	command        *exec.Cmd
	stdout, stderr transcript
	ended          chan struct{}
}

// transcript may be read while it is being written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

func (u *user) program(name string, args ...string) *exec.Cmd {
	command := exec.Command(name, args...)
	command.Dir, command.Env, command.WaitDelay = u.dir, u.env, 5*time.Second
	return command
}

func (u *user) tranche(args ...string) *exec.Cmd { return u.program(testenv.Binary(u), args...) }

// shell runs a line in which tranche is the program under test, and "$@" is args.
func (u *user) shell(line string, args ...string) *exec.Cmd {
	return u.program("sh", slices.Concat([]string{"-c", `tranche() { "$0" "$@"; }; ` + line, testenv.Binary(u)}, args)...)
}

func (u *user) launch(command *exec.Cmd) *process {
	u.Helper()
	p := &process{u: u, command: command, ended: make(chan struct{})}
	if command.Stdout == nil {
		command.Stdout = &p.stdout
	}
	if command.Stderr == nil {
		command.Stderr = &p.stderr
	}
	u.must(command.Start())
	go func() {
		_ = command.Wait() // The status is in ProcessState.
		close(p.ended)
	}()
	u.Cleanup(func() { p.kill() })
	return p
}

func (u *user) start(args ...string) *process {
	u.Helper()
	return u.launch(u.tranche(args...))
}

// run runs tranche to its end, which must be the status given.
func (u *user) run(status int, args ...string) *process {
	u.Helper()
	return u.start(args...).wait(status)
}

// json runs tranche with --json, and returns the one value that it must print.
func (u *user) json(status int, args ...string) document {
	u.Helper()
	return u.run(status, append(slices.Clone(args), "--json")...).json()
}

// end waits for the process and returns its status, which is -1 if a signal ended it.
func (p *process) end() int {
	p.u.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.signal(syscall.SIGQUIT) // It prints its goroutines.
		time.Sleep(time.Second)
		p.u.Fatalf("%q has hung:\n%.20000s", p.command.Args[1:], &p.stderr)
	}
	return p.command.ProcessState.ExitCode()
}

func (p *process) wait(status int) *process {
	p.u.Helper()
	if got := p.end(); got != status {
		p.u.Fatalf("%.100q ended with %d, want %d:\n%.3000s\n%.1500s", p.command.Args[1:], got, status, &p.stderr, &p.stdout)
	}
	return p
}

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

func (p *process) signal(signal syscall.Signal) {
	_ = p.command.Process.Signal(signal) // It may have ended.
}

// kill is kill -9. It says whether that is what ended the process.
func (p *process) kill() bool {
	p.signal(syscall.SIGKILL)
	<-p.ended
	return p.command.ProcessState.ExitCode() == -1
}

func (p *process) json() document {
	p.u.Helper()
	return p.u.document(p.stdout.String())
}

// says checks standard error.
func (p *process) says(parts ...string) *process {
	p.u.Helper()
	contains(p.u, p.stderr.String(), parts...)
	return p
}

// prints checks standard output.
func (p *process) prints(parts ...string) *process {
	p.u.Helper()
	contains(p.u, p.stdout.String(), parts...)
	return p
}

// until waits for something that must happen while the process runs.
func (p *process) until(what string, done func() bool) {
	p.u.Helper()
	p.u.until(what, func() bool {
		alive := p.running()
		if done() {
			return true
		}
		if !alive {
			p.u.Fatalf("the process ended before %s:\n%.3000s", what, &p.stderr)
		}
		return false
	})
}

func (p *process) untilSays(part string) {
	p.u.Helper()
	p.until("it says "+part, func() bool { return strings.Contains(p.stderr.String(), part) })
}

// untilHeld waits until the provider is holding n calls.
func (p *process) untilHeld(n int) {
	p.u.Helper()
	p.until("calls are held", func() bool { return p.u.provider.holding() >= n })
}

// follow types the command that the process advised, the first with a certain part.
func (p *process) follow(part string, status int) *process {
	p.u.Helper()
	for line := range strings.Lines(p.stderr.String() + p.stdout.String()) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "tranche ") && strings.Contains(line, part) {
			return p.u.launch(p.u.shell(line)).wait(status)
		}
	}
	p.u.Fatalf("no command with %q was advised:\n%s", part, &p.stderr)
	return nil
}
