package model_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/openai"
)

func withExtra(request *model.Request, name, value string) *model.Request {
	request.Params.Extra = map[string]json.RawMessage{name: json.RawMessage(value)}
	return request
}

func capped(request *model.Request, limit int) *model.Request {
	request.MaxOutputTokens = limit
	return request
}

func (s subject) with(name string) subject {
	s.model = name
	return s
}

func TestARefusedSchemaGoesInThePrompt(t *testing.T) {
	for _, refusal := range []reply{
		geminiError(400, "INVALID_ARGUMENT", "The specified schema produces a constraint that has too many states for serving.", ""),
		geminiError(400, "INVALID_ARGUMENT", "Request contains an invalid argument.", ""),
		openAIError(400, "", "response_format", `In context=(), " is not allowed in string literals.`),
		anthropicError(400, "invalid_request_error", "", "The compiled grammar is too large."),
		bedrockError(400, "Validation", "This model doesn't support the outputConfig field."),
	} {
		everyAdapter(t, func(r rig) {
			request := structured(ask("hi"))
			_, after := r.learns(request, refusal)
			response, _ := r.answered(request, r.format.text(r.format.done))
			if gjson.Get(after, r.format.schema).Exists() || !strings.Contains(after, `\"label\"`) || !strings.Contains(response.Warning, "refused the output schema") {
				r.Errorf("after %s it sent %s, and warned %q", refusal.body, after, response.Warning)
			}
			request.Schema = json.RawMessage(`{"type":"object","properties":{"other":{"type":"string"}}}`)
			if body := r.sent(request).body; !gjson.Get(body, r.format.schema).Exists() && r.name != "deepseek" {
				r.Errorf("another schema is not in %s", body)
			}
		})
	}
}

func TestACapThatTheServerRefusesIsLowered(t *testing.T) {
	const context = "This model's maximum context length is 8192 tokens"
	for said, want := range map[string]int64{
		"max_tokens is too large: 25000. This model supports at most 16384 completion tokens, whereas you provided 25000.": 16384,
		"max_tokens: 25000 > 8192, which is the maximum allowed number of output tokens for claude-3-5-haiku-20241022":     8192,
		"The maximum tokens you requested exceeds the model limit of 4096.":                                                4096,
		"Invalid max_tokens value, the valid range of max_tokens is [1, 8192]":                                             8192,
		"It has a maxOutputTokens value of 25000 but the supported range is from 1 (inclusive) to 8193 (exclusive).":       8192,
		context + ". However, you requested 32000 tokens (7000 in the messages, 25000 in the completion).":                 1192,
		"'max_tokens' is too large: 25000. " + context + " and your request has 6000 input tokens (25000 > 8192 - 6000).":  2192,
		"max_tokens=25000 cannot be greater than max_model_len=8192.":                                                      4096,
		"input length and `max_tokens` exceed context limit: 196395 + 25000 > 200000":                                      3605,
		"Request too large for the model on tokens per minute (TPM): Limit 6000, Requested 27000.":                         4000,
		context + ". However, you requested 34000 tokens (9000 in the messages, 25000 in the completion).":                 0,
		context + ". However, your messages resulted in 9000 tokens.":                                                      0,
		"Request too large for the model on tokens per minute (TPM): Limit 20000, Requested 64000.":                        0,
		"max_tokens must be at least 1, got -3120.":                                                                        0,
	} {
		r, request := newRig(t, subjectNamed("deepseek")), capped(ask("hi"), 25_000)
		status := map[bool]int{false: 400, true: 413}[strings.HasPrefix(said, "Request too")]
		_, _, err := r.call(request, openAIError(status, "", "", said))
		got, other := gjson.Get(r.sent(request).body, "max_tokens").Int(), gjson.Get(r.sent(capped(ask("ho"), 25_000)).body, "max_tokens").Int()
		if resent := faultOf(t, err).Fault == model.Transient; resent != (want > 0) || resent && got != want || !resent && other != 25_000 || request.MaxOutputTokens != 25_000 {
			t.Errorf("%s gave %s, then caps of %d and %d", said, faultOf(t, err).Fault, got, other)
		}
		if want > 0 && want < 4000 && other <= want {
			t.Errorf("%s holds another row to %d", said, other)
		}
	}
}

func TestThinkingFitsTheCap(t *testing.T) {
	const budget = "generationConfig.thinkingConfig.thinkingBudget"
	medium := func(limit int) *model.Request {
		request := capped(ask("hi"), limit)
		request.Params.ReasoningEffort = "medium"
		return request
	}
	for _, c := range []struct {
		subject    subject
		request    *model.Request
		path, want string
	}{
		{subjectNamed("vertex"), medium(25_000), budget, "8192"},
		{subjectNamed("vertex"), medium(4096), budget, "3072"},
		{subjectNamed("vertex"), medium(100), budget, ""},
		{subjectNamed("gemini").with("gemini-2.5-flash-lite"), medium(400), budget, "0"},
		{subjectNamed("anthropic"), withExtra(capped(ask("hi"), 4000), "thinking", `{"type":"enabled","budget_tokens":10000}`), "thinking.budget_tokens", "3000"},
		{subjectNamed("anthropic"), withExtra(capped(ask("hi"), 4000), "thinking", `{"type":"enabled","budget_tokens":3500}`), "thinking.budget_tokens", "3500"},
	} {
		if body := newRig(t, c.subject).sent(c.request).body; gjson.Get(body, c.path).Raw != c.want {
			t.Errorf("want %q in %s", c.want, body)
		}
	}
}

func TestACutPromptFailsItsRow(t *testing.T) {
	words := func(n int) string { return strings.Repeat("word ", n) }
	for name, c := range map[string]struct {
		system, row string
		tokens      int
		cut         bool
	}{
		"whole":                 {"", words(4000), 4200, false},
		"4 bytes a token":       {"", strings.Repeat("a ", 8000), 4000, false},
		"no real count":         {"", words(4000), 20, false},
		"padding":               {"", strings.Repeat(" ", 50_000) + strings.Repeat("x", 50_000) + strings.Repeat("-", 50_000), 2000, false},
		"the cache is left out": {words(9000), words(300), 330, false},
		"half":                  {"", words(4200), 2050, true},
		"the instructions":      {words(9000), "hi", 2050, true},
		"Chinese":               {"", strings.Repeat("我被扣了两次钱", 2000), 2050, true},
	} {
		r, request := newRig(t, subjectNamed("chat")), ask(c.row)
		request.System = c.system
		_, _, err := r.call(request, reply{body: fmt.Sprintf(`{"choices":[{"message":{"content":"x"}}],"usage":{"completion_tokens":1,"prompt_tokens":%d}}`, c.tokens)})
		if (err != nil) != c.cut {
			t.Errorf("%s gave %v", name, err)
		}
	}
	everyAdapter(t, func(r rig) {
		_, _, err := r.call(ask(words(20_000)), reply{body: r.format.text(r.format.done)})
		if fault := faultOf(r.T, err); fault.Fault != model.TooLarge || fault.Usage == nil || fault.Usage.InputTokens != 10_000 {
			r.Errorf("got %+v", fault)
		}
	})
}

// pathOf returns where a request is sent, whatever comes of it.
func (r rig) pathOf(request *model.Request) string {
	_, sent, _ := r.call(request, reply{status: 500})
	return sent.URL.Path[strings.LastIndex(sent.URL.Path, "/"):]
}

func TestToolsGoThroughResponsesWhereTheyMust(t *testing.T) {
	refusal := openAIError(400, "", "reasoning_effort", "Function tools with reasoning_effort are not supported for it in /v1/chat/completions. "+
		"To use function tools, use /v1/responses or set reasoning_effort to 'none'.")
	for _, name := range []string{"chat", "azure"} {
		r, tools := newRig(t, subjectNamed(name).with("gpt-6-sol")), withTool(ask("hi"))
		if r.pathOf(ask("hi")) != "/completions" || r.pathOf(tools) != "/responses" {
			t.Errorf("%s does not go by the model's name", name)
		}
		if _, _, err := r.call(tools, reply{status: 404}); faultOf(t, err).Fault != model.Transient || r.pathOf(tools) != "/completions" {
			t.Errorf("%s without Responses gave %v", name, err)
		}
		if _, _, err := r.call(tools, refusal); faultOf(t, err).Fault != model.Misconfigured {
			t.Errorf("%s with neither gave %v", name, err)
		}

		r = newRig(t, subjectNamed(name).with("my-deployment"))
		_, _, err := r.call(tools, refusal)
		response, sent := r.answered(tools, responsesFormat.call)
		if faultOf(t, err).Fault != model.Transient || !strings.HasSuffix(sent.URL.Path, "/responses") || response.Stop != model.ToolUse {
			t.Errorf("%s: %v, then %s", name, err, sent.URL)
		}
	}
}

func TestTheCacheMarkFollowsTheRepliesOfADeployment(t *testing.T) {
	r, request := newRig(t, subjectNamed("azure").with("mine")), ask("hi")
	request.System = "Be brief."
	_, first := r.answered(request, `{"model":"gpt-5.6-luna-2026-07-09",`+r.format.text("stop")[1:])
	marked, unmarked := r.learns(request, openAIError(400, "unknown_parameter", "prompt_cache_options", "Unknown parameter."))
	if r.contains(marked, "prompt_cache_breakpoint", "prompt_cache_options"); strings.Contains(first.body+unmarked, "prompt_cache") {
		t.Errorf("sent %s, and at last %s", first.body, unmarked)
	}
}

func TestBedrockShowsClaudeThePagesOfAPDF(t *testing.T) {
	r, request := newRig(t, subjectNamed("bedrock")), structured(ask("hi"))
	request.Messages[0].Attachments = []model.Attachment{{MediaType: "application/pdf", Data: []byte("%PDF-")}}
	response, sent := r.answered(request, `{"stopReason":"end_turn","output":{"message":{"content":[{"text":"It is "},
		{"citationsContent":{"content":[{"text":"due"}],"citations":[{"sourceContent":[{"text":"Due"}]}]}},{"text":"."}]}}}`)
	if r.contains(sent.body, `"citations":{"enabled":true}`, `\"label\"`); response.Message.Text != "It is due." || strings.Contains(sent.body, "outputConfig") {
		t.Errorf("got %q for %s", response.Message.Text, sent.body)
	}
	_, _, err := r.call(request, bedrockError(400, "Validation", "This model doesn't support citations."))
	if response, sent = r.answered(request, r.format.text("end_turn")); faultOf(t, err).Fault != model.Transient || strings.Contains(sent.body, "citations") || response.Warning == "" {
		t.Errorf("%v, then sent %s", err, sent.body)
	}
}

func TestALackOfDescriptorsCanBeTold(t *testing.T) {
	for _, cause := range []error{os.NewSyscallError("socket", syscall.EMFILE), &net.DNSError{Err: "socket: " + syscall.EMFILE.Error()}} {
		client := &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Op: "dial", Err: cause}
		}}}
		// The key is a word of the error, which therefore has to be rewritten.
		adapter := must(openai.New(t.Context(), openai.Config{Model: "m", BaseURL: "http://127.0.0.1", APIKey: "socket", HTTPClient: client}))(t)
		if _, err := adapter.Generate(t.Context(), ask("hi")); !errors.Is(err, syscall.EMFILE) || faultOf(t, err).Fault != model.Unreachable {
			t.Errorf("got %v", err)
		}
	}
}
