package model_test

import (
	"encoding/json"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/anthropic"
	"github.com/tranche/tranche/model/bedrock"
	"github.com/tranche/tranche/model/gemini"
	"github.com/tranche/tranche/model/openai"
)

func structured(request *model.Request) *model.Request {
	request.Schema = json.RawMessage(`{"type":"object","properties":{"label":{"type":"string"}},"required":["label"]}`)
	return request
}

func TestUsualAddresses(t *testing.T) {
	const azure = "https://mine.openai.azure.com"
	for _, c := range []struct {
		config    openai.Config
		url, body string
	}{
		{openai.Config{Model: "gpt-4o"}, "https://api.openai.com/v1/responses", `"store":false,"max_output_tokens":321}`},
		{openai.Config{Model: "gpt-6-sol"}, "https://api.openai.com/v1/responses", `"prompt_cache_options":{"mode":"explicit"}`},
		{openai.Config{Model: "gpt-6-sol", API: "chat"}, "https://api.openai.com/v1/chat/completions", `"Be brief.","prompt_cache_breakpoint"`},
		{openai.Config{Model: "gpt-4o", API: "chat"}, "https://api.openai.com/v1/chat/completions", `"max_completion_tokens":321}`},
		{openai.Config{Model: "m", BaseURL: "https://example.com/v1/"}, "https://example.com/v1/chat/completions", `"max_tokens":321`},
		{openai.Config{Provider: "ollama", Model: "m"}, "http://localhost:11434/api/chat", `"truncate":false,"shift":false,"options":{"num_predict":321}}`},
		{openai.Config{Provider: "ollama", Model: "m", API: "chat"}, "http://localhost:11434/v1/chat/completions", `"max_tokens":321`},
		{openai.Config{Provider: "openrouter", Model: "openai/gpt-5.6-luna"}, "https://openrouter.ai/api/v1/chat/completions", `"Be brief.","prompt_cache_breakpoint"`},
		{openai.Config{Provider: "azure", Model: "gpt-6-sol", BaseURL: azure}, azure + "/openai/v1/chat/completions", `"prompt_cache_options":{"mode":"explicit"}`},
		{openai.Config{Provider: "azure", Model: "gpt-35-turbo", BaseURL: azure}, azure + "/openai/v1/chat/completions", `"content":"Be brief."`},
		{openai.Config{Provider: "openrouter", Model: "a/m"}, "https://openrouter.ai/api/v1/chat/completions", `"model":"a/m"`},
		{openai.Config{Provider: "groq", Model: "m"}, "https://api.groq.com/openai/v1/chat/completions", `"max_completion_tokens":321`},
		{openai.Config{Provider: "deepseek", Model: "m"}, "https://api.deepseek.com/v1/chat/completions", `"max_tokens":321`},
		{openai.Config{Provider: "azure", Model: "m", BaseURL: azure + "/openai/v1/", API: "responses"}, azure + "/openai/v1/responses", `"model":"m"`},
		{openai.Config{Provider: "azure", Model: "m", BaseURL: azure, APIVersion: "2024-06-01"},
			azure + "/openai/deployments/m/chat/completions?api-version=2024-06-01", `"max_tokens":321`},
	} {
		r := rig{T: t, fake: &fake{}}
		c.config.APIKey, c.config.HTTPClient = key, r.fake.inProcess()
		r.adapter = must(openai.New(t.Context(), c.config))(t)
		request := ask("hi")
		request.System = "Be brief."
		_, sent, _ := r.call(request, reply{})
		if r.contains(sent.body, c.body); sent.URL.String() != c.url {
			t.Errorf("%+v calls %s", c.config, sent.URL)
		}
	}
}

func TestCloudAddresses(t *testing.T) {
	r := rig{T: t, fake: &fake{}}
	client := r.fake.inProcess()
	vertex := func(location string) model.Model {
		return must(gemini.New(t.Context(), gemini.Config{Model: "m", APIKey: key, Vertex: true, Project: "p", Location: location, HTTPClient: client}))(t)
	}
	for want, adapter := range map[string]model.Model{
		"https://api.anthropic.com/v1/messages": must(anthropic.New(t.Context(), anthropic.Config{Model: "m", APIKey: key, HTTPClient: client}))(t),
		"https://generativelanguage.googleapis.com/v1beta/models/m:generateContent": must(gemini.New(t.Context(),
			gemini.Config{Model: "m", APIKey: key, HTTPClient: client}))(t),
		"https://aiplatform.googleapis.com/v1beta1/projects/p/locations/global/":                    vertex(""),
		"https://europe-west4-aiplatform.googleapis.com/v1beta1/projects/p/locations/europe-west4/": vertex("europe-west4"),
		"https://bedrock-runtime.eu-west-1.amazonaws.com/model/arn%3Aa%2Fm/converse": must(bedrock.New(t.Context(),
			bedrock.Config{Model: "arn:a/m", Region: "eu-west-1", APIKey: key, HTTPClient: client}))(t),
	} {
		r.adapter = adapter
		if _, sent, _ := r.call(ask("hi"), reply{}); !strings.HasPrefix(sent.URL.String(), want) || !strings.HasPrefix(want, adapter.Traits().Address) {
			t.Errorf("%s calls %s, want %s", adapter.Traits().Address, sent.URL, want)
		}
	}
}

func TestOtherVariablesOfTheVendors(t *testing.T) {
	t.Setenv("OPENAI_ORG_ID", "org-1")
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Team: a\nX-Other: b")
	t.Setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: c")
	for _, c := range [][3]string{
		{"chat", "OpenAI-Organization", "org-1"}, {"chat", "X-Other", "b"}, {"anthropic", "X-Team", "c"},
		{"groq", "OpenAI-Organization", ""}, {"azure", "X-Team", ""}, {"vertex", "X-Goog-Api-Key", ""},
	} {
		if got := newRig(t, subjectNamed(c[0])).sent(ask("hi")).Header.Get(c[1]); got != c[2] {
			t.Errorf("%s sends %s: %q", c[0], c[1], got)
		}
	}
}

func TestBedrockSignsWithTheChainsCredentials(t *testing.T) {
	signature := newRig(t, subjectNamed("bedrock")).sent(ask("hi")).Header.Get("Authorization")
	if !strings.HasPrefix(signature, "AWS4-HMAC-SHA256 Credential=AKIDTEST/") || !strings.Contains(signature, "/us-east-1/bedrock/aws4_request") {
		t.Errorf("signed as %q", signature)
	}
}

func TestVertexSendsNothingWithoutAToken(t *testing.T) {
	server := newFake(t)
	t.Setenv("GOOGLE_VERTEX_BASE_URL", server.url)
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", serviceAccount(t, reply{status: 400, body: `{"error":"invalid_grant"}`}))
	vertex := must(gemini.New(t.Context(), gemini.Config{Model: "m", Vertex: true, HTTPClient: loopbackOnly()}))(t)
	_, err := vertex.Generate(t.Context(), ask("hi"))
	if fault := faultOf(t, err); fault.Fault != model.Unauthorized || !strings.Contains(fault.Message, "invalid_grant") || len(server.received()) > 0 {
		t.Errorf("got %+v", fault)
	}
}

func TestAnthropicUsesTheOlderVersionOnlyToSample(t *testing.T) {
	r, request := newRig(t, subjectNamed("anthropic")), ask("hi")
	request.MaxOutputTokens = 64_000
	for version, temperature := range map[string]*float64{"2026-10-21": nil, "2023-06-01": new(0.2)} {
		request.Params.Temperature = temperature
		if got := r.sent(request).Header["Anthropic-Version"]; len(got) != 1 || got[0] != version {
			t.Errorf("the version is %s, want %s", got, version)
		}
	}
}

// learns checks that a refusal is one that resending cures, and returns the bodies before and after.
func (r rig) learns(request *model.Request, refusal reply) (before, after string) {
	r.Helper()
	_, sent, err := r.call(request, refusal)
	if fault := faultOf(r.T, err); fault.Fault != model.Transient || fault.MaybeBilled {
		r.Errorf("got %+v", fault)
	}
	if _, _, err = r.call(request, refusal); faultOf(r.T, err).Fault == model.Transient {
		r.Error("the same refusal would be resent again")
	}
	return sent.body, r.sent(request).body
}

func TestTheNameOfTheCapIsLearnt(t *testing.T) {
	r := newRig(t, subjectNamed("deepseek"))
	before, after := r.learns(ask("hi"), openAIError(400, "unsupported_parameter", "max_tokens", "'max_tokens' is not supported. Use 'max_completion_tokens'."))
	r.contains(before, `"max_tokens":321`)
	r.contains(after, `"max_completion_tokens":321`)
}

func TestStaleThinkingIsDropped(t *testing.T) {
	const message = "messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation."
	for name, refusal := range map[string]reply{"anthropic": anthropicError(400, "invalid_request_error", "", message), "bedrock": bedrockError(400, "Validation", message)} {
		r, request := newRig(t, subjectNamed(name)), withTool(ask("hi"))
		response, _ := r.answered(request, r.format.call)
		before, after := r.learns(afterCalls(request, response.Message), refusal)
		if r.contains(after, arguments); !strings.Contains(before, "signature") || strings.Contains(after, "signature") || request.Messages[1].Native == nil {
			t.Errorf("sent %s, then %s", before, after)
		}
	}
}

func TestGroqAndOlderGeminiTakeNoSchemaBesideTools(t *testing.T) {
	for _, name := range []string{"groq", "vertex"} {
		r := newRig(t, subjectNamed(name))
		if body := r.sent(structured(withTool(ask("hi")))).body; gjson.Get(body, r.format.schema).Exists() || !strings.Contains(body, "label") {
			t.Errorf("%s sent %s", name, body)
		}
	}
}

func TestGroqsInvalidOutputIsTheRowsOwnFault(t *testing.T) {
	response, _, err := newRig(t, subjectNamed("groq")).call(ask("hi"), openAIError(400, "json_validate_failed", "", "Failed to generate JSON."))
	if err != nil || response.Stop != model.Unusable {
		t.Errorf("got %+v: %v", response, err)
	}
}

func TestReachingTheCapIsTheRowsOwnFaultEvenAsA400(t *testing.T) {
	const said = "Could not finish the message because max_tokens or model output limit was reached. Please try again with higher max_tokens."
	response, _, err := newRig(t, subjectNamed("azure")).call(ask("hi"), openAIError(400, "", "", said))
	if err != nil || response.Stop != model.Truncated {
		t.Errorf("got %+v: %v", response, err)
	}
}

func TestACapThatNoRowCouldUseIsTheJobsFault(t *testing.T) {
	request := ask("hi")
	request.MaxOutputTokens = 5
	_, err := subjectNamed("responses").open(t, newFake(t).url).Generate(t.Context(), request)
	if fault := faultOf(t, err); fault.Fault != model.Misconfigured {
		t.Errorf("a cap of 5 gave %+v", fault)
	}
}

func TestTLSMistakesAreTheSetUps(t *testing.T) {
	plain, untrusted := newFake(t), httptest.NewTLSServer(&fake{})
	defer untrusted.Close()
	for _, url := range []string{strings.Replace(plain.url, "http:", "https:", 1), untrusted.URL} {
		_, err := must(openai.New(t.Context(), openai.Config{Model: "m", BaseURL: url}))(t).Generate(t.Context(), ask("hi"))
		if fault := faultOf(t, err); fault.Fault != model.Misconfigured || fault.MaybeBilled {
			t.Errorf("got %+v", fault)
		}
	}
}
