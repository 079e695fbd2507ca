package provider_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider"
	"github.com/tranche/tranche/internal/provider/preset"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/model"
)

// setEnv leaves only these of the providers' variables set, and turns off AWS's files and metadata service.
func setEnv(t *testing.T, assignments string) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		vendor, _, _ := strings.Cut(strings.ToLower(name), "_")
		if slices.Contains([]string{"aws", "google", "gcloud"}, vendor) || preset.Find(vendor).Name != "" {
			t.Setenv(name, "")
		}
	}
	for assignment := range strings.FieldsSeq("AWS_EC2_METADATA_DISABLED=true AWS_CONFIG_FILE=" + os.DevNull + " AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull + " " + assignments) {
		name, value, _ := strings.Cut(assignment, "=")
		t.Setenv(name, value)
	}
}

func resolver(profile config.Profile) config.Resolver {
	return provider.NewResolver(&config.Config{Profiles: map[string]config.Profile{"mine": profile}})
}

func TestWhatIsMissingIsNamedBeforeAnyCall(t *testing.T) {
	for _, c := range [][3]string{
		{"openai/m", "", "OPENAI_API_KEY"},
		{"openai/m", "OPENAI_BASE_URL=https://example.com/v1", "OPENAI_API_KEY"},
		{"openai/m", "OPENAI_BASE_URL=example.com", "OPENAI_BASE_URL must be a URL"},
		{"openai/m", "OPENAI_BASE_URL=https://me:hunter2@example.com", "must not hold a user"},
		{"azure/m", "AZURE_OPENAI_API_KEY=k", "AZURE_OPENAI_ENDPOINT"},
		{"azure/m", "AZURE_OPENAI_ENDPOINT=https://mine.openai.azure.com OPENAI_API_KEY=k", "AZURE_OPENAI_API_KEY"},
		{"anthropic/m", "", "ANTHROPIC_API_KEY"},
		{"gemini/m", "", "GEMINI_API_KEY"},
		{"vertex/m", "", "GOOGLE_CLOUD_PROJECT"},
		{"vertex/m", "GOOGLE_APPLICATION_CREDENTIALS=no-such-file.json", "set GOOGLE_APPLICATION_CREDENTIALS"},
		{"vertex/m", "GOOGLE_CLOUD_LOCATION=example.com/", "is not a location"},
		{"bedrock/m", "", "AWS_REGION"},
		{"bedrock/m", "AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID"},
		{"bedrock/m", "AWS_REGION=example.com/", "is not a region"},
		{"openrouter/a/m", "OPENAI_API_KEY=k", "OPENROUTER_API_KEY"},
		{"groq/m", "", "GROQ_API_KEY"},
		{"deepseek/m", "", "DEEPSEEK_API_KEY"},
		{"mine", "OPENAI_API_KEY=k", "MY_KEY"},
		{"mien", "", `"mine"`},
		{"antropic/m", "", `"anthropic"`},
		{"openai", "", "openai/MODEL"},
		{"openai/", "", "a model's name"},
		{"gpt-4o", "", "PROVIDER/MODEL"},
	} {
		t.Run(c[0], func(t *testing.T) {
			setEnv(t, c[1])
			target, err := resolver(config.Profile{Provider: "openai", Model: "m", APIKeyEnv: "MY_KEY"})(c[0])
			if err == nil {
				_, err = target.Open(t.Context())
			}
			if problem.CodeOf(err) != problem.InvalidConfig || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v, want %s", err, c[2])
			}
		})
	}
}

func TestAProfilesAddressGetsOnlyTheKeyThatItNames(t *testing.T) {
	headers := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { headers <- fmt.Sprint(r.Header) }))
	defer server.Close()
	setEnv(t, "MY_KEY=named-key OPENAI_ORG_ID=ambient OPENAI_CUSTOM_HEADERS=X:ambient ANTHROPIC_CUSTOM_HEADERS=X:ambient "+
		"AWS_ACCESS_KEY_ID=ambient AWS_SECRET_ACCESS_KEY=ambient GOOGLE_APPLICATION_CREDENTIALS=no-such-file.json")
	for _, p := range preset.All() {
		for _, variable := range p.KeyVariables {
			t.Setenv(variable, "ambient")
		}
	}
	for _, p := range preset.All() {
		for _, variable := range []string{"", "MY_KEY"} {
			target, err := resolver(config.Profile{Provider: p.Name, Model: "m", BaseURL: server.URL, APIKeyEnv: variable})("mine")
			if err != nil {
				t.Fatal(err)
			}
			opened, err := target.Open(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			_, err = opened.Generate(t.Context(), &model.Request{
				Messages: []model.Message{{Role: model.User, Text: "hi"}}, Schema: []byte(`{"type":"object","properties":{"a":{"type":"boolean"}},"required":["a"],"additionalProperties":false}`),
			})
			if len(headers) != 1 {
				t.Fatalf("%s sent nothing: %v", p.Name, err)
			}
			if sent := <-headers; strings.Contains(sent, "ambient") || strings.Contains(sent, "unused") || strings.Contains(sent, "named-key") != (variable != "") {
				t.Errorf("%s with %q sent %s", p.Name, variable, sent)
			}
		}
	}
}

func TestPrices(t *testing.T) {
	two, three := 2*price.Dollar, 3*price.Dollar
	for _, c := range []struct {
		profile config.Profile
		env     string
		// input is in cents, and -1 if it is unknown.
		input price.USD
	}{
		{config.Profile{Provider: "openai", Model: "gpt-4o-mini"}, "", 15},
		{config.Profile{Provider: "openai", Model: "gpt-4o-mini"}, "OPENAI_BASE_URL=https://gateway.example.com/v1", 15},
		{config.Profile{Provider: "openai", Model: "gpt-oss-20b"}, "OPENAI_BASE_URL=https://vllm.example.com/v1", -1},
		{config.Profile{Provider: "openai", Model: "gpt-4o-mini", BaseURL: "https://example.com/v1"}, "", -1},
		{config.Profile{Provider: "azure", Model: "gpt-4o-mini", BaseURL: "https://mine.openai.azure.com"}, "", 15},
		{config.Profile{Provider: "bedrock", Model: "us.anthropic.claude-haiku-4-5-20251001-v1:0"}, "", 110},
		{config.Profile{Provider: "vertex", Model: "gemini-2.5-pro", Location: "eu"}, "", 125},
		{config.Profile{Provider: "vertex", Model: "gemini-3.5-flash", Location: "eu"}, "", 165},
		{config.Profile{Provider: "vertex", Model: "gemini-3.5-flash", Location: "eu"}, "GOOGLE_VERTEX_BASE_URL=https://gateway.example.com", 165},
		{config.Profile{Provider: "openai", Model: "novel"}, "", -1},
		{config.Profile{Provider: "ollama", Model: "llama3"}, "", -1},
		{config.Profile{Provider: "openai", Model: "gpt-4o-mini", Price: &config.Price{Input: &two, Output: &three}}, "", 200},
		{config.Profile{Provider: "demo"}, "", 0},
	} {
		setEnv(t, c.env)
		target, err := resolver(c.profile)("mine")
		if err != nil {
			t.Fatal(err)
		}
		if rates := target.Rates; (rates == nil) != (c.input < 0) || rates != nil && (rates.Input != c.input*price.Dollar/100 || rates.CacheWrite < rates.Input) {
			t.Errorf("%+v with %q costs %+v", c.profile, c.env, rates)
		}
	}
}

func TestOllamaHost(t *testing.T) {
	for host, want := range map[string]string{
		"": "http://localhost:11434/v1", "0.0.0.0": "http://localhost:11434/v1", "box:81": "http://box:81/v1", "https://box/": "https://box/v1",
	} {
		setEnv(t, "OLLAMA_HOST="+host)
		if target, err := provider.NewResolver(nil)("ollama/m"); err != nil || target.Traits.Address != want {
			t.Errorf("%q gave %+v: %v", host, target, err)
		}
	}
}

func TestKeysSayWhichWereFound(t *testing.T) {
	setEnv(t, "GEMINI_API_KEY=k AWS_PROFILE=work MY_KEY=k")
	keys := provider.Keys(&config.Config{Profiles: map[string]config.Profile{"mine": {Provider: "groq", APIKeyEnv: "MY_KEY"}}})
	missing := keys[0]
	found := slices.DeleteFunc(keys, func(key provider.KeyStatus) bool { return !key.Found })
	if got := fmt.Sprint(missing, found); got != "{openai OPENAI_API_KEY false} [{gemini GEMINI_API_KEY true} {bedrock AWS_PROFILE true} {groq MY_KEY true}]" {
		t.Error(got)
	}
}
