package tranche_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/modeltest"
)

func TestOpenRefusesAFaultyProgramAndCreatesNothing(t *testing.T) {
	t.Parallel()
	type config = tranche.Config[card]
	agent := func(prompt tranche.Prompt) func(*config) {
		return func(c *config) { c.Pipeline.Agent("ask", prompt) }
	}
	for words, spoil := range map[string]func(*config){
		"Config.Name is missing":                func(c *config) { c.Name = "" },
		"cannot name a batch":                   func(c *config) { c.Name = "a/b" },
		"Config.RecordID is missing":            func(c *config) { c.RecordID = nil },
		"has no steps":                          func(c *config) { c.Pipeline = nil },
		`two steps are named "a"`:               func(c *config) { c.Pipeline.OnFailure("a", mark("")) },
		"step 2 has no name":                    func(c *config) { c.Pipeline.Step(" ", mark("")) },
		`step "b" has a nil function`:           func(c *config) { c.Pipeline.AgentFunc("b", nil) },
		"both a Workspace and a Repo":           func(c *config) { c.Workspace, c.Repo = &tranche.Workspace{}, &tranche.Repo{} },
		"both a Store and a StorePath":          func(c *config) { c.Store = &tranche.Store{} },
		"concurrency: must be from 1":           func(c *config) { c.Concurrency = -1 },
		"Config.Budget: ":                       func(c *config) { c.Budget.USD = math.NaN() },
		"Config.TaskBudget: ":                   func(c *config) { c.TaskBudget.Calls = -1 },
		"wrap the model in tranche.WithPrice":   func(c *config) { c.StoreBudget.USD = 1 },
		`model "strong": it is nil`:             func(c *config) { c.Models = map[string]model.Model{"strong": nil} },
		"is not a number of dollars":            func(c *config) { c.Model = tranche.WithPrice(c.Model, tranche.Price{Input: -1}) },
		"set Config.Model":                      func(c *config) { c.Model = nil; c.Pipeline.Agent("ask", tranche.Prompt{Text: "Hi"}) },
		`no model "strong" in Config.Models`:    agent(tranche.Prompt{Text: "Hi", Model: "strong"}),
		"if it comes from LoadPrompts":          agent(tranche.Prompt{}),
		"a Template or a Text, and not both":    agent(tranche.Prompt{Text: "Hi", Template: "{id}"}),
		"{trial}":                               agent(tranche.Prompt{Template: "Follow {trial}"}),
		`no field "notes" to save the answer`:   agent(tranche.Prompt{Text: "Hi", Schema: "notes"}),
		`no field "reply" to save the answer`:   agent(tranche.Prompt{Text: "Hi", SaveAs: "reply"}),
		"the schema has no fields to save":      agent(tranche.Prompt{Text: "Hi", Schema: tranche.SchemaOf[[]int]()}),
		`unknown tool "read_fil"; did you mean`: agent(tranche.Prompt{Text: "Hi", Tools: []string{"read_fil"}}),
		"read_file needs a workspace":           agent(tranche.Prompt{Text: "Hi", Tools: []string{"read_file"}}),
		"arguments must be an object":           agent(tranche.Prompt{Text: "Hi", Funcs: []tranche.Tool{tranche.NewTool[string]("echo", "", nil)}}),
		"a tool's name must start with":         agent(tranche.Prompt{Text: "Hi", Funcs: []tranche.Tool{{}}}),
	} {
		c := configOf(t, pipelineOf(mark("a")))
		c.StorePath, c.Model = filepath.Join(c.StorePath, "store"), modeltest.Script()
		spoil(&c)
		_, err := tranche.Open(t.Context(), c)
		refused(t, err, words)
		if _, err := os.Stat(c.StorePath); err == nil {
			t.Errorf("%s: the store was created", words)
		}
	}
}

func TestOpenRefusesChangesThatWouldMoveATaskToAnotherStep(t *testing.T) {
	t.Parallel()
	c := configOf(t, pipelineOf(mark("a"), mark("b")))
	open(t, c, "x")
	for words, names := range map[string][]string{
		`now has the steps ["a" "b" "c"]`: {"a", "b", "c"},
		`now has the steps ["b"]`:         {"b"},
		`now has the steps ["b" "a"]`:     {"b", "a"},
		`with the steps ["a" "b"], and`:   {"a", "z"},
	} {
		changed := c
		changed.Pipeline = &tranche.Pipeline[card]{}
		for _, name := range names {
			changed.Pipeline.Step(name, mark(name))
		}
		_, err := tranche.Open(t.Context(), changed)
		refused(t, err, words)
	}

	hooked := c
	hooked.Pipeline = pipelineOf(mark("a"), mark("b"))
	hooked.Pipeline.OnFailure("undo", mark("!"))
	_, err := tranche.Open(t.Context(), hooked)
	refused(t, err, `now has the failure hooks ["undo"]`)
	moved := c
	moved.Workspace = &tranche.Workspace{Dir: t.TempDir()}
	_, err = tranche.Open(t.Context(), moved)
	refused(t, err, "was created with no workspace")

	c.Pipeline = pipelineOf(mark("1"), mark("2"))
	same(t, "the trail of the steps' new code", finish(t, open(t, c), "x").Record.Trail, "12")
}

func TestAddIsIdempotentAndAllOrNothing(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), configOf(t, pipelineOf(mark("a")))
	c.Concurrency = 0
	b := open(t, c)
	must(t, b.Run(ctx, nil))
	var cards []card
	for i := range 1200 {
		cards = append(cards, card{ID: fmt.Sprint("\"é\x00", i%600), Score: i})
	}
	must(t, b.Add(ctx, cards...))
	refused(t, b.Add(ctx, card{ID: "fine"}, card{}), `record 2 of 2 has the id ""`)
	must(t, b.Run(ctx, nil))
	must(t, b.Add(ctx, cards[0], card{ID: "late", Score: 600}))
	var finished []string
	must(t, b.Run(ctx, func(task tranche.Task[card]) { finished = append(finished, task.ID) }))
	same(t, "the tasks of the last run", finished, []string{"late"})

	count := 0
	for task, err := range b.Tasks(ctx) {
		must(t, err)
		same(t, "a record", task.Record, card{ID: task.ID, Trail: "a", Score: count})
		count++
	}
	same(t, "the number of tasks", count, 601)
	if _, err := b.Task(ctx, "fine"); !errors.Is(err, tranche.ErrNoTask) {
		t.Errorf("got %v for a task that was not added", err)
	}
}

func TestRecordsMustBeObjects(t *testing.T) {
	t.Parallel()
	var p tranche.Pipeline[string]
	p.Step("a", func(context.Context, *tranche.Step[string]) error { return nil })
	b, err := tranche.Open(t.Context(), tranche.Config[string]{Name: "words", Pipeline: &p, RecordID: func(s string) string { return s }, StorePath: t.TempDir()})
	must(t, err)
	defer b.Close()
	refused(t, b.Add(t.Context(), "word"), `must be a JSON object, such as a struct or a map, not "word"`)
}

func TestWhatAStepClearsIsGone(t *testing.T) {
	t.Parallel()
	b := open(t, configOf(t, pipelineOf(
		func(_ context.Context, s *step) error {
			s.Record.Trail = "a"
			delete(s.Record.Tags, "old")
			return nil
		},
		func(_ context.Context, s *step) error {
			s.Record.Trail, s.Record.Note = "", ""
			return nil
		},
	)))
	added := card{ID: "x", Note: "from the start", Tags: map[string]string{"old": "1", "kept": "2"}}
	must(t, b.Add(t.Context(), added))
	kept := map[string]string{"kept": "2"}
	same(t, "the record", finish(t, b, "x").Record, card{ID: "x", Tags: kept})

	versions, err := b.Versions(t.Context(), "x")
	must(t, err)
	var records []card
	for _, version := range versions {
		records = append(records, version.Record)
	}
	same(t, "the versions", records, []card{added, {ID: "x", Trail: "a", Note: added.Note, Tags: kept}, {ID: "x", Tags: kept}})
}

func TestMapsAreRecordsToo(t *testing.T) {
	t.Parallel()
	type row = map[string]any
	var p tranche.Pipeline[row]
	p.Agent("ask", tranche.Prompt{Template: "Translate {word}", Schema: "french"})
	p.Step("drop", func(_ context.Context, s *tranche.Step[row]) error {
		delete(s.Record, "word")
		return nil
	})
	b, err := tranche.Open(t.Context(), tranche.Config[row]{
		Name: "rows", Pipeline: &p, RecordID: func(r row) string { return r["id"].(string) }, StorePath: t.TempDir(),
		Model: modeltest.Script(modeltest.Text(`{"french": "chat"}`)),
	})
	must(t, err)
	defer b.Close()
	must(t, b.Add(t.Context(), row{"id": "x", "word": "cat", "gender": nil}, row{"id": "y"}))
	same(t, "the record", finish(t, b, "x").Record, row{"id": "x", "french": "chat", "gender": nil})
	failedWith(t, taskOf(t, b, "y"), "step_failed", "{word}")
}

func TestARecordThatNoLongerFitsFailsOnlyItsTask(t *testing.T) {
	t.Parallel()
	c := configOf(t, pipelineOf(mark("a")))
	must(t, open(t, c).Add(t.Context(), card{ID: "x", Note: "text"}, card{ID: "y"}))

	type changed struct {
		Note int `json:"note"`
	}
	var p tranche.Pipeline[changed]
	p.Step("a", func(context.Context, *tranche.Step[changed]) error { return nil })
	b, err := tranche.Open(t.Context(), tranche.Config[changed]{Name: c.Name, Pipeline: &p, RecordID: func(changed) string { return "" }, StorePath: c.StorePath})
	must(t, err)
	defer b.Close()
	finished := map[string]tranche.Task[changed]{}
	must(t, b.Run(t.Context(), func(task tranche.Task[changed]) { finished[task.ID] = task }))
	failedWith(t, finished["x"], "step_failed", "the record does not fit tranche_test.changed")
	same(t, "the other task", finished["y"].Status, tranche.Succeeded)
}

func TestReportSeparatesTheRunTheBatchAndTheProject(t *testing.T) {
	t.Parallel()
	store, err := tranche.OpenStore(t.Context(), t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	run := func(name, project string, ids ...string) tranche.Report {
		var p tranche.Pipeline[card]
		p.Agent("ask", tranche.Prompt{Text: "Hi", SaveAs: "note"})
		c := configOf(t, &p)
		c.Name, c.Project, c.StorePath, c.Store = name, project, "", store
		c.Model = tranche.WithPrice(answering(func(string) string { return "Hey" }), tranche.Price{Input: 1000, Output: 10_000})
		b := open(t, c, ids...)
		must(t, b.Run(t.Context(), nil))
		return reportOf(t, b)
	}
	calls := func(n int64) tranche.Usage {
		return tranche.Usage{InputTokens: 10 * n, OutputTokens: n, Calls: n, USD: float64(2*n) / 100}
	}
	run("first", "ours", "a")
	run("other", "theirs", "a", "b", "c", "d")
	run("second", "ours", "a", "b")
	same(t, "the report", run("second", "ours", "c"), tranche.Report{Succeeded: 3, Run: calls(1), Batch: calls(3), Project: calls(4)})
	same(t, "the total with no project's name", run("unnamed", "").Project, calls(8))
}

// listed is a fake model with a real one's name and address, to which nothing is sent.
type listed struct {
	model.Model
	address string
}

func (l listed) Traits() model.Traits { return model.Traits{Name: "openai/gpt-4o", Address: l.address} }

func TestListPricesHoldOnlyAtTheVendor(t *testing.T) {
	t.Parallel()
	c := configOf(t, pipelineOf(func(ctx context.Context, s *step) error { return s.Ask(ctx, tranche.Prompt{Text: "Hi"}, nil) }))
	c.Model = listed{answering(func(string) string { return "Hey" }), "https://api.openai.com/v1"}
	if usage := finish(t, open(t, c, "x"), "x").Usage; usage.USD <= 0 || usage.UnpricedCalls != 0 {
		t.Errorf("at the vendor, the usage is %+v", usage)
	}
	c.Model = listed{answering(func(string) string { return "Hey" }), "http://localhost/v1"}
	b := open(t, c, "y")
	same(t, "the usage elsewhere", finish(t, b, "y").Usage, tranche.Usage{InputTokens: 10, OutputTokens: 1, Calls: 1, UnpricedCalls: 1})
	same(t, "the report", reportOf(t, b).String(),
		"Tasks: 2 succeeded, 0 pending, 0 failed\nCost of this run: unknown, for 11 tokens\nCost of the project: $0.000035, and 1 call with no known price")
}

func TestABatchCanBeClosedTwice(t *testing.T) {
	t.Parallel()
	must(t, open(t, configOf(t, pipelineOf(mark("a")))).Close()) // And again at the end of the test.
}

func TestATaskThatHasNotFailedHasNoError(t *testing.T) {
	t.Parallel()
	task := finish(t, open(t, configOf(t, pipelineOf(func(_ context.Context, s *step) error { return s.Err })), "x"), "x")
	must(t, task.Err)
}
