// Package decision calls decision models, which write no text: they pick a value
// for each field of the schema, and give its probability. It speaks OpenAI's
// /decisions, and the /systemone of TypeSafe and Ollama.
package decision

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/provider/preset"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/wire"
)

// maxChoices is the most that any of them takes. Some of Ollama's models take fewer, and say so.
const maxChoices = 255

// Config says which model to call, and where.
type Config struct {
	// Provider is "openai-decisions", "typesafe" or "ollama-decisions".
	Provider string
	Model    string
	// BaseURL and APIKey default to the provider's variables. When BaseURL is set, no key is read from the environment.
	BaseURL, APIKey string
	// HTTPClient, if set, lends its Transport and Timeout.
	HTTPClient *http.Client
}

// Traits returns the traits of the model that New would return. It needs no key.
func (c Config) Traits() (model.Traits, error) {
	traits, _, err := c.locate()
	return traits, err
}

func (c Config) locate() (model.Traits, *url.URL, error) {
	provider := preset.Find(c.Provider)
	if c.Model == "" {
		return model.Traits{}, nil, errors.New("a model's name is needed")
	}
	if provider.Format != preset.Decisions {
		return model.Traits{}, nil, fmt.Errorf("%q is not a provider of decision models", c.Provider)
	}
	base, err := provider.Locate(c.BaseURL)
	if err != nil {
		return model.Traits{}, nil, err
	}
	traits := model.Traits{
		Name: c.Provider + "/" + c.Model, Address: preset.Address(base), MaxChoices: maxChoices, MaxOutputTokens: 4096, HiddenTokens: 2048,
		WarmsCache: c.isOpenAI(), ImageTokens: 50_000,
	}
	if c.Provider != "typesafe" {
		traits.Media = wire.Media(20<<20, 0)
		delete(traits.Media, "image/gif")
	}
	return traits, base, nil
}

func (c Config) isOpenAI() bool { return c.Provider == "openai-decisions" }

// New returns the model, or an error that names what is missing.
func New(_ context.Context, config Config) (model.Model, error) {
	traits, base, err := config.locate()
	if err != nil {
		return nil, err
	}
	_, key, err := preset.Find(config.Provider).Key(config.APIKey, config.BaseURL)
	if err != nil {
		return nil, err
	}
	a := &adapter{
		traits: traits, model: config.Model, client: wire.NewClient(config.HTTPClient, base), format: openAI{}, to: new(*base),
		header: http.Header{"Content-Type": {"application/json"}, "User-Agent": {"tranche"}},
	}
	root := strings.TrimSuffix(base.Path, "/")
	if a.to.Path = root + "/decisions"; !config.isOpenAI() {
		a.format, a.to.Path = systemOne{}, strings.TrimSuffix(root, "/v1")+"/v1/systemone"
	}
	if key != "" {
		a.header.Set("Authorization", "Bearer "+key)
	}
	return a, nil
}

// format is one way to write questions and to read their answers.
type format interface {
	body(request *model.Request, questions []question) map[string]any
	read(reply gjson.Result, index int, q question) verdict
}

// verdict is the answer to one question. probability is that of the choice or, with none, of a yes.
type verdict struct {
	choice      gjson.Result
	probability gjson.Result
	refused     bool
}

type adapter struct {
	traits model.Traits
	model  string
	format format
	client *wire.Client
	to     *url.URL
	header http.Header
	// questions holds those of each schema.
	questions sync.Map
}

func (a *adapter) Traits() model.Traits { return a.traits }

func (a *adapter) Generate(ctx context.Context, request *model.Request) (*model.Response, error) {
	questions, err := a.questionsOf(request)
	if err != nil {
		return nil, err
	}
	reply, err := a.client.Post(ctx, a.to, a.header, a.encode(request, questions), nil)
	if err != nil {
		return nil, err
	}
	root, fault := reply.JSON()
	if fault != nil {
		return nil, fault
	}
	usage := root.Get("usage")
	cache := usage.Get("input_tokens_details")
	counts := wire.Usage(usage.Get("input_tokens").Int(), usage.Get("output_tokens").Int(), cache.Get("cached_tokens").Int(), cache.Get("cache_write_tokens").Int())
	response := reply.Response(reply.Billed(counts, usage))
	if root.Get("error").Type != gjson.Null {
		return nil, reply.Failure(root, response.Usage)
	}

	// The answer is spelt as a model that writes would spell it, with each value as one token.
	write := func(text string, probability float64) {
		response.Message.Text += text
		response.Tokens = append(response.Tokens, model.Token{Bytes: []byte(text), LogProb: math.Log(max(probability, math.SmallestNonzeroFloat64))})
	}
	joint := "{"
	for i, q := range questions {
		v := a.format.read(root.Get("answers"), i, q)
		value, probability, answered := q.decide(v)
		if v.refused {
			response.Message.Text, response.Tokens = "", nil
			response.Stop, response.Detail = model.Refused, "it gave no answer for "+q.name
			return response, nil
		}
		if !answered {
			return nil, reply.Empty(response.Usage)
		}
		write(joint+string(record.String(q.name))+":", 1)
		write(string(value), probability)
		joint = ","
	}
	write("}", 1)
	response.Stop = model.Done
	return response, nil
}
