package batchapi_test

import (
	"context"
	"errors"
	"iter"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/internal/provider"
	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/model"
)

// account is one implementation in front of its fake.
type account struct {
	*testing.T
	batchapi.API
	provider string
	live     model.Model
	server   *fake.Server
}

// echo refuses a prompt that is a status and a message, calls a tool when asked to, and else repeats the prompt.
func echo(request fake.Request) fake.Answer {
	first, rest, _ := strings.Cut(request.Prompt, " ")
	if status, err := strconv.Atoi(first); err == nil {
		return fake.Answer{Status: status, Text: rest}
	}
	if first == "call" && request.Turns == 1 {
		return fake.Answer{Calls: []model.ToolCall{{ID: "call_a", Name: "lookup", Arguments: `{"id":7}`}}}
	}
	return fake.Answer{Text: "re: " + request.Prompt, Truncated: first == "long"}
}

func open(t *testing.T, profile config.Profile, answer func(fake.Request) fake.Answer) account {
	t.Helper()
	a := account{T: t, provider: profile.Provider, server: fake.New(t, profile.Provider, answer)}
	t.Setenv("BATCH_KEY", fake.Key)
	profile.BaseURL, profile.APIKeyEnv = a.server.URL, "BATCH_KEY"
	a.live = resolve(t, profile)
	var ok bool
	if a.API, ok = batchapi.Of(a.live); !ok {
		t.Fatal("the model has no batch service")
	}
	return a
}

func resolve(t *testing.T, profile config.Profile) model.Model {
	t.Helper()
	target, err := provider.NewResolver(&config.Config{Profiles: map[string]config.Profile{"p": profile}})("p")
	if err != nil {
		t.Fatal(err)
	}
	opened, err := target.Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return opened
}

func everyAccount(t *testing.T, test func(account)) {
	for name, profile := range map[string]config.Profile{
		"openai chat":      {Provider: "openai", Model: "gpt-5.4", API: "chat"},
		"openai responses": {Provider: "openai", Model: "gpt-5.4", API: "responses"},
		"azure":            {Provider: "azure", Model: "mine", API: "responses"},
		"azure dated":      {Provider: "azure", Model: "mine", APIVersion: "2025-04-01-preview"},
		"anthropic":        {Provider: "anthropic", Model: "claude-haiku-4-5"},
		"gemini":           {Provider: "gemini", Model: "gemini-3-flash-preview"},
	} {
		t.Run(name, func(t *testing.T) { test(open(t, profile, echo)) })
	}
}

func ask(prompt string) *model.Request {
	return &model.Request{System: "Be brief.", Messages: []model.Message{{Role: model.User, Text: prompt}}, MaxOutputTokens: 100}
}

// rows returns requests whose prompt is "row" and their place.
func rows(count int) (requests []*model.Request) {
	for i := range count {
		requests = append(requests, ask("row "+strconv.Itoa(i)))
	}
	return requests
}

// lines encodes requests with their places as ids.
func (a account) lines(requests ...*model.Request) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for i, request := range requests {
			if !yield(a.Encode(strconv.Itoa(i), request)) {
				return
			}
		}
	}
}

// try submits, and returns an intent for which any wait for the list is over.
func (a account) try(ctx context.Context, requests ...*model.Request) (batchapi.Intent, batchapi.Status, error) {
	past := time.Now().Add(-5 * time.Second)
	intent := batchapi.Intent{Token: batchapi.NewToken(), Requests: len(requests), Began: past, Stopped: past}
	status, err := a.Submit(ctx, intent.Token, a.lines(requests...))
	return intent, status, err
}

func (a account) submit(requests ...*model.Request) string {
	a.Helper()
	_, status, err := a.try(a.Context(), requests...)
	if err != nil || status.ID == "" || status.Ended {
		a.Fatalf("submitted as %+v: %v", status, err)
	}
	return status.ID
}

func (a account) await(id string) batchapi.Status {
	a.Helper()
	for range 10 {
		status, err := a.Poll(a.Context(), id)
		if err != nil {
			a.Fatal(err)
		}
		if status.Ended {
			return status
		}
	}
	a.Fatal("the submission does not end")
	return batchapi.Status{}
}

func (a account) results(id string) map[string]batchapi.Result {
	a.Helper()
	a.await(id)
	all := map[string]batchapi.Result{}
	for result, err := range a.Results(a.Context(), id) {
		if _, twice := all[result.ID]; err != nil || twice {
			a.Fatalf("result %+v: %v", result, err)
		}
		all[result.ID] = result
	}
	return all
}

// answered checks that each response belongs to its row, and that they add up to the bill.
func (a account) answered(results map[string]batchapi.Result) (count int) {
	a.Helper()
	var tokens int64
	for id, result := range results {
		if result.Response == nil {
			continue
		}
		if got := result.Response.Message.Text; got != "re: row "+id {
			a.Errorf("row %s was given %q", id, got)
		}
		count, tokens = count+1, tokens+result.Response.Usage.InputTokens+result.Response.Usage.OutputTokens
	}
	bill := a.server.Bill()
	for _, charge := range bill.Charges {
		tokens -= charge.Usage.InputTokens + charge.Usage.OutputTokens
	}
	if tokens != 0 || len(bill.Charges) != count || bill.Waiting != 0 {
		a.Errorf("%d responses differ by %d tokens from the bill %+v", count, tokens, bill)
	}
	return count
}

// once makes the first call of a stage meet an action, before or after it takes effect.
func (a account) once(at fake.Stage, after bool, action fake.Action) {
	a.server.Set(func(s *fake.Settings) {
		s.Hook = func(_ context.Context, stage fake.Stage, done bool) fake.Action {
			if stage != at || done != after {
				return fake.Proceed
			}
			a.server.Set(func(s *fake.Settings) { s.Hook = nil })
			return action
		}
	})
}

// fault checks the class of an error, and reports whether it may have been billed.
func (a account) fault(err error, want model.Fault) (maybeBilled bool) {
	a.Helper()
	fault, ok := errors.AsType[*model.Error](err)
	if !ok || fault == nil || fault.Fault != want {
		a.Fatalf("got %#v, want the fault %s", err, want)
	}
	return fault.MaybeBilled
}

func lastError(results iter.Seq2[batchapi.Result, error]) (last error) {
	for _, err := range results {
		last = err
	}
	return last
}
