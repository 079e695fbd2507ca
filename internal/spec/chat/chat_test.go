package chat

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/model"
)

const (
	hello = `"messages":[{"role":"user","content":"hello"}]`
	image = `{"type":"image_url","image_url":{"url":"data:image/jpeg;base64,iVBORw0KGgoAAAANSUhEUg=="}}`
	tool  = `"tools":[{"type":"function","function":{"name":"f"}}]`
)

func destination(dialect Dialect) Destination {
	traits := model.Traits{Name: "some/model", Media: map[string]int64{"image/png": 20, "application/pdf": 100}, ImageTokens: 5000, PageTokens: 7000}
	return Destination{Dialect: dialect, Traits: traits, OutputCap: 4096, Schemas: &Schemas{}}
}

func bodyOf(fields string) []byte { return []byte(`{"body":{` + fields + `}}`) }

func userParts(parts ...string) string {
	return `"messages":[{"role":"user","content":[` + strings.Join(parts, ",") + `]}]`
}

func prepared(t *testing.T, fields string, to Destination) *Call {
	t.Helper()
	call, failure := Prepare(bodyOf(fields), to)
	if failure != nil {
		t.Fatalf("%s: %s", fields, failure.Message)
	}
	return call
}

// badBodies gives the field that fails each body at Anthropic.
var badBodies = [][2]string{
	{"messages", ``},
	{"messages", `"messages":"hello"`},
	{"messages", `"messages":[{"role":"system","content":"alone"}]`},
	{"messages[0].role", `"messages":["hello"]`},
	{"messages[0].role", `"messages":[{"role":"function","content":"x"}]`},
	{"messages[0].content", `"messages":[{"role":"user","content":5}]`},
	{"messages[0].name", `"messages":[{"role":"user","content":"x","name":"ann"}]`},
	{"messages[0].weight", `"messages":[{"role":"assistant","content":"x","weight":1}]`},
	{"messages[0].tool_call_id", `"messages":[{"role":"tool","content":"x","tool_call_id":"c"}]`},
	{"messages[0].tool_calls[0].function.arguments", `"messages":[{"role":"assistant","tool_calls":[{"id":"c","function":{"name":"f","arguments":"{"}}]}]`},
	{"messages[0].content[0].type", userParts(`{"type":"input_audio","input_audio":{}}`)},
	{"messages[0].content[0].cache_control", userParts(`{"type":"text","text":"x","cache_control":{}}`)},
	{"messages[0].content[0].file.file_id", userParts(`{"type":"file","file":{"file_id":"file-1"}}`)},
	{"messages[0].content[0].image_url.detail", userParts(strings.Replace(image, `{"url"`, `{"detail":"low","url"`, 1))},
	{"messages[0].content[0].image_url.url", userParts(strings.Replace(image, "iVBOR", "!VBOR", 1))},
	{"messages[0].content[0].image_url.url", userParts(strings.Replace(image, "iVBOR", "aaaaa", 1))},
	{"messages[0].content[0].image_url.url", userParts(strings.Replace(image, "AAAA", "AAAAAAAAAAAA", 1))},
	{"messages[0].content[0].image_url.url", userParts(`{"type":"image_url","image_url":{"url":"file:///a.png"}}`)},
	{"tools[0].type", hello + `,"tools":[{"type":"custom"}]`},
	{"tools[0].function.name", hello + `,"tools":[{"type":"function","function":{}}]`},
	{"tool_choice", hello + `,"tool_choice":"required"`},
	{"tool_choice", hello + "," + tool + `,"tool_choice":"always"`},
	{"tool_choice", hello + "," + tool + `,"tool_choice":{"type":"function","function":{"name":"g"}}`},
	{"response_format.type", hello + `,"response_format":"json"`},
	{"response_format.json_schema.schema", hello + `,"response_format":{"type":"json_schema","json_schema":{"schema":{"$ref":"other.json"}}}`},
	{"max_tokens", hello + `,"max_tokens":0`},
	{"max_tokens", hello + `,"max_tokens":1e30`},
	{"temperature", hello + `,"temperature":"0"`},
	{"top_p", hello + `,"top_p":2`},
	{"stop", hello + `,"stop":[1]`},
	{"stream", hello + `,"stream":true`},
	{"service_tier", hello + `,"service_tier":"priority"`},
	{"functions", hello + `,"functions":[]`},
	{"temprature", hello + `,"temprature":1`},
}

func TestABadFieldFailsItsLineByName(t *testing.T) {
	for _, c := range badBodies {
		if _, failure := Prepare(bodyOf(c[1]), destination(anthropic)); failure == nil || failure.Param != c[0] || !strings.HasPrefix(failure.Message, c[0]+" ") {
			t.Errorf("%s gave %+v, want a failure of %s", c[1], failure, c[0])
		}
	}
	const good = `{"custom_id":"a","method":"POST","url":"/v1/chat/completions","body":{"model":"m"}}`
	for param, edit := range map[string][2]string{
		"method": {"POST", "GET"}, "url": {"chat/completions", "embeddings"}, "body": {`{"model":"m"}`, "[]"}, "model": {`"m"`, "5"}, "id": {"custom_id", "id"},
	} {
		if _, failure := ModelOf([]byte(strings.Replace(good, edit[0], edit[1], 1))); failure == nil || failure.Param != param {
			t.Errorf("a bad %s gave %+v", param, failure)
		}
	}
}

func TestTextBetweenImagesKeepsItsPlace(t *testing.T) {
	say := func(words string) string { return `{"type":"text","text":"` + words + `"}` }
	for fields, want := range map[string]string{
		userParts(say("a"), say("b"), image, image):           "2a\nb|",
		userParts(image, say("a")):                            "1a|",
		userParts(say("a"), image, say("b"), image, say("c")): "0a|1b|1c|",
	} {
		got := ""
		for _, turn := range prepared(t, fields, destination(anthropic)).Request.Messages {
			got += fmt.Sprintf("%d%s|", len(turn.Attachments), turn.Text)
		}
		if got != want {
			t.Errorf("%s gave the turns %q, want %q", fields, got, want)
		}
	}
}

func TestTheBoundOnInputCoversAllThatIsSent(t *testing.T) {
	long := strings.Repeat("x", 3000)
	for fields, least := range map[string]int64{
		userParts(image): 5000,
		userParts(`{"type":"image_url","image_url":{"url":"https://example.com/a.png"}}`):                     5000,
		userParts(`{"type":"file","file":{"file_data":"data:application/pdf;base64,JVBERi0xLjQ="}}`):          7000,
		`"messages":[{"role":"user","content":"","name":"` + long + `"}]`:                                     3000,
		`"messages":[{"role":"assistant","content":"","reasoning_content":"` + long + `"}]`:                   3000,
		hello + `,"response_format":{"type":"json_schema","json_schema":{"name":"` + long + `","schema":{}}}`: 3000,
	} {
		if bound := prepared(t, fields, destination(Verbatim)).Input.Bound; bound < least {
			t.Errorf("%.100s is bounded at %d tokens, under %d", fields, bound, least)
		}
	}
}

func TestALineIsLaidOverItsProfile(t *testing.T) {
	const own = `{"topK":3,"topP":0.1}`
	to := destination(gemini)
	to.Params = model.Params{Temperature: new(1.0), ReasoningEffort: "low", Extra: map[string]json.RawMessage{"generationConfig": json.RawMessage(own)}}
	request := prepared(t, hello+`,"temperature":0,"top_p":0.5,"max_tokens":9000,"max_completion_tokens":9999`, to).Request
	got, _ := json.Marshal(request.Params)
	if want := `{"temperature":0,"reasoning_effort":"low","extra":{"generationConfig":{"topK":3,"topP":0.5}}}`; string(got) != want || request.MaxOutputTokens != 9000 {
		t.Errorf("got %s with a cap of %d, want %s and 9000", got, request.MaxOutputTokens, want)
	}
	if string(to.Params.Extra["generationConfig"]) != own {
		t.Error("the line changed its profile")
	}
}

func FuzzPrepare(f *testing.F) {
	for _, c := range badBodies {
		f.Add(c[1])
	}
	f.Fuzz(func(t *testing.T, fields string) {
		line := bodyOf(fields)
		if !json.Valid(line) {
			return
		}
		Preview(line)
		for _, dialect := range []Dialect{Verbatim, Responses, ollama, anthropic, gemini, bedrock, offline} {
			call, failure := Prepare(line, destination(dialect))
			if failure != nil {
				continue
			}
			for name, value := range call.Request.Params.Extra {
				if !gjson.ValidBytes(value) {
					t.Errorf("%s would be sent %s as %s", dialect, name, value)
				}
			}
		}
	})
}
