package wire

import (
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/model"
)

// Valid reports whether data is one JSON value, as leniently as servers write it.
func Valid(data []byte) bool {
	return jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// Misconfigured is the fault of a request that cannot be sent as it is set up.
func Misconfigured(format string, args ...any) *model.Error {
	return &model.Error{Fault: model.Misconfigured, Message: fmt.Sprintf(format, args...)}
}

// Check refuses a request that would not be valid JSON, or whose extra
// parameters would undo the output cap or replace the conversation.
func Check(request *model.Request, traits *model.Traits) error {
	if t := request.Params.Temperature; t != nil && (math.IsNaN(*t) || math.IsInf(*t, 0)) {
		return Misconfigured("the temperature must be a number")
	}
	for name, value := range request.Params.Extra {
		if !Valid(value) {
			return Misconfigured("the extra parameter %q is not valid JSON", name)
		}
		if path := reservedPath(name, value); path != "" {
			return Misconfigured("the extra parameters cannot set %q", path)
		}
	}
	for _, tool := range request.Tools {
		if !Valid(Parameters(tool)) {
			return Misconfigured("the parameters of the tool %q are not valid JSON", tool.Name)
		}
	}
	for i := range request.Messages {
		for _, file := range request.Messages[i].Attachments {
			if _, ok := traits.Media[file.MediaType]; !ok {
				return &model.Error{Fault: model.Rejected, Message: fmt.Sprintf("%s takes no %s, the type of %s", traits.Name, file.MediaType, file.Name)}
			}
		}
	}
	return nil
}

func reservedPath(name string, value json.RawMessage) (path string) {
	switch fold(name) {
	case "model", "models", "messages", "input", "contents", "system", "systeminstruction", "tools", "stream", "background":
		return name
	case "toolconfig":
		// It may choose among the request's tools, but not bring others.
		if keys := gjson.GetBytes(value, "@keys").Raw; keys != `["functionCallingConfig"]` && keys != `["toolChoice"]` {
			return name
		}
	case "generationconfig", "inferenceconfig", "additionalmodelrequestfields", "options":
		settings := gjson.ParseBytes(value)
		if !settings.IsObject() {
			return name
		}
		for inner := range settings.ForEach {
			if boundsOutput(inner.Str) {
				return name + "." + inner.Str
			}
		}
	}
	if boundsOutput(name) {
		return name
	}
	return ""
}

func boundsOutput(name string) bool {
	switch fold(name) {
	case "n", "bestof", "candidatecount", "maxtokens", "maxcompletiontokens", "maxoutputtokens", "npredict", "numpredict":
		return true
	}
	return false
}

// fold makes one name of max_tokens and maxTokens.
func fold(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// Parameters returns a tool's schema, which is never empty.
func Parameters(tool model.Tool) json.RawMessage {
	if len(tool.Parameters) == 0 {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return tool.Parameters
}

// Arguments returns a call's arguments for sending back. Servers refuse a
// history in which they are not an object, even if their own model wrote it.
func Arguments(call model.ToolCall) string { return objectOrEmpty(call.Arguments) }

func objectOrEmpty(json string) string {
	if Valid([]byte(json)) && gjson.Parse(json).IsObject() {
		return json
	}
	return "{}"
}

// Texts yields the texts of a request's prompt and conversation.
func Texts(request *model.Request) iter.Seq[string] {
	return func(yield func(string) bool) {
		more := yield(request.System)
		for _, cached := range request.Cached {
			more = more && yield(cached)
		}
		for i := range request.Messages {
			more = more && yield(request.Messages[i].Text)
			for _, result := range request.Messages[i].ToolResults {
				more = more && yield(result.Text)
			}
		}
	}
}

// TextSize is the size in bytes of a request's Texts.
func TextSize(request *model.Request) (size int64) {
	for text := range Texts(request) {
		size += int64(len(text))
	}
	return size
}

// SystemTexts returns the texts that many calls share, in order and without empty ones.
func SystemTexts(request *model.Request, schemaNote string) []string {
	texts := make([]string, 0, len(request.Cached)+2)
	add := func(text string) {
		if strings.TrimSpace(text) != "" {
			texts = append(texts, text)
		}
	}
	add(request.System)
	for _, text := range request.Cached {
		add(text)
	}
	add(schemaNote)
	return texts
}

// NativeTurn returns a turn as the model of this name wrote it, or nil.
func NativeTurn(message *model.Message, name string) []byte {
	if message.Native == nil || message.Native.Model != name || !Valid(message.Native.Data) {
		return nil
	}
	return message.Native.Data
}

// NonEmpty stands in for blank text, which several providers refuse.
func NonEmpty(text string) string {
	if strings.TrimSpace(text) == "" {
		return "(empty)"
	}
	return text
}

// Media gives the largest size of each common type of image, and of a PDF unless pdf is 0.
func Media(image, pdf int64) map[string]int64 {
	media := map[string]int64{"image/png": image, "image/jpeg": image, "image/webp": image, "image/gif": image}
	if pdf > 0 {
		media["application/pdf"] = pdf
	}
	return media
}

// Applies reports whether an extra parameter belongs in this request. The choice
// of a tool does not where there are none, or where none may be called.
func Applies(name string, request *model.Request) bool {
	return name != "tool_choice" || len(request.Tools) > 0 && !request.NoToolCalls
}

// SaysSomething reports whether a user's turn has more than tool results.
func SaysSomething(message *model.Message) bool {
	return message.Text != "" || len(message.Attachments) > 0 || len(message.ToolResults) == 0
}

// ResultText returns a tool's result for an API that has no mark for errors.
func ResultText(result model.ToolResult) string {
	if result.IsError {
		return "Error: " + strings.TrimPrefix(result.Text, "Error: ")
	}
	return result.Text
}

// PlainID makes another provider's call id fit the strictest rule for one.
func PlainID(id string) string {
	return strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-') {
			return r
		}
		return '_'
	}, id)
}
