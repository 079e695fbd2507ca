package docs

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/dev/testenv"
)

// patience bounds every wait. It only ends a test that has hung.
const patience = 90 * time.Second

// reader follows a page in an empty folder, with tranche installed and no key.
type reader struct {
	*testing.T
	dir string
	env []string
	// swaps pairs what a page says with what is typed in its place.
	swaps []string
}

func newReader(t *testing.T) *reader {
	provider, anthropic := newProviders(t)
	r := &reader{T: t, dir: t.TempDir()}
	r.env = []string{
		"PATH=" + filepath.Dir(testenv.Binary(t)) + string(os.PathListSeparator) + os.Getenv("PATH"), "HOME=" + t.TempDir(),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=Ada", "GIT_AUTHOR_EMAIL=ada@example.com", "GIT_COMMITTER_NAME=Ada", "GIT_COMMITTER_EMAIL=ada@example.com",
		"OPENAI_BASE_URL=" + provider + "/v1", "ANTHROPIC_BASE_URL=" + anthropic, "OLLAMA_HOST=" + provider,
		// A request meant for any other host lands at the provider, which fails the test.
		"HTTP_PROXY=" + provider, "HTTPS_PROXY=" + provider,
	}
	r.swaps = []string{
		"go run ./cmd/tranche", "tranche", "go install ./cmd/tranche", "tranche version",
		"anthropic/MODEL", "anthropic/claude-haiku-4-5", "openai/MODEL", "openai/gpt-5",
		"http://localhost:4318", provider,
	}
	return r
}

func (r *reader) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *reader) swapped(text string) string { return strings.NewReplacer(r.swaps...).Replace(text) }

func (r *reader) write(name, content string) {
	r.Helper()
	r.must(os.WriteFile(filepath.Join(r.dir, name), []byte(r.swapped(content)), 0o644))
}

func (r *reader) shell(script string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	r.Cleanup(cancel)
	command := exec.CommandContext(ctx, testenv.Program(r, "sh"), "-e", "-c", r.swapped(script))
	command.Dir, command.Env, command.WaitDelay = r.dir, r.env, time.Second
	return command
}

// run types a script, each command of which must succeed, and returns its standard output.
func (r *reader) run(script string) string {
	r.Helper()
	var stderr strings.Builder
	command := r.shell(script)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		r.Fatalf("%s\n%v\n%s%s", script, err, &stderr, output)
	}
	return string(output)
}

// hostReady matches what serve and worker say once they are at work.
var hostReady = map[string]*regexp.Regexp{
	"serve":  regexp.MustCompile(`Serving on http://(\S+)\n`),
	"worker": regexp.MustCompile(`joined the cluster`),
}

// host leaves a script that ends in tranche serve or tranche worker running, until stop.
func (r *reader) host(script, kind string) (stop func()) {
	r.Helper()
	line := "exec tranche " + kind
	if kind == "serve" {
		line += " --addr 127.0.0.1:0"
	}
	log, err := os.Create(filepath.Join(r.TempDir(), "log"))
	r.must(err)
	defer log.Close()
	command := r.shell(strings.Replace(script, "tranche "+kind, line, 1))
	command.Stdout, command.Stderr = log, log
	r.must(command.Start())
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()

	var ready []string
	for ready == nil {
		select {
		case err := <-ended:
			r.Fatalf("%s\nended early: %v\n%s", script, err, read(r.T, log.Name()))
		case <-time.After(10 * time.Millisecond):
			ready = hostReady[kind].FindStringSubmatch(read(r.T, log.Name()))
		}
	}
	if kind == "serve" {
		r.swaps = append(r.swaps, "127.0.0.1:8372", ready[1])
	}
	return func() {
		r.must(command.Process.Signal(syscall.SIGTERM))
		if err := <-ended; err != nil {
			r.Errorf("%s\n%v\n%s", script, err, read(r.T, log.Name()))
		}
	}
}
