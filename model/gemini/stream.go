package gemini

import (
	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/model/internal/wire"
)

var stream = wire.ServerSent(fold)

func fold(reply *wire.Draft, event wire.Event) {
	if event.Data.Get("error").IsObject() {
		// The usage so far leaves out what was written, so it is dropped.
		reply.Set(event.Data.Raw)
		reply.Complete, reply.Over = true, true
		return
	}
	for name, value := range event.Data.ForEach {
		switch name.Str {
		case "candidates":
			foldCandidate(reply, value.Get("0"))
		case "usageMetadata":
			reply.Field(name.Str).Merge(value)
		default:
			reply.Field(name.Str).Set(value.Raw)
		}
	}
	reply.Complete = reply.Complete || event.Data.Get("promptFeedback.blockReason").Str != ""
}

func foldCandidate(reply *wire.Draft, piece gjson.Result) {
	for name, value := range piece.ForEach {
		candidate := reply.Field("candidates").Item("0")
		switch name.Str {
		case "content":
			for _, part := range value.Get("parts").Array() {
				reply.Begun = true
				foldPart(candidate.Field("content", "parts"), part)
			}
		case "logprobsResult":
			for _, token := range value.Get("chosenCandidates").Array() {
				candidate.Field(name.Str, "chosenCandidates").Push("").Set(token.Raw)
			}
		default:
			candidate.Field(name.Str).Set(value.Raw)
		}
	}
	reply.Complete = reply.Complete || piece.Get("finishReason").Str != ""
}

// foldPart joins text to the text before it. A signed part must go back as it came, so it stays apart.
func foldPart(parts *wire.Node, part gjson.Result) {
	text := part.Get("text")
	if !text.Exists() || part.Get("thoughtSignature").Exists() {
		parts.Push("").Set(part.Raw)
		return
	}
	kind := "text"
	if part.Get("thought").Bool() {
		kind = "thought"
	}
	if last, lastKind := parts.Last(); lastKind == kind {
		last.Field("text").Append(text)
	} else if text.Str != "" {
		parts.Push(kind).Merge(part)
	}
}
