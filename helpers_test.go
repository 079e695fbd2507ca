package tranche_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/modeltest"
)

type card struct {
	ID    string            `json:"id"`
	Trail string            `json:"trail,omitempty"`
	Note  string            `json:"note,omitempty"`
	Tags  map[string]string `json:"tags,omitempty"`
	Score int
}

type (
	step     = tranche.Step[card]
	stepFunc = func(context.Context, *step) error
)

// mark is a step that adds a letter to the record's trail.
func mark(letter string) stepFunc {
	return func(_ context.Context, s *step) error {
		s.Record.Trail += letter
		return nil
	}
}

// pipelineOf names its steps a, b, c and so on.
func pipelineOf(steps ...stepFunc) *tranche.Pipeline[card] {
	var p tranche.Pipeline[card]
	for i, run := range steps {
		p.Step(string(rune('a'+i)), run)
	}
	return &p
}

func configOf(t *testing.T, p *tranche.Pipeline[card]) tranche.Config[card] {
	return tranche.Config[card]{Name: "cards", Pipeline: p, RecordID: func(c card) string { return c.ID }, StorePath: t.TempDir(), Concurrency: 1}
}

// open returns a batch with a task for each id.
func open(t *testing.T, c tranche.Config[card], ids ...string) *tranche.Batch[card] {
	t.Helper()
	b, err := tranche.Open(t.Context(), c)
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	for _, id := range ids {
		must(t, b.Add(t.Context(), card{ID: id}))
	}
	return b
}

// finish runs the batch to its end, and returns one task.
func finish[R any](t *testing.T, b *tranche.Batch[R], id string) tranche.Task[R] {
	t.Helper()
	must(t, b.Run(t.Context(), nil))
	return taskOf(t, b, id)
}

func taskOf[R any](t *testing.T, b *tranche.Batch[R], id string) tranche.Task[R] {
	t.Helper()
	task, err := b.Task(t.Context(), id)
	must(t, err)
	return task
}

func reportOf(t *testing.T, b *tranche.Batch[card]) tranche.Report {
	t.Helper()
	report, err := b.Report(t.Context())
	must(t, err)
	return report
}

// answering is a model that replies with text made from the first message.
func answering(reply func(question string) string) *modeltest.Model {
	return modeltest.New(func(_ context.Context, request *model.Request) (*model.Response, error) {
		return modeltest.Text(reply(request.Messages[0].Text)), nil
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func refused(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

func failedWith[R any](t *testing.T, task tranche.Task[R], code, words string) {
	t.Helper()
	if why, _ := errors.AsType[*tranche.Error](task.Err); task.Status != tranche.Failed || why.Code != code || !strings.Contains(why.Message, words) {
		t.Errorf("task %s is %s with %#v, want it failed with %s and %q", task.ID, task.Status, task.Err, code, words)
	}
}

func stoppedBy(t *testing.T, err error, code string) {
	t.Helper()
	if why, _ := errors.AsType[*tranche.Error](err); !errors.Is(err, tranche.ErrStopped) || why.Code != code {
		t.Fatalf("Run returned %v, want it stopped by %s", err, code)
	}
}

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	output, err := tranche.Workspace{Dir: dir}.Run(t.Context(), "git", args...)
	must(t, err)
	return strings.TrimSpace(output)
}

// newRepo has one commit on main, with the file app/base.txt.
func newRepo(t *testing.T) string {
	t.Helper()
	testenv.Program(t, "git")
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "app"), 0o755))
	must(t, os.WriteFile(filepath.Join(dir, "app", "base.txt"), []byte("base\n"), 0o644))
	git(t, dir, "init", "--initial-branch=main")
	git(t, dir, "config", "user.name", "Ada")
	git(t, dir, "config", "user.email", "ada@example.com")
	git(t, dir, "add", ".")
	git(t, dir, "commit", "--no-gpg-sign", "--message=Begin")
	return dir
}
