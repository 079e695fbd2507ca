// Package chat turns a line of an OpenAI batch file into a request for any
// model, and that model's reply into a chat completion. A field is honoured or
// it fails its line by name: none is dropped.
package chat

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/provider/preset"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
)

// Endpoint is the one that lines may name.
const Endpoint = "/v1/chat/completions"

// Dialect says in which terms a model takes a line's fields.
type Dialect string

// The dialects that do not follow from a provider's name. With Verbatim, the
// server gets the line's own messages and tools.
const (
	Verbatim  Dialect = "verbatim"
	Responses Dialect = "responses"
)

const (
	compatible Dialect = "compatible"
	ollama     Dialect = "ollama"
	groq       Dialect = "groq"
	deepseek   Dialect = "deepseek"
	anthropic  Dialect = "anthropic"
	gemini     Dialect = "gemini"
	bedrock    Dialect = "bedrock"
	// offline is that of the demo model, which has no use for any setting.
	offline Dialect = "offline"
)

// DialectOf returns the dialect of a model's own adapter.
func DialectOf(traits model.Traits) Dialect {
	provider, _, _ := strings.Cut(traits.Name, "/")
	switch preset.Find(provider).Format {
	case preset.Anthropic:
		return anthropic
	case preset.Gemini:
		return gemini
	case preset.Bedrock:
		return bedrock
	case preset.OpenAI:
		if own := Dialect(provider); own == ollama || own == groq || own == deepseek {
			return own
		}
		return compatible
	}
	return offline
}

// Destination is the model that a line goes to.
type Destination struct {
	Dialect Dialect
	Traits  model.Traits
	// Params and OutputCap hold where the line says nothing.
	Params    model.Params
	OutputCap int
	Schemas   *Schemas
}

// Call is a line that is ready to be sent.
type Call struct {
	Request *model.Request
	Input   forecast.Input

	verbatim, wantsLogprobs bool
	// format judges the content, and strictTools the arguments of calls by their tools' names.
	format      *schema.Schema
	strictTools map[string]*schema.Schema
}

// reader translates one line. It keeps the first failure, and reads on harmlessly.
type reader struct {
	Destination
	Call
	// uncounted bounds the input tokens that the request's own fields do not show.
	uncounted int64
	failure   *Failure
}

// ModelOf checks all of a line but its body's fields, and returns the name of its model.
func ModelOf(line []byte) (string, *Failure) {
	r, root := &reader{}, gjson.ParseBytes(line)
	r.only("", root, "custom_id", "method", "url", "body")
	if method := root.Get("method").Str; !strings.EqualFold(method, http.MethodPost) {
		r.invalid("method", "must be POST")
	}
	if root.Get("url").Str != Endpoint {
		r.invalid("url", "must be %s", Endpoint)
	}
	if !root.Get("body").IsObject() {
		r.invalid("body", "must be an object with the model and the messages")
	}
	name := root.Get("body.model").Str
	if name == "" {
		r.invalid("model", "must name a profile or PROVIDER/MODEL")
	}
	return name, r.failure
}

// Prepare translates a line for its model.
func Prepare(line []byte, to Destination) (*Call, *Failure) {
	body := gjson.GetBytes(line, "body")
	r := read(body, to)
	if r.failure != nil {
		return nil, r.failure
	}
	r.Input = forecast.Measure(r.Request, to.Traits, r.uncounted)
	if r.verbatim {
		// These are added after measuring, since the request holds them already.
		r.set("messages", body.Get("messages").Raw)
		if len(r.Request.Tools) > 0 {
			r.set("tools", body.Get("tools").Raw)
		}
	}
	return &r.Call, nil
}

// Preview returns what a line asks, for showing. Its attachments have only names and types.
func Preview(line []byte) *model.Request {
	return read(gjson.GetBytes(line, "body"), Destination{Dialect: Verbatim, Schemas: &Schemas{}}).Request
}

func read(body gjson.Result, to Destination) *reader {
	r := &reader{Destination: to, Call: Call{Request: &model.Request{Params: to.Params, MaxOutputTokens: to.OutputCap}, verbatim: to.Dialect == Verbatim}}
	r.Request.Params.Extra = maps.Clone(to.Params.Extra)
	r.messages(body.Get("messages"))
	r.tools(body)
	r.responseFormat(body.Get("response_format"))
	r.settings(body)
	return r
}

func (r *reader) fail(code, param, format string, args ...any) {
	if r.failure == nil {
		param = text.Clip(param, 200)
		r.failure = &Failure{Status: http.StatusBadRequest, Code: code, Param: param, Message: param + " " + fmt.Sprintf(format, args...), Cause: job.InvalidRow}
	}
}

func (r *reader) invalid(param, format string, args ...any) {
	r.fail("invalid_value", param, format, args...)
}

// unsupported fails a field that some other model would take.
func (r *reader) unsupported(param string) {
	r.fail(unsupportedParameter, param, "cannot be sent to %s; remove it, or choose another model", r.Traits.Name)
}

// only refuses any other field of an object, whose path is prefix.
func (r *reader) only(prefix string, object gjson.Result, names ...string) {
	for name, value := range object.ForEach {
		if object.IsObject() && given(value) && !slices.Contains(names, name.Str) {
			r.fail(unsupportedParameter, prefix+name.Str, "is not supported; remove it")
		}
	}
}

// given says whether a field has a value. Clients write null for those that they leave out.
func given(value gjson.Result) bool { return value.Type != gjson.Null }

// word returns a field that must be text and not empty.
func (r *reader) word(param string, value gjson.Result) string {
	if value.Str == "" {
		r.invalid(param, "must be a string that is not empty")
	}
	return value.Str
}

// list returns the elements of a field that is an array or is left out.
func (r *reader) list(param string, value gjson.Result) []gjson.Result {
	if given(value) && !value.IsArray() {
		r.invalid(param, "must be an array")
		return nil
	}
	return value.Array()
}
