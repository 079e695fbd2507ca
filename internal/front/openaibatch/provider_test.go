package openaibatch_test

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/dev/fake"
)

// cue is a word in a request that tells the fake provider how to reply.
var cue = regexp.MustCompile(`say:(\w+)`)

// vendors is a provider that speaks every wire format, by the path.
type vendors struct {
	URL string
	// held is closed to answer the requests whose cue starts with "hold".
	held       chan struct{}
	keyIsWrong atomic.Bool

	mu     sync.Mutex
	bodies []string
}

func newFake(t testing.TB) *vendors {
	f := &vendors{held: make(chan struct{})}
	f.URL = fake.Chat(t, f.answer, "/")
	return f
}

func (f *vendors) received() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.bodies)
}

// sent returns the requests that had this cue.
func (f *vendors) sent(word string) []string {
	return slices.DeleteFunc(f.received(), func(body string) bool { return cueOf(body) != word })
}

func cueOf(body string) string {
	if found := cue.FindStringSubmatch(body); found != nil {
		return found[1]
	}
	return ""
}

func (f *vendors) answer(r fake.Request) fake.Answer {
	f.mu.Lock()
	f.bodies = append(f.bodies, r.Raw)
	f.mu.Unlock()
	refuse := func(status int, fields string) fake.Answer {
		return fake.Answer{Status: status, Body: `{"error":{` + fields + `}}`}
	}
	switch word := cueOf(r.Raw); {
	case strings.HasPrefix(word, "hold") && !r.Await(f.held):
		return fake.Answer{HangUp: true}
	case f.keyIsWrong.Load():
		return refuse(401, `"message":"Incorrect API key","code":"invalid_api_key"`)
	case r.Get("model").Str == "retired":
		return refuse(404, `"message":"The model retired does not exist","code":"model_not_found"`)
	case word == "picky":
		return refuse(400, `"message":"Unsupported parameter: 'top_p'","param":"top_p","code":"unsupported_parameter"`)
	case word == "huge":
		return refuse(400, `"message":"Too long","code":"context_length_exceeded"`)
	default:
		return fake.Answer{Body: replyTo(r.HTTP.URL.Path, word)}
	}
}

// replyTo always reports 11 tokens in and 7 out.
func replyTo(path, word string) string {
	words := record.String(cmp.Or(map[string]string{"json": `{"n":1}`, "fenced": "```json\n{\"n\": 1}\n```"}[word], "re: "+word))
	either := func(said, called string) string {
		if word == "call" {
			return called
		}
		return fmt.Sprintf(said, words)
	}
	switch {
	case word == "think" && strings.HasSuffix(path, ":generateContent"):
		return `{"usageMetadata":{"promptTokenCount":11,"candidatesTokenCount":6,"thoughtsTokenCount":1},"candidates":[{"finishReason":"STOP","content":{"parts":[{"text":"a"}]}}]}`
	case word == "think" && strings.HasSuffix(path, "/responses"):
		return `{"status":"completed","usage":{"input_tokens":11,"output_tokens":7,"output_tokens_details":{"reasoning_tokens":2}},"output":[{"type":"message","content":[{"type":"output_text","text":"a"}]}]}`
	case word == "think":
		return `{"usage":{"prompt_tokens":11,"completion_tokens":7,"completion_tokens_details":{"reasoning_tokens":4}},"choices":[{"finish_reason":"stop","message":{"content":"a"}}]}`
	case strings.HasSuffix(path, "/messages"):
		return `{"type":"message","role":"assistant","usage":{"input_tokens":11,"output_tokens":7},` + either(
			`"stop_reason":"end_turn","content":[{"type":"text","text":%s}]}`,
			`"stop_reason":"tool_use","content":[{"type":"tool_use","id":"c2","name":"lookup","input":{"id":8}}]}`)
	case strings.HasSuffix(path, ":generateContent"):
		return `{"usageMetadata":{"promptTokenCount":11,"candidatesTokenCount":7},"candidates":[{"finishReason":"STOP","content":{"role":"model","parts":[` +
			either(`{"text":%s}`, `{"functionCall":{"id":"c2","name":"lookup","args":{"id":8}}}`) + `]}}]}`
	case strings.HasSuffix(path, "/api/chat"):
		return `{"done":true,"done_reason":"stop","prompt_eval_count":11,"eval_count":7,"message":` +
			either(`{"content":%s}}`, `{"tool_calls":[{"id":"c2","function":{"name":"lookup","arguments":{"id":8}}}]}}`)
	case strings.HasSuffix(path, "/converse"):
		return `{"usage":{"inputTokens":11,"outputTokens":7},` + either(
			`"stopReason":"end_turn","output":{"message":{"role":"assistant","content":[{"text":%s}]}}}`,
			`"stopReason":"tool_use","output":{"message":{"role":"assistant","content":[{"toolUse":{"toolUseId":"c2","name":"lookup","input":{"id":8}}}]}}}`)
	case strings.HasSuffix(path, "/responses"):
		return `{"status":"completed","usage":{"input_tokens":11,"output_tokens":7},"output":[` + either(
			`{"type":"message","content":[{"type":"output_text","text":%s}]}`,
			`{"type":"function_call","call_id":"c2","name":"lookup","arguments":"{\"id\":8}"}`) + `]}`
	}
	choice := cmp.Or(map[string]string{
		"cut":      `"finish_reason":"length","message":{"content":"{\"n"}`,
		"refusal":  `"finish_reason":"stop","message":{"content":null,"refusal":"No."}`,
		"filtered": `"finish_reason":"content_filter","message":{"content":""}`,
		"odds":     `"finish_reason":"stop","message":{"content":"y"},"logprobs":{"content":[` + "\n" + `{"token":"y","logprob":-0.25,"bytes":[121],"top_logprobs":[]}]}`,
	}[word], either(
		`"finish_reason":"stop","message":{"content":%s}`,
		`"finish_reason":"tool_calls","message":{"tool_calls":[{"id":"c2","type":"function","function":{"name":"lookup","arguments":"{\"id\":8}"}}]}`))
	return `{"usage":{"prompt_tokens":11,"completion_tokens":7},"choices":[{` + choice + `}]}`
}
