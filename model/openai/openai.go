// Package openai calls OpenAI, Azure OpenAI and the servers that copy their
// API, through Chat Completions or Responses.
package openai

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/tranche/tranche/internal/provider/preset"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/subset"
	"github.com/tranche/tranche/model/internal/wire"
)

// Config says which model to call, and where.
type Config struct {
	// Provider is "openai" (the default, and the one for any compatible server),
	// "azure", "ollama", "openrouter", "groq" or "deepseek".
	Provider string
	// Model is the provider's name for the model; for Azure, the deployment's.
	Model string
	// BaseURL defaults to the provider's variable, such as OPENAI_BASE_URL, and
	// then to its usual address. When it is set, no key is read from the environment.
	BaseURL string
	// APIKey defaults to the provider's variable, such as OPENAI_API_KEY.
	APIKey string
	// API is "responses" or "chat". The default is Responses at OpenAI itself
	// and Chat Completions at any other address.
	API string
	// APIVersion selects Azure's dated API in place of /openai/v1.
	APIVersion string
	// HTTPClient, if set, lends its Transport and Timeout.
	HTTPClient *http.Client
}

// Traits returns the traits of the model that New would return. It needs no key.
func (c Config) Traits() (model.Traits, error) {
	s, err := c.server()
	return s.traits, err
}

// New returns the model, or an error that names what is missing.
func New(_ context.Context, config Config) (model.Model, error) {
	s, err := config.server()
	if err != nil {
		return nil, err
	}
	header, err := config.header(s.provider)
	if err != nil {
		return nil, err
	}
	a := &adapter{server: s, header: header, url: s.endpoint(), client: wire.NewClient(config.HTTPClient, s.base)}
	a.formats.Plan = s.plan
	a.completionCap.Store(s.startsWithCompletionCap)
	return a, nil
}

type adapter struct {
	server
	client  *wire.Client
	url     *url.URL
	header  http.Header
	formats subset.Cache
	// completionCap is set once the cap is known to be named max_completion_tokens.
	completionCap atomic.Bool
}

func (a *adapter) Traits() model.Traits { return a.traits }

func (a *adapter) Generate(ctx context.Context, request *model.Request) (*model.Response, error) {
	completionCap := a.completionCap.Load()
	body, err := a.encode(request, completionCap)
	if err != nil {
		return nil, err
	}
	return a.exchange(ctx, request, body, completionCap)
}

// exchange sends a request's body, which names its cap as completionCap says, and reads the reply.
func (a *adapter) exchange(ctx context.Context, request *model.Request, body []byte, completionCap bool) (*model.Response, error) {
	reply, err := a.client.Post(ctx, a.url, a.header, body)
	if err != nil {
		return nil, err
	}
	if a.provider.Name == "groq" {
		reply.Header.Del("X-Ratelimit-Limit-Requests") // It is the limit for a day.
	}
	response, err := a.decode(request, &reply)
	if err == nil && response.Usage != nil && !a.vendor {
		response.Warning = a.cutPrompt(request, response.Usage.InputTokens)
	}
	if fault, ok := errors.AsType[*model.Error](err); ok && !completionCap && !a.responses && refusesMaxTokens(fault) {
		a.completionCap.Store(true)
		fault.Fault = model.Transient
	}
	return response, err
}

func (a *adapter) encode(request *model.Request, completionCap bool) ([]byte, error) {
	format, err := a.formats.Prepare(request, &a.traits)
	if err != nil {
		return nil, err
	}
	// A format of the user's own may not carry the schema, and Groq refuses any beside tools.
	_, own := request.Params.Extra["response_format"]
	if len(request.Schema) > 0 && (own || len(request.Tools) > 0 && a.provider.Name == "groq") {
		format = subset.Format{Note: subset.Note(string(request.Schema))}
	}
	if !a.responses {
		return a.chatBody(request, format, completionCap), nil
	}
	// Raising the cap would spend more than was reserved.
	if limit := request.MaxOutputTokens; limit > 0 && limit < leastResponsesCap {
		return nil, wire.Misconfigured("the Responses API needs an output cap of at least 16 tokens: raise --max-output-tokens")
	}
	return a.responsesBody(request, format), nil
}

func (a *adapter) decode(request *model.Request, reply *wire.Reply) (*model.Response, error) {
	root, fault := reply.JSON()
	switch {
	case fault != nil && capFillsContext(fault, request.MaxOutputTokens):
		fault.Fault = model.Misconfigured
		fault.Message = "the output cap leaves no room for any prompt: lower --max-output-tokens (" + fault.Message + ")"
		return nil, fault
	case fault != nil:
		return miswritten(fault)
	case a.responses:
		return a.readResponse(request, reply, root)
	}
	return a.readChat(request, reply, root)
}

func (c Config) server() (server, error) {
	s := server{provider: preset.Find(cmp.Or(c.Provider, "openai")), model: c.Model, apiVersion: c.APIVersion}
	if c.Model == "" {
		return s, errors.New("a model's name is needed")
	}
	if s.provider.Format != preset.OpenAI {
		return s, fmt.Errorf("%q is not a provider that speaks OpenAI's API", c.Provider)
	}
	var err error
	if s.base, err = s.provider.Locate(c.BaseURL); err != nil {
		return s, err
	}
	s.vendor = s.provider.Owns(s.base)
	switch strings.ToLower(c.API) {
	case "":
		s.responses = s.vendor && s.provider.Name == "openai"
	case "responses":
		s.responses = true
	case "chat", "chat_completions", "chat-completions":
	default:
		return s, fmt.Errorf(`the api must be "chat" or "responses", not %q`, c.API)
	}
	s.learnQuirks()
	return s, nil
}

func (c Config) header(provider preset.Provider) (http.Header, error) {
	variable, key, err := provider.Key(c.APIKey, c.BaseURL)
	if err != nil {
		return nil, err
	}
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"tranche"}}
	switch {
	case key == "":
	case provider.Name == "azure" && variable != "AZURE_OPENAI_AD_TOKEN":
		header.Set("Api-Key", key)
	default:
		header.Set("Authorization", "Bearer "+key)
	}
	// The organisation and the project belong to the key in the environment.
	if variable == "OPENAI_API_KEY" {
		for name, variable := range map[string]string{"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"} {
			if _, value := preset.Env(variable); value != "" {
				header.Set(name, value)
			}
		}
	}
	if provider.Name == "openai" && c.BaseURL == "" {
		preset.AddHeaders(header, "OPENAI_CUSTOM_HEADERS")
	}
	return header, nil
}
