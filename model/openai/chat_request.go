package openai

import (
	"path"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/subset"
	"github.com/tranche/tranche/model/internal/wire"
)

func (a *adapter) chatBody(request *model.Request, format subset.Format, how requestOptions) []byte {
	// Ollama has no tool_choice, so the only way to stop calls is to offer no tools.
	if request.NoToolCalls && a.provider.Name == "ollama" {
		toolless := *request
		toolless.Tools = nil
		request = &toolless
	}
	b := a.newBody(request, format)
	b.raw(`,"messages":[`).system(wire.SystemTexts(request, format.Note), "text", how.cacheMark)
	for i := range request.Messages {
		message := &request.Messages[i]
		if message.Role != model.Assistant {
			b.chatUser(message)
		} else if native := wire.NativeTurn(message, a.traits.Name); len(native) > 0 && native[0] == '{' {
			b.item(string(native))
		} else {
			b.item("").chatAssistant(message, gjson.Result{})
		}
	}
	b.raw("]")
	b.chatTools(request.Tools)
	if format.Wire != "" {
		b.setting("response_format", format.Wire)
	}
	return b.finishChat(request, how)
}

// finishChat writes the cap and the effort, and closes the request.
func (b *body) finishChat(request *model.Request, how requestOptions) []byte {
	if limit := request.MaxOutputTokens; limit > 0 && how.completionCap {
		b.raw(`,"max_completion_tokens":`).number(limit)
	} else if limit > 0 {
		b.raw(`,"max_tokens":`).number(limit)
	}
	if effort := request.Params.ReasoningEffort; effort != "" {
		b.setting("reasoning_effort", string(record.String(effort)))
	}
	if request.LogProbs {
		b.setting("logprobs", "true")
	}
	return b.finish(request, how)
}

func (b *body) chatTools(tools []model.Tool) {
	if len(tools) > 0 {
		b.raw(`,"tools":[`)
		for _, tool := range tools {
			b.item(`{"type":"function","function":{`).function(tool).raw("}}")
		}
		b.raw("]")
	}
}

func (b *body) chatUser(message *model.Message) {
	for _, result := range message.ToolResults {
		b.item(`{"role":"tool","tool_call_id":`).text(result.CallID).raw(`,"content":`).text(wire.ResultText(result)).raw("}")
	}
	if !wire.SaysSomething(message) {
		return
	}
	b.item(`{"role":"user","content":`)
	if len(message.Attachments) == 0 {
		b.text(message.Text).raw("}")
		return
	}
	b.raw("[")
	for _, file := range message.Attachments {
		if file.MediaType == "application/pdf" {
			b.item(`{"type":"file","file":{"filename":`).text(pdfName(file)).raw(`,"file_data":`).dataURL(file).raw("}}")
		} else {
			b.item(`{"type":"image_url","image_url":{"url":`).dataURL(file).raw("}}")
		}
	}
	if message.Text != "" {
		b.item(`{"type":"text","text":`).text(message.Text).raw("}")
	}
	b.raw("]}")
}

// pdfName ends in .pdf, because servers go by the name and the type was found by content.
func pdfName(file model.Attachment) string {
	name := path.Base(file.Name)
	if path.Ext(name) != ".pdf" {
		name += ".pdf"
	}
	return name
}

// chatAssistant writes a turn, with the reasoning and signatures of original,
// the message that the server sent. It reports whether there were any.
func (b *body) chatAssistant(message *model.Message, original gjson.Result) (signed bool) {
	keep := func(from gjson.Result, name string) {
		if value := from.Get(name); value.Type != gjson.Null {
			b.raw(`,"`).raw(name).raw(`":`).raw(value.Raw)
			signed = true
		}
	}
	b.raw(`{"role":"assistant","content":`)
	if message.Text == "" && len(message.ToolCalls) > 0 {
		b.raw("null")
	} else {
		b.text(message.Text)
	}
	for _, name := range [...]string{"reasoning_content", "reasoning", "reasoning_details", "extra_content"} {
		keep(original, name)
	}
	if len(message.ToolCalls) > 0 {
		b.raw(`,"tool_calls":[`)
		originals := original.Get("tool_calls").Array()
		for i, call := range message.ToolCalls {
			b.item(`{"id":`).text(call.ID).raw(`,"type":"function","function":{"name":`).text(call.Name)
			b.raw(`,"arguments":`).text(wire.Arguments(call)).raw("}")
			if i < len(originals) {
				keep(originals[i], "extra_content")
			}
			b.raw("}")
		}
		b.raw("]")
	}
	b.raw("}")
	return signed
}
