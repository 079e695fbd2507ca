package bedrock

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/protocol/eventstream"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/model/internal/wire"
)

// A frame starts with its length, whose first byte is 0.
var stream = &wire.Stream{Plain: func(first byte) bool { return first != 0 }, Read: readFrames, Fold: fold}

func streamed(in *bedrockruntime.ConverseInput) *bedrockruntime.ConverseStreamInput {
	return &bedrockruntime.ConverseStreamInput{
		ModelId: in.ModelId, System: in.System, Messages: in.Messages,
		InferenceConfig: in.InferenceConfig, ToolConfig: in.ToolConfig, OutputConfig: in.OutputConfig,
	}
}

func readFrames(body *bufio.Reader, visit func(wire.Event) bool) error {
	decoder := eventstream.NewDecoder()
	for {
		frame, err := decoder.Decode(body, nil)
		if err != nil {
			return err
		}
		header := func(name string) string {
			if value := frame.Headers.Get(name); value != nil {
				return value.String()
			}
			return ""
		}
		event := wire.Event{Name: header(":event-type"), Data: gjson.ParseBytes(frame.Payload)}
		if kind := cmp.Or(header(":exception-type"), header(":error-code")); kind != "" {
			event = exception(kind, cmp.Or(event.Data.Get("message").Str, header(":error-message")))
		} else if !wire.Valid(frame.Payload) {
			return errors.New("an event is not JSON")
		}
		if !visit(event) {
			return nil
		}
	}
}

// exception gives a fault inside a stream the status that it has outside one.
func exception(kind, message string) wire.Event {
	status := http.StatusInternalServerError
	switch strings.ToLower(kind) {
	case "throttlingexception":
		status = http.StatusTooManyRequests
	case "validationexception":
		status = http.StatusBadRequest
	}
	return wire.Event{Name: "error", Data: gjson.Parse(fmt.Sprintf(`{"error":{"code":%d,"type":%s,"message":%s}}`, status, record.String(kind), record.String(message)))}
}

func fold(reply *wire.Draft, event wire.Event) {
	data := event.Data
	content := func() *wire.Node { return reply.Field("output", "message", "content") }
	index := cmp.Or(data.Get("contentBlockIndex").Raw, "0")
	switch event.Name {
	case "contentBlockStart":
		if call := data.Get("start.toolUse"); call.Exists() {
			use := content().Item(index).Field("toolUse")
			use.Merge(call)
			use.Field("input").Set("{}")
		}
	case "contentBlockDelta":
		reply.Begun = true
		switch delta := data.Get("delta"); {
		case delta.Get("text").Str != "":
			content().Item(index).Field("text").Append(delta.Get("text"))
		case delta.Get("toolUse").Exists():
			content().Item(index).Field("toolUse", "input").Append(delta.Get("toolUse.input"))
		case delta.Get("reasoningContent.redactedContent").Exists():
			content().Item(index).Merge(delta)
		case delta.Get("reasoningContent").Exists():
			thought := content().Item(index).Field("reasoningContent", "reasoningText")
			// Thinking that is not shown has only a signature, and must go back with an empty text.
			thought.Field("text").Append(gjson.Parse(`""`))
			thought.Merge(delta.Get("reasoningContent"), "text", "signature")
		}
	case "contentBlockStop":
		if block := content().Find(index); block != nil && block.Find("toolUse") != nil {
			block.Field("toolUse", "input").Unquote()
		}
	case "messageStop":
		reply.Field("stopReason").Append(data.Get("stopReason"))
		reply.Complete = true
	case "metadata":
		reply.Merge(data)
	case "error":
		reply.Set(data.Raw)
		reply.Complete, reply.Over = true, true
	}
}
