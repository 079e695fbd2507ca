// Package gemini calls Gemini, with an API key or through Vertex AI.
package gemini

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"google.golang.org/genai"

	"github.com/tranche/tranche/internal/provider/preset"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/family"
	"github.com/tranche/tranche/model/internal/learn"
	"github.com/tranche/tranche/model/internal/subset"
	"github.com/tranche/tranche/model/internal/wire"
)

// Config says which model to call, and where.
type Config struct {
	Model string
	// BaseURL defaults to GOOGLE_GEMINI_BASE_URL or GOOGLE_VERTEX_BASE_URL, and then
	// to Google's own address. When it is set, only APIKey is sent to it.
	BaseURL string
	// APIKey defaults to GOOGLE_API_KEY, and then to GEMINI_API_KEY. On Vertex AI
	// the default is to sign in with Application Default Credentials.
	APIKey string
	// APIVersion defaults to GOOGLE_GENAI_API_VERSION, and then to v1beta, or v1beta1 on Vertex AI.
	APIVersion string
	// Vertex selects Vertex AI. Project and Location then default to
	// GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION, and Location to "global".
	Vertex            bool
	Project, Location string
	// HTTPClient, if set, lends its Transport and Timeout.
	HTTPClient *http.Client
}

// Traits returns the traits of the model that New would return. It needs no key.
func (c Config) Traits() (model.Traits, error) {
	traits, _, err := c.locate()
	return traits, err
}

func (c Config) provider() preset.Provider {
	if !c.Vertex {
		return preset.Find("gemini")
	}
	provider := preset.Find("vertex")
	switch location := c.location(); location {
	case "global":
		provider.BaseURL = "https://aiplatform.googleapis.com"
	case "us", "eu":
		provider.BaseURL = "https://aiplatform." + location + ".rep.googleapis.com"
	default:
		provider.BaseURL = "https://" + location + "-aiplatform.googleapis.com"
	}
	return provider
}

func (c Config) location() string { return preset.VertexLocation(c.Location) }

func (c Config) locate() (model.Traits, *url.URL, error) {
	if c.Model == "" {
		return model.Traits{}, nil, errors.New("a model's name is needed")
	}
	// The location becomes part of the host that is sent the credentials.
	if c.Vertex && !preset.IsRegion(c.location()) {
		return model.Traits{}, nil, fmt.Errorf("%q is not a location such as us-central1 or global", c.location())
	}
	provider := c.provider()
	base, err := provider.Locate(c.BaseURL)
	if err != nil {
		return model.Traits{}, nil, err
	}
	// The SDK adds the version, which people often write out of habit.
	base.Path = strings.TrimSuffix(base.Path, "/v1beta")
	traits := model.Traits{
		Name: provider.Name + "/" + c.Model, Address: preset.Address(base), HiddenTokens: 512,
		SchemaBlocksTools: regexp.MustCompile(`gemini-[12]\.`).MatchString(c.Model),
		// A request holds 20 MB, in base64.
		Media: wire.Media(14_000_000, 14_000_000), ImageTokens: 8000, PageTokens: 12_000,
	}
	delete(traits.Media, "image/gif")
	family.Describe(&traits, c.Model)
	return traits, base, nil
}

// New returns the model, or an error that names what is missing. For Vertex AI it looks for credentials.
func New(ctx context.Context, config Config) (model.Model, error) {
	traits, base, err := config.locate()
	if err != nil {
		return nil, err
	}
	a := &adapter{traits: traits, model: config.Model, beforeThree: traits.SchemaBlocksTools, vertex: config.Vertex, base: base}
	a.server.StreamsApart = true
	a.client = wire.NewClient(config.HTTPClient, base)
	if a.signIn, err = config.signIn(ctx); err != nil {
		return nil, err
	}
	settings := &genai.ClientConfig{
		// Given no key, the SDK would take one from the environment, wherever calls go. signIn replaces this one.
		APIKey: "unused", Backend: genai.BackendGeminiAPI,
		HTTPClient:  a.client.HTTP(),
		HTTPOptions: genai.HTTPOptions{BaseURL: base.String(), APIVersion: config.APIVersion},
	}
	if config.Vertex {
		settings.Backend, settings.Project, settings.Location = genai.BackendVertexAI, a.signIn.project, config.location()
	} else if _, version := preset.Env("GOOGLE_GENAI_API_VERSION"); config.APIVersion == "" && version == "" {
		// The SDK's default, v1, lacks preview models and the names that end in -latest.
		settings.HTTPOptions.APIVersion = "v1beta"
	}
	client, err := genai.NewClient(ctx, settings)
	if err != nil {
		return nil, err
	}
	a.models, a.version = client.Models, client.ClientConfig().HTTPOptions.APIVersion
	a.formats.Plan = func(schema string) subset.Format {
		if reduced := subset.Gemini().Reduce(schema); reduced != "" {
			return subset.Format{Wire: reduced}
		}
		return subset.Format{Note: subset.Note(schema)}
	}
	return a, nil
}

type adapter struct {
	traits model.Traits
	model  string
	// beforeThree is set for models that take no schema beside tools, and think by a budget.
	beforeThree bool
	vertex      bool
	base        *url.URL
	version     string
	client      *wire.Client
	signIn      signIn
	models      *genai.Models
	formats     subset.Cache
	server      learn.Server
}

func (a *adapter) Traits() model.Traits { return a.traits }

func (a *adapter) Generate(ctx context.Context, request *model.Request) (*model.Response, error) {
	return a.server.Generate(ctx, request, a.send)
}

func (a *adapter) send(ctx context.Context, request *model.Request) (*model.Response, error) {
	format, edits, call, err := a.prepare(request)
	if err != nil {
		return nil, err
	}
	if edits.Header, err = a.signIn.header(ctx); err != nil {
		return nil, wire.SignInFault(ctx, err)
	}
	if request.Flex && a.vertex {
		edits.Header = edits.Header.Clone()
		edits.Header.Set("X-Vertex-AI-LLM-Request-Type", "shared")
		edits.Header.Set("X-Vertex-AI-LLM-Shared-Request-Type", "flex")
	}
	reply, err := wire.Exchange(ctx, edits, call)
	if err != nil {
		return nil, err
	}
	response, err := a.read(request, &reply)
	a.formats.Settle(request, format, response, err)
	return response, err
}

// prepare returns a request's format, the SDK's call for it, and the edits to what that writes.
func (a *adapter) prepare(request *model.Request) (subset.Format, wire.Edits, func(context.Context) error, error) {
	format, err := a.formats.Prepare(request, &a.traits)
	if err != nil {
		return format, wire.Edits{}, nil, err
	}
	edits := wire.Edits{ExtraOf: request}
	contents, settings := a.contents(request, &edits), a.settings(request, format, &edits)
	if request.Stream {
		edits.Stream = stream
	}
	return format, edits, func(ctx context.Context) (err error) {
		if !request.Stream {
			_, err = a.models.GenerateContent(ctx, a.model, contents, settings)
			return err
		}
		for _, err = range a.models.GenerateContentStream(ctx, a.model, contents, settings) {
			break
		}
		return err
	}, nil
}
