// Package anthropic calls Claude through the Messages API.
package anthropic

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/tranche/tranche/internal/provider/preset"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/batch"
	"github.com/tranche/tranche/model/internal/family"
	"github.com/tranche/tranche/model/internal/learn"
	"github.com/tranche/tranche/model/internal/subset"
	"github.com/tranche/tranche/model/internal/wire"
)

// Config says which model to call, and where.
type Config struct {
	Model string
	// BaseURL defaults to ANTHROPIC_BASE_URL, and then to Anthropic's own address.
	// When it is set, no key is read from the environment.
	BaseURL string
	// APIKey defaults to ANTHROPIC_API_KEY, and then to ANTHROPIC_AUTH_TOKEN.
	APIKey string
	// HTTPClient, if set, lends its Transport and Timeout.
	HTTPClient *http.Client
}

// Traits returns the traits of the model that New would return. It needs no key.
func (c Config) Traits() (model.Traits, error) {
	traits, _, err := c.locate()
	return traits, err
}

func (c Config) locate() (model.Traits, *url.URL, error) {
	if c.Model == "" {
		return model.Traits{}, nil, errors.New("a model's name is needed")
	}
	base, err := preset.Find("anthropic").Locate(c.BaseURL)
	if err != nil {
		return model.Traits{}, nil, err
	}
	// The SDK adds /v1, which people often write out of habit.
	base.Path = strings.TrimSuffix(base.Path, "/v1")
	traits := model.Traits{
		Name: "anthropic/" + c.Model, Address: preset.Address(base), WarmsCache: true, CacheReadsUnmetered: true, HiddenTokens: 2048,
		// The limits are on base64, which is a third larger. A page is an image and its text.
		Media: wire.Media(7_500_000, 24_000_000), ImageTokens: 5000, PageTokens: 16_000,
	}
	family.Describe(&traits, c.Model)
	return traits, base, nil
}

// New returns the model, or an error that names what is missing.
func New(_ context.Context, config Config) (model.Model, error) {
	traits, base, err := config.locate()
	if err != nil {
		return nil, err
	}
	provider := preset.Find("anthropic")
	variable, key, err := provider.Key(config.APIKey, config.BaseURL)
	if err != nil {
		return nil, err
	}
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"tranche"}, "Anthropic-Version": {apiVersion}}
	if variable == "ANTHROPIC_AUTH_TOKEN" {
		header.Set("Authorization", "Bearer "+key)
	} else if key != "" {
		header.Set("X-Api-Key", key)
	}
	if config.BaseURL == "" {
		preset.AddHeaders(header, "ANTHROPIC_CUSTOM_HEADERS")
	}
	client := wire.NewClient(config.HTTPClient, base)
	options := []option.RequestOption{
		option.WithBaseURL(base.String()), option.WithHTTPClient(client.HTTP()), option.WithMaxRetries(0), option.WithoutOpenTelemetry(),
		// The context bounds a call. With no timeout of its own, the SDK refuses large caps.
		option.WithRequestTimeout(24 * time.Hour),
	}
	for name := range header {
		options = append(options, option.WithHeader(name, header.Get(name)))
	}
	a := &adapter{
		traits: traits, model: config.Model, messages: sdk.NewMessageService(options...),
		service: batch.Service{Client: client, Base: base, Header: header},
	}
	vendor, takesSchema := provider.Owns(base), subset.ClaudeTakesSchema(config.Model)
	a.formats.Plan = func(schema string) (format subset.Format) {
		if takesSchema {
			format.Wire = subset.Anthropic().Reduce(schema)
		}
		// Other servers with this API, such as llama.cpp, ignore the schema.
		if format.Wire == "" || !vendor {
			format.Note = subset.Note(schema)
		}
		return format
	}
	return a, nil
}

type adapter struct {
	traits   model.Traits
	model    string
	messages sdk.MessageService
	formats  subset.Cache
	server   learn.Server
	service  batch.Service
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
	params, edits := a.params(request, format)
	if request.Stream {
		edits.Set("stream", "true")
		edits.Stream = stream
	}
	return format, edits, func(ctx context.Context) error {
		_, err := a.messages.New(ctx, params)
		return err
	}, nil
}
