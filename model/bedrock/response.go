package bedrock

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
	if root.Get("error").IsObject() {
		return nil, reply.Refusal(root)
	}
	usage := root.Get("usage")
	counts := wire.UsageBesideCache(usage.Get("inputTokens"), usage.Get("outputTokens"), usage.Get("cacheReadInputTokens"), usage.Get("cacheWriteInputTokens"))
	response := reply.Response(reply.Billed(counts, usage, root.Get("serviceTier.type").Str))
	content, reason := root.Get("output.message.content"), root.Get("stopReason").Str
	if reason == "" && !content.Get("0").Exists() {
		return nil, reply.Empty(response.Usage)
	}

	turn := &response.Message
	var reasoned bool
	for _, block := range content.Array() {
		reasoned = reasoned || block.Get("reasoningContent").Exists()
		turn.Text += block.Get("text").Str
		for _, cited := range block.Get("citationsContent.content.#.text").Array() {
			turn.Text += cited.Str
		}
		if call := block.Get("toolUse"); call.Exists() {
			turn.ToolCalls = append(turn.ToolCalls, model.ToolCall{
				ID: wire.CallID(call.Get("toolUseId").Str, request, turn), Name: call.Get("name").Str, Arguments: cmp.Or(call.Get("input").Raw, "{}"),
			})
		}
	}
	// Reasoning is bound to the words before it, and the request to call no tool is not sent again.
	if reasoned && len(request.Tools) > 0 && !request.NoToolCalls {
		turn.Native = &model.Native{Model: a.traits.Name, Data: []byte(content.Raw)}
	}
	switch reason {
	case "end_turn", "stop_sequence", "tool_use":
		wire.Finish(response, reasoned)
	case "max_tokens", "model_context_window_exceeded":
		response.Stop = model.Truncated
	case "guardrail_intervened", "content_filtered":
		response.Stop, response.Detail = model.Filtered, cmp.Or(turn.Text, reason)
	case "refusal":
		response.Stop, response.Detail = model.Refused, cmp.Or(turn.Text, "the model refused")
	default:
		wire.UnknownStop(response, reason)
	}
	return response, nil
}
