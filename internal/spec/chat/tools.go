package chat

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/model"
)

func (r *reader) tools(body gjson.Result) {
	r.strictTools = map[string]*schema.Schema{}
	for i, entry := range r.list("tools", body.Get("tools")) {
		at, function := fmt.Sprintf("tools[%d].", i), entry.Get("function")
		if entry.Get("type").Str != "function" {
			r.fail(unsupportedParameter, at+"type", `must be "function"`)
		}
		r.only(at, entry, "type", "function")
		at += "function."
		r.only(at, function, "name", "description", "parameters", "strict")
		tool := model.Tool{Name: r.word(at+"name", function.Get("name")), Description: function.Get("description").String()}
		switch parameters := function.Get("parameters"); {
		case !given(parameters):
		case !parameters.IsObject():
			r.invalid(at+"parameters", "must be a JSON Schema")
		default:
			tool.Parameters = json.RawMessage(parameters.Raw)
			if function.Get("strict").Bool() {
				r.strictTools[tool.Name] = r.compile(at+"parameters", parameters.Raw)
			}
		}
		r.Request.Tools = append(r.Request.Tools, tool)
	}
	if r.Dialect == anthropic && len(r.Request.Tools) > 0 {
		// The adapter would pay to cache the whole conversation, for a next turn that a line does not have.
		r.set("cache_control", "null")
	}
	r.toolChoice(body.Get("tool_choice"))
	r.parallelCalls(body.Get("parallel_tool_calls"))
}

func (r *reader) toolChoice(choice gjson.Result) {
	const param = "tool_choice"
	name := choice.Get("function.name").Str
	switch {
	case !given(choice), choice.Str == "auto" && !r.verbatim:
	case choice.Str == "auto", choice.Str == "none" && r.verbatim:
		r.set(param, choice.Raw)
	case choice.Str == "none" && r.Dialect == bedrock && len(r.Request.Tools) > 0:
		r.unsupported(param)
	case choice.Str == "none":
		r.Request.NoToolCalls = true
	case choice.Str != "required" && (!choice.IsObject() || name == ""):
		r.invalid(param, `must be "auto", "none", "required" or {"type": "function", "function": {"name": …}}`)
	case !slices.ContainsFunc(r.Request.Tools, func(tool model.Tool) bool { return name == "" || tool.Name == name }):
		r.invalid(param, "asks for a tool that is not in tools")
	default:
		r.only(param+".", choice, "type", "function")
		r.forceCall(choice, name)
	}
}

// forceCall makes the model call the named tool, or any if name is "".
func (r *reader) forceCall(choice gjson.Result, name string) {
	either := func(anyTool, named string) string {
		if name == "" {
			return anyTool
		}
		return fmt.Sprintf(named, record.String(name))
	}
	switch r.Dialect {
	case ollama, offline:
		r.unsupported("tool_choice")
	case Responses:
		r.set("tool_choice", either(`"required"`, `{"type":"function","name":%s}`))
	case anthropic:
		r.set("tool_choice", either(`{"type":"any"}`, `{"type":"tool","name":%s}`))
	case gemini:
		r.set("toolConfig.functionCallingConfig", either(`{"mode":"ANY"}`, `{"mode":"ANY","allowedFunctionNames":[%s]}`))
	case bedrock:
		r.set("toolConfig.toolChoice", either(`{"any":{}}`, `{"tool":{"name":%s}}`))
	default:
		r.set("tool_choice", choice.Raw)
	}
}

func (r *reader) parallelCalls(allowed gjson.Result) {
	const param = "parallel_tool_calls"
	switch {
	case given(allowed) && !allowed.IsBool():
		r.invalid(param, "must be true or false")
	case allowed.Type != gjson.False, len(r.Request.Tools) == 0, r.Request.NoToolCalls, r.Dialect == offline:
	case r.Dialect == anthropic:
		if r.Request.Params.Extra["tool_choice"] == nil {
			r.set("tool_choice.type", `"auto"`)
		}
		r.set("tool_choice.disable_parallel_tool_use", "true")
	case slices.Contains([]Dialect{Verbatim, compatible, Responses, groq}, r.Dialect):
		r.set(param, "false")
	default:
		r.unsupported(param)
	}
}
