package chat

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/tranche/tranche/internal/text"
)

// maxOutputTokens is beyond any model, and keeps a reservation from overflowing.
const maxOutputTokens = 10_000_000

// setting is a field of the body that goes to a provider under one name or another.
type setting struct {
	name string
	// fits tells a valid value, and expected describes one.
	fits     func(gjson.Result) bool
	expected string
	// neutral lists values that ask for nothing, and so suit any model.
	neutral []string
	// takers have the field under its own name, as Verbatim always does. paths gives the others'.
	takers []Dialect
	paths  map[Dialect]string
}

func between(low, high float64) func(gjson.Result) bool {
	return func(v gjson.Result) bool { return v.Type == gjson.Number && v.Num >= low && v.Num <= high }
}

func whole(low, high float64) func(gjson.Result) bool {
	return func(v gjson.Result) bool { return between(low, high)(v) && v.Num == math.Trunc(v.Num) }
}

func isText(v gjson.Result) bool { return v.Type == gjson.String }

func isTexts(v gjson.Result) bool {
	return !slices.ContainsFunc(v.Array(), func(element gjson.Result) bool { return !isText(element) })
}

var passedSettings = []setting{
	{"top_p", between(0, 1), "a number from 0 to 1", nil, []Dialect{compatible, ollama, groq, deepseek, Responses, anthropic},
		map[Dialect]string{gemini: "generationConfig.topP", bedrock: "inferenceConfig.topP"}},
	{"stop", isTexts, "a string or an array of strings", nil, []Dialect{compatible, ollama, groq, deepseek},
		map[Dialect]string{anthropic: "stop_sequences", gemini: "generationConfig.stopSequences", bedrock: "inferenceConfig.stopSequences"}},
	{"seed", whole(math.MinInt64, math.MaxInt64), "an integer", nil, []Dialect{compatible, ollama, groq},
		map[Dialect]string{gemini: "generationConfig.seed"}},
	{"frequency_penalty", between(-2, 2), "a number from -2 to 2", []string{"0"}, []Dialect{compatible, ollama, deepseek},
		map[Dialect]string{gemini: "generationConfig.frequencyPenalty"}},
	{"presence_penalty", between(-2, 2), "a number from -2 to 2", []string{"0"}, []Dialect{compatible, ollama, deepseek},
		map[Dialect]string{gemini: "generationConfig.presencePenalty"}},
	{"logit_bias", gjson.Result.IsObject, "an object", []string{"{}"}, []Dialect{compatible}, nil},
	{"logprobs", gjson.Result.IsBool, "true or false", []string{"false"}, []Dialect{compatible, ollama, deepseek}, nil},
	{"top_logprobs", whole(0, 20), "an integer from 0 to 20", []string{"0"}, []Dialect{compatible, ollama, deepseek}, nil},
	{"verbosity", isText, "a string", nil, []Dialect{compatible}, map[Dialect]string{Responses: "text.verbosity"}},
	{"user", isText, "a string", nil, []Dialect{compatible, Responses, groq}, map[Dialect]string{anthropic: "metadata.user_id"}},
	{"safety_identifier", isText, "a string", nil, []Dialect{compatible, Responses}, nil},
	{"prompt_cache_key", isText, "a string", nil, []Dialect{compatible, Responses}, nil},
	{"metadata", gjson.Result.IsObject, "an object", []string{"{}"}, []Dialect{compatible, Responses}, nil},
	{"store", gjson.Result.IsBool, "true or false", []string{"false"}, []Dialect{compatible, Responses}, nil},
}

// fixedSettings may have only these values, since others change the price or the form of the reply.
var fixedSettings = map[string][]string{
	"n": {"1"}, "stream": {"false"}, "modalities": {`["text"]`}, "service_tier": {`"auto"`, `"default"`},
}

func isOneOf(value gjson.Result, values []string) bool {
	if value.Type == gjson.Number {
		return slices.Contains(values, strconv.FormatFloat(value.Num, 'f', -1, 64))
	}
	return slices.Contains(values, value.Raw)
}

func (r *reader) settings(body gjson.Result) {
	capped := false
	for key, value := range body.ForEach {
		if !given(value) {
			continue
		}
		switch name := key.Str; name {
		case "model", "messages", "tools", "tool_choice", "parallel_tool_calls", "response_format":
		case "max_tokens", "max_completion_tokens":
			if !whole(1, maxOutputTokens)(value) {
				r.invalid(name, "must be an integer from 1 to %s", text.Number(maxOutputTokens))
			} else if !capped || int(value.Num) < r.Request.MaxOutputTokens {
				r.Request.MaxOutputTokens, capped = int(value.Num), true
			}
		case "temperature":
			if !between(0, 2)(value) {
				r.invalid(name, "must be a number from 0 to 2")
			}
			r.Request.Params.Temperature = &value.Num
			delete(r.Request.Params.Extra, name)
		case "reasoning_effort":
			r.Request.Params.ReasoningEffort = r.word(name, value)
			delete(r.Request.Params.Extra, name)
		default:
			r.setting(name, value)
		}
	}
	r.wantsLogprobs = body.Get("logprobs").Bool()
}

func (r *reader) setting(name string, value gjson.Result) {
	if allowed, fixed := fixedSettings[name]; fixed {
		if !isOneOf(value, allowed) {
			r.fail(unsupportedParameter, name, "can only be %s", strings.Join(allowed, " or "))
		}
		return
	}
	at := slices.IndexFunc(passedSettings, func(s setting) bool { return s.name == name })
	if at < 0 {
		r.fail(unsupportedParameter, name, "is not supported; remove it")
		return
	}
	switch s := passedSettings[at]; {
	case !s.fits(value):
		r.invalid(name, "must be %s", s.expected)
	case value.Raw == "[]":
		// Providers refuse an empty list of stops.
	case r.verbatim || slices.Contains(s.takers, r.Dialect):
		r.set(name, value.Raw)
	case r.Dialect == offline:
	case isOneOf(value, s.neutral):
		// Some of Gemini's models refuse a penalty even of 0.
	case s.paths[r.Dialect] == "":
		r.unsupported(name)
	case name == "stop" && isText(value):
		r.set(s.paths[r.Dialect], "["+value.Raw+"]")
	default:
		r.set(s.paths[r.Dialect], value.Raw)
	}
}

// set puts JSON at a path among the extra parameters, beside what the profile has there.
func (r *reader) set(path, value string) {
	params := &r.Request.Params
	if params.Extra == nil {
		params.Extra = map[string]json.RawMessage{}
	}
	if object, field, nested := strings.Cut(path, "."); nested {
		edited, err := sjson.SetRaw(string(params.Extra[object]), field, value)
		if err != nil {
			r.invalid(object, "of the profile's extra parameters must be an object")
		}
		path, value = object, edited
	}
	params.Extra[path] = json.RawMessage(value)
}
