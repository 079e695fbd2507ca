// Package openai calls OpenAI, Azure OpenAI and the servers that copy their
// API, through Chat Completions or Responses.
package openai

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tranche/tranche/internal/provider/preset"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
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
	// APIKey defaults to the provider's variable, such as OPENAI_API_KEY. Azure
	// without one signs in to Microsoft Entra.
	APIKey string
	// API is "responses" or "chat". The default is Responses at OpenAI itself and for
	// models that need it, Ollama's own API at Ollama, and Chat Completions elsewhere.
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
func New(ctx context.Context, config Config) (model.Model, error) {
	s, err := config.server()
	if err != nil {
		return nil, err
	}
	header, signIn, err := config.header(ctx, &s)
	if err != nil {
		return nil, err
	}
	return newAdapter(s, wire.NewClient(config.HTTPClient, s.base), header, signIn), nil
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
	s.chosen = c.API != ""
	switch strings.ToLower(c.API) {
	case "":
		if s.provider.Name == "ollama" {
			s.api = ollamaAPI
		} else if s.vendor && s.provider.Name == "openai" {
			s.api = responsesAPI
		}
	case "responses":
		s.api = responsesAPI
	case "chat", "chat_completions", "chat-completions":
	default:
		return s, fmt.Errorf(`the api must be "chat" or "responses", not %q`, c.API)
	}
	s.learnQuirks()
	return s, nil
}

// header returns the header of every call, and the sign-in that adds a token to it, if there is one.
func (c Config) header(ctx context.Context, s *server) (http.Header, *entra, error) {
	provider := s.provider
	variable, key, err := provider.Key(c.APIKey, c.BaseURL)
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"tranche"}}
	if provider.Name == "azure" && c.BaseURL == "" && (key == "" || variable == tokenVariable) {
		signIn := newEntra(key, s.base, c.HTTPClient)
		_, signInErr := signIn.token(ctx)
		if signInErr == nil {
			return header, signIn, nil
		}
		// Only a loopback address goes without.
		if err != nil {
			err = fmt.Errorf("%w, or run `az login` (%s)", err, text.Line(signInErr.Error(), 300))
		}
	}
	switch {
	case err != nil:
		return nil, nil, err
	case key == "":
	case provider.Name == "azure":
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
	return header, nil, nil
}
