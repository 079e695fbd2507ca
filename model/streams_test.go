package model_test

import (
	"bytes"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws/protocol/eventstream"
	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/model"
)

// streams is a format's answer and its call as events, and a fault that can end either.
type streams struct {
	answer, call []string
	fault        string
}

func (f *format) streams() streams {
	field := func(json, path string) string { return gjson.Get(json, path+"|@ugly").Raw }
	answer := f.text(f.done)
	switch f {
	case chatFormat:
		delta := func(fields string) string {
			return `{"choices":[{"index":0,"delta":{` + fields + `},"finish_reason":null}],"usage":null}`
		}
		return streams{
			[]string{`{"choices":[]}`, delta(`"role":"assistant","content":"hel"`), delta(`"content":"lo"`),
				`{"choices":[{"delta":{},"finish_reason":"stop"}]}`, `{"choices":[],"usage":` + field(answer, "usage") + `}`, "[DONE]"},
			[]string{delta(`"reasoning_content":"caf\u00e9"`), delta(`"reasoning_content":" \/"`),
				delta(`"tool_calls":[{"index":0,"id":"call_1","function":{"name":"lookup","arguments":""}}]`),
				delta(`"tool_calls":[{"index":0,"function":{"arguments":"{\"id\":1234567890"}}]`),
				delta(`"tool_calls":[{"index":0,"id":"","function":{"name":"","arguments":"1234567890}"}}]`), `{"choices":[{"finish_reason":"tool_calls"}]}`, "[DONE]"},
			`{"error":{"code":502,"message":"It broke."}}`,
		}
	case responsesFormat:
		const created = `{"type":"response.created","response":{"status":"in_progress","error":null}}`
		return streams{
			[]string{created, `{"type":"response.output_text.delta","delta":"hello"}`, `{"type":"response.completed","response":` + field(answer, "@this") + `}`},
			[]string{created, `{"type":"response.output_item.done","item":` + signedItem + `}`,
				`{"type":"response.output_item.done","item":` + field(f.call, "output.1") + `}`, `{"type":"response.completed","response":{"status":"completed","output":[]}}`},
			`{"type":"error","code":"server_error","message":"It broke."}`,
		}
	case messagesFormat:
		block := func(index int, start string, deltas ...string) []string {
			events := []string{fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, index, start)}
			for _, delta := range deltas {
				events = append(events, fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{%s}}`, index, delta))
			}
			return append(events, fmt.Sprintf(`{"type":"content_block_stop","index":%d}`, index))
		}
		return streams{
			slices.Concat([]string{`{"type":"message_start","message":{"content":[],"stop_reason":null,"usage":` + strings.Replace(field(answer, "usage"), "500", "1", 1) + `}}`},
				block(0, `{"type":"text","text":""}`, `"text":"hel"`, `"text":"lo"`),
				[]string{`{"type":"ping"}`, `{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":null,"output_tokens":500}}`, `{"type":"message_stop"}`}),
			slices.Concat(block(0, `{"type":"thinking","thinking":"","signature":""}`, `"signature":"c2ln\/"`), block(1, `{"type":"redacted_thinking","data":"ZGF0YQ=="}`),
				block(2, `{"type":"tool_use","id":"call_1","name":"lookup","input":{}}`, `"partial_json":""`, `"partial_json":"{\"id\":1234567890"`, `"partial_json":"1234567890}"`),
				[]string{`{"type":"message_delta","delta":{"stop_reason":"tool_use"}}`}),
			`{"type":"error","error":{"type":"overloaded_error","message":"It broke."}}`,
		}
	case geminiFormat:
		parts := func(part string) string {
			return `{"candidates":[{"content":{"role":"model","parts":[` + part + `]}}]}`
		}
		return streams{
			[]string{parts(`{"text":"hm","thought":true}`), parts(`{"text":"hel"}`), parts(`{"text":"lo"}`),
				`{"candidates":[{"finishReason":"STOP"}],"usageMetadata":` + field(answer, "usageMetadata") + `}`},
			[]string{parts(signedPart), `{"candidates":[{"content":{"parts":[{"text":""}]},"finishReason":"STOP"}]}`},
			`{"error":{"code":503,"status":"UNAVAILABLE","message":"It broke."}}`,
		}
	case converseFormat:
		delta := func(index int, fields string) string {
			return fmt.Sprintf(`contentBlockDelta {"contentBlockIndex":%d,"delta":{%s},"p":"abc"}`, index, fields)
		}
		return streams{
			[]string{`messageStart {"role":"assistant"}`, delta(0, `"text":"hel"`), delta(0, `"citation":{"title":"a"}`), delta(0, `"text":"lo"`),
				`messageStop {"stopReason":"end_turn"}`, `metadata {"usage":` + field(answer, "usage") + `}`},
			[]string{delta(0, `"reasoningContent":{"text":"caf"}`), delta(0, `"reasoningContent":{"text":"\u00e9"}`), delta(0, `"reasoningContent":{"signature":"c2ln\/"}`),
				`contentBlockStart {"contentBlockIndex":1,"start":{"toolUse":{"toolUseId":"call_1","name":"lookup"}}}`,
				delta(1, `"toolUse":{"input":"{\"id\":1234567890"}`), delta(1, `"toolUse":{"input":"1234567890}"}`),
				`contentBlockStop {"contentBlockIndex":1}`, `messageStop {"stopReason":"tool_use"}`},
			`modelStreamErrorException {"message":"It broke."}`,
		}
	}
	return streams{
		[]string{`{"message":{"content":"hel"},"done":false}`, `{"message":{"content":"l"},"done":false}`, strings.Replace(answer, "hello", "o", 1)},
		[]string{`{"message":{"thinking":"caf\u00e9"}}`, strings.Replace(field(f.call, "@this"), `caf\u00e9`, "", 1)},
		`{"error":"It broke."}`,
	}
}

func (f *format) frame(events ...string) string {
	var out bytes.Buffer
	for _, event := range events {
		switch f {
		case ollamaFormat:
			out.WriteString(event + "\n")
		case converseFormat:
			name, payload, _ := strings.Cut(event, " ")
			frame, header := eventstream.Message{Payload: []byte(payload)}, ":event-type"
			if strings.HasSuffix(name, "Exception") {
				header = ":exception-type"
			}
			frame.Headers.Set(header, eventstream.StringValue(name))
			if err := eventstream.NewEncoder().Encode(&out, frame); err != nil {
				panic(err)
			}
		default:
			out.WriteString(": still working\r\n\r\ndata: " + event + "\r\n\r\n")
		}
	}
	return out.String()
}

func streamed(request *model.Request) *model.Request {
	request.Stream = true
	return request
}

func (sent received) asksForAStream() bool {
	return gjson.Get(sent.body, "stream").Bool() || strings.HasSuffix(sent.URL.Path, "/converse-stream") ||
		strings.HasSuffix(sent.URL.Path, ":streamGenerateContent") && sent.URL.Query().Get("alt") == "sse"
}

func TestAStreamGivesTheSameResponse(t *testing.T) {
	everyAdapter(t, func(r rig) {
		events, answer := r.format.streams(), r.format.text(r.format.done)
		for _, c := range []struct {
			request         *model.Request
			plain, streamed string
		}{
			{ask("hi"), answer, r.format.frame(events.answer...)},
			{ask("hi"), answer, "\n \n" + answer},
			{withTool(ask("hi")), r.format.call, r.format.frame(events.call...)},
		} {
			want, _ := r.answered(c.request, c.plain)
			got, sent := r.answered(streamed(c.request), c.streamed)
			if !sent.asksForAStream() || gjson.Get(sent.body, "stream_options.include_usage").Bool() != (r.format == chatFormat) || !gjson.ValidBytes(got.Raw) {
				r.Errorf("sent %s to %s, and kept %s", sent.body, sent.URL, got.Raw)
			}
			if native := want.Message.Native; native != nil {
				native.Data = []byte(gjson.GetBytes(native.Data, "@ugly").Raw)
			}
			raw := got.Raw
			if got.Raw = want.Raw; !reflect.DeepEqual(got, want) {
				r.Errorf("got %+v with %+v from %s", got, got.Usage, raw)
			}
		}
	})
}

func TestABrokenStreamMayHaveBeenBilled(t *testing.T) {
	everyAdapter(t, func(r rig) {
		events := r.format.streams()
		start := r.format.frame(events.answer[:2]...)
		for name, out := range map[string]reply{
			"ended":     {body: start},
			"cut":       {body: start, header: map[string]string{"Content-Length": "5000"}},
			"damaged":   {body: start + r.format.frame(events.answer[1])[:30] + "\n" + r.format.frame(events.answer[2:]...)},
			"It broke.": {body: start + r.format.frame(events.fault)},
			"empty":     {},
			"login":     {body: "<html>Sign in</html>"},
			"words":     {body: "Please sign in."},
			"504":       {status: 504, body: "<html>Gateway Time-out</html>"},
			"524":       {status: 524},
		} {
			_, _, err := r.call(streamed(ask("hi")), out)
			if fault := faultOf(r.T, err); fault.Fault != model.Transient || !fault.MaybeBilled || fault.Usage != nil || name == "It broke." && fault.Message != name {
				r.Errorf("%s gave %+v", name, fault)
			}
		}
	})
}

func TestAFaultInAStreamIsBilledOnlyOnceTheModelHasWritten(t *testing.T) {
	r := newRig(t, subjectNamed("responses"))
	for written, billed := range map[int]bool{1: false, 2: true} {
		events := append(r.format.streams().answer[:written], `{"type":"error","error":{"code":"rate_limit_exceeded","message":"Slow down."}}`)
		_, _, err := r.call(streamed(ask("hi")), reply{body: r.format.frame(events...)})
		if fault := faultOf(t, err); fault.Fault != model.Throttled || fault.MaybeBilled != billed {
			t.Errorf("after %d events: %+v", written, fault)
		}
	}
}

func TestChatStreamsAsServersWriteThem(t *testing.T) {
	r := newRig(t, subjectNamed("openrouter"))
	delta := func(fields string) string {
		return `{"choices":[{"delta":{` + fields + `},"logprobs":{"content":[{"token":"t"}]}}]}`
	}
	response, _ := r.answered(streamed(withTool(ask("hi"))), r.format.frame(
		delta(`"content":"\ud83d"`), delta(`"content":"\ude00 `+key[:9]+`"`), delta(`"content":"`+key[9:]+`"`),
		delta(`"reasoning_details":[{"type":"reasoning.text","text":"a","index":0}]`),
		delta(`"reasoning_details":[{"type":"reasoning.text","text":"b","signature":"s","index":0},{"type":"reasoning.encrypted","data":"d"}]`),
		delta(`"tool_calls":[{"id":"1","function":{"name":"a","arguments":"{}"}},{"id":"2","function":{"name":"b","arguments":"{"}}]`),
		delta(`"tool_calls":[{"function":{"arguments":"}"}}]`), `{"choices":[{"finish_reason":"tool_calls"}]}`))
	calls := []model.ToolCall{{ID: "1", Name: "a", Arguments: "{}"}, {ID: "2", Name: "b", Arguments: "{}"}}
	if turn := response.Message; turn.Text != "😀 [redacted]" || !slices.Equal(turn.ToolCalls, calls) || gjson.GetBytes(response.Raw, "choices.0.logprobs.content.#").Int() != 7 {
		t.Errorf("got %s", response.Raw)
	}
	r.contains(string(response.Message.Native.Data), `[{"type":"reasoning.text","text":"ab","index":0,"signature":"s"},{"type":"reasoning.encrypted","data":"d"}]`)

	if _, _, err := r.call(streamed(ask("hi")), reply{body: r.format.frame(delta(`"content":"half"`), "[DONE]")}); !faultOf(t, err).MaybeBilled {
		t.Errorf("a stream that a gateway closed gave %v", err)
	}
	response, _, err := r.call(streamed(ask("hi")), reply{instead: func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprint(w, r.format.frame(r.format.streams().answer...))
		w.(http.Flusher).Flush()
		<-request.Context().Done()
	}})
	if err != nil || response.Message.Text != "hello" {
		t.Errorf("a stream that is left open gave %v", err)
	}
}

func TestAServerThatCannotStreamGetsPlainCalls(t *testing.T) {
	everyAdapter(t, func(r rig) {
		_, _, err := r.call(streamed(ask("hi")), openAIError(400, "", "", "The upstream refused."))
		if fault := faultOf(r.T, err); fault.Fault != model.Rejected {
			r.Errorf("another refusal gave %+v", fault)
		}
		refusal := openAIError(400, "unsupported_value", "stream", "Your organization must be verified.")
		switch r.format {
		case converseFormat:
			refusal = bedrockError(403, "AccessDenied", "User is not authorized to perform: bedrock:InvokeModelWithResponseStream")
		case geminiFormat:
			refusal = reply{status: 404}
		}
		if r.learns(streamed(ask("hi")), refusal); r.sent(streamed(ask("hi"))).asksForAStream() {
			r.Error("it still streams")
		}
	})
}

func TestAStreamWithoutUsageIsALastResort(t *testing.T) {
	r, request := newRig(t, subjectNamed("chat")), streamed(ask("hi"))
	_, _, err := r.call(request, openAIError(422, "", "", "Extra inputs are not permitted: stream_options"))
	_, sent := r.answered(request, r.format.frame(r.format.streams().answer[:4]...))
	if faultOf(t, err).Fault != model.Transient || !sent.asksForAStream() || strings.Contains(sent.body, "stream_options") {
		t.Errorf("%v, then sent %s", err, sent.body)
	}
	if _, sent, _ = r.call(request, reply{status: 504}); sent.asksForAStream() || !r.sent(request).asksForAStream() {
		t.Error("calls should be plain until one is cut")
	}
}

func TestABatchNeverStreams(t *testing.T) {
	for _, name := range []string{"chat", "responses", "azure", "anthropic", "gemini"} {
		api, _ := batchapi.Of(newRig(t, subjectNamed(name)).adapter)
		if line := must(api.Encode("1", streamed(ask("hi"))))(t); bytes.Contains(line, []byte("stream")) {
			t.Errorf("%s wrote %s", name, line)
		}
	}
}

func TestAStreamsConnectionIsUsedAgainExceptAtLlamaCpp(t *testing.T) {
	for server, again := range map[string]bool{"llama.cpp": false, "uvicorn": true} {
		r, from := newRig(t, subjectNamed("chat")), ""
		for i := range 3 {
			_, sent, err := r.call(streamed(ask("hi")), reply{header: map[string]string{"Server": server}, body: r.format.frame(r.format.streams().answer...)})
			if err != nil || i == 2 && (sent.RemoteAddr == from) != again {
				t.Errorf("%s was called from %s, then from %s: %v", server, from, sent.RemoteAddr, err)
			}
			from = sent.RemoteAddr
		}
	}
}
