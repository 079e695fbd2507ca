package openaibatch_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

const (
	png        = "iVBORw0KGgoAAAANSUhEUg=="
	image      = `{"type":"image_url","image_url":{"url":"data:image/png;base64,` + png + `"}}`
	idSchema   = `{"type":"object","properties":{"id":{"type":"integer"}},"required":["id"],"additionalProperties":false}`
	tools      = `,"tools":[{"type":"function","function":{"name":"lookup","description":"Find it.","strict":true,"parameters":` + idSchema + `}}]`
	nSchema    = `{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"],"additionalProperties":false}`
	withSchema = `,"response_format":{"type":"json_schema","json_schema":{"name":"count","strict":true,"schema":` + nSchema + `}}`
	named      = `,"tool_choice":{"type":"function","function":{"name":"lookup"}}`
	message    = "response.body.choices.0.message."
)

var everyProfile = []string{"vllm", "responses", "ollama", "groq", "deepseek", "anthropic", "gemini", "bedrock"}

func TestFieldsReachEachProviderByItsOwnNames(t *testing.T) {
	// For each model, want has paths in the request and their JSON, or else the one field that fails the line.
	type want map[string][]string
	same := func(name, value string, others want) want {
		for _, model := range everyProfile {
			if others[model] == nil {
				others[model] = []string{name, value}
			}
		}
		return others
	}
	penalty := func(name, geminis string) want {
		return same(name, "0.5", want{
			"responses": {name}, "groq": {name}, "anthropic": {name}, "bedrock": {name},
			"gemini": {"generationConfig." + geminis, "0.5"}, "ollama": {"options." + name, "0.5"},
		})
	}
	cases := []struct {
		fields string
		want   want
	}{
		{`,"temperature":0`, same("temperature", "0", want{"gemini": {"generationConfig.temperature", "0"}, "bedrock": {"inferenceConfig.temperature", "0"}, "ollama": {"options.temperature", "0"}})},
		{`,"top_p":0.9`, same("top_p", "0.9", want{"gemini": {"generationConfig.topP", "0.9"}, "bedrock": {"inferenceConfig.topP", "0.9"}, "ollama": {"options.top_p", "0.9"}})},
		{`,"stop":"END"`, same("stop", `"END"`, want{
			"responses": {"stop"}, "ollama": {"options.stop", `["END"]`}, "anthropic": {"stop_sequences", `["END"]`},
			"gemini": {"generationConfig.stopSequences", `["END"]`}, "bedrock": {"inferenceConfig.stopSequences", `["END"]`},
		})},
		{`,"seed":9007199254740993`, same("seed", "9007199254740993", want{
			"responses": {"seed"}, "deepseek": {"seed"}, "anthropic": {"seed"}, "bedrock": {"seed"}, "gemini": {"generationConfig.seed", "9007199254740993"},
			"ollama": {"options.seed", "9007199254740993"},
		})},
		{`,"frequency_penalty":0.5`, penalty("frequency_penalty", "frequencyPenalty")},
		{`,"presence_penalty":0.5`, penalty("presence_penalty", "presencePenalty")},
		{`,"max_completion_tokens":77`, same("max_tokens", "77", want{
			"responses": {"max_output_tokens", "77"}, "groq": {"max_completion_tokens", "77"}, "ollama": {"options.num_predict", "77"},
			"gemini": {"generationConfig.maxOutputTokens", "77"}, "bedrock": {"inferenceConfig.maxTokens", "77"},
		})},
		{`,"reasoning_effort":"low"`, same("reasoning_effort", `"low"`, want{
			"responses": {"reasoning.effort", `"low"`}, "anthropic": {"output_config.effort", `"low"`}, "ollama": {"think", `"low"`},
			"gemini": {"generationConfig.thinkingConfig.thinkingLevel", `"LOW"`}, "bedrock": {"outputConfig.effort", `"low"`},
		})},
		{`,"logit_bias":{"5":-100}`, want{"vllm": {"logit_bias", `{"5":-100}`}, "ollama": {"logit_bias"}, "anthropic": {"logit_bias"}}},
		{`,"user":"u1"`, want{"vllm": {"user", `"u1"`}, "anthropic": {"metadata.user_id", `"u1"`}, "gemini": {"user"}}},
		{`,"n":1,"stream":false,"seed":null,"presence_penalty":0.0,"stop":[]`, want{"anthropic": {"@keys.#", "3"}, "vllm": {"n", "", "presence_penalty", "0.0"}}},
		{tools + named, same("tool_choice.function.name", `"lookup"`, want{
			"ollama": {"tool_choice"}, "responses": {"tool_choice", `{"type":"function","name":"lookup"}`},
			"anthropic": {"tool_choice", `{"type":"tool","name":"lookup"}`},
			"gemini":    {"toolConfig.functionCallingConfig", `{"mode":"ANY","allowedFunctionNames":["lookup"]}`},
			"bedrock":   {"toolConfig.toolChoice", `{"tool":{"name":"lookup"}}`, "toolConfig.tools.#", "1"},
		})},
		{tools + `,"tool_choice":"required","parallel_tool_calls":false`, want{
			"vllm":      {"tool_choice", `"required"`, "parallel_tool_calls", "false", "tools.0.function.strict", "true"},
			"anthropic": {"tool_choice", `{"type":"any","disable_parallel_tool_use":true}`}, "gemini": {"parallel_tool_calls"},
		}},
		{tools + `,"tool_choice":"none"`, same("tool_choice", `"none"`, want{
			"ollama": {"tools", ""}, "anthropic": {"tool_choice.type", `"none"`}, "gemini": {"toolConfig.functionCallingConfig.mode", `"NONE"`}, "bedrock": {"tool_choice"},
		})},
	}
	r := hostedRig(t)
	var lines []string
	for i, c := range cases {
		for model := range c.want {
			lines = append(lines, ask(fmt.Sprint(model, i), model, c.fields))
		}
	}
	results := r.run(lines...)
	for i, c := range cases {
		for model, want := range c.want {
			word := fmt.Sprint(model, i)
			sent, result := r.fake.sent(word), results[word]
			switch {
			case len(want) == 1 && len(sent) == 0:
				has(t, result, "response.body.error.param", `"`+want[0]+`"`, "error.code", `"unsupported_parameter"`)
				mentions(t, result, "error.message", "/"+model)
			case len(want) == 1 || len(sent) != 1:
				t.Errorf("%s with %s sent %q, and gave %s", model, c.fields, sent, result)
			default:
				has(t, gjson.Parse(sent[0]), want...)
				has(t, result, message+"content", `"re: `+word+`"`, "response.body.usage.total_tokens", "18")
				if component := map[string]string{"vllm": "CreateChatCompletionRequest", "responses": "CreateResponse"}[model]; component != "" {
					r.checks.component(t, component, sent[0])
				}
			}
		}
	}
}

func TestAConversationReachesEachProviderWhole(t *testing.T) {
	const messages = `[{"role":"developer","content":"Be brief."},{"role":"user","content":[{"type":"text","text":"What is this?"},` + image + `]},` +
		`{"role":"assistant","content":null,"tool_calls":[{"id":"c1","type":"function","function":{"name":"lookup","arguments":"{\"id\":7}"}}]},` +
		`{"role":"tool","tool_call_id":"c1","content":"a cat"},{"role":"assistant","content":"A cat."},{"role":"user","content":"say:call"}]`
	r := hostedRig(t)
	for model, want := range map[string][]string{
		"vllm":      {"messages", messages},
		"ollama":    {"messages.#.role", `["system","user","assistant","tool","assistant","user"]`, "messages.1.images.0", `"` + png + `"`},
		"responses": {"input.#.type", `["function_call","function_call_output","message"]`, "input.3.output", `"a cat"`},
		"anthropic": {"system.0.text", `"Be brief."`, "messages.0.content.0.source.data", `"` + png + `"`, "messages.1.content.0.input", `{"id":7}`,
			"messages.2.content.0.tool_use_id", `"c1"`, "tools.0.input_schema", idSchema, "cache_control", ""},
		"gemini":  {"contents.#", "5", "contents.0.parts.0.inlineData.data", `"` + png + `"`, "contents.2.parts.0.functionResponse.name", `"lookup"`},
		"bedrock": {"messages.#", "5", "messages.0.content.0.image.source.bytes", `"` + png + `"`, "messages.2.content.0.toolResult.toolUseId", `"c1"`},
	} {
		before := len(r.fake.received())
		result := r.run(lineOf("x", `"model":"`+model+`","messages":`+messages+tools))["x"]
		has(t, result, message+"content", "null", "response.body.choices.0.finish_reason", `"tool_calls"`,
			message+"tool_calls", `[{"id":"c2","type":"function","function":{"name":"lookup","arguments":"{\"id\":8}"}}]`)
		sent := r.fake.received()[before:]
		if len(sent) != 1 {
			t.Fatalf("%s was called %d times; a tool call is returned, not run", model, len(sent))
		}
		has(t, gjson.Parse(sent[0]), want...)
	}
}

func TestAResponseFormatIsAskedForAndChecked(t *testing.T) {
	r := hostedRig(t)
	var lines []string
	for _, model := range everyProfile {
		for kind, format := range map[string]string{"schema": withSchema, "object": `,"response_format":{"type":"json_object"}`} {
			for _, word := range []string{"fenced", "prose"} {
				lines = append(lines, strings.Replace(ask(word, model, format), word, model+" "+kind+" "+word, 1))
			}
		}
	}
	for id, result := range r.run(lines...) {
		if strings.HasSuffix(id, "prose") {
			has(t, result, "error.code", `"invalid_json"`, "response.body.error.param", `"response_format"`)
		} else {
			has(t, result, message+"content", `"{\"n\":1}"`)
		}
	}
	for _, body := range r.fake.received() {
		if !strings.Contains(strings.ToLower(body), "json") {
			t.Errorf("nothing asks for JSON in %s", body)
		}
	}
}

func TestEachLineHasItsOwnOutcome(t *testing.T) {
	r := hostedRig(t)
	remote := `"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"` + r.fake.URL + `/say:remote.png","detail":"auto"}}]}]`
	id := r.create(
		ask("unknown", "gpt-4o", ""), ask("keyless", "keyless", ""), ask("retired", "retired", ""), ask("picky", "vllm", `,"top_p":1`),
		ask("huge", "vllm", ""), ask("many", "vllm", `,"n":2`), ask("cut", "vllm", withSchema), ask("refusal", "vllm", withSchema),
		ask("filtered", "vllm", ""), ask("odds", "vllm", `,"logprobs":true`), ask("oddless", "vllm", `,"logprobs":true`), ask("offline", "demo", ""),
		ask("call", "anthropic", strings.Replace(tools, "integer", "string", 1)), ask("json", "vllm", strings.Replace(withSchema, "integer", "string", 1)),
		lineOf("passed", `"model":"vllm",`+remote), lineOf("unfetched", `"model":"anthropic",`+remote), `{"custom_id":"bare"}`,
	)
	b := r.await(id, "status", "completed")
	has(t, b, "request_counts", `{"total":17,"completed":6,"failed":11}`, "errors", "")
	results := r.results(b)
	for id, want := range map[string][3]string{
		"unknown": {"404", "model_not_found", `unknown model "gpt-4o"`}, "keyless": {"404", "model_not_found", "KEY_THAT_IS_NOT_SET"},
		"retired": {"404", "model_not_found", "retired does not exist"}, "picky": {"400", "invalid_row", "top_p"},
		"huge": {"400", "context_length_exceeded", "Too long"}, "many": {"400", "unsupported_parameter", "n can only be 1"},
		"oddless": {"400", "unsupported_parameter", "logprobs"}, "call": {"502", "schema_mismatch", `strict tool "lookup"`},
		"json": {"502", "schema_mismatch", "response_format"}, "bare": {"400", "invalid_value", "method"},
		"unfetched": {"400", "invalid_value", "messages[0].content[0].image_url.url must be a data: URL"},
	} {
		has(t, results[id], "response.status_code", want[0], "response.body.error.code", `"`+want[1]+`"`)
		mentions(t, results[id], "response.body.error.message", want[2])
	}
	const finish = "response.body.choices.0.finish_reason"
	has(t, results["cut"], finish, `"length"`, message+"content", `"{\"n"`)
	has(t, results["refusal"], finish, `"stop"`, message+"content", "null", message+"refusal", `"No."`)
	has(t, results["filtered"], finish, `"content_filter"`)
	has(t, results["odds"], "response.body.choices.0.logprobs.content.0.logprob", "-0.25")
	has(t, results["passed"], message+"content", `"re: remote"`)
	has(t, results["offline"], "response.body.model", `"demo"`)
	sent := map[string]int{}
	for _, body := range r.fake.received() {
		sent[cueOf(body)]++
	}
	// A refusal is tried again with a lower cap. Picky's is not, if another line has got through with that cap by then.
	want := map[string]int{"retired": 2, "huge": 2, "picky": min(max(sent["picky"], 1), 2),
		"cut": 1, "refusal": 1, "filtered": 1, "odds": 1, "oddless": 1, "call": 1, "json": 1, "remote": 1}
	if !maps.Equal(sent, want) {
		t.Errorf("the provider had the requests %v, want %v and no fetch", sent, want)
	}
}

func TestManyFailuresStopNoOtherLine(t *testing.T) {
	r := hostedRig(t)
	var lines []string
	for i := range 60 {
		lines = append(lines, strings.Replace(ask("huge", "vllm", ""), "huge", fmt.Sprint(i), 1))
	}
	id := r.create(append(lines, ask("hold", "ollama", ""))...)
	has(t, r.await(id, "request_counts.failed", "60"), "errors", "")
	close(r.fake.held)
	has(t, r.await(id, "status", "completed"), "request_counts.completed", "1")
}
