package forecast

import "github.com/tranche/tranche/model"

const (
	bytesPerToken = 4
	// These cover what chat templates put around a request and each of its parts.
	requestFraming = 128
	partFraming    = 32
)

// Input is the size of a request in tokens.
type Input struct {
	// Bound is never exceeded, since no token is shorter than a byte.
	Bound    int64
	Estimate int64
	// Attached is the part of Bound that is for attachments.
	Attached int64
}

// Tokens estimates how many tokens a text of this size has.
func Tokens(bytes int) int64 { return int64(bytes/bytesPerToken + 1) }

// Bytes estimates the size of a text that has so many tokens.
func Bytes(tokens int) int { return tokens * bytesPerToken }

// Measure sizes a request whose attachments add at most attached tokens.
func Measure(r *model.Request, traits model.Traits, attached int64) Input {
	bytes, parts := len(r.System)+len(r.Schema), 1+len(r.Cached)+len(r.Messages)+len(r.Tools)
	for _, cached := range r.Cached {
		bytes += len(cached)
	}
	for _, tool := range r.Tools {
		bytes += len(tool.Name) + len(tool.Description) + len(tool.Parameters)
	}
	// Some of these are sent on to the model and some are not.
	unsure := 0
	for _, extra := range r.Params.Extra {
		unsure += len(extra)
	}
	for _, m := range r.Messages {
		bytes += len(m.Text)
		parts += len(m.ToolCalls) + len(m.ToolResults) + len(m.Attachments)
		for _, call := range m.ToolCalls {
			bytes += len(call.ID) + len(call.Name) + len(call.Arguments)
		}
		for _, result := range m.ToolResults {
			bytes += len(result.CallID) + len(result.Name) + len(result.Text)
		}
		if m.Native != nil {
			unsure += len(m.Native.Data)
		}
	}
	bound := int64(bytes+unsure+requestFraming+parts*partFraming) + attached
	if len(r.Tools) > 0 || r.Schema != nil {
		bound += int64(traits.HiddenTokens)
	}
	return Input{Bound: bound, Attached: attached, Estimate: Tokens(bytes) + int64(4*parts) + attached*2/3}
}
