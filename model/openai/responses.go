package openai

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/subset"
	"github.com/tranche/tranche/model/internal/wire"
)

const minResponsesCap = 16

func (a *adapter) responsesBody(request *model.Request, format subset.Format, how requestOptions) []byte {
	b := a.newBody(request, format)
	b.raw(`,"input":[`).system(wire.SystemTexts(request, format.Note), "input_text", how.cacheMark)
	for i := range request.Messages {
		message := &request.Messages[i]
		if message.Role != model.Assistant {
			b.responsesUser(message)
		} else if native := wire.NativeTurn(message, a.traits.Name); len(native) > 2 && native[0] == '[' {
			b.item(string(native[1 : len(native)-1]))
		} else {
			b.responsesAssistant(message)
		}
	}
	b.raw("]")
	// Nothing is kept at the provider, so reasoning has to travel with the conversation.
	b.setting("store", "false")
	var include []string
	if request.LogProbs {
		include = append(include, `"message.output_text.logprobs"`)
	}
	if len(request.Tools) > 0 {
		b.raw(`,"tools":[`)
		for _, tool := range request.Tools {
			b.item(`{"type":"function","strict":false,`).function(tool).raw("}")
		}
		b.raw("]")
		if a.generation == 0 || a.generation >= 500 {
			include = append(include, `"reasoning.encrypted_content"`)
		}
	}
	if include != nil {
		b.setting("include", "["+strings.Join(include, ",")+"]")
	}
	if format.Wire != "" {
		b.nested("text", "format", record.Value(format.Wire))
	}
	if effort := request.Params.ReasoningEffort; effort != "" {
		b.nested("reasoning", "effort", record.String(effort))
	}
	if request.MaxOutputTokens > 0 {
		b.raw(`,"max_output_tokens":`).number(request.MaxOutputTokens)
	}
	return b.finish(request, how)
}

func (b *body) responsesUser(message *model.Message) {
	for _, result := range message.ToolResults {
		b.item(`{"type":"function_call_output","call_id":`).text(result.CallID).raw(`,"output":`).text(wire.ResultText(result)).raw("}")
	}
	if !wire.SaysSomething(message) {
		return
	}
	b.item(`{"role":"user","content":[`)
	for _, file := range message.Attachments {
		if file.MediaType == "application/pdf" {
			b.item(`{"type":"input_file","filename":`).text(pdfName(file)).raw(`,"file_data":`).dataURL(file).raw("}")
		} else {
			b.item(`{"type":"input_image","detail":"auto","image_url":`).dataURL(file).raw("}")
		}
	}
	if message.Text != "" || len(message.Attachments) == 0 {
		b.item(`{"type":"input_text","text":`).text(message.Text).raw("}")
	}
	b.raw("]}")
}

func (b *body) responsesAssistant(message *model.Message) {
	if message.Text != "" {
		b.item(`{"type":"message","role":"assistant","content":`).text(message.Text).raw("}")
	}
	for _, call := range message.ToolCalls {
		b.item(`{"type":"function_call","call_id":`).text(call.ID).raw(`,"name":`).text(call.Name)
		b.raw(`,"arguments":`).text(wire.Arguments(call)).raw("}")
	}
}

func (a *adapter) readResponse(request *model.Request, reply *wire.Reply, root gjson.Result) (*model.Response, error) {
	usage := root.Get("usage")
	response := reply.Response(reply.Billed(readUsage(usage), usage, root.Get("service_tier").Str))
	status, output := root.Get("status").Str, root.Get("output")
	if root.Get("error").Type != gjson.Null || status == "failed" {
		return nil, reply.Failure(root, response.Usage)
	}
	reasoned := a.readOutput(request, output, response)
	// llama.cpp calls a reply complete even when the cap ended it.
	capped := !a.vendor && response.Usage != nil && response.Usage.OutputTokens == int64(request.MaxOutputTokens) && request.MaxOutputTokens > 0
	switch reason := root.Get("incomplete_details.reason").Str; {
	case response.Detail != "":
		response.Stop = model.Refused
	case reason == "content_filter":
		response.Stop = model.Filtered
	case reason == "max_output_tokens", capped:
		response.Stop = model.Truncated
	case status != "completed" && status != "":
		wire.UnknownStop(response, cmp.Or(reason, status))
	case !output.Get("0").Exists():
		return nil, reply.Empty(response.Usage)
	default:
		wire.Finish(response, reasoned)
	}
	return response, nil
}

// readOutput fills in the turn and any refusal, and reports whether the model reasoned.
func (a *adapter) readOutput(request *model.Request, output gjson.Result, response *model.Response) (reasoned bool) {
	turn := &response.Message
	var items []string
	var special, intact, endsWell = false, true, false
	for _, item := range output.Array() {
		kind := item.Get("type").Str
		endsWell = kind != "reasoning"
		switch kind {
		case "message":
			phase := item.Get("phase").Str
			if phase == "final_answer" {
				turn.Text = "" // What came before was commentary.
			}
			special = special || phase != ""
			readParts(item.Get("content"), response)
			response.Tokens = append(response.Tokens, wire.Tokens(item.Get("content.#.logprobs|@flatten"), "logprob")...)
		case "function_call":
			id := item.Get("call_id").Str
			call := model.ToolCall{ID: wire.CallID(id, request, turn), Name: item.Get("name").Str, Arguments: cmp.Or(item.Get("arguments").String(), "{}")}
			turn.ToolCalls = append(turn.ToolCalls, call)
			intact = intact && id != "" && wire.Arguments(call) == call.Arguments
		case "reasoning":
			reasoned, special = true, true
			// Without its content, the item names something that the provider did not keep.
			intact = intact && (item.Get("encrypted_content").Str != "" || item.Get("content.0").Exists())
		}
		items = append(items, item.Raw)
	}
	if special && intact && endsWell && len(request.Tools) > 0 {
		turn.Native = &model.Native{Model: a.traits.Name, Data: []byte("[" + strings.Join(items, ",") + "]")}
	}
	return reasoned
}
