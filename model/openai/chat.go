package openai

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/wire"
)

// miswritten returns the fault, unless it is Groq's way to say that its model
// wrote something wrongly, or OpenAI's to say that its model ran into the cap.
func miswritten(fault *model.Error) (*model.Response, error) {
	var stop model.Stop
	switch code := gjson.GetBytes(fault.Raw, "error.code").Str; {
	case code == "json_validate_failed", code == "tool_use_failed":
		stop = model.Unusable
	case strings.Contains(fault.Message, "model output limit was reached"):
		stop = model.Truncated
	default:
		return nil, fault
	}
	return &model.Response{Message: model.Message{Role: model.Assistant}, Stop: stop, Detail: fault.Message, Limits: fault.Limits, Raw: fault.Raw}, nil
}

func (a *adapter) readChat(request *model.Request, reply *wire.Reply, root gjson.Result) (*model.Response, error) {
	response := reply.Response(nil)
	var message, usage, failure gjson.Result
	var reason, tier string
	for key, value := range root.ForEach {
		switch {
		case key.Str == "usage":
			usage = value
		case key.Str == "service_tier":
			tier = value.Str
		case key.Str == "error" && value.Type != gjson.Null:
			failure = root
		case key.Str == "choices":
			choice := value.Get("0")
			for key, value := range choice.ForEach {
				switch {
				case key.Str == "message":
					message = value
				case key.Str == "logprobs":
					response.Tokens = wire.Tokens(value.Get("content"), "logprob")
				case key.Str == "finish_reason":
					reason = strings.ToLower(value.Str)
				case key.Str == "error" && value.Type != gjson.Null:
					failure = choice
				}
			}
		}
	}
	response.Usage = reply.Billed(readUsage(usage), usage, tier)
	if failure.Exists() {
		return nil, reply.Failure(failure, response.Usage)
	}
	if reason == "error" || reason == "insufficient_system_resource" || !message.IsObject() && reason != "content_filter" {
		return nil, reply.Empty(response.Usage)
	}

	reasoned := a.readChatMessage(request, message, response)
	switch {
	case response.Detail != "":
		response.Stop = model.Refused
	case reason == "length", reason == "model_length", reason == "max_tokens":
		response.Stop = model.Truncated
	case reason == "content_filter":
		response.Stop = model.Filtered
	case reason == "stop", reason == "tool_calls", reason == "eos", reason == "eos_token", reason == "stop_sequence", reason == "end_turn", reason == "":
		wire.Finish(response, reasoned)
	default:
		wire.UnknownStop(response, reason)
	}
	return response, nil
}

// readChatMessage fills in the turn and any refusal, and reports whether the model reasoned.
func (a *adapter) readChatMessage(request *model.Request, message gjson.Result, response *model.Response) (reasoned bool) {
	turn := &response.Message
	for key, value := range message.ForEach {
		switch key.Str {
		case "content":
			turn.Text = value.Str
			if value.IsArray() {
				reasoned = readParts(value, response) || reasoned
			}
		case "refusal":
			response.Detail = cmp.Or(value.Str, response.Detail)
		case "reasoning_content", "reasoning":
			reasoned = reasoned || value.Str != ""
		case "tool_calls":
			for _, call := range value.Array() {
				turn.ToolCalls = append(turn.ToolCalls, model.ToolCall{
					ID:   wire.CallID(call.Get("id").Str, request, turn),
					Name: call.Get("function.name").Str, Arguments: cmp.Or(call.Get("function.arguments").String(), "{}"),
				})
			}
		}
	}
	// Reasoning has to go back only in conversations with tools.
	if len(request.Tools) > 0 || len(turn.ToolCalls) > 0 {
		var native body
		if native.chatAssistant(turn, message) {
			turn.Native = &model.Native{Model: a.traits.Name, Data: native.data}
		}
	}
	return reasoned
}

// readParts adds a list of content parts to a response, and reports whether any was reasoning.
func readParts(parts gjson.Result, response *model.Response) (reasoned bool) {
	var text strings.Builder
	for _, part := range parts.Array() {
		switch part.Get("type").Str {
		case "text", "output_text":
			text.WriteString(part.Get("text").Str)
		case "refusal":
			response.Detail = cmp.Or(part.Get("refusal").Str, "the model refused")
		case "thinking", "reasoning":
			reasoned = true
		}
	}
	response.Message.Text += text.String()
	return reasoned
}

// readUsage reads the counts of either API. Half a report is no report.
func readUsage(usage gjson.Result) *model.Usage {
	var input, output, total, reasoning, read, written int64 = -1, -1, 0, 0, 0, 0
	for key, value := range usage.ForEach {
		if value.Type == gjson.Null {
			continue
		}
		switch key.Str {
		case "prompt_tokens", "input_tokens":
			input = value.Int()
		case "completion_tokens", "output_tokens":
			output = value.Int()
		case "total_tokens":
			total = value.Int()
		case "prompt_cache_hit_tokens":
			read = value.Int()
		case "prompt_tokens_details", "input_tokens_details":
			read, written = cmp.Or(value.Get("cached_tokens").Int(), read), value.Get("cache_write_tokens").Int()
		case "completion_tokens_details", "output_tokens_details":
			reasoning = value.Get("reasoning_tokens").Int()
		}
	}
	// Some servers leave reasoning out of the output, which the total gives away.
	if output >= 0 && reasoning > 0 && total == input+output+reasoning {
		output += reasoning
	}
	return wire.Usage(input, output, read, written)
}
