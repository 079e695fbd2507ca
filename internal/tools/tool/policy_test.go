package tool

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/model"
)

func declaring() *config.Config {
	return &config.Config{
		Tools:      map[string]config.Command{"lint": {Command: []string{"true"}}},
		MCPServers: map[string]config.MCPServer{"docs": {Command: []string{"false"}}},
	}
}

func TestApproval(t *testing.T) {
	for _, c := range []struct {
		tool                   string
		access                 Access
		named, approved, write bool
	}{
		{"read_file", Shared, false, true, false},
		{"save_output", NoWorkspace, false, true, false},
		{"remember", Shared, false, true, false},
		{"write_file", Private, false, true, true},
		{"write_file", Shared, false, false, false},
		{"edit_file", Shared, true, true, true},
		{"shell", Private, false, false, false},
		{"shell", Shared, true, true, true},
		{"shell", NoWorkspace, true, true, false},
		{"lint", Private, false, false, false},
		{"lint", Shared, true, true, true},
		{"docs", Private, false, false, false},
		{"docs.search", Shared, true, true, true},
	} {
		scope := Scope{Allowed: []string{c.tool}, Access: c.access, NoSandbox: true}
		if c.named {
			scope.Approved = scope.Allowed
		}
		got, err := Review(declaring(), scope)
		ok(t, err)
		if len(got) != 1 || got[0].Approved != c.approved || strings.Contains(got[0].Scope, "--approve "+c.tool) == c.approved {
			t.Errorf("%+v: got %+v", c, got)
		}
		if WritesWorkspace(declaring(), scope) != c.write {
			t.Errorf("%+v: wrong about writing", c)
		}
	}
}

func TestScopesThatCannotWork(t *testing.T) {
	cfg := declaring()
	cfg.Tools["grep"] = cfg.Tools["lint"]
	for words, scope := range map[string]Scope{
		`did you mean "read_file"?`:    {Allowed: []string{"read_fil"}},
		"approved_tools: unknown tool": {Approved: []string{"shel"}},
		"needs a workspace":            {Allowed: []string{"read_file"}},
		"more than one tool":           {Allowed: []string{"grep"}, Access: Shared},
	} {
		_, err := Review(cfg, scope)
		hasProblem(t, err, problem.InvalidJob, words)
	}
}

func TestOnlyAllowedAndApprovedToolsRun(t *testing.T) {
	b := newBench(t, declaring(), Scope{Allowed: []string{"write_file", "read_file", "lint"}, Approved: []string{"shell"}, Access: Shared})
	b.offers("lint read_file write_file")
	b.refuses("write_file", args{"path": "made", "content": ""}, "not approved")
	b.refuses("lint", args{}, "not approved")
	b.refuses("shell", args{"command": "touch made"}, `no tool "shell"`)
	b.lacks("made")
	if b.set.Writes("write_file") || b.set.Writes("read_file") || !fileBench(t).set.Writes("write_file") {
		t.Error("only an approved write_file writes")
	}
}

func TestBadArgumentsGoBackToTheModel(t *testing.T) {
	b := fileBench(t)
	for _, arguments := range []string{"", "{", "null", "[]", `{"path":1}`, `{"path":"a","more":1}`, `{"path":"a","offset":-1}`, `{"path":"a","offset":1e30}`} {
		got := b.set.Run(t.Context(), b.env, model.ToolCall{Name: "read_file", Arguments: arguments})
		if !got.IsError || !strings.HasPrefix(got.Text, "Error: bad arguments: ") || strings.Contains(got.Text, "answer") {
			t.Errorf("%s gave %+v", arguments, got)
		}
	}
}

type notes map[string]string

func (n notes) Remember(_ context.Context, key, value string) error {
	n[key] = value
	return nil
}

func (n notes) Recall(_ context.Context, key string) (string, bool, error) {
	value, found := n[key]
	return value, found, nil
}

func TestMemoryAndStatus(t *testing.T) {
	b := newBench(t, declaring(), approving("remember", "recall", "git_status"))
	b.env.Memory = notes{}
	b.gives("recall", args{"key": "k"}, `Nothing is remembered under "k".`)
	b.gives("remember", args{"key": "k", "value": "v"}, "Remembered.")
	b.fails("remember", args{"key": "k", "value": strings.Repeat("v", maxOutput+1)}, "at most 16,000 bytes")
	b.fails("remember", args{"key": "", "value": "v"}, "a key must")
	b.gives("recall", args{"key": "k"}, "v")
	b.fails("git_status", args{}, "not a git checkout")
	b.env.Status = func(context.Context) (string, error) { return "", nil }
	b.gives("git_status", args{}, "No changes.")
}

func TestToolsWrittenInGo(t *testing.T) {
	define := func(name string, run func() (string, error)) Func {
		return Func{Tool: model.Tool{Name: name}, Run: func(context.Context, *Env, json.RawMessage) (string, error) { return run() }}
	}
	long := define("long", func() (string, error) { return "start\x00" + strings.Repeat("世", 99999) + "end", nil })
	b := newBench(t, declaring(), Scope{Allowed: []string{"long"}}, long,
		define("panics", func() (string, error) { panic("boom") }),
		define("errs", func() (string, error) { return "so far", errors.New("broke") }))
	b.fails("panics", args{}, "panics panicked: boom")
	b.fails("errs", args{}, "Error: broke\nso far")
	got := b.call("long", args{}).Text
	if len(got) > maxOutput+400 || !utf8.ValidString(got) || !strings.HasPrefix(got, "start\uFFFD") || !strings.HasSuffix(got, "end") || !strings.Contains(got, "bytes cut") {
		t.Errorf("long output became %d bytes: %.40q", len(got), got)
	}
	for words, funcs := range map[string][]Func{"two tools": {long, long}, "start with a letter": {define("a b", nil)}} {
		_, err := NewBox(declaring()).Set(t.Context(), Scope{}, funcs...)
		hasProblem(t, err, problem.InvalidJob, words)
	}
}
