package model_test

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tranche/tranche/internal/provider/preset"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/anthropic"
	"github.com/tranche/tranche/model/bedrock"
	"github.com/tranche/tranche/model/gemini"
	"github.com/tranche/tranche/model/openai"
)

const key = "secret-key-0123456789"

// TestMain keeps the user's accounts, and the clouds' metadata services, out of reach.
func TestMain(m *testing.M) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		vendor, _, _ := strings.Cut(strings.ToLower(name), "_")
		if vendor == "aws" || vendor == "google" || vendor == "gcloud" || preset.Find(vendor).Name != "" {
			os.Unsetenv(name)
		}
	}
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	// With this, Azure's sign-in asks only for a service principal in the environment.
	os.Setenv("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential")
	m.Run()
}

// subject is an adapter as one kind of account sets it up.
type subject struct {
	name, provider, model string
	format                *format
	// path is where calls must arrive, and keyHeader what must hold the credential.
	path, keyHeader string
}

func subjects() []subject {
	const claude = "us.anthropic.claude-haiku-4-5-20251001-v1:0"
	return []subject{
		{"chat", "openai", "gpt-5.4", chatFormat, "/chat/completions", "Authorization"},
		{"responses", "openai", "gpt-5.6-luna", responsesFormat, "/responses", "Authorization"},
		{"azure", "azure", "gpt-5.4", chatFormat, "/openai/v1/chat/completions", "Api-Key"},
		{"ollama", "ollama", "llama3", ollamaFormat, "/api/chat", "Authorization"},
		{"openrouter", "openrouter", "anthropic/claude-haiku-4.5", chatFormat, "/chat/completions", "Authorization"},
		{"groq", "groq", "openai/gpt-oss-120b", chatFormat, "/chat/completions", "Authorization"},
		{"deepseek", "deepseek", "deepseek-chat", chatFormat, "/chat/completions", "Authorization"},
		{"anthropic", "anthropic", "claude-haiku-4-5", messagesFormat, "/v1/messages", "X-Api-Key"},
		{"gemini", "gemini", "gemini-3-flash-preview", geminiFormat, "/v1beta/models/gemini-3-flash-preview:generateContent", "X-Goog-Api-Key"},
		{"vertex", "vertex", "gemini-2.5-pro", geminiFormat,
			"/v1beta1/projects/mine/locations/us-central1/publishers/google/models/gemini-2.5-pro:generateContent", "Authorization"},
		{"bedrock", "bedrock", claude, converseFormat, "/model/" + claude + "/converse", "X-Amz-Security-Token"},
		{"bedrock key", "bedrock", claude, converseFormat, "/model/" + claude + "/converse", "Authorization"},
	}
}

func subjectNamed(name string) subject {
	for _, s := range subjects() {
		if s.name == name {
			return s
		}
	}
	panic("no subject is named " + name)
}

// open returns the model, led to url by its vendor's own variables where it has them.
func (s subject) open(t *testing.T, url string) model.Model {
	t.Helper()
	provider := preset.Find(s.provider)
	config := openai.Config{Provider: s.provider, Model: s.model, BaseURL: url, APIKey: key}
	if len(provider.BaseURLVariables) > 0 {
		config.BaseURL, config.APIKey = "", ""
		t.Setenv(provider.BaseURLVariables[0], url)
	}
	switch s.name {
	case "vertex":
		t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", serviceAccount(t, reply{body: `{"access_token":"` + key + `","token_type":"Bearer","expires_in":3600}`}))
	case "bedrock":
		t.Setenv("AWS_ACCESS_KEY_ID", "AKIDTEST")
		t.Setenv("AWS_SECRET_ACCESS_KEY", "never-sent")
		t.Setenv("AWS_SESSION_TOKEN", key)
	default:
		t.Setenv(provider.KeyVariables[0], key)
	}
	switch s.format {
	case messagesFormat:
		return must(anthropic.New(t.Context(), anthropic.Config{Model: s.model}))(t)
	case geminiFormat:
		return must(gemini.New(t.Context(), gemini.Config{
			Model: s.model, Vertex: s.name == "vertex", Location: "us-central1", HTTPClient: loopbackOnly(),
		}))(t)
	case converseFormat:
		return must(bedrock.New(t.Context(), bedrock.Config{Model: s.model, Region: "us-east-1"}))(t)
	case responsesFormat:
		config.API = "responses"
	}
	return must(openai.New(t.Context(), config))(t)
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func loopbackOnly() *http.Client {
	return &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
		if !preset.Loopback(r.URL) {
			return nil, fmt.Errorf("a test tried to reach %s", r.URL.Host)
		}
		return http.DefaultTransport.RoundTrip(r)
	})}
}

var signingKey = sync.OnceValue(func() string {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(private)}))
})

// serviceAccount writes a key file whose tokens come from a loopback server.
func serviceAccount(t *testing.T, token reply) string {
	tokens := newFake(t)
	tokens.answer(token)
	path := filepath.Join(t.TempDir(), "account.json")
	account := must(json.Marshal(map[string]string{
		"type": "service_account", "project_id": "mine", "client_email": "test@example.com", "private_key": signingKey(), "token_uri": tokens.url,
	}))(t)
	if err := os.WriteFile(path, account, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

type reply struct {
	status int
	header map[string]string
	body   string
	// instead, if set, handles the request.
	instead http.HandlerFunc
}

type received struct {
	*http.Request
	body string
}

// fake gives one reply to every request, and keeps the requests.
type fake struct {
	url   string
	close func()

	mutex    sync.Mutex
	reply    reply
	requests []received
}

func newFake(t *testing.T) *fake {
	f := &fake{}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.url, f.close = server.URL, server.Close
	return f
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if r.URL.Path == "/api/show" {
		fmt.Fprint(w, `{"model_info":{"general.architecture":"llama","llama.context_length":20000}}`)
		return
	}
	f.mutex.Lock()
	f.requests = append(f.requests, received{r, string(body)})
	out := f.reply
	f.mutex.Unlock()
	if out.instead != nil {
		out.instead(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	for name, value := range out.header {
		w.Header().Set(name, value)
	}
	w.WriteHeader(cmp.Or(out.status, http.StatusOK))
	fmt.Fprint(w, out.body)
}

// answer sets the reply and forgets the requests so far.
func (f *fake) answer(next reply) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.reply, f.requests = next, nil
}

func (f *fake) received() []received {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.requests
}

// inProcess returns a client whose calls to any address, such as a vendor's own, reach the fake without a network.
func (f *fake) inProcess() *http.Client {
	return &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
		recorder := httptest.NewRecorder()
		f.ServeHTTP(recorder, r)
		return recorder.Result(), nil
	})}
}

// rig is a model in front of a fake.
type rig struct {
	*testing.T
	subject
	adapter model.Model
	fake    *fake
}

func newRig(t *testing.T, s subject) rig {
	f := newFake(t)
	return rig{t, s, s.open(t, f.url), f}
}

func everyAdapter(t *testing.T, test func(rig)) {
	for _, s := range subjects() {
		t.Run(s.name, func(t *testing.T) { test(newRig(t, s)) })
	}
}

// call makes a call, and checks that it was sent exactly once.
func (r rig) call(request *model.Request, out reply) (*model.Response, received, error) {
	r.Helper()
	r.fake.answer(out)
	response, err := r.adapter.Generate(r.Context(), request)
	requests := r.fake.received()
	if len(requests) != 1 {
		r.Fatalf("%d requests were sent: %v", len(requests), err)
	}
	return response, requests[0], err
}

func (r rig) answered(request *model.Request, body string) (*model.Response, received) {
	r.Helper()
	response, sent, err := r.call(request, reply{body: body})
	if err != nil {
		r.Fatal(err)
	}
	return response, sent
}

func (r rig) sent(request *model.Request) received {
	r.Helper()
	_, sent := r.answered(request, r.format.text(r.format.done))
	return sent
}

func (r rig) refused(out reply) *model.Error {
	r.Helper()
	_, _, err := r.call(ask("hi"), out)
	return faultOf(r.T, err)
}

func faultOf(t *testing.T, err error) *model.Error {
	t.Helper()
	fault, ok := errors.AsType[*model.Error](err)
	if !ok {
		t.Fatalf("got %v, want a *model.Error", err)
	}
	return fault
}

func ask(prompt string) *model.Request {
	return &model.Request{Messages: []model.Message{{Role: model.User, Text: prompt}}, MaxOutputTokens: 321}
}

func withTool(request *model.Request) *model.Request {
	request.Tools = []model.Tool{{
		Name: "lookup", Description: "Finds a customer.",
		Parameters: json.RawMessage(`{"type":"object","properties":{"id":{"type":"integer"}},"required":["id"]}`),
	}}
	return request
}

// afterCalls adds an assistant's turn to a request, and a result for each of its calls.
func afterCalls(request *model.Request, turn model.Message) *model.Request {
	results := model.Message{Role: model.User}
	for _, call := range turn.ToolCalls {
		results.ToolResults = append(results.ToolResults, model.ToolResult{CallID: call.ID, Name: call.Name, Text: "Ada Lovelace"})
	}
	request.Messages = append(request.Messages, turn, results)
	return request
}
