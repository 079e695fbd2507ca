// Package bedrock calls models on Amazon Bedrock through the Converse API.
package bedrock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/smithy-go/auth"
	"github.com/aws/smithy-go/logging"

	"github.com/tranche/tranche/internal/provider/preset"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/family"
	"github.com/tranche/tranche/model/internal/learn"
	"github.com/tranche/tranche/model/internal/subset"
	"github.com/tranche/tranche/model/internal/wire"
)

// Config says which model to call, and where.
type Config struct {
	// Model is the id or the ARN of a model or an inference profile.
	Model string
	// Region defaults to AWS_REGION, and then to the shared configuration's.
	Region string
	// BaseURL defaults to AWS_ENDPOINT_URL_BEDROCK_RUNTIME, and then to the region's
	// own address. When it is set, only APIKey is sent to it, and nothing is signed.
	BaseURL string
	// APIKey defaults to AWS_BEARER_TOKEN_BEDROCK. With neither, requests are
	// signed with what the AWS credential chain finds.
	APIKey string
	// HTTPClient, if set, lends its Transport and Timeout.
	HTTPClient *http.Client
}

// Traits returns the traits of the model that New would return. It needs no credentials.
func (c Config) Traits() (model.Traits, error) {
	traits, _, err := c.locate()
	return traits, err
}

func (c Config) region() string {
	_, region := preset.Env("AWS_REGION", "AWS_DEFAULT_REGION")
	return cmp.Or(c.Region, region)
}

func (c Config) locate() (model.Traits, *url.URL, error) {
	if c.Model == "" {
		return model.Traits{}, nil, errors.New("a model's name is needed")
	}
	provider := preset.Find("bedrock")
	// A region that only the shared configuration names is not known without reading it.
	provider.BaseURL = "https://bedrock-runtime.amazonaws.com"
	if region := c.region(); preset.IsRegion(region) {
		provider.BaseURL = "https://bedrock-runtime." + region + ".amazonaws.com"
	} else if region != "" {
		return model.Traits{}, nil, fmt.Errorf("%q is not a region such as us-east-1", region)
	}
	base, err := provider.Locate(c.BaseURL)
	if err != nil {
		return model.Traits{}, nil, err
	}
	// Other models refuse a cache point.
	caches := regexp.MustCompile(`amazon\.nova-|anthropic\.claude-(3-7|3-5-haiku|[a-z]{4,}-\d)`).MatchString(c.Model)
	traits := model.Traits{
		Name: "bedrock/" + c.Model, Address: preset.Address(base), WarmsCache: caches, CapUsesRateLimit: true, HiddenTokens: 2048,
		Media: wire.Media(3_750_000, 4_500_000), ImageTokens: 17_000, PageTokens: 20_000,
	}
	family.Describe(&traits, c.Model)
	return traits, base, nil
}

// New returns the model, or an error that names what is missing. Without a key it looks for credentials.
func New(ctx context.Context, config Config) (model.Model, error) {
	traits, base, err := config.locate()
	if err != nil {
		return nil, err
	}
	provider := preset.Find("bedrock")
	_, key, err := provider.Key(config.APIKey, config.BaseURL)
	if err != nil {
		return nil, err
	}
	settings, err := config.load(ctx, key == "")
	if err != nil {
		return nil, err
	}
	a := &adapter{traits: traits, model: config.Model, credentials: settings.Credentials}
	if key != "" {
		a.header = http.Header{"Authorization": {"Bearer " + key}}
	}
	a.client = bedrockruntime.NewFromConfig(settings, func(options *bedrockruntime.Options) {
		options.HTTPClient, options.Logger = wire.NewClient(config.HTTPClient, base).HTTP(), logging.Nop{}
		options.Retryer, options.RetryMaxAttempts = aws.NopRetryer{}, 0
		// The SDK would send the environment's key wherever calls go.
		options.AuthSchemePreference = []string{"sigv4"}
		if a.credentials == nil {
			options.AuthSchemeResolver = unsigned{}
		}
		if variable, _ := preset.Env(provider.BaseURLVariables...); config.BaseURL != "" || variable != "" {
			options.BaseEndpoint = aws.String(base.String())
		}
	})
	claude := strings.Contains(config.Model, "anthropic.claude")
	a.server.StreamsApart = true
	// An application's inference profile does not show its model.
	a.cites = claude || strings.Contains(config.Model, "application-inference-profile")
	takesSchema := claude && subset.ClaudeTakesSchema(config.Model)
	a.formats.Plan = func(schema string) subset.Format {
		if reduced := subset.Anthropic().Reduce(schema); takesSchema && reduced != "" {
			return subset.Format{Wire: reduced}
		}
		return subset.Format{Note: subset.Note(schema)}
	}
	return a, nil
}

// unsigned has the SDK add no credentials.
type unsigned struct{}

func (unsigned) ResolveAuthSchemes(context.Context, *bedrockruntime.AuthResolverParameters) ([]*auth.Option, error) {
	return []*auth.Option{{SchemeID: auth.SchemeIDAnonymous}}, nil
}

// load returns the SDK's settings, with credentials only if calls are to be signed.
func (c Config) load(ctx context.Context, sign bool) (aws.Config, error) {
	if c.BaseURL != "" {
		return aws.Config{Region: cmp.Or(c.region(), "us-east-1")}, nil
	}
	settings, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(c.region()), awsconfig.WithLogger(logging.Nop{}))
	if err != nil {
		return settings, fmt.Errorf("cannot read the AWS configuration: %w", err)
	}
	if settings.Region == "" {
		return settings, errors.New("bedrock needs a region: set AWS_REGION, or region in a profile")
	}
	if !sign {
		settings.Credentials = nil
	} else if _, err := settings.Credentials.Retrieve(ctx); err != nil {
		return settings, fmt.Errorf("bedrock needs credentials: set AWS_BEARER_TOKEN_BEDROCK, AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY: %w", err)
	}
	return settings, nil
}

type adapter struct {
	traits      model.Traits
	model       string
	client      *bedrockruntime.Client
	credentials aws.CredentialsProvider
	header      http.Header
	formats     subset.Cache
	server      learn.Server
	// cites is set for models that see a PDF's pages only with citations on, and else read just its text layer.
	cites            bool
	citationsRefused atomic.Bool
}

func (a *adapter) Traits() model.Traits { return a.traits }

func (a *adapter) Generate(ctx context.Context, request *model.Request) (*model.Response, error) {
	return a.server.Generate(ctx, request, a.send)
}

func (a *adapter) send(ctx context.Context, request *model.Request) (*model.Response, error) {
	format, err := a.formats.Prepare(request, &a.traits)
	if err != nil {
		return nil, err
	}
	needsCitations := a.cites && hasPDF(request)
	cite := needsCitations && !a.citationsRefused.Load()
	if cite && format.Wire != "" {
		// Claude takes no output schema beside citations.
		format = subset.Format{Note: subset.Note(string(request.Schema))}
	}
	reply, err := a.converse(ctx, request, format, cite)
	if err != nil {
		return nil, err
	}
	response, err := a.read(request, &reply)
	if fault, ok := errors.AsType[*model.Error](err); ok && cite && fault.Status == http.StatusBadRequest && strings.Contains(strings.ToLower(fault.Message), "citation") {
		a.citationsRefused.Store(true)
		fault.Fault = model.Transient
	}
	if err == nil && needsCitations && !cite {
		response.Warning = a.traits.Name + " takes no citations, so it may read only the text layer of a PDF, and nothing of a scan"
	}
	a.formats.Settle(request, format, response, err)
	return response, err
}

func (a *adapter) converse(ctx context.Context, request *model.Request, format subset.Format, cite bool) (wire.Reply, error) {
	if a.credentials != nil {
		if _, err := a.credentials.Retrieve(ctx); err != nil {
			return wire.Reply{}, wire.SignInFault(ctx, err)
		}
	}
	input, edits := a.input(request, format, cite)
	edit, afterSigning := bedrockruntime.WithAPIOptions(beforeSigning(edits)), wire.Edits{Header: a.header}
	if request.Stream {
		afterSigning.Stream = stream
	}
	return wire.Exchange(ctx, afterSigning, func(ctx context.Context) (err error) {
		if request.Stream {
			_, err = a.client.ConverseStream(ctx, streamed(input), edit)
		} else {
			_, err = a.client.Converse(ctx, input, edit)
		}
		return err
	})
}
