package batchapi_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/internal/provider"
	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/model"
)

func TestShuffledResultsJoinTheirRows(t *testing.T) {
	everyAccount(t, func(a account) {
		id := a.submit(rows(40)...)
		if status := a.await(id); status != (batchapi.Status{ID: id, Ended: true, Answered: 40}) {
			a.Errorf("ended as %+v", status)
		}
		for range 2 {
			if got := a.answered(a.results(id)); got != 40 {
				a.Errorf("%d rows were answered", got)
			}
		}
		for result := range a.Results(a.Context(), id) {
			if result.ID == "0" {
				a.Error("the results came in order")
			}
			break
		}
		if err := errors.Join(a.Tidy(a.Context(), id), a.Tidy(a.Context(), id)); err != nil || a.server.Bill().Uploads != 0 {
			a.Errorf("tidying left %d files: %v", a.server.Bill().Uploads, err)
		}
	})
}

func TestEachLineHasItsOwnFault(t *testing.T) {
	everyAccount(t, func(a account) {
		id := a.submit(ask("fine"), ask("long one"), ask("400 prompt is too long"), ask("500 oops"), ask("429 slow down"), ask("404 no such model"))
		results := a.results(id)
		if results["0"].Response.Stop != model.Done || results["1"].Response.Stop != model.Truncated {
			a.Errorf("stopped with %s and %s", results["0"].Response.Stop, results["1"].Response.Stop)
		}
		for id, want := range map[string]model.Fault{"2": model.TooLarge, "3": model.Transient, "4": model.Throttled, "5": model.Misconfigured} {
			if a.fault(results[id].Err, want) || results[id].Response != nil {
				a.Errorf("line %s: %+v", id, results[id])
			}
		}
		if status := a.await(id); status.Answered != 2 || status.Failed != 4 || status.Fault != nil {
			a.Errorf("ended as %+v", status)
		}
	})
}

func TestEndingEarlyKeepsWhatWasDone(t *testing.T) {
	for _, reason := range []batchapi.Reason{batchapi.Expired, batchapi.Cancelled} {
		t.Run(string(reason), func(t *testing.T) {
			everyAccount(t, func(a account) {
				id := a.submit(rows(10)...)
				if reason == batchapi.Expired {
					a.server.Set(func(s *fake.Settings) { s.Expire = 1 })
				} else if err := a.Cancel(a.Context(), id); err != nil {
					a.Fatal(err)
				}
				results, want, listed := a.results(id), 5, 10
				if !a.Limits().KeepsPartial {
					want = map[batchapi.Reason]int{batchapi.Cancelled: 5}[reason]
					listed = want
				}
				if got := a.answered(results); got != want || len(results) != listed || a.await(id).Answered != want {
					a.Errorf("%d of %d results are answers", got, len(results))
				}
				for _, result := range results {
					if result.Response == nil && result.NotRun != reason {
						a.Errorf("got %+v", result)
					}
				}
				if err := a.Cancel(a.Context(), id); err != nil {
					a.Errorf("cancelling what has ended: %v", err)
				}
			})
		})
	}
}

func TestFullQueue(t *testing.T) {
	for _, late := range []bool{false, true} {
		everyAccount(t, func(a account) {
			a.server.Set(func(s *fake.Settings) { s.Queue, s.LateQueueFull = 5, late })
			first := a.submit(rows(4)...)
			_, status, err := a.try(a.Context(), rows(2)...)
			if taken := a.provider == "openai" || late && a.provider != "anthropic"; taken != (err == nil) {
				a.Fatalf("submitting gave %v", err)
			} else if taken {
				if err = a.await(status.ID).Fault; len(a.results(status.ID)) > 0 || a.Tidy(a.Context(), status.ID) != nil {
					a.Error("the failed submission has results, or cannot be tidied")
				}
			}
			if a.fault(err, batchapi.QueueFull) || a.server.Bill().Uploads > 1 {
				a.Errorf("%+v left %+v", err, a.server.Bill())
			}
			a.answered(a.results(first))
			if got := len(a.results(a.submit(rows(2)...))); got != 2 {
				a.Errorf("%d results once there is room", got)
			}
		})
	}
}

func TestLinesHoldWhatALiveCallSends(t *testing.T) {
	request := ask("a \"row\"\nwith é")
	request.Cached, request.Params.Temperature = []string{"Shared."}, new(0.5)
	request.Schema = json.RawMessage(`{"type":"object","properties":{"z":{"type":"string"},"a":{"type":"integer"}},"required":["z","a"]}`)
	request.Tools = []model.Tool{{Name: "lookup", Parameters: json.RawMessage("{\n\"type\": \"object\"\n}")}}
	for _, name := range fake.Providers() {
		t.Run(name, func(t *testing.T) {
			var bodies []string
			a := open(t, config.Profile{Provider: name, Model: "m"}, func(got fake.Request) fake.Answer {
				if got.Prompt == request.Messages[0].Text {
					bodies = append(bodies, got.Get("@ugly").Raw)
				}
				return fake.Answer{Text: "{}", Usage: model.Usage{InputTokens: 90, CacheReadTokens: 60, OutputTokens: 9}}
			})
			live, err := a.live.Generate(t.Context(), request)
			if err != nil {
				t.Fatal(err)
			}
			batched := a.results(a.submit(ask("first"), request))["1"].Response
			if len(bodies) != 2 || bodies[0] != bodies[1] || !reflect.DeepEqual(live, batched) {
				t.Errorf("sent %q\nlive %+v\nbatched %+v", bodies, live, batched)
			}
		})
	}
}

func TestSignedReasoningSurvivesABatch(t *testing.T) {
	everyAccount(t, func(a account) {
		request := ask("call it")
		request.Tools = []model.Tool{{Name: "lookup"}}
		turn := a.results(a.submit(request))["0"].Response
		live, err := a.live.Generate(a.Context(), request)
		if err != nil || turn.Stop != model.ToolUse || !reflect.DeepEqual(turn.Message, live.Message) {
			a.Fatalf("batched %+v, live %+v: %v", turn, live, err)
		}
		request.Messages = append(request.Messages, turn.Message, model.Message{
			Role: model.User, ToolResults: []model.ToolResult{{CallID: turn.Message.ToolCalls[0].ID, Name: "lookup", Text: "found"}},
		})
		if line, err := a.Encode("0", request); !bytes.Contains(line, []byte(fake.Signature)) {
			a.Errorf("the next turn is %s: %v", line, err)
		}
		if got := a.results(a.submit(request))["0"].Response.Message.Text; got != "re: call it" {
			a.Errorf("the answer is %q", got)
		}
	})
}

func TestBadSubmissionsSendNothing(t *testing.T) {
	everyAccount(t, func(a account) {
		for _, id := range []string{"", "a b", `a"`, "é", strings.Repeat("x", 33)} {
			if _, err := a.Encode(id, ask("x")); err == nil {
				a.Errorf("the id %q was taken", id)
			}
		}
		line, _ := a.Encode("1", ask("x"))
		unread := errors.New("the store is closed")
		submit := func(token string, last error, lines ...[]byte) error {
			_, err := a.Submit(a.Context(), token, func(yield func([]byte, error) bool) {
				if !slices.ContainsFunc(lines, func(line []byte) bool { return !yield(line, nil) }) && last != nil {
					yield(nil, last)
				}
			})
			return err
		}
		if submit("a_b", nil, line) == nil || submit("t", nil) == nil || submit("t", nil, []byte("{}")) == nil || !errors.Is(submit("t", unread, line), unread) {
			a.Error("a bad token, no line, a foreign line or a failed read was taken")
		}
		a.fault(submit("t", nil, slices.Repeat([][]byte{line}, a.Limits().Requests+1)...), model.TooLarge)
		if bill := a.server.Bill(); bill.Submissions+bill.Uploads != 0 {
			a.Errorf("the provider has %+v", bill)
		}
	})
}

func TestLongestIDComesBack(t *testing.T) {
	everyAccount(t, func(a account) {
		id, request := strings.Repeat("_-aZ", 8), ask("x")
		request.Tools, request.Messages = []model.Tool{{Name: "lookup"}}, slices.Repeat(request.Messages, 1001)
		status, err := a.Submit(a.Context(), batchapi.NewToken(), func(yield func([]byte, error) bool) { yield(a.Encode(id, request)) })
		if err != nil || a.results(status.ID)[id].Response == nil {
			a.Errorf("no response: %v", err)
		}
	})
}

func TestUnreadResultsAreAnError(t *testing.T) {
	everyAccount(t, func(a account) {
		id := a.submit(rows(30)...)
		if lastError(a.Results(a.Context(), id)) == nil {
			a.Error("a running submission has results")
		}
		a.await(id)
		for _, action := range []fake.Action{fake.Drop, fake.Fail} {
			a.once(fake.Results, true, action)
			a.fault(lastError(a.Results(a.Context(), id)), model.Transient)
		}
		a.answered(a.results(id))
		a.server.Forget()
		_, err := a.Poll(a.Context(), id)
		for _, err := range []error{err, a.Cancel(a.Context(), id), lastError(a.Results(a.Context(), id))} {
			a.fault(err, batchapi.Gone)
		}
	})
}

func TestTheVendorsVariablesReachTheFakeAtHalfPrice(t *testing.T) {
	for name, want := range map[string]price.USD{"openai/gpt-4o-mini": 375_000, "azure/gpt-4o-mini": 375_000, "anthropic/claude-haiku-4-5": 3_000_000, "gemini/gemini-2.5-flash": 1_400_000} {
		t.Run(name, func(t *testing.T) {
			vendor, _, _ := strings.Cut(name, "/")
			a := account{T: t, server: fake.New(t, vendor, func(fake.Request) fake.Answer {
				return fake.Answer{Text: "x", Usage: model.Usage{InputTokens: 1000, OutputTokens: 1000}}
			})}
			for variable, value := range a.server.Env() {
				t.Setenv(variable, value)
			}
			target, err := provider.NewResolver(nil)(name)
			if err == nil {
				a.live, err = target.Open(t.Context())
			}
			if err != nil {
				t.Fatal(err)
			}
			a.API, _ = batchapi.Of(a.live)
			got := target.Rates.Batch().Cost(*a.results(a.submit(ask("x")))["0"].Response.Usage)
			if billed := a.server.Bill().Cost(target.Rates); got != want || billed != want {
				t.Errorf("cost %s, billed %s, want %s", got, billed, want)
			}
		})
	}
}

func TestAzureBatchDeploymentTakesNoLiveCall(t *testing.T) {
	a := open(t, config.Profile{Provider: "azure", Model: "mine-batch"}, echo)
	_, err := a.live.Generate(t.Context(), ask("x"))
	if a.fault(err, model.Misconfigured); !a.Limits().NoLiveCalls || a.answered(a.results(a.submit(rows(2)...))) != 2 {
		t.Errorf("the limits are %+v", a.Limits())
	}
}

func TestOtherProvidersHaveNoBatchService(t *testing.T) {
	for _, name := range []string{"vertex", "bedrock", "ollama", "openrouter", "groq", "deepseek", "demo"} {
		if _, ok := batchapi.Of(resolve(t, config.Profile{Provider: name, Model: "m", BaseURL: "http://127.0.0.1"})); ok {
			t.Errorf("%s has one", name)
		}
	}
}
