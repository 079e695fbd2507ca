package openai

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/model/internal/wire"
)

var chatStream, responsesStream = wire.ServerSent(foldChunk), wire.ServerSent(foldResponse)

func foldChunk(reply *wire.Draft, event wire.Event) {
	if event.Name == wire.Done {
		// A gateway also ends a stream so when its own was cut, but then has no usage to report.
		reply.Complete, reply.Over = reply.Complete || reply.Find("usage") != nil, true
		return
	}
	for name, value := range event.Data.ForEach {
		if value.Type == gjson.Null {
			continue
		}
		switch name.Str {
		case "choices":
			foldChoice(reply, value.Get("0"))
		case "x_groq":
			if usage := value.Get("usage"); usage.IsObject() {
				reply.Field("usage").Set(usage.Raw)
			}
		case "error":
			reply.Complete = true
			fallthrough
		case "id", "created", "model", "provider", "service_tier", "system_fingerprint", "usage":
			reply.Field(name.Str).Set(value.Raw)
		}
	}
	if (event.Name == "error" || event.Data.Get("object").Str == "error") && reply.Find("error") == nil {
		reply.Field("error").Set(event.Data.Raw)
		reply.Complete = true
	}
}

func foldChoice(reply *wire.Draft, piece gjson.Result) {
	for name, value := range piece.ForEach {
		if value.Type == gjson.Null || value.Raw == `""` {
			continue
		}
		switch choice := reply.Field("choices").Item("0"); name.Str {
		case "delta":
			reply.Begun = foldDelta(choice.Field("message"), value) || reply.Begun
		case "message":
			// Some servers send the whole message as their one event.
			if !reply.Begun {
				reply.Begun = foldDelta(choice.Field("message"), value)
			}
		case "logprobs":
			for kind, tokens := range value.ForEach {
				for _, token := range tokens.Array() {
					choice.Field("logprobs", kind.Str).Push("").Set(token.Raw)
				}
			}
		case "finish_reason", "error":
			choice.Field(name.Str).Set(value.Raw)
			reply.Complete = true
		}
	}
}

// foldDelta reports whether the model wrote anything.
func foldDelta(message *wire.Node, delta gjson.Result) (wrote bool) {
	message.Field("role").Set(`"assistant"`)
	for name, value := range delta.ForEach {
		if value.Type == gjson.Null || name.Str == "role" {
			continue
		}
		wrote = wrote || value.Raw != `""`
		switch name.Str {
		case "content", "refusal", "reasoning", "reasoning_content":
			message.Field(name.Str).Append(value)
			for _, part := range value.Array() {
				message.Field(name.Str).Append(part.Get("text"))
			}
		case "tool_calls":
			for _, call := range value.Array() {
				foldCall(message.Field(name.Str), call)
			}
		case "reasoning_details":
			for _, detail := range value.Array() {
				foldDetail(message.Field(name.Str), detail)
			}
		default:
			message.Field(name.Str).Set(value.Raw)
		}
	}
	return wrote
}

// foldCall takes a new id for a new call, since some servers give every call the same index or none.
func foldCall(calls *wire.Node, piece gjson.Result) {
	index, id := cmp.Or(piece.Get("index").Raw, "0"), piece.Get("id")
	call := calls.Item(index)
	if known := call.Find("id"); id.Str != "" && known != nil && string(known.Raw()) != id.Raw {
		call = calls.Push(index)
	}
	for _, path := range [...]string{"id", "extra_content", "function.name"} {
		if value := piece.Get(path); value.String() != "" {
			call.Field(strings.Split(path, ".")...).Set(value.Raw)
		}
	}
	if arguments := piece.Get("function.arguments"); arguments.IsObject() {
		call.Field("function", "arguments").Set(arguments.Raw)
	} else {
		call.Field("function", "arguments").Append(arguments)
	}
}

// foldDetail joins the pieces of OpenRouter's reasoning, up to the signature that ends a block.
func foldDetail(details *wire.Node, piece gjson.Result) {
	kind := piece.Get("type").Str + piece.Get("index").Raw
	last, lastKind := details.Last()
	if last == nil || kind != lastKind || piece.Get("data").Exists() {
		last = details.Push(kind)
	} else if signature := last.Find("signature"); signature != nil && len(signature.Raw()) > len(`""`) && piece.Get("text").Str != "" {
		last = details.Push(kind)
	}
	last.Merge(piece, "text", "summary", "signature")
}

// foldResponse needs few of the events, since the last one holds the whole response.
func foldResponse(reply *wire.Draft, event wire.Event) {
	data := event.Data
	switch kind := cmp.Or(data.Get("type").Str, event.Name); {
	case kind == "response.output_item.added", strings.HasSuffix(kind, ".delta"):
		reply.Begun = true
	case kind == "response.output_item.done" && data.Get("item").IsObject():
		reply.Field("output").Push("").Set(data.Get("item").Raw)
	case kind == "response.completed", kind == "response.incomplete", kind == "response.failed":
		for name, value := range data.Get("response").ForEach {
			// Some gateways do not repeat the items.
			if value.Type != gjson.Null && (name.Str != "output" || value.Get("0").Exists()) {
				reply.Field(name.Str).Set(value.Raw)
			}
		}
		reply.Complete, reply.Over = true, true
	case kind == "error", data.Get("error").IsObject():
		reply.Field("error").Set(cmp.Or(data.Get("error").Raw, data.Raw))
		reply.Complete = true
	}
}
