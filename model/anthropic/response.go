package anthropic

import (
	"cmp"

	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/wire"
)

func (a *adapter) read(request *model.Request, reply *wire.Reply) (*model.Response, error) {
	root, fault := reply.JSON()
	if fault != nil {
		return nil, fault
	}
	usage := root.Get("usage")
	counts := wire.UsageBesideCache(usage.Get("input_tokens"), usage.Get("output_tokens"), usage.Get("cache_read_input_tokens"), usage.Get("cache_creation_input_tokens"))
	response := reply.Response(reply.Billed(counts, usage, usage.Get("service_tier").Str, usage.Get("speed").Str, usage.Get("inference_geo").Str))
	content, reason := root.Get("content"), root.Get("stop_reason").Str
	if root.Get("error").IsObject() {
		return nil, reply.Failure(root, response.Usage)
	}
	if reason == "" && !content.Get("0").Exists() {
		return nil, reply.Empty(response.Usage)
	}

	turn := &response.Message
	var signed bool
	for _, block := range content.Array() {
		switch block.Get("type").Str {
		case "text":
			turn.Text += block.Get("text").Str
		case "tool_use":
			turn.ToolCalls = append(turn.ToolCalls, model.ToolCall{
				ID: wire.CallID(block.Get("id").Str, request, turn), Name: block.Get("name").Str, Arguments: cmp.Or(block.Get("input").Raw, "{}"),
			})
		default:
			signed = true
		}
	}
	// Thinking has to go back only in conversations with tools.
	if signed && (len(request.Tools) > 0 || reason == "pause_turn") {
		turn.Native = &model.Native{Model: a.traits.Name, Data: []byte(content.Raw)}
	}
	switch reason {
	case "end_turn", "stop_sequence", "tool_use":
		wire.Finish(response, signed)
	case "max_tokens", "model_context_window_exceeded":
		response.Stop = model.Truncated
	case "refusal":
		response.Stop, response.Detail = model.Refused, cmp.Or(root.Get("stop_details.explanation").Str, turn.Text, "the model refused")
	case "pause_turn":
		response.Stop = model.Paused
	default:
		wire.UnknownStop(response, reason)
	}
	return response, nil
}
