package openai

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"maps"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/subset"
	"github.com/tranche/tranche/model/internal/wire"
)

// ollamaBody writes a request of Ollama's own API, the only one that can refuse a long prompt instead of cutting it.
func (a *adapter) ollamaBody(request *model.Request, format subset.Format, how requestOptions) []byte {
	b := a.newBody(request, format)
	b.extra = maps.Clone(b.extra)
	b.raw(`,"messages":[`).system(wire.SystemTexts(request, format.Note), "", "")
	for i := range request.Messages {
		if message := &request.Messages[i]; message.Role != model.Assistant {
			b.ollamaUser(message)
		} else {
			b.item("").ollamaAssistant(message, gjson.GetBytes(wire.NativeTurn(message, a.traits.Name), "[thinking,reasoning].0"))
		}
	}
	b.raw(`],"stream":`).raw(strconv.FormatBool(request.Stream))
	b.setting("truncate", "false")
	b.setting("shift", "false")
	if request.LogProbs {
		b.setting("logprobs", "true")
	}
	// There is no tool_choice, so the only way to stop calls is to offer no tools.
	if !request.NoToolCalls {
		b.chatTools(request.Tools)
	}
	if own := b.take("response_format"); own.Get("type").Str == "json_object" {
		format.Wire = `"json"`
	} else if own.Exists() {
		format.Wire = own.Get("json_schema.schema").Raw
	}
	if format.Wire != "" {
		b.setting("format", format.Wire)
	}
	switch effort := cmp.Or(b.take("reasoning").Get("effort").Str, b.take("reasoning_effort").Str, request.Params.ReasoningEffort); effort {
	case "":
	case "none":
		b.setting("think", "false")
	default:
		b.setting("think", string(record.String(cmp.Or(map[string]string{"minimal": "low", "xhigh": "max"}[effort], effort))))
	}
	b.ollamaOptions(request, how)
	return b.close(request)
}

// take removes an extra parameter that Ollama has under another name.
func (b *body) take(name string) gjson.Result {
	value := gjson.ParseBytes(b.extra[name])
	delete(b.extra, name)
	return value
}

func (b *body) ollamaOptions(request *model.Request, how requestOptions) {
	var options record.Record
	set := func(name, json string) { options.Set(name, record.Value(json)) }
	if request.MaxOutputTokens > 0 {
		set("num_predict", strconv.Itoa(request.MaxOutputTokens))
	}
	if how.context > 0 {
		set("num_ctx", strconv.Itoa(how.context))
	}
	if t := request.Params.Temperature; t != nil {
		set("temperature", decimal(*t))
	}
	for _, name := range [...]string{"temperature", "top_p", "seed", "stop", "frequency_penalty", "presence_penalty"} {
		if value := b.take(name); name == "stop" && value.Type == gjson.String {
			set(name, "["+value.Raw+"]")
		} else if value.Type != gjson.Null {
			set(name, value.Raw)
		}
	}
	for name, value := range b.take("options").Map() {
		set(name, value.Raw)
	}
	b.raw(`,"options":`).raw(string(options.JSON()))
}

func (b *body) ollamaUser(message *model.Message) {
	for _, result := range message.ToolResults {
		b.item(`{"role":"tool","tool_call_id":`).text(result.CallID).raw(`,"tool_name":`).text(result.Name)
		b.raw(`,"content":`).text(wire.ResultText(result)).raw("}")
	}
	if !wire.SaysSomething(message) {
		return
	}
	b.item(`{"role":"user","content":`).text(message.Text)
	if len(message.Attachments) > 0 {
		b.raw(`,"images":[`)
		for _, file := range message.Attachments {
			b.data = append(base64.StdEncoding.AppendEncode(b.item(`"`).data, file.Data), '"')
		}
		b.raw("]")
	}
	b.raw("}")
}

func (b *body) ollamaAssistant(message *model.Message, thinking gjson.Result) {
	b.raw(`{"role":"assistant","content":`).text(message.Text)
	if thinking.Str != "" {
		b.raw(`,"thinking":`).raw(thinking.Raw)
	}
	if len(message.ToolCalls) > 0 {
		b.raw(`,"tool_calls":[`)
		for _, call := range message.ToolCalls {
			b.item(`{"id":`).text(call.ID).raw(`,"function":{"name":`).text(call.Name).raw(`,"arguments":`).raw(wire.Arguments(call)).raw("}}")
		}
		b.raw("]")
	}
	b.raw("}")
}

func (a *adapter) readOllama(request *model.Request, reply *wire.Reply, root gjson.Result) (*model.Response, error) {
	message, reason := root.Get("message"), root.Get("done_reason").Str
	response := reply.Response(wire.Usage(root.Get("prompt_eval_count").Int(), root.Get("eval_count").Int(), 0, 0))
	if root.Get("error").Type != gjson.Null {
		return nil, reply.Failure(root, response.Usage)
	}
	if !message.IsObject() || !root.Get("done").Bool() || reason == "load" {
		return nil, reply.Empty(response.Usage)
	}
	a.readChatMessage(request, message, response)
	response.Tokens = wire.Tokens(root.Get("logprobs"), "logprob")
	thinking := message.Get("thinking")
	if thinking.Str != "" && len(request.Tools) > 0 {
		var native body
		native.ollamaAssistant(&response.Message, thinking)
		response.Message.Native = &model.Native{Model: a.traits.Name, Data: native.data}
	}
	switch reason {
	case "stop", "":
		wire.Finish(response, thinking.Str != "")
	case "length":
		response.Stop = model.Truncated
	default:
		wire.UnknownStop(response, reason)
	}
	return response, nil
}

var ollamaStream = wire.JSONLines(foldOllama)

func foldOllama(reply *wire.Draft, event wire.Event) {
	if event.Data.Get("error").Type != gjson.Null {
		reply.Set(event.Data.Raw)
		reply.Complete, reply.Over = true, true
		return
	}
	for name, value := range event.Data.ForEach {
		switch name.Str {
		case "message":
			reply.Begun = true
			message := reply.Field(name.Str)
			message.Field("content").Append(value.Get("content"))
			message.Field("thinking").Append(value.Get("thinking"))
			for _, call := range value.Get("tool_calls").Array() {
				message.Field("tool_calls").Push("").Set(call.Raw)
			}
		case "logprobs":
			for _, token := range value.Array() {
				reply.Field(name.Str).Push("").Set(token.Raw)
			}
		default:
			reply.Field(name.Str).Set(value.Raw)
		}
	}
	reply.Complete = event.Data.Get("done").Bool()
	reply.Over = reply.Complete
}

// minCutBytes is the shortest request that Ollama might cut: its least context, at a token for each byte.
const minCutBytes = 2048

// unmaskOllama refuses a reply of Ollama's Chat Completions to a prompt that it may have cut without a word.
// Calls then go through its own API.
func (a *adapter) unmaskOllama(sent []byte, reply *wire.Reply, how requestOptions) *model.Error {
	if len(sent) < minCutBytes || how.api != chatAPI || !a.maySwitch() || a.onlyChat.Load() || !bytes.Contains(reply.Body, []byte(`"fp_ollama"`)) {
		return nil
	}
	root := gjson.ParseBytes(reply.Body)
	if root.Get("system_fingerprint").Str != "fp_ollama" {
		return nil
	}
	a.isOllama.Store(true)
	return &model.Error{
		Fault: model.Transient, Status: reply.Status, Usage: readUsage(root.Get("usage")), MaybeBilled: true, Raw: reply.Body,
		Message: "the server is Ollama, which may have cut this prompt, so it is asked again through Ollama's own API",
	}
}
