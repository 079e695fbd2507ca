package openai

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/family"
	"github.com/tranche/tranche/model/internal/learn"
	"github.com/tranche/tranche/model/internal/subset"
	"github.com/tranche/tranche/model/internal/wire"
)

type adapter struct {
	server
	client *wire.Client
	header http.Header
	signIn *entra
	// urls and formats are by API.
	urls    [3]*url.URL
	formats [3]subset.Cache

	learned learn.Server
	context ollamaContext
	// completionCap is set once the cap is known to be named max_completion_tokens.
	completionCap atomic.Bool
	// explicit is set once a reply has shown that a name stands for GPT-5.6 or later.
	explicit atomic.Bool
	// These are set once Chat Completions has refused tools, or any call, in favour of Responses.
	toolsNeedResponses, allNeedResponses atomic.Bool
	// onlyChat is set once the server is found to lack the other API, and otherWorked once it is found to have it.
	onlyChat, otherWorked             atomic.Bool
	markRefused, streamOptionsRefused atomic.Bool
	// isOllama is set once a server that was taken for OpenAI has answered a long prompt as Ollama.
	isOllama atomic.Bool
}

func newAdapter(s server, client *wire.Client, header http.Header, signIn *entra) *adapter {
	a := &adapter{server: s, client: client, header: header, signIn: signIn}
	for _, api := range [...]api{chatAPI, responsesAPI, ollamaAPI} {
		a.urls[api] = s.endpoint(api)
		a.formats[api].Plan = func(schema string) subset.Format { return s.plan(api, schema) }
	}
	a.completionCap.Store(s.startsWithCompletionCap)
	return a
}

// requestOptions is how one request is written, by what was known of the server when it was sent.
type requestOptions struct {
	api                                  api
	cacheMark                            string
	completionCap, streamOptions, router bool
	// context is the length that Ollama is asked for, or 0 for its own.
	context int
}

func (a *adapter) optionsFor(request *model.Request) requestOptions {
	how := requestOptions{api: a.apiFor(request), cacheMark: a.cacheMark, completionCap: a.completionCap.Load(), router: a.router}
	if a.explicit.Load() {
		how.cacheMark = openAIMark
	}
	if a.markRefused.Load() {
		how.cacheMark = ""
	}
	how.streamOptions = request.Stream && how.api == chatAPI && !a.streamOptionsRefused.Load()
	if how.api == ollamaAPI {
		how.context = a.context.length()
	}
	return how
}

func (a *adapter) apiFor(request *model.Request) api {
	switch {
	case a.onlyChat.Load():
		return chatAPI
	case !a.maySwitch():
		return a.api
	case a.isOllama.Load():
		return ollamaAPI
	case a.allNeedResponses.Load():
		return responsesAPI
	case len(request.Tools) == 0:
		return chatAPI
	}
	reasons := request.Params.ReasoningEffort != "none" && string(request.Params.Extra["reasoning_effort"]) != `"none"`
	if a.toolsNeedResponses.Load() || reasons && !a.router && (a.generation >= explicitFrom || a.explicit.Load()) {
		return responsesAPI
	}
	return chatAPI
}

// maySwitch reports whether calls may go from Chat Completions to Responses.
func (a *adapter) maySwitch() bool {
	return !a.chosen && a.api == chatAPI && (a.provider.Name == "openai" || a.provider.Name == "azure")
}

func (a *adapter) Traits() model.Traits { return a.traits }

func (a *adapter) Generate(ctx context.Context, request *model.Request) (*model.Response, error) {
	return a.learned.Generate(ctx, request, a.send)
}

func (a *adapter) send(ctx context.Context, request *model.Request) (*model.Response, error) {
	how := a.optionsFor(request)
	body, format, err := a.encode(request, how)
	if err != nil {
		return nil, err
	}
	response, err := a.exchange(ctx, request, body, how)
	a.formats[how.api].Settle(request, format, response, err)
	if how.api == ollamaAPI {
		return a.fitContext(ctx, request, how.context, response, err)
	}
	return response, err
}

func (a *adapter) encode(request *model.Request, how requestOptions) ([]byte, subset.Format, error) {
	format, err := a.formats[how.api].Prepare(request, &a.traits)
	if err != nil {
		return nil, format, err
	}
	// A format of the user's own may not carry the schema, and Groq refuses any beside tools.
	_, own := request.Params.Extra["response_format"]
	if len(request.Schema) > 0 && (own || len(request.Tools) > 0 && a.provider.Name == "groq") {
		format = subset.Format{Note: subset.Note(string(request.Schema))}
	}
	switch how.api {
	case chatAPI:
		return a.chatBody(request, format, how), format, nil
	case ollamaAPI:
		return a.ollamaBody(request, format, how), format, nil
	}
	// Raising the cap would spend more than was reserved.
	if limit := request.MaxOutputTokens; limit > 0 && limit < minResponsesCap {
		return nil, format, wire.Misconfigured("the Responses API needs an output cap of at least 16 tokens: raise --max-output-tokens")
	}
	return a.responsesBody(request, format, how), format, nil
}

// exchange sends a request's body, reads the reply and learns from it.
func (a *adapter) exchange(ctx context.Context, request *model.Request, body []byte, how requestOptions) (*model.Response, error) {
	header, token := a.header, ""
	if a.signIn != nil {
		var err error
		if token, err = a.signIn.token(ctx); err != nil {
			return nil, wire.SignInFault(ctx, err)
		}
		header = header.Clone()
		header.Set("Authorization", "Bearer "+token)
	}
	var stream *wire.Stream
	if request.Stream {
		stream = [...]*wire.Stream{chatStream, responsesStream, ollamaStream}[how.api]
	}
	reply, err := a.client.Post(ctx, a.urls[how.api], header, body, stream)
	if err != nil {
		return nil, err
	}
	if a.provider.Name == "groq" {
		reply.Header.Del("X-Ratelimit-Limit-Requests") // It is the limit for a day.
	}
	if fault := a.unmaskOllama(body, &reply, how); fault != nil {
		return nil, fault
	}
	response, err := a.decode(request, &reply, how.api)
	if err == nil {
		a.learnFromAnswer(response, how)
	} else if fault, ok := errors.AsType[*model.Error](err); ok && !fault.MaybeBilled {
		expired := a.signIn != nil && fault.Status == http.StatusUnauthorized && a.signIn.renew(ctx, token)
		if expired || a.learnFromRefusal(request, fault, how) {
			fault.Fault = model.Transient
		}
	}
	return response, err
}

func (a *adapter) decode(request *model.Request, reply *wire.Reply, api api) (*model.Response, error) {
	root, fault := reply.JSON()
	switch {
	case fault != nil:
		return miswritten(fault)
	case api == responsesAPI:
		return a.readResponse(request, reply, root)
	case api == ollamaAPI:
		return a.readOllama(request, reply, root)
	}
	return a.readChat(request, reply, root)
}

func (a *adapter) learnFromAnswer(response *model.Response, how requestOptions) {
	if how.api != chatAPI {
		a.otherWorked.Store(true)
	}
	// A deployment or a gateway's alias may have any name, but its replies name the model.
	if how.cacheMark == "" && response.Usage != nil && response.Usage.CacheWriteTokens > 0 && family.GPT(gjson.GetBytes(response.Raw, "model").Str) >= explicitFrom {
		a.explicit.Store(true)
	}
}

var (
	wantsResponses = regexp.MustCompile(`v1/responses|responses (api|endpoint)`)
	lacksModel     = regexp.MustCompile(`^model .*not found`)
)

// learnFromRefusal reports whether the request will be written differently when it is sent again.
func (a *adapter) learnFromRefusal(request *model.Request, fault *model.Error, how requestOptions) bool {
	said := strings.ToLower(fault.Message + " " + gjson.GetBytes(fault.Raw, "error.param").Str)
	// Where the API was only preferred, a gateway may lack it.
	preferred := how.api == ollamaAPI && !lacksModel.MatchString(said) || how.api == responsesAPI && a.maySwitch()
	switch {
	case preferred && (learn.LacksPath(fault) || a.isOllama.Load() && fault.Fault == model.Unauthorized) && !a.otherWorked.Load():
		a.onlyChat.Store(true)
	case fault.Fault != model.Misconfigured && fault.Fault != model.Rejected:
		return false
	case how.api == chatAPI && a.maySwitch() && !a.onlyChat.Load() && wantsResponses.MatchString(said):
		if len(request.Tools) > 0 {
			a.toolsNeedResponses.Store(true)
		} else {
			a.allNeedResponses.Store(true)
		}
	case how.api == chatAPI && !how.completionCap && strings.Contains(said, "max_tokens") && strings.Contains(said, "max_completion_tokens") && strings.Contains(said, "support"):
		a.completionCap.Store(true)
	case how.streamOptions && (strings.Contains(said, "stream_options") || strings.Contains(said, "include_usage")):
		a.streamOptionsRefused.Store(true)
	case how.cacheMark == openAIMark && (strings.Contains(said, "prompt_cache_breakpoint") || strings.Contains(said, "prompt_cache_options")):
		a.markRefused.Store(true)
	case how.router && request.MaxPrice != nil && strings.Contains(said, "price"):
		fault.Message += " (under a budget in dollars, no vendor may charge more than the model's known price: give a higher one with --price)"
		return false
	default:
		return false
	}
	return true
}
