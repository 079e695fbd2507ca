package anthropic

import (
	"cmp"

	"github.com/tranche/tranche/model/internal/wire"
)

var stream = wire.ServerSent(fold)

func fold(message *wire.Draft, event wire.Event) {
	data := event.Data
	block := func() *wire.Node { return message.Field("content").Item(data.Get("index").Raw) }
	switch cmp.Or(data.Get("type").Str, event.Name) {
	case "message_start":
		message.Merge(data.Get("message"))
		message.Field("usage").Merge(data.Get("message.usage"))
	case "content_block_start":
		message.Begun = true
		block().Merge(data.Get("content_block"))
	case "content_block_delta":
		for name, piece := range data.Get("delta").ForEach {
			switch name.Str {
			case "text", "thinking", "signature":
				block().Field(name.Str).Append(piece)
			case "partial_json":
				block().Field("input").Append(piece)
			case "citation":
				block().Field("citations").Push("").Set(piece.Raw)
			}
		}
	case "content_block_stop":
		if input := block().Find("input"); input != nil {
			input.Unquote()
		}
	case "message_delta":
		message.Merge(data.Get("delta"))
		message.Field("usage").Merge(data.Get("usage"))
		message.Complete = message.Complete || data.Get("delta.stop_reason").Str != ""
	case "message_stop":
		message.Over = true
	default:
		if data.Get("error").IsObject() {
			// The usage so far leaves out what was written, so it is dropped.
			message.Set(data.Raw)
			message.Complete, message.Over = true, true
		}
	}
}
