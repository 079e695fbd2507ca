package docs

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"testing"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/modeltest"
)

// The rest of this file holds each Go block of the manual, word for word.
func TestGoExamplesAreCompiled(t *testing.T) {
	words := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	compiled := words(read(t, "library_test.go"))
	for _, page := range pages() {
		for _, b := range blocks(read(t, page)) {
			if b.language == "go" && !strings.Contains(compiled, words(b.text)) {
				t.Errorf("library_test.go lacks this block of %s:\n%s", page, b.text)
			}
		}
	}
}

type Ticket struct {
	ID    string `json:"id"`
	Text  string `json:"text"`
	Label string `json:"label"`
}

func label(ctx context.Context, m model.Model, tickets []Ticket) error {
	var steps tranche.Pipeline[Ticket]
	steps.Step("tidy", func(_ context.Context, s *tranche.Step[Ticket]) error {
		s.Record.Text = strings.TrimSpace(s.Record.Text)
		return nil
	})
	steps.Agent("label", tranche.Prompt{Template: "Classify {text}", Schema: "label: billing|bug|other"})

	batch, err := tranche.Open(ctx, tranche.Config[Ticket]{
		Name:     "tickets",
		Pipeline: &steps,
		RecordID: func(t Ticket) string { return t.ID },
		Model:    m,
		Budget:   tranche.Budget{USD: 5},
	})
	if err != nil {
		return err
	}
	defer batch.Close()
	if err := batch.Add(ctx, tickets...); err != nil {
		return err
	}
	return batch.Run(ctx, func(task tranche.Task[Ticket]) { fmt.Println(task.ID, task.Status, task.Record.Label) })
}

func TestTheFirstProgramResumes(t *testing.T) {
	t.Chdir(t.TempDir())
	fake := modeltest.Script(modeltest.Text(`{"label": "bug"}`))
	for range 2 {
		if err := label(t.Context(), tranche.WithPrice(fake, tranche.Price{Input: 1, Output: 1}), []Ticket{{ID: "1", Text: " It crashes "}}); err != nil {
			t.Fatal(err)
		}
	}
	if sent := fake.Requests(); len(sent) != 1 || sent[0].Messages[0].Text != `Classify "It crashes"` {
		t.Errorf("it sent %+v", sent)
	}
}

func TestThePromptsFileLoads(t *testing.T) {
	shown := blocks(read(t, "reference/library.md"))
	t.Chdir(t.TempDir())
	for _, b := range shown {
		if promptsFile.MatchString(b.text) {
			if err := os.WriteFile("prompts.yml", []byte(b.text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	var steps tranche.Pipeline[Ticket]
	type target struct {
		Package string `json:"package" jsonschema:"The folder to test"`
	}
	runTests := tranche.NewTool("run_tests", "Runs a package's tests",
		func(ctx context.Context, w tranche.Workspace, t target) (string, error) {
			return w.Run(ctx, "go", "test", "./"+t.Package)
		})
	prompts, err := tranche.LoadPrompts(os.DirFS("."), "prompts.yml", runTests)
	steps.Agent("review", prompts["review"])
	if review := prompts["review"]; err != nil || len(review.Tools) != 1 || len(review.Funcs) != 1 {
		t.Errorf("got %+v, %v", review, err)
	}
}

// These are only compiled. The root package's examples run their like.

func _(ctx context.Context, s *tranche.Step[Ticket]) error {
	var review struct {
		Approved bool   `json:"approved"`
		Feedback string `json:"feedback,omitempty" jsonschema:"What must change"`
	}
	err := s.Ask(ctx, tranche.Prompt{Template: "Review {git_diff}", Model: "strong"}, &review)
	return err
}

func _(ctx context.Context, batch *tranche.Batch[Ticket]) error {
	interrupted, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	context.AfterFunc(interrupted, func() { stop(); batch.Abort() })
	err := batch.Run(ctx, nil)
	return err
}

func _() tranche.Config[Ticket] {
	fake := modeltest.New(func(_ context.Context, request *model.Request) (*model.Response, error) {
		if len(request.Messages) == 1 {
			return modeltest.Call("read_file", map[string]string{"path": "main.go"}), nil
		}
		return modeltest.JSON(map[string]any{"approved": true}), nil
	})
	return tranche.Config[Ticket]{
		Model: fake,
		Repo: &tranche.Repo{Dir: ".", InitialRevision: "main", BranchPrefix: "fix/",
			WorktreeEnvs: []map[string]string{{"PORT": "8001"}, {"PORT": "8002"}}},
	}
}
