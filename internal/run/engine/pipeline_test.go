package engine_test

import (
	"context"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/run/gate/gatetest"
	"github.com/tranche/tranche/internal/run/host"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/modeltest"
)

// runPipeline takes one empty row through a definition, whose model gives these replies in turn.
func runPipeline(t *testing.T, definition job.Definition, replies ...string) *ledger.Item {
	ctx := t.Context()
	check := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var responses []*model.Response
	for _, reply := range replies {
		responses = append(responses, modeltest.Text(reply))
	}
	fake := modeltest.Script(responses...)
	resolve := func(string) (*config.Target, error) {
		return &config.Target{Traits: fake.Traits(), Open: func(context.Context) (model.Model, error) { return fake, nil }}, nil
	}
	store, err := ledger.Open(ctx, t.TempDir())
	check(store, err)
	defer store.Close()
	b, err := store.Create(ctx, ledger.Draft{ID: "b", Plan: &job.Plan{Kind: job.Table, Definition: definition, WorkDir: t.TempDir()}})
	check(b, err)
	check(store.Append(ctx, b, []job.Row{{Data: []byte("{}")}}))
	b, err = store.Apply(ctx, b, ledger.Command{Action: job.Start})
	check(b, err)
	check(nil, host.New(store, &config.Config{}, resolve, false).Execute(ctx, "b", gatetest.Deaf{}))
	item, err := store.Item(ctx, b, 1)
	check(item, err)
	return item
}

func TestARewoundStepKeepsNothingOfItsLastAnswer(t *testing.T) {
	item := runPipeline(t, job.Definition{Steps: []job.Step{
		{Name: "draft", Ask: job.Ask{PromptTemplate: "Draft", OutputSchema: []byte(`{"type":"object","properties":{"title":{"type":"string"}}}`)}},
		{Name: "review", Ask: job.Ask{PromptTemplate: "Review", OutputSchema: []byte(
			`{"type":"object","properties":{"ok":{"type":"boolean"},"fault":{"type":"string"},"title":{"type":"string"}}}`)}},
		{Name: "verdict", Check: "ok", OnError: &job.OnError{RewindTo: "draft", Max: 1}},
	}}, `{"title":"One"}`, `{"ok":false,"fault":"Dull"}`, `{"title":"Two"}`, `{"ok":true}`)
	if want := `{"title":"Two","ok":true,"fault":null}`; item.State != job.ItemSucceeded || string(item.Output) != want {
		t.Errorf("the item is %s with %s, want %s", item.State, item.Output, want)
	}
}

func TestEveryHookIsToldWhyTheItemFailed(t *testing.T) {
	testenv.Program(t, "sh")
	item := runPipeline(t, job.Definition{
		Steps:     []job.Step{{Name: "work", Run: "exit 3"}},
		OnFailure: []job.Step{{Name: "broken", Run: "exit 4"}, {Name: "note", Run: `echo "$ROW_last_error"`, SaveAs: "cause"}},
	})
	if want := `{"cause":"the command exited with status 3"}`; item.State != job.ItemFailed || string(item.Output) != want {
		t.Errorf("the item is %s with %s, want %s", item.State, item.Output, want)
	}
}
