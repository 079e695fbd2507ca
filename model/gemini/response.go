package gemini

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/wire"
)

func (a *adapter) read(request *model.Request, reply *wire.Reply) (*model.Response, error) {
	root, fault := reply.JSON()
	if fault != nil {
		return nil, fault
	}
	usage, candidate := root.Get("usageMetadata"), root.Get("candidates.0")
	tier := cmp.Or(wire.Tier(usage.Get("trafficType").Str), usage.Get("serviceTier").Str, reply.Header.Get("X-Gemini-Service-Tier"))
	response := reply.Response(reply.Billed(readUsage(usage), usage, tier))
	if root.Get("error").IsObject() {
		return nil, reply.Failure(root, response.Usage)
	}
	if !candidate.IsObject() {
		fault := reply.Empty(response.Usage)
		if reason := root.Get("promptFeedback.blockReason").Str; reason != "" {
			fault.Fault, fault.Message, fault.MaybeBilled = model.Blocked, "the prompt was blocked: "+reason, false
		}
		return nil, fault
	}

	turn, parts := &response.Message, candidate.Get("content.parts")
	response.Tokens = wire.Tokens(candidate.Get("logprobsResult.chosenCandidates"), "logProbability")
	var thought, signed bool
	for _, part := range parts.Array() {
		signed = signed || part.Get("thoughtSignature").Exists() || part.Get("functionCall.id").Exists()
		if call := part.Get("functionCall"); call.Exists() {
			turn.ToolCalls = append(turn.ToolCalls, model.ToolCall{
				ID: wire.CallID(call.Get("id").Str, request, turn), Name: call.Get("name").Str, Arguments: cmp.Or(call.Get("args").Raw, "{}"),
			})
		} else if part.Get("thought").Bool() {
			thought = true
		} else {
			turn.Text += part.Get("text").Str
		}
	}
	if signed && len(request.Tools) > 0 {
		turn.Native = &model.Native{Model: a.traits.Name, Data: []byte(parts.Raw)}
	}
	switch reason := candidate.Get("finishReason").Str; strings.TrimPrefix(reason, "IMAGE_") {
	case "STOP":
		wire.Finish(response, thought)
	case "MAX_TOKENS":
		response.Stop = model.Truncated
	case "SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION":
		response.Stop, response.Detail = model.Filtered, cmp.Or(candidate.Get("finishMessage").Str, reason)
	default:
		wire.UnknownStop(response, reason)
	}
	return response, nil
}

// readUsage adds the counts that Gemini keeps apart. It leaves out any that is 0.
func readUsage(usage gjson.Result) *model.Usage {
	var counts [5]int64
	for i, name := range [...]string{"promptTokenCount", "toolUsePromptTokenCount", "candidatesTokenCount", "thoughtsTokenCount", "cachedContentTokenCount"} {
		if counts[i] = usage.Get(name).Int(); counts[i] < 0 {
			return nil
		}
	}
	return wire.Usage(counts[0]+counts[1], counts[2]+counts[3], counts[4], 0)
}
