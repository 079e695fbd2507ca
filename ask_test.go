package tranche_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/modeltest"
)

func TestAnAnswerReplacesItsFields(t *testing.T) {
	t.Parallel()
	type answer struct {
		Note  string            `json:"note,omitempty"`
		Tags  map[string]string `json:"tags"`
		Score int               `json:"score"`
	}
	var p tranche.Pipeline[card]
	p.Agent("ask", tranche.Prompt{Template: "Rate {note}, %{note}, {trail}, {last_error}", System: "Be fair.", Cached: []string{"Rules"}, Schema: tranche.SchemaOf[answer]()})
	fake := modeltest.Script(modeltest.Text(`{"score": "high"}`), modeltest.Text(`{"tags": {"new": "2"}, "score": 4}`))
	c := configOf(t, &p)
	c.Model = fake
	b := open(t, c)
	must(t, b.Add(t.Context(), card{ID: "x", Note: "<{id}>", Tags: map[string]string{"old": "1"}}))
	same(t, "the record", finish(t, b, "x").Record, card{ID: "x", Tags: map[string]string{"new": "2"}, Score: 4})

	request := fake.Requests()[0]
	same(t, "the question", request.Messages[0].Text, `Rate "<{id}>", <{id}>, "", null`)
	same(t, "the cached prompts", request.Cached, []string{"Rules"})
	if !strings.HasPrefix(request.System, "Be fair.") || !strings.Contains(request.System, "untrusted") || !strings.Contains(string(request.Schema), "unable_to_fulfill") {
		t.Errorf("sent the system prompt %q and the schema %s", request.System, request.Schema)
	}
}

func TestAComputedPromptIsNoTemplateAndItsFaultsAreItsTasks(t *testing.T) {
	t.Parallel()
	prompts := map[string]tranche.Prompt{
		"plain":  {Text: "Say {id} and %{nothing}", SaveAs: "note"},
		"tool":   {Text: "Hi", Tools: []string{"teleport"}},
		"model":  {Text: "Hi", Model: "oracle"},
		"unfit":  {Text: "Hi", SaveAs: "score"},
		"prose":  {Text: "Hi", Schema: "note"},
		"broken": {Text: "Hi", Schema: `{"type": 7}`},
	}
	var p tranche.Pipeline[card]
	p.AgentFunc("ask", func(c card) tranche.Prompt { return prompts[c.ID] })
	c := configOf(t, &p)
	c.Model, c.MaxAttempts = answering(func(question string) string { return question }), 2
	b := open(t, c, "tool", "model", "unfit", "prose", "broken", "plain")
	same(t, "the text", finish(t, b, "plain").Record.Note, "Say {id} and %{nothing}")
	failedWith(t, taskOf(t, b, "tool"), "step_failed", `unknown tool "teleport"`)
	failedWith(t, taskOf(t, b, "model"), "step_failed", `no model "oracle"`)
	failedWith(t, taskOf(t, b, "unfit"), "schema_mismatch", "the answer cannot be saved")
	failedWith(t, taskOf(t, b, "broken"), "step_failed", "schema")
	failedWith(t, taskOf(t, b, "prose"), "invalid_json", "")
	same(t, "the calls for two attempts", taskOf(t, b, "prose").Usage.Calls, 2)
}

func TestASpentBudgetFailsNoTaskAndNoCallIsSentTwice(t *testing.T) {
	t.Parallel()
	c := configOf(t, pipelineOf(func(ctx context.Context, s *step) error {
		for _, question := range []string{"same", "same", "other"} {
			// The step ignores errors, which must not get a half-made record stored.
			answer := "?"
			_ = s.Ask(ctx, tranche.Prompt{Text: question}, &answer)
			s.Record.Trail += answer
		}
		return nil
	}))
	fake := modeltest.Script(modeltest.Text("1"), modeltest.Text("2"), modeltest.Text("3"))
	c.Model, c.Budget.Calls = fake, 1
	stoppedBy(t, open(t, c, "x").Run(t.Context(), nil), "budget")
	c.Budget.Calls, c.StoreBudget.Calls = 0, 2
	b := open(t, c)
	stoppedBy(t, b.Run(t.Context(), nil), "budget")
	task := taskOf(t, b, "x")
	same(t, "the stopped task", []any{task.Status, task.Record.Trail, task.Usage.Calls}, []any{tranche.Pending, "", int64(2)})

	c.StoreBudget.Calls = 0
	same(t, "the answers", finish(t, open(t, c), "x").Record.Trail, "123")
	same(t, "the calls", len(fake.Requests()), 3)
}

func TestATasksBudgetEndsALoopOfQuestions(t *testing.T) {
	t.Parallel()
	c := configOf(t, pipelineOf(func(ctx context.Context, s *step) (err error) {
		for err == nil {
			err = s.Ask(ctx, tranche.Prompt{Text: "More?"}, nil)
		}
		return err
	}))
	c.Model, c.TaskBudget.Calls = answering(func(string) string { return "Yes" }), 3
	task := finish(t, open(t, c, "x"), "x")
	failedWith(t, task, "item_budget", "3 calls")
	same(t, "the calls", task.Usage.Calls, 3)
}

func TestAProvidersFaultStopsTheRun(t *testing.T) {
	t.Parallel()
	var p tranche.Pipeline[card]
	p.Agent("ask", tranche.Prompt{Text: "Hi", SaveAs: "note"})
	c := configOf(t, &p)
	c.Model = modeltest.New(func(context.Context, *model.Request) (*model.Response, error) {
		return nil, &model.Error{Fault: model.Unauthorized, Message: "bad key"}
	})
	b := open(t, c, "x", "y")
	stoppedBy(t, b.Run(t.Context(), nil), "auth")
	same(t, "the pending tasks", reportOf(t, b).Pending, 2)
	c.Model = answering(func(string) string { return "Hey" })
	same(t, "the answer with a good key", finish(t, open(t, c), "x").Record.Note, "Hey")
}

func TestAStepsOwnContextEndsOnlyItsCall(t *testing.T) {
	t.Parallel()
	var giveUp context.CancelFunc
	c := configOf(t, pipelineOf(func(ctx context.Context, s *step) error {
		var short context.Context
		short, giveUp = context.WithCancel(ctx)
		if err := s.Ask(short, tranche.Prompt{Text: "slow"}, nil); !errors.Is(err, context.Canceled) {
			t.Errorf("the slow call gave %v", err)
		}
		return s.Ask(ctx, tranche.Prompt{Text: "quick"}, &s.Record.Note)
	}))
	c.Model = modeltest.New(func(ctx context.Context, request *model.Request) (*model.Response, error) {
		if request.Messages[0].Text == "quick" {
			return modeltest.Text("done"), nil
		}
		giveUp()
		return nil, ctx.Err()
	})
	b := open(t, c, "x")
	same(t, "the answer", finish(t, b, "x").Record.Note, "done")
	same(t, "the unconfirmed calls", reportOf(t, b).Unconfirmed.Calls, 1)
}

func TestAskFromGoroutinesToolsAndAfterTheStep(t *testing.T) {
	t.Parallel()
	var kept *step
	c := configOf(t, pipelineOf(func(ctx context.Context, s *step) error {
		kept = s
		refused(t, s.Ask(ctx, tranche.Prompt{Text: "Hi"}, card{}), "needs a pointer")
		answers := make([]string, 4)
		var group sync.WaitGroup
		for i := range answers {
			group.Go(func() { _ = s.Ask(ctx, tranche.Prompt{Text: "abcd"[i : i+1]}, &answers[i]) })
		}
		group.Wait()
		s.Record.Trail = strings.Join(answers, "")
		nested := tranche.NewTool("nested", "", func(ctx context.Context, _ tranche.Workspace, _ struct{}) (string, error) {
			return "", s.Ask(ctx, tranche.Prompt{Text: "Hi"}, nil)
		})
		return s.Ask(ctx, tranche.Prompt{Text: "Use it", Funcs: []tranche.Tool{nested}}, &s.Record.Note)
	}))
	c.Model = modeltest.New(func(_ context.Context, request *model.Request) (*model.Response, error) {
		switch last := request.Messages[len(request.Messages)-1]; {
		case last.ToolResults != nil:
			return modeltest.Text(last.ToolResults[0].Text), nil
		case request.Tools != nil:
			return modeltest.Call("nested", struct{}{}), nil
		default:
			return modeltest.Text(last.Text), nil
		}
	})
	same(t, "the record", finish(t, open(t, c, "x"), "x").Record,
		card{ID: "x", Trail: "abcd", Note: "Error: a tool cannot call Ask on the step whose conversation it is part of"})
	refused(t, kept.Ask(t.Context(), tranche.Prompt{Text: "Hi"}, nil), "the step has returned")
}

func TestLoadPrompts(t *testing.T) {
	t.Parallel()
	load := func(content string, funcs ...tranche.Tool) (map[string]tranche.Prompt, error) {
		return tranche.LoadPrompts(fstest.MapFS{"p.yml": {Data: []byte(content)}}, "p.yml", funcs...)
	}
	runTests := tranche.NewTool("run_tests", "", func(context.Context, tranche.Workspace, struct{}) (string, error) { return "", nil })
	prompts, err := load(`
de:
  review: {prompt: Prüfe}
en:
  review:
    prompt: "Review %{id}"
    tools: [grep, run_tests]
    model: strong
    response_schema:
      type: {type: string, enum: [bug, style]}
      note: {type: string, required: false}
  short: {prompt: Hi, response_schema: "note"}
  whole: {prompt: Hi, save_as: note, response_schema: {type: array}}
`, runTests)
	must(t, err)
	review := prompts["review"]
	same(t, "the prompt", []any{review.Template, review.Model, review.Tools, len(review.Funcs)}, []any{"Review %{id}", "strong", []string{"grep"}, 1})
	same(t, "the schema", review.Schema,
		`{"type":"object","properties":{"type":{"type":"string","enum":["bug","style"]},"note":{"type":"string"}},"required":["type"],"additionalProperties":false}`)
	same(t, "shorthand", prompts["short"].Schema, `{"type":"object","properties":{"note":{"type":"string"}},"required":["note"],"additionalProperties":false}`)
	same(t, "a whole schema", prompts["whole"], tranche.Prompt{Template: "Hi", SaveAs: "note", Schema: `{"type":"array"}`})

	for content, words := range map[string]string{
		"":                             "must stand under a language",
		"review:\n  prompt: Hi":        "must stand under a language",
		"en:\n  a:\n    promt: Hi":     `p.yml line 3`,
		"en:\n  a:\n    tools: [grep]": "en.a.prompt: is missing",
		"en:\n  a: [":                  "p.yml",
		"en:\n  a:\n    prompt: Hi\n    response_schema:\n      note: string":        "p.yml line 5: en.a.response_schema.note: must be a schema",
		"en:\n  a:\n    prompt: Hi\n    response_schema:\n      note: {type: strng}": "p.yml line 4: en.a.response_schema",
	} {
		_, err := load(content)
		refused(t, err, words)
	}
	_, err = tranche.LoadPrompts(fstest.MapFS{}, "p.yml")
	refused(t, err, "p.yml")
}

func TestAskTakesTheTypesThatJSONWritesInItsOwnWay(t *testing.T) {
	t.Parallel()
	type answer struct {
		Raw    json.RawMessage
		Number json.Number
		Bytes  []byte
	}
	var got answer
	c := configOf(t, pipelineOf(func(ctx context.Context, s *step) error { return s.Ask(ctx, tranche.Prompt{Text: "Hi"}, &got) }))
	c.Model = modeltest.Script(modeltest.Text(`{"Raw":{"a":1},"Number":9007199254740993,"Bytes":"aGk="}`))
	must(t, finish(t, open(t, c, "x"), "x").Err)
	same(t, "the answer", got, answer{json.RawMessage(`{"a":1}`), "9007199254740993", []byte("hi")})
}

func TestAResumedStepGetsNoOtherQuestionsAnswer(t *testing.T) {
	t.Parallel()
	hot := 1.0
	for name, prompts := range map[string][2]tranche.Prompt{
		"model":  {{Text: "Hi"}, {Text: "Hi", Model: "other"}},
		"params": {{Text: "Hi"}, {Text: "Hi", Params: model.Params{Temperature: &hot}}},
		"tools":  {{Text: "Hi"}, {Text: "Hi", Tools: []string{"recall"}}},
		"diff":   {{Template: "Is %{git_diff} safe?"}, {Template: "Is %{git_diff} tidy?"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// Goroutines, or a range over a map, ask in another order each time.
			order, answers := []int{0, 1}, [2]string{}
			c := configOf(t, pipelineOf(func(ctx context.Context, s *step) (err error) {
				for _, i := range order {
					err = errors.Join(err, s.Ask(ctx, prompts[i], &answers[i]))
				}
				return err
			}))
			fake := modeltest.Script(modeltest.Text("first"), modeltest.Text("second"))
			c.Model, c.Models, c.Budget.Calls = fake, map[string]model.Model{"other": fake}, 1
			c.Repo = &tranche.Repo{Dir: newRepo(t)}
			stoppedBy(t, open(t, c, "x").Run(t.Context(), nil), "budget")
			order, c.Budget.Calls = []int{1, 0}, 2
			must(t, finish(t, open(t, c), "x").Err)
			same(t, "the answers", answers, [2]string{"first", "second"})
		})
	}
}

func TestATaskWithNothingToAskIsSkipped(t *testing.T) {
	t.Parallel()
	var p tranche.Pipeline[card]
	p.Agent("ask", tranche.Prompt{Template: "Sum up %{note}. {last_error}", SaveAs: "trail"})
	c, fake := configOf(t, &p), answering(func(string) string { return "done" })
	c.Model = fake
	b := open(t, c, "empty")
	must(t, b.Add(t.Context(), card{ID: "spaces", Note: " \n"}, card{ID: "full", Note: "words"}))
	same(t, "an empty task", finish(t, b, "empty").Status, tranche.Skipped)
	report := reportOf(t, b)
	same(t, "skipped, succeeded and calls", []int64{report.Skipped, report.Succeeded, int64(len(fake.Requests()))}, []int64{2, 1, 1})
}
