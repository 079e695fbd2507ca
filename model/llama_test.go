package model_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/model"
)

// gist is what two replies to one request have in common.
func gist(response *model.Response) string {
	calls := slices.Clone(response.Message.ToolCalls)
	for i := range calls {
		calls[i].ID = ""
	}
	return fmt.Sprint(response.Stop, response.Message.Text, calls, response.Usage.InputTokens, response.Usage.OutputTokens)
}

func TestAgainstLlamaCpp(t *testing.T) {
	url := testenv.Llama(t)
	for _, name := range []string{"chat", "responses", "anthropic"} {
		t.Run(name, func(t *testing.T) {
			s := subjectNamed(name)
			s.model = "tiny"
			llama := s.open(t, url)
			generate := func(request *model.Request, want model.Stop) model.Message {
				t.Helper()
				request.Params.Temperature = new(0.0)
				response := must(llama.Generate(t.Context(), request))(t)
				if pieces := must(llama.Generate(t.Context(), streamed(new(*request))))(t); gist(pieces) != gist(response) {
					t.Errorf("streamed, it gave %s and not %s", pieces.Raw, response.Raw)
				}
				if response.Stop != want || response.Usage == nil || response.Usage.OutputTokens == 0 || response.Warning != "" {
					t.Fatalf("got %+v from %s", response.Stop, response.Raw)
				}
				return response.Message
			}
			if generate(ask("hi"), model.Done).Text == "" {
				t.Error("the answer is empty")
			}

			request := withTool(ask("hi"))
			turn := generate(request, model.ToolUse)
			if call := turn.ToolCalls[0]; call.Name != "lookup" || gjson.Get(call.Arguments, "id").Type != gjson.Number {
				t.Errorf("called %+v", call)
			}
			generate(afterCalls(request, turn), model.Done)

			_, err := llama.Generate(t.Context(), ask(strings.Repeat("word ", 1000)))
			if fault := faultOf(t, err); fault.Fault != model.TooLarge {
				t.Errorf("a long prompt gave %+v", fault)
			}
			if name != "chat" {
				return // The server enforces a schema on no other API.
			}
			request = ask("I was charged twice")
			request.Schema = json.RawMessage(`{"type":"object","properties":{"label":{"enum":["billing","bug"]},
				"score":{"type":"integer","minimum":1,"maximum":5}},"required":["label","score"],"additionalProperties":false}`)
			if _, mismatch := must(schema.Compile(request.Schema))(t).Check(generate(request, model.Done).Text); mismatch != nil {
				t.Error(mismatch.Message)
			}
			request.MaxOutputTokens = 5
			generate(request, model.Truncated)
		})
	}
}
