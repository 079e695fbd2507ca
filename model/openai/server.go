package openai

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/tranche/tranche/internal/provider/preset"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/family"
	"github.com/tranche/tranche/model/internal/subset"
	"github.com/tranche/tranche/model/internal/wire"
)

// api is one of the ways to call a server.
type api int32

const (
	chatAPI api = iota
	responsesAPI
	ollamaAPI
)

// explicitFrom is GPT-5.6. From it, a cached prefix must be marked, and tools need Responses.
const explicitFrom = 506

// schemaSupport is what a server does with an output schema.
type schemaSupport int

const (
	// byGrammar constrains the output, but does not show the model the schema.
	byGrammar schemaSupport = iota
	// native is OpenAI's own: it constrains the output and shows the schema.
	native
	// unsure takes a schema, and may not enforce it.
	unsure
	// jsonOnly refuses a schema, and takes json_object.
	jsonOnly
)

// The marks that end a cached prefix, as fields of a text part.
const (
	openAIMark    = `,"prompt_cache_breakpoint":{"mode":"explicit"}`
	anthropicMark = `,"cache_control":{"type":"ephemeral"}`
)

// server is one model at one address, with the ways it differs from others.
type server struct {
	provider   preset.Provider
	model      string
	apiVersion string
	base       *url.URL
	traits     model.Traits
	// generation is 506 for GPT-5.6, and 0 for a model that is not OpenAI's.
	generation int
	// vendor is set when base is the provider's own service, and router when that is OpenRouter.
	vendor, router bool
	// api is the one that calls start with, and chosen is set when the user named it.
	api                     api
	chosen                  bool
	schemas                 schemaSupport
	startsWithCompletionCap bool
	cacheMark               string
}

func (s *server) learnQuirks() {
	name := s.provider.Name
	s.traits = model.Traits{
		Name: name + "/" + s.model, Address: preset.Address(s.base),
		SchemaBlocksTools: true, HiddenTokens: 512,
		// The dearest image is 8 tiles on gpt-4o-mini, 48,169 tokens. A page is an image and its text.
		Media: wire.Media(20<<20, 32<<20), ImageTokens: 50_000, PageTokens: 60_000,
	}
	family.Describe(&s.traits, s.model)
	s.generation, s.router = family.GPT(s.model), name == "openrouter" || preset.Find("openrouter").Owns(s.base)
	if s.generation >= explicitFrom && (name == "openai" || name == "azure" || s.router) {
		s.cacheMark = openAIMark
	}
	switch name {
	case "openai":
		if s.vendor || s.generation > 0 {
			s.schemas = native
		}
		s.traits.SchemaBlocksTools, s.traits.CapUsesRateLimit = !s.vendor, s.vendor
		// Servers that do not know the newer name ignore it, which would leave the
		// output with no cap. Those that refuse the older one say so, and chat learns it.
		s.startsWithCompletionCap = s.vendor || s.generation >= 500
	case "azure":
		s.schemas, s.traits.SchemaBlocksTools, s.traits.CapUsesRateLimit = native, false, true
		s.startsWithCompletionCap = s.apiVersion == "" || s.apiVersion >= "2024-09"
	case "ollama":
		s.schemas, s.traits.Media = unsure, wire.Media(20<<20, 0)
		delete(s.traits.Media, "image/gif")
	case "openrouter":
		s.schemas, s.traits.HiddenTokens = unsure, 2048
		if strings.HasPrefix(s.model, "anthropic/") && s.api == chatAPI {
			s.cacheMark = anthropicMark
		}
	case "groq":
		s.schemas, s.startsWithCompletionCap, s.traits.Media = jsonOnly, true, wire.Media(3<<20, 0)
		if strings.HasPrefix(s.model, "openai/gpt-oss") {
			s.schemas = native
		}
	case "deepseek":
		s.schemas, s.traits.Media = jsonOnly, nil
	}
	s.traits.WarmsCache = s.cacheMark != ""
}

// root is the address that the API's paths are added to.
func (s *server) root(apiVersion string) *url.URL {
	to := *s.base
	if s.provider.Name == "azure" {
		to.Path = strings.TrimSuffix(strings.TrimSuffix(to.Path, "/v1"), "/openai") + "/openai"
		if apiVersion == "" {
			to.Path += "/v1"
		}
	}
	if apiVersion != "" {
		query := to.Query()
		query.Set("api-version", apiVersion)
		to.RawQuery = query.Encode()
	}
	return &to
}

func (api api) operation() string {
	if api == responsesAPI {
		return "/responses"
	}
	return "/chat/completions"
}

func (s *server) endpoint(api api) *url.URL {
	version, azure := s.apiVersion, s.provider.Name == "azure"
	if azure && api == responsesAPI && !s.chosen && version < "2025-03" {
		version = "" // Dated versions before this one have no Responses.
	}
	to := s.root(version)
	if api == ollamaAPI {
		to.Path = strings.TrimSuffix(to.Path, "/v1") + "/api/chat"
		return to
	}
	if azure && version != "" && api == chatAPI {
		to.Path += "/deployments/" + s.model
	}
	to.Path += api.operation()
	return to
}

// plan returns the value of response_format, of text.format for Responses, or of format for Ollama.
func (s *server) plan(api api, schema string) subset.Format {
	format := subset.Format{Note: subset.Note(schema)}
	if api == ollamaAPI {
		format.Wire = cmp.Or(subset.Compatible().Reduce(schema), schema)
		return format
	}
	isObject := subset.IsObject(schema)
	if s.schemas == jsonOnly || !isObject && (s.schemas == native || s.vendor) {
		if isObject {
			format.Wire = `{"type":"json_object"}`
		}
		return format
	}
	dialect := subset.Compatible()
	if s.schemas == native || s.vendor {
		dialect = subset.OpenAI()
	}
	fields := `"name":"answer","strict":false,"schema":` + schema
	if reduced := dialect.Reduce(schema); reduced != "" {
		fields = `"name":"answer","strict":true,"schema":` + reduced
	}
	format.Wire = `{"type":"json_schema","json_schema":{` + fields + `}}`
	if api == responsesAPI {
		format.Wire = `{"type":"json_schema",` + fields + `}`
	}
	// llama.cpp ignores a schema on Responses.
	if s.schemas == native || s.schemas == byGrammar && api == chatAPI && !worthShowing(schema) {
		format.Note = ""
	}
	return format
}

// worthShowing reports whether a schema tells a model more than a grammar can:
// descriptions, or choices that are few enough not to crowd a small context.
func worthShowing(schema string) bool {
	return strings.Contains(schema, `"description":"`) || len(schema) <= 1024 && strings.Contains(schema, `"enum":[`)
}
