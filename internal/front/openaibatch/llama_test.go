package openaibatch_test

import (
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/spec/config"
)

func TestLinesAgainstARealServer(t *testing.T) {
	r := newRig(t, t.TempDir())
	r.service.Config.Profiles["tiny"] = config.Profile{Provider: "openai", Model: "tiny", BaseURL: testenv.Llama(t)}
	r.serve()
	results := r.run(
		ask("schema", "tiny", withSchema+`,"temperature":0,"max_tokens":200`), ask("tool", "tiny", tools+`,"temperature":0,"max_tokens":500`),
		ask("cut", "tiny", withSchema+`,"max_tokens":2`), ask("odds", "tiny", withSchema+`,"max_tokens":2,"logprobs":true,"top_logprobs":2`),
	)
	if content := results["schema"].Get(message + "content").Str; gjson.Get(content, "n").Type != gjson.Number {
		t.Errorf("the answer does not fit its schema: %s", results["schema"])
	}
	has(t, results["tool"], message+"tool_calls.0.function.name", `"lookup"`)
	has(t, results["cut"], "response.body.choices.0.finish_reason", `"length"`, "response.body.usage.completion_tokens", "2")
	has(t, results["odds"], "response.body.choices.0.logprobs.content.0.top_logprobs.#", "2")
}
