package tranche_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"testing"

	"github.com/tranche/tranche"
)

func TestAStepsFaultFailsOnlyItsTaskAndDropsItsChanges(t *testing.T) {
	t.Parallel()
	faults := map[string]func(*step) error{
		"no luck":            func(*step) error { return errors.New("no luck") },
		"panic: oh":          func(*step) error { panic("oh") },
		"nil pointer":        func(*step) error { return (*tranche.Error)(nil) },
		"ended its":          func(*step) error { runtime.Goexit(); return nil },
		"context canceled":   func(*step) error { return context.Canceled },
		"a code of its own":  func(*step) error { return &tranche.Error{Code: "mine", Message: "a code of its own"} },
		`rewind to "b", whi`: func(*step) error { return tranche.RewindTo("b", "") },
		`rewind to "c", whi`: func(*step) error { return tranche.RewindTo("c", "") },
		`rewind to "?", whi`: func(*step) error { return tranche.RewindTo("?", "") },
		"over the limit":     func(s *step) error { return mark(strings.Repeat("x", 16<<20))(t.Context(), s) },
		"needs a folder":     func(s *step) error { return s.Git.CommitAll(context.Background(), "x") },
	}
	var logged bytes.Buffer
	c := configOf(t, pipelineOf(mark("a"), func(_ context.Context, s *step) error {
		if s.Record.Trail += "b"; s.ID == "fine" {
			return nil
		}
		return faults[s.ID](s)
	}, mark("c")))
	c.Logger = slog.New(slog.NewTextHandler(&logged, nil))
	b := open(t, c)
	for words := range faults {
		must(t, b.Add(t.Context(), card{ID: words}))
	}
	must(t, b.Add(t.Context(), card{ID: "fine"}))
	same(t, "the last task's trail", finish(t, b, "fine").Record.Trail, "abc")
	for words := range faults {
		task := taskOf(t, b, words)
		failedWith(t, task, "step_failed", words)
		same(t, words, []any{task.Record.Trail, task.CompletedSteps}, []any{"a", []string{"a"}})
	}
	same(t, "the failures reported", len(reportOf(t, b).Failures), 5)
	if !strings.Contains(logged.String(), "run_test.go") {
		t.Errorf("the log has no panic's stack:\n%s", &logged)
	}
}

func TestRewindsAreBoundedAndKeepTheRecord(t *testing.T) {
	t.Parallel()
	c := configOf(t, pipelineOf(mark("a"), func(_ context.Context, s *step) error {
		s.Record.Trail += "(" + s.LastError + ")"
		return nil
	}, func(_ context.Context, s *step) error {
		s.Record.Trail += "c"
		return fmt.Errorf("wrapped: %w", tranche.RewindTo("b", fmt.Sprint(s.Rewinds)))
	}))
	c.MaxRewinds = 2
	task := finish(t, open(t, c, "x"), "x")
	failedWith(t, task, "rewind_limit", `step "c": it still failed after 2 rewinds to "b": 2`)
	same(t, "the trail", task.Record.Trail, "a()c(0)c(1)")

	c.MaxRewinds = 0
	b := open(t, c)
	must(t, b.Retry(t.Context(), "x"))
	failedWith(t, finish(t, b, "x"), "rewind_limit", "after 10 rewinds")
}

func TestHooksAllRunAndARetryThenStartsOver(t *testing.T) {
	t.Parallel()
	mended := false
	p := pipelineOf(mark("a"), func(context.Context, *step) error {
		if mended {
			return nil
		}
		return errors.New("broken")
	})
	p.OnFailure("panics", func(context.Context, *step) error { panic("worse") })
	p.OnFailure("rewinds", func(context.Context, *step) error { return tranche.RewindTo("a", "") })
	p.OnFailure("notes", func(_ context.Context, s *step) error {
		s.Record.Note = s.Err.Error()
		return nil
	})
	b := open(t, configOf(t, p), "x", "y")
	task := finish(t, b, "x")
	failedWith(t, task, "step_failed", "broken")
	same(t, "the record", task.Record, card{ID: "x", Trail: "a", Note: `step "b": broken`})

	mended = true
	must(t, b.Retry(t.Context(), "x"))
	task = taskOf(t, b, "x")
	same(t, "the pending task", []any{task.Record, len(task.CompletedSteps), task.Err == nil}, []any{card{ID: "x"}, 0, true})
	same(t, "the record after a retry", finish(t, b, "x").Record, card{ID: "x", Trail: "a"})
	same(t, "the task that was not named", taskOf(t, b, "y").Status, tranche.Failed)
	refused(t, b.Retry(t.Context(), "x"), "only failed and cancelled items can be retried")
}

func TestAbortLetsTheStepFinishAndEndingTheContextDoesNot(t *testing.T) {
	t.Parallel()
	abortAndInterrupt(t, t.TempDir())
}

func abortAndInterrupt(t *testing.T, store string) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	runs := 0
	c := configOf(t, pipelineOf(
		func(ctx context.Context, s *step) error {
			refused(t, s.Batch.Run(ctx, nil), "is running already")
			refused(t, s.Batch.Retry(ctx, s.ID), "is running")
			s.Batch.Abort()
			s.Record.Trail += "a"
			return ctx.Err()
		},
		func(ctx context.Context, s *step) error {
			if runs++; runs == 1 {
				cancel()
				<-ctx.Done()
			}
			s.Record.Trail += fmt.Sprint(runs)
			return nil
		},
	))
	c.StorePath = store
	b := open(t, c, "x")
	stoppedBy(t, b.Run(ctx, nil), "interrupted")
	if err := b.Run(ctx, nil); !errors.Is(err, context.Canceled) {
		t.Fatalf("Run returned %v", err)
	}
	task := taskOf(t, b, "x")
	same(t, "the interrupted task", []any{task.Status, task.Record.Trail, task.CompletedSteps}, []any{tranche.Pending, "a", []string{"a"}})
	b.Abort()
	same(t, "the trail", finish(t, b, "x").Record.Trail, "a2")
}

func TestAPanicOfTheCallbackReachesTheCaller(t *testing.T) {
	t.Parallel()
	b := open(t, configOf(t, pipelineOf(mark("a"))), "x", "y")
	func() {
		defer func() { same(t, "the panic", recover(), any("mine")) }()
		_ = b.Run(t.Context(), func(tranche.Task[card]) { panic("mine") })
	}()
	same(t, "the second task", taskOf(t, b, "y").Status, tranche.Pending)
	same(t, "its trail", finish(t, b, "y").Record.Trail, "a")
}

func TestTasksCanBeAddedWhileTheBatchRuns(t *testing.T) {
	t.Parallel()
	addWhileRunning(t, t.TempDir())
}

func addWhileRunning(t *testing.T, store string) {
	c := configOf(t, pipelineOf(func(ctx context.Context, s *step) error {
		if len(s.ID) < 3 {
			return s.Batch.Add(ctx, card{ID: s.ID + "+"})
		}
		return nil
	}))
	c.StorePath = store
	b := open(t, c, "x")
	var finished []string
	must(t, b.Run(t.Context(), func(task tranche.Task[card]) {
		if finished = append(finished, task.ID); task.ID == "x++" {
			must(t, b.Add(t.Context(), card{ID: "last"}))
		}
	}))
	same(t, "the tasks", finished, []string{"x", "x+", "x++", "last"})
}
