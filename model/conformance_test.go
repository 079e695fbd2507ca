package model_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/model"
)

func (r rig) contains(body string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(body, part) {
			r.Errorf("%s is not in %s", part, body)
		}
	}
}

func TestText(t *testing.T) {
	everyAdapter(t, func(r rig) {
		request := ask("a \"quoted\"\nrow")
		request.System, request.Cached = "Be brief.", []string{"The manual."}
		answer := r.format.text(r.format.done)
		response, sent := r.answered(request, answer)
		want := &model.Response{
			Message: model.Message{Role: model.Assistant, Text: "hello"}, Stop: model.Done, Raw: []byte(answer),
			Usage: &model.Usage{InputTokens: 10_000, OutputTokens: 500, CacheReadTokens: 6000, CacheWriteTokens: r.format.cacheWrites},
		}
		if r.format == ollamaFormat {
			want.Usage.CacheReadTokens = 0
		}
		if !reflect.DeepEqual(response, want) {
			r.Errorf("got %+v with %+v", response, response.Usage)
		}
		if sent.URL.Path != r.path || strings.TrimPrefix(sent.Header.Get(r.keyHeader), "Bearer ") != key || !gjson.Valid(sent.body) {
			r.Errorf("sent %s to %s with %v", sent.body, sent.URL, sent.Header)
		}
		r.contains(sent.body, `"a \"quoted\"\nrow"`, "Be brief.", "The manual.", ":321")
		if unasked := regexp.MustCompile(`(?i)temperature|top_?[pk]|effort|thinking|"stream":true|stream_|tool`).FindString(sent.body); unasked != "" {
			r.Errorf("%s was not asked for in %s", unasked, sent.body)
		}
		if name := r.adapter.Traits().Name; name != r.provider+"/"+r.model {
			r.Errorf("it is named %s", name)
		}
	})
}

func TestStopReasons(t *testing.T) {
	everyAdapter(t, func(r rig) {
		for reason, want := range r.format.stops {
			if response, _ := r.answered(ask("hi"), r.format.text(reason)); response.Stop != want || response.Usage == nil {
				r.Errorf("%s gave %+v", reason, response)
			}
		}
		unknown := strings.Replace(r.format.done, "completed", "novel", 1)
		if unknown == r.format.done {
			unknown = "novel"
		}
		if response, _ := r.answered(ask("hi"), r.format.text(unknown)); response.Stop != model.Unusable || !strings.Contains(response.Detail, "novel") {
			r.Errorf("an unknown reason gave %+v", response)
		}
	})
}

func TestToolsReplaySignedReasoning(t *testing.T) {
	everyAdapter(t, func(r rig) {
		request := withTool(ask("hi"))
		response, sent := r.answered(request, r.format.call)
		r.contains(sent.body, string(request.Tools[0].Parameters), "Finds a customer.")
		calls := response.Message.ToolCalls
		if response.Stop != model.ToolUse || len(calls) != 1 || calls[0].ID == "" || calls[0].Name != "lookup" || calls[0].Arguments != arguments || response.Usage != nil {
			r.Fatalf("got %+v", response)
		}
		// A turn is stored as JSON before it is sent again.
		var turn model.Message
		if err := json.Unmarshal(must(json.Marshal(response.Message))(r.T), &turn); err != nil {
			r.Fatal(err)
		}
		r.contains(r.sent(afterCalls(request, turn)).body, r.format.signed, "12345678901234567890", "Ada Lovelace")

		request.Messages[1].Native.Model = "another/model"
		body := r.sent(request).body
		if r.contains(body, "12345678901234567890", "Ada Lovelace"); strings.Contains(body, r.format.signed) {
			r.Errorf("another model's reasoning is in %s", body)
		}
	})
}

func TestNoToolCalls(t *testing.T) {
	everyAdapter(t, func(r rig) {
		request := withTool(ask("hi"))
		request.NoToolCalls = true
		body := r.sent(request).body
		if strings.Contains(body, "lookup") && !regexp.MustCompile(`(?i)"none"|without calling a tool`).MatchString(body) {
			r.Errorf("tools can be called in %s", body)
		}
	})
}

func TestSchemaKeepsItsOrder(t *testing.T) {
	everyAdapter(t, func(r rig) {
		request := ask("hi")
		request.Schema = json.RawMessage(`{"type":"object","properties":{"z":{"type":"string"},"a":{"type":"boolean"}},"required":["z","a"],"additionalProperties":false}`)
		body := r.sent(request).body
		sent := gjson.Get(body, r.format.schema).String()
		if r.name == "deepseek" {
			_, sent, _ = strings.Cut(gjson.Get(body, "messages.0.content").Str, "\n")
			r.contains(body, `"response_format":{"type":"json_object"}`)
		}
		if sent != string(request.Schema) {
			r.Errorf("sent %s", body)
		}
	})
}

func TestSchemaOutsideTheSubsetStillReachesTheModel(t *testing.T) {
	everyAdapter(t, func(r rig) {
		request := ask("hi")
		request.Schema = json.RawMessage(`{"type":"object","patternProperties":{"^x":{"type":"string"}}}`)
		if body := r.sent(request).body; !strings.Contains(body, "patternProperties") || strings.Contains(body, `"strict":true`) {
			r.Errorf("sent %s", body)
		}
	})
}

func TestParams(t *testing.T) {
	everyAdapter(t, func(r rig) {
		request := ask("hi")
		request.Params = model.Params{Temperature: new(0.0), ReasoningEffort: "low", Extra: map[string]json.RawMessage{"my.own": json.RawMessage(`[1.50]`)}}
		body := gjson.Parse(r.sent(request).body)
		if body.Get(r.format.temperature).Raw != "0" || !body.Get(r.format.effort).Exists() || body.Get(`my\.own`).Raw != "[1.50]" {
			r.Errorf("sent %s", body.Raw)
		}
		for name, value := range map[string]string{"max_tokens": "9999", "n": "5", "stream": "true", "generationConfig": `{"maxOutputTokens":9999}`, "broken": "{"} {
			request.Params.Extra = map[string]json.RawMessage{name: json.RawMessage(value)}
			if _, err := r.adapter.Generate(r.Context(), request); faultOf(r.T, err).Fault != model.Misconfigured || len(r.fake.received()) != 1 {
				r.Errorf("the extra parameter %s gave %v", name, err)
			}
		}
	})
}

func TestAttachments(t *testing.T) {
	everyAdapter(t, func(r rig) {
		for _, kind := range []string{"image/png", "application/pdf", "audio/wav"} {
			request, data := ask("hi"), []byte("\xff\xfe content of "+kind)
			request.Messages[0].Attachments = []model.Attachment{{Name: "scan", MediaType: kind, Data: data}}
			if r.adapter.Traits().Media[kind] > 0 {
				body := r.sent(request).body
				if r.contains(body, base64.StdEncoding.EncodeToString(data)); r.format != ollamaFormat {
					r.contains(body, kind[len(kind)-3:])
				}
			} else if _, err := r.adapter.Generate(r.Context(), request); faultOf(r.T, err).Fault != model.Rejected {
				r.Errorf("%s gave %v", kind, err)
			}
		}
	})
}

func TestLargeRowsAndFilesArriveWhole(t *testing.T) {
	everyAdapter(t, func(r rig) {
		row, image := strings.Repeat(`a "b" `, 20_000), bytes.Repeat([]byte{0xff, 1, 2, 3}, 20_000)
		request := ask(row)
		request.Messages = append(request.Messages, model.Message{Role: model.Assistant, Text: "And?"}, model.Message{Role: model.User, Text: "2" + row})
		want := []string{strconv.Quote(row), strconv.Quote("2" + row)}
		if r.adapter.Traits().Media["image/png"] > 0 {
			request.Messages[0].Attachments = []model.Attachment{{MediaType: "image/png", Data: image}, {MediaType: "image/png", Data: image[1:]}}
			want = append(want, base64.StdEncoding.EncodeToString(image)+`"`, base64.StdEncoding.EncodeToString(image[1:])+`"`)
		}
		_, sent, _ := r.call(request, reply{})
		if !gjson.Valid(sent.body) || slices.ContainsFunc(want, func(part string) bool { return strings.Count(sent.body, part) != 1 }) {
			r.Errorf("sent %.300s", sent.body)
		}
	})
}

func TestSharedTextIsMarkedForTheCache(t *testing.T) {
	marks := map[string]string{
		"anthropic": "system.1.cache_control", "openrouter": "messages.0.content.0.cache_control",
		"responses": "input.0.content.0.prompt_cache_breakpoint", "bedrock": "system.2.cachePoint", "bedrock key": "system.2.cachePoint",
	}
	everyAdapter(t, func(r rig) {
		request := ask("hi")
		request.System, request.Cached = "Be brief.", []string{"The manual."}
		body := r.sent(request).body
		mark, marked := marks[r.name]
		if marked != r.adapter.Traits().WarmsCache || marked != strings.Contains(body, "cache") || marked && !gjson.Get(body, mark).Exists() {
			r.Errorf("sent %s", body)
		}
	})
}

func TestKeysNeverFollowARedirect(t *testing.T) {
	everyAdapter(t, func(r rig) {
		elsewhere := newFake(r.T)
		for _, status := range []int{301, 302, 303, 307, 308} {
			if fault := r.refused(reply{status: status, header: map[string]string{"Location": elsewhere.url}}); fault.Fault != model.Misconfigured {
				r.Errorf("%d gave %+v", status, fault)
			}
		}
		if got := len(elsewhere.received()); got != 0 {
			r.Errorf("%d requests followed", got)
		}
	})
}

func TestKeysAreNotRepeated(t *testing.T) {
	everyAdapter(t, func(r rig) {
		fault := r.refused(reply{status: 401, body: `{"error":{"message":"Wrong key: ` + key + `"}}`})
		response, _ := r.answered(ask("hi"), strings.Replace(r.format.text(r.format.done), "hello", key, 1))
		if said := fmt.Sprintf("%v %s %s %s", fault, fault.Raw, response.Message.Text, response.Raw); strings.Contains(said, key) {
			r.Errorf("the key is in %s", said)
		}
	})
}

func TestBrokenRepliesMayHaveBeenBilled(t *testing.T) {
	everyAdapter(t, func(r rig) {
		for name, out := range map[string]reply{
			"dropped": {instead: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }},
			"cut off": {header: map[string]string{"Content-Length": "500"}, body: `{"id":`},
			"html":    {body: "<html>Sign in</html>"},
			"empty":   {body: "{}"},
			"deep":    {body: strings.Repeat(`{"a":`, 20_000) + "1" + strings.Repeat("}", 20_000)},
		} {
			if fault := r.refused(out); fault.Fault != model.Transient || !fault.MaybeBilled {
				r.Errorf("%s gave %+v", name, fault)
			}
		}
		// Sending this one again would only be billed again.
		if fault := r.refused(reply{header: map[string]string{"Content-Length": "40000000"}}); fault.Fault != model.TooLarge || !fault.MaybeBilled {
			r.Errorf("a reply over the limit gave %+v", fault)
		}
	})
}

func TestGivingUp(t *testing.T) {
	everyAdapter(t, func(r rig) {
		ctx, giveUp := context.WithCancel(r.Context())
		defer giveUp()
		r.fake.answer(reply{instead: func(_ http.ResponseWriter, request *http.Request) {
			giveUp()
			<-request.Context().Done()
		}})
		for _, sent := range []bool{true, false} {
			_, err := r.adapter.Generate(ctx, ask("hi"))
			if fault := faultOf(r.T, err); !errors.Is(err, context.Canceled) || fault.MaybeBilled != sent {
				r.Errorf("got %+v", fault)
			}
		}
	})
}

func TestUnreachable(t *testing.T) {
	everyAdapter(t, func(r rig) {
		r.fake.close()
		_, err := r.adapter.Generate(r.Context(), ask("hi"))
		if fault := faultOf(r.T, err); fault.Fault != model.Unreachable || fault.MaybeBilled {
			r.Errorf("got %+v", fault)
		}
	})
}

func TestRateLimits(t *testing.T) {
	type limit = model.RateLimit
	for _, c := range []struct {
		subject string
		header  map[string]string
		want    model.RateLimits
	}{
		{"chat", map[string]string{
			"x-ratelimit-limit-requests": "500", "x-ratelimit-remaining-requests": "499", "x-ratelimit-limit-tokens": "90000",
			"x-ratelimit-limit-project-tokens": "30000", "x-ratelimit-remaining-project-tokens": "100",
		}, model.RateLimits{Requests: limit{PerMinute: 500, Remaining: 499}, Tokens: limit{PerMinute: 30_000, Remaining: 100}}},
		{"azure", map[string]string{"x-ratelimit-limit-tokens": "-1", "x-ratelimit-limit-requests": "0", "retry-after-ms": "250", "retry-after": "1"},
			model.RateLimits{RetryAfter: 250 * time.Millisecond}},
		{"groq", map[string]string{"x-ratelimit-limit-requests": "14400", "x-ratelimit-limit-tokens": "6000", "x-ratelimit-remaining-tokens": "0"},
			model.RateLimits{Tokens: limit{PerMinute: 6000}}},
		{"anthropic", map[string]string{
			"anthropic-ratelimit-requests-limit": "50", "anthropic-ratelimit-requests-remaining": "49", "anthropic-ratelimit-tokens-limit": "8000",
			"anthropic-ratelimit-input-tokens-limit": "30000", "anthropic-ratelimit-input-tokens-remaining": "29000",
			"anthropic-ratelimit-output-tokens-limit": "8000", "anthropic-ratelimit-output-tokens-remaining": "7000", "retry-after": "99999",
		}, model.RateLimits{
			Requests: limit{PerMinute: 50, Remaining: 49}, InputTokens: limit{PerMinute: 30_000, Remaining: 29_000},
			OutputTokens: limit{PerMinute: 8000, Remaining: 7000}, RetryAfter: 10 * time.Minute,
		}},
	} {
		t.Run(c.subject, func(t *testing.T) {
			r := newRig(t, subjectNamed(c.subject))
			response, _, err := r.call(ask("hi"), reply{header: c.header, body: r.format.text(r.format.done)})
			if refused := r.refused(reply{status: 429, header: c.header}); err != nil || response.Limits != c.want || refused.Limits != c.want {
				t.Errorf("got %+v and %+v: %v", response, refused.Limits, err)
			}
		})
	}
}
