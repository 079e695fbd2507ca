package tool

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/tools/process"
	"github.com/tranche/tranche/model"
)

func TestMain(m *testing.M) {
	process.Reexec()
	if os.Getenv(serveVariable) != "" {
		serveStdio()
		return
	}
	m.Run()
}

type args = map[string]any

// bench is a set of tools and the item they work for.
type bench struct {
	*testing.T
	set *Set
	env *Env
}

func newBench(t *testing.T, cfg *config.Config, scope Scope, funcs ...Func) bench {
	t.Helper()
	box := NewBox(cfg)
	t.Cleanup(box.Close)
	set, err := box.Set(t.Context(), scope, funcs...)
	ok(t, err)
	top := t.TempDir()
	env := &Env{Dir: filepath.Join(top, "work"), OutputDir: filepath.Join(top, "outputs")}
	ok(t, os.Mkdir(env.Dir, 0o755))
	return bench{t, set, env}
}

func fileBench(t *testing.T) bench {
	t.Helper()
	return newBench(t, &config.Config{}, Scope{Allowed: FileTools(), Access: Private})
}

func approving(names ...string) Scope { return Scope{Allowed: names, Approved: names, Access: Private} }

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func hasProblem(t *testing.T, err error, code problem.Code, words string) {
	t.Helper()
	if problem.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v (%s), want a %s error with %q", err, problem.CodeOf(err), code, words)
	}
}

func toolCall(name string, arguments args) model.ToolCall {
	encoded, _ := json.Marshal(arguments)
	return model.ToolCall{Name: name, Arguments: string(encoded)}
}

func (b bench) call(name string, arguments args) Result {
	return b.set.Run(b.Context(), b.env, toolCall(name, arguments))
}

func (b bench) gives(name string, arguments args, want string) {
	b.Helper()
	if got := b.call(name, arguments); got != (Result{Text: want}) {
		b.Errorf("%s%q gave %+v, want %q", name, arguments, got, want)
	}
}

func (b bench) fails(name string, arguments args, words string) {
	b.Helper()
	if got := b.call(name, arguments); !got.IsError || got.Refused || !strings.Contains(got.Text, words) {
		b.Errorf("%s%q gave %+v, want an error with %q", name, arguments, got, words)
	}
}

func (b bench) refuses(name string, arguments args, words string) {
	b.Helper()
	if got := b.call(name, arguments); !got.IsError || !got.Refused || !strings.Contains(got.Text, words) {
		b.Errorf("%s%q gave %+v, want a refusal with %q", name, arguments, got, words)
	}
}

func (b bench) path(name string) string { return filepath.Join(b.env.Dir, name) }

func (b bench) write(name, content string) {
	b.Helper()
	ok(b, os.MkdirAll(filepath.Dir(b.path(name)), 0o755))
	ok(b, os.WriteFile(b.path(name), []byte(content), 0o644))
}

func (b bench) link(name, target string) {
	b.Helper()
	ok(b, os.Symlink(target, b.path(name)))
}

func (b bench) holds(name, want string) {
	b.Helper()
	if got, err := os.ReadFile(b.path(name)); err != nil || string(got) != want {
		b.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func (b bench) lacks(name string) {
	b.Helper()
	if _, err := os.Lstat(b.path(name)); err == nil {
		b.Errorf("%s exists", name)
	}
}

func (b bench) offers(want string) {
	b.Helper()
	var names []string
	for _, definition := range b.set.Definitions() {
		names = append(names, definition.Name)
	}
	if got := strings.Join(names, " "); got != want {
		b.Errorf("the tools are %q, want %q", got, want)
	}
}
