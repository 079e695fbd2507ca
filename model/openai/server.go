package openai

import (
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/provider/preset"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/subset"
	"github.com/tranche/tranche/model/internal/wire"
)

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
	// vendor is set when base is the provider's own service.
	vendor, responses       bool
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
	generation, ofOpenAI := generationOf(s.model)
	switch name {
	case "openai":
		if s.vendor || ofOpenAI {
			s.schemas = native
		}
		s.traits.SchemaBlocksTools, s.traits.CapUsesRateLimit = !s.vendor, s.vendor
		// Servers that do not know the newer name ignore it, which would leave the
		// output with no cap. Those that refuse the older one say so, and chat learns it.
		s.startsWithCompletionCap = s.vendor || generation >= 500
		if s.vendor && generation >= 506 {
			s.cacheMark = openAIMark
		}
		if ofOpenAI && !strings.Contains(s.model, "4o-mini") {
			s.traits.PageTokens = 20_000
		}
	case "azure":
		s.schemas, s.traits.SchemaBlocksTools, s.traits.CapUsesRateLimit = native, false, true
		s.startsWithCompletionCap = s.apiVersion == "" || s.apiVersion >= "2024-09"
	case "ollama":
		s.schemas, s.traits.Media = unsure, wire.Media(20<<20, 0)
		delete(s.traits.Media, "image/gif")
	case "openrouter":
		s.schemas, s.traits.HiddenTokens = unsure, 2048
		if strings.HasPrefix(s.model, "anthropic/") && !s.responses {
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
	if !s.vendor && s.responses && s.schemas == byGrammar {
		s.schemas = unsure
	}
	s.traits.WarmsCache = s.cacheMark != ""
}

// generationOf returns 506 for gpt-5.6, 500 for the o series, and whether the name is one of OpenAI's.
func generationOf(name string) (int, bool) {
	parts := regexp.MustCompile(`(?:^|[/:])(?:o\d(?:-|$)|gpt-(\d+)(?:\.(\d+))?)`).FindStringSubmatch(name)
	if parts == nil {
		return 0, false
	}
	if parts[1] == "" {
		return 500, true
	}
	major, _ := strconv.Atoi(parts[1])
	minor, _ := strconv.Atoi(parts[2])
	return major*100 + minor, true
}

// root is the address that the API's paths are added to.
func (s *server) root() *url.URL {
	to := *s.base
	if s.provider.Name == "azure" {
		to.Path = strings.TrimSuffix(strings.TrimSuffix(to.Path, "/v1"), "/openai") + "/openai"
		if s.apiVersion == "" {
			to.Path += "/v1"
		}
	}
	if s.apiVersion != "" {
		query := to.Query()
		query.Set("api-version", s.apiVersion)
		to.RawQuery = query.Encode()
	}
	return &to
}

func (s *server) operation() string {
	if s.responses {
		return "/responses"
	}
	return "/chat/completions"
}

func (s *server) endpoint() *url.URL {
	to := s.root()
	if s.provider.Name == "azure" && s.apiVersion != "" && !s.responses {
		to.Path += "/deployments/" + s.model
	}
	to.Path += s.operation()
	return to
}

// plan returns the value of response_format, or of text.format for Responses.
func (s *server) plan(schema string) subset.Format {
	format := subset.Format{Note: subset.Note(schema)}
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
	if s.responses {
		format.Wire = `{"type":"json_schema",` + fields + `}`
	}
	if s.schemas == native || s.schemas == byGrammar && !worthShowing(schema) {
		format.Note = ""
	}
	return format
}

// worthShowing reports whether a schema tells a model more than a grammar can:
// descriptions, or choices that are few enough not to crowd a small context.
func worthShowing(schema string) bool {
	return strings.Contains(schema, `"description":"`) || len(schema) <= 1024 && strings.Contains(schema, `"enum":[`)
}

// cutPrompt returns a warning when a server counted too few tokens to have read the whole prompt.
func (s *server) cutPrompt(request *model.Request, counted int64) string {
	size := textSize(request, func(text string) int { return len(text) })
	// Ollama cuts a prompt to exactly its context, which is a multiple of 2,048.
	filled := s.provider.Name == "ollama" && counted%2048 == 0 && size > 4*counted
	// A word is at least one token.
	if !filled && (size < 4096 || size < 5*counted || textSize(request, func(text string) int { return len(strings.Fields(text)) }) <= counted) {
		return ""
	}
	return fmt.Sprintf("%s seems to have cut a prompt: it counted %s for %s. Raise the server's context length (for Ollama, OLLAMA_CONTEXT_LENGTH)",
		s.traits.Name, text.Count(counted, "token"), text.Count(size, "byte"))
}

func textSize(request *model.Request, measure func(string) int) int64 {
	size := measure(request.System)
	for _, cached := range request.Cached {
		size += measure(cached)
	}
	for i := range request.Messages {
		size += measure(request.Messages[i].Text)
		for _, result := range request.Messages[i].ToolResults {
			size += measure(result.Text)
		}
	}
	return int64(size)
}
