package docs

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/model"
)

// newProviders starts all that the pages send to. The first address has Chat
// Completions, Ollama's chat and a collector of traces.
func newProviders(t *testing.T) (provider, anthropic string) {
	reply := func(r fake.Request) fake.Answer {
		text := answer(r.Get("[response_format.json_schema.schema,output_config.format.schema,format].0"))
		if r.HTTP != nil && r.HTTP.URL.Path == "/api/chat" {
			return fake.Answer{Body: fmt.Sprintf(`{"message": {"content": %q}, "done": true, "prompt_eval_count": 100, "eval_count": 10}`, text)}
		}
		return fake.Answer{Text: text, Usage: model.Usage{InputTokens: 100, OutputTokens: 10}}
	}
	claude := fake.New(t, "anthropic", reply)
	claude.Set(func(s *fake.Settings) { s.Looks, s.AnyKey = 0, true })
	return fake.Chat(t, reply, "POST /api/chat", "POST /v1/traces"), claude.URL
}

// answer fits a schema whose fields are strings, each with its first choice if it has any.
func answer(schema gjson.Result) string {
	fields := map[string]string{}
	for name, property := range schema.Get("properties").Map() {
		fields[name] = property.Get("enum.0").Str
	}
	encoded, _ := json.Marshal(fields)
	return string(encoded)
}
