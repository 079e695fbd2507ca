package tranche_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing/fstest"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/modeltest"
)

// Note is the record of these examples.
type Note struct {
	Name    string `json:"name"`
	Text    string `json:"text"`
	Words   int    `json:"words"`
	Summary string `json:"summary"`
}

func noteName(n Note) string { return n.Name }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func tempDir() string {
	dir, err := os.MkdirTemp("", "tranche-example-")
	check(err)
	return dir
}

// A step of Go code and an agent step, over two records.
func Example() {
	ctx, store := context.Background(), tempDir()
	defer os.RemoveAll(store)

	var steps tranche.Pipeline[Note]
	steps.Step("count", func(_ context.Context, s *tranche.Step[Note]) error {
		s.Record.Words = len(strings.Fields(s.Record.Text))
		return nil
	})
	steps.Agent("summarize", tranche.Prompt{Template: "Summarize {text}", Schema: "summary"})

	batch, err := tranche.Open(ctx, tranche.Config[Note]{
		Name: "notes", Pipeline: &steps, RecordID: noteName, StorePath: store, Concurrency: 1,
		Model: modeltest.Script(modeltest.Text(`{"summary": "Shopping"}`), modeltest.Text(`{"summary": "A call"}`)),
	})
	check(err)
	defer batch.Close()

	check(batch.Add(ctx, Note{Name: "monday", Text: "Buy oats and tea"}, Note{Name: "friday", Text: "Ring Ada"}))
	check(batch.Add(ctx, Note{Name: "monday"})) // It has a task already.
	check(batch.Run(ctx, func(task tranche.Task[Note]) {
		fmt.Println(task.ID, task.Status, task.CompletedSteps, task.Record.Words, task.Record.Summary)
	}))
	// Output:
	// monday succeeded [count summarize] 4 Shopping
	// friday succeeded [count summarize] 2 A call
}

// The first failure stops the run. Once its cause is mended, the task is retried
// and the batch goes on, with no finished step run again.
func ExampleBatch_Abort() {
	ctx, store := context.Background(), tempDir()
	defer os.RemoveAll(store)

	online := false
	var steps tranche.Pipeline[Note]
	steps.Step("draft", func(_ context.Context, s *tranche.Step[Note]) error {
		fmt.Println("drafting", s.ID)
		return nil
	})
	steps.Step("publish", func(context.Context, *tranche.Step[Note]) error {
		if !online {
			return errors.New("the site is down")
		}
		return nil
	})
	batch, err := tranche.Open(ctx, tranche.Config[Note]{Name: "notes", Pipeline: &steps, RecordID: noteName, StorePath: store, Concurrency: 1})
	check(err)
	defer batch.Close()
	check(batch.Add(ctx, Note{Name: "monday"}, Note{Name: "friday"}))

	err = batch.Run(ctx, func(task tranche.Task[Note]) {
		if task.Status == tranche.Failed {
			fmt.Println(task.ID, "failed:", task.Err)
			batch.Abort()
		}
	})
	fmt.Println("stopped:", errors.Is(err, tranche.ErrStopped))

	online = true
	check(batch.Retry(ctx))
	check(batch.Run(ctx, func(task tranche.Task[Note]) { fmt.Println(task.ID, task.Status) }))
	// Output:
	// drafting monday
	// monday failed: step "publish": the site is down
	// stopped: true
	// monday succeeded
	// drafting friday
	// friday succeeded
}

// A step sends its task back until the data is there, and gives up after two tries more.
func ExampleRewindTo() {
	ctx, store := context.Background(), tempDir()
	defer os.RemoveAll(store)

	replies := []string{"", "Water the ferns"}
	var steps tranche.Pipeline[Note]
	steps.Step("fetch", func(_ context.Context, s *tranche.Step[Note]) error {
		s.Record.Text, replies = replies[0], replies[1:]
		return nil
	})
	steps.Step("validate", func(_ context.Context, s *tranche.Step[Note]) error {
		switch {
		case s.Record.Text != "":
			return nil
		case s.Rewinds < 2:
			return tranche.RewindTo("fetch", "the note is empty")
		}
		return errors.New("the note stayed empty")
	})
	batch, err := tranche.Open(ctx, tranche.Config[Note]{Name: "notes", Pipeline: &steps, RecordID: noteName, StorePath: store})
	check(err)
	defer batch.Close()
	check(batch.Add(ctx, Note{Name: "monday"}))
	check(batch.Run(ctx, nil))

	versions, err := batch.Versions(ctx, "monday")
	check(err)
	for _, version := range versions[1:] {
		fmt.Printf("%s: text %q, failure %q\n", version.Step, version.Record.Text, version.Failure)
	}
	// Output:
	// fetch: text "", failure ""
	// validate: text "", failure "the note is empty"
	// fetch: text "Water the ferns", failure ""
	// validate: text "Water the ferns", failure ""
}

// The prompt and its tools depend on the record, the schema comes from a type,
// and the model calls a tool written in Go.
func ExamplePipeline_AgentFunc() {
	ctx, store := context.Background(), tempDir()
	defer os.RemoveAll(store)

	type query struct {
		Term string `json:"term" jsonschema:"The abbreviation to look up"`
	}
	glossary := tranche.NewTool("glossary", "Explains an abbreviation", func(_ context.Context, _ tranche.Workspace, q query) (string, error) {
		fmt.Println("looking up", q.Term)
		return "annual general meeting", nil
	})
	type answer struct {
		Summary string `json:"summary" jsonschema:"One sentence, in plain words"`
	}
	var steps tranche.Pipeline[Note]
	steps.AgentFunc("summarize", func(n Note) tranche.Prompt {
		prompt := tranche.Prompt{Template: "Summarize {text}", Cached: []string{"You keep a diary."}, Schema: tranche.SchemaOf[answer]()}
		if n.Text != strings.ToLower(n.Text) {
			prompt.Funcs = append(prompt.Funcs, glossary)
		}
		return prompt
	})
	batch, err := tranche.Open(ctx, tranche.Config[Note]{
		Name: "notes", Pipeline: &steps, RecordID: noteName, StorePath: store,
		Model: modeltest.Script(modeltest.Call("glossary", query{"AGM"}), modeltest.JSON(answer{"The yearly meeting is at noon."})),
	})
	check(err)
	defer batch.Close()
	check(batch.Add(ctx, Note{Name: "monday", Text: "AGM at 12"}))
	check(batch.Run(ctx, func(task tranche.Task[Note]) { fmt.Println(task.Record.Summary) }))
	// Output:
	// looking up AGM
	// The yearly meeting is at noon.
}

// An agent step takes its prompt from a file, and reads the workspace.
func ExampleLoadPrompts() {
	ctx, dir := context.Background(), tempDir()
	defer os.RemoveAll(dir)
	check(os.WriteFile(filepath.Join(dir, "monday.txt"), []byte("Oil the gate"), 0o644))

	files := fstest.MapFS{"prompts.yml": {Data: []byte(`
en:
  summarize:
    cached_prompts: ["You keep a diary."]
    prompt: "Summarize the file %{name}.txt"
    tools: [read_file, dir_glob]
    response_schema:
      summary:
        type: string
        description: What the note is about
`)}}
	prompts, err := tranche.LoadPrompts(files, "prompts.yml")
	check(err)
	var steps tranche.Pipeline[Note]
	steps.Agent("summarize", prompts["summarize"])

	fake := modeltest.Script(modeltest.Call("read_file", map[string]string{"path": "monday.txt"}), modeltest.Text(`{"summary": "A chore"}`))
	batch, err := tranche.Open(ctx, tranche.Config[Note]{
		Name: "notes", Pipeline: &steps, RecordID: noteName, StorePath: filepath.Join(dir, ".tranche"),
		Model: fake, Workspace: &tranche.Workspace{Dir: dir},
	})
	check(err)
	defer batch.Close()
	check(batch.Add(ctx, Note{Name: "monday"}))
	check(batch.Run(ctx, nil))

	task, err := batch.Task(ctx, "monday")
	check(err)
	messages := fake.Requests()[1].Messages
	fmt.Println(messages[0].Text)
	fmt.Println(messages[2].ToolResults[0].Text)
	fmt.Println(task.Record.Summary)
	// Output:
	// Summarize the file monday.txt
	// Oil the gate
	// A chore
}

// A step asks a cheap model first, and a strong one if that gives up.
func ExampleStep_Ask() {
	ctx, store := context.Background(), tempDir()
	defer os.RemoveAll(store)

	var steps tranche.Pipeline[Note]
	steps.Step("summarize", func(ctx context.Context, s *tranche.Step[Note]) error {
		var answer struct {
			Gist string `json:"gist"`
		}
		prompt := tranche.Prompt{Template: "Give the gist of {text}"}
		err := s.Ask(ctx, prompt, &answer)
		if failure, ok := errors.AsType[*tranche.Error](err); ok {
			fmt.Printf("%s: %s\n", failure.Code, failure.Message)
			prompt.Model = "strong"
			err = s.Ask(ctx, prompt, &answer)
		}
		s.Record.Summary = answer.Gist
		return err
	})
	batch, err := tranche.Open(ctx, tranche.Config[Note]{
		Name: "notes", Pipeline: &steps, RecordID: noteName, StorePath: store,
		Model:  modeltest.Script(modeltest.Text(`{"unable_to_fulfill_request_error": "It is in Welsh"}`)),
		Models: map[string]model.Model{"strong": modeltest.Script(modeltest.Text(`{"gist": "A greeting"}`))},
	})
	check(err)
	defer batch.Close()
	check(batch.Add(ctx, Note{Name: "monday", Text: "Bore da"}))
	check(batch.Run(ctx, func(task tranche.Task[Note]) { fmt.Println(task.Record.Summary, "after", task.Usage.Calls, "calls") }))
	// Output:
	// unable_to_fulfill: It is in Welsh
	// A greeting after 2 calls
}

// The budget stops the run before a third call, and fails no task.
func ExampleBatch_Report() {
	ctx, dir := context.Background(), tempDir()
	defer os.RemoveAll(dir)
	store, err := tranche.OpenStore(ctx, dir)
	check(err)
	defer store.Close()

	var steps tranche.Pipeline[Note]
	steps.Agent("summarize", tranche.Prompt{Template: "Summarize {text}", Schema: "summary"})
	fake := modeltest.Script(modeltest.Text(`{"summary": "Tea"}`), modeltest.Text(`{"unable_to_fulfill_request_error": "There is no text"}`))
	batch, err := tranche.Open(ctx, tranche.Config[Note]{
		Name: "notes", Project: "diary", Pipeline: &steps, RecordID: noteName, Store: store, Concurrency: 1,
		Model: tranche.WithPrice(fake, tranche.Price{Input: 100, Output: 500}), Budget: tranche.Budget{Calls: 2, USD: 10},
	})
	check(err)
	check(batch.Add(ctx, Note{Name: "monday", Text: "Buy tea"}, Note{Name: "tuesday", Text: "???"}, Note{Name: "friday", Text: "Ring Ada"}))

	if why, ok := errors.AsType[*tranche.Error](batch.Run(ctx, nil)); ok {
		fmt.Println("stopped by:", why.Code)
	}
	report, err := batch.Report(ctx)
	check(err)
	fmt.Println(report)
	for task, err := range batch.Tasks(ctx) {
		check(err)
		fmt.Println(task.ID, task.Status)
	}
	// Output:
	// stopped by: budget
	// Tasks: 1 succeeded, 1 pending, 1 failed
	// Cost of this run: $0.0115
	// Cost of the project: $0.0115
	// Failed: tuesday: step "summarize": There is no text
	// monday succeeded
	// tuesday failed
	// friday pending
}
