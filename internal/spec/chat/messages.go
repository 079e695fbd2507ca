package chat

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/attachment"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
)

// partFraming bounds the tokens that a chat template puts around one message or part.
const partFraming = 32

func (r *reader) messages(list gjson.Result) {
	var system []string
	// called gives the tool of each call so far, since some providers want its name with its result.
	called := map[string]string{}
	for i, message := range r.list("messages", list) {
		at := fmt.Sprintf("messages[%d].", i)
		switch role := message.Get("role").Str; role {
		case "system", "developer":
			r.only(at, message, "role", "content", "name")
			r.passOn(at, message, "name")
			system = append(system, r.plainText(at+"content", message.Get("content")))
			r.uncounted += partFraming
		case "user":
			r.only(at, message, "role", "content", "name")
			r.passOn(at, message, "name")
			r.userTurn(at+"content", message.Get("content"))
		case "assistant":
			r.assistantTurn(at, message, called)
		case "tool":
			r.only(at, message, "role", "content", "tool_call_id", "name")
			r.toolResult(at, message, called)
		default:
			r.invalid(at+"role", "must be system, developer, user, assistant or tool, not %q", text.Clip(role, 40))
		}
	}
	r.Request.System = strings.Join(system, "\n\n")
	if len(r.Request.Messages) == 0 && (!r.verbatim || len(system) == 0) {
		r.invalid("messages", "must hold a user's message")
	}
}

// passOn takes fields that only Chat Completions has.
func (r *reader) passOn(prefix string, object gjson.Result, names ...string) {
	for _, name := range names {
		value := object.Get(name)
		r.uncounted += int64(len(value.Raw))
		if given(value) && !r.verbatim {
			r.unsupported(prefix + name)
		}
	}
}

// plainText reads content that is a string, or parts that are all text.
func (r *reader) plainText(param string, content gjson.Result) string {
	if content.Type == gjson.String {
		return content.Str
	}
	var texts []string
	for i, part := range r.parts(param, content) {
		texts = append(texts, r.textPart(fmt.Sprintf("%s[%d].", param, i), part))
	}
	return strings.Join(texts, "\n")
}

func (r *reader) parts(param string, content gjson.Result) []gjson.Result {
	if !content.IsArray() {
		r.invalid(param, "must be a string or an array of parts")
		return nil
	}
	parts := content.Array()
	r.uncounted += int64(partFraming * len(parts))
	return parts
}

func (r *reader) textPart(at string, part gjson.Result) string {
	if kind := part.Get("type").Str; kind != "text" {
		r.fail(unsupportedParameter, at+"type", "cannot be %q here", text.Clip(kind, 40))
	}
	r.only(at, part, "type", "text")
	words := part.Get("text")
	if words.Type != gjson.String {
		r.invalid(at+"text", "must be a string")
	}
	return words.Str
}

func (r *reader) userTurn(param string, content gjson.Result) {
	if content.Type == gjson.String {
		r.say(model.Message{Role: model.User, Text: content.Str})
		return
	}
	// Adapters put a turn's attachments before its text, so each attachment after text starts a turn.
	turns := []model.Message{{Role: model.User}}
	for i, part := range r.parts(param, content) {
		at, last := fmt.Sprintf("%s[%d].", param, i), &turns[len(turns)-1]
		switch kind := part.Get("type").Str; {
		case kind != "image_url" && kind != "file":
			if last.Text != "" {
				last.Text += "\n"
			}
			last.Text += r.textPart(at, part)
		case last.Text == "":
			last.Attachments = append(last.Attachments, r.attachment(at, kind, part))
		default:
			turns = append(turns, model.Message{Role: model.User, Attachments: []model.Attachment{r.attachment(at, kind, part)}})
		}
	}
	// A question and then its images lose nothing as one turn, which some chat templates insist on.
	if len(turns) == 2 && turns[0].Attachments == nil && turns[1].Text == "" {
		turns[0].Attachments, turns = turns[1].Attachments, turns[:1]
	}
	for _, turn := range turns {
		r.say(turn)
	}
}

// say adds a user's turn, or adds to the one that holds the results of tools.
func (r *reader) say(turn model.Message) {
	if n := len(r.Request.Messages); n > 0 {
		if last := &r.Request.Messages[n-1]; last.ToolResults != nil && last.Text == "" && last.Attachments == nil {
			last.Text, last.Attachments, last.ToolResults = turn.Text, turn.Attachments, append(last.ToolResults, turn.ToolResults...)
			return
		}
	}
	r.Request.Messages = append(r.Request.Messages, turn)
}

func (r *reader) attachment(at, kind string, part gjson.Result) model.Attachment {
	r.only(at, part, "type", kind)
	at, part = at+kind+".", part.Get(kind)
	if kind == "file" {
		r.only(at, part, "file_data", "filename")
		name := cmp.Or(part.Get("filename").Str, "document.pdf")
		r.uncounted += int64(len(name))
		return r.inline(at+"file_data", name, part.Get("file_data").Str)
	}
	r.only(at, part, "url", "detail")
	if part.Get("detail").Str != "auto" {
		r.passOn(at, part, "detail")
	}
	address := r.word(at+"url", part.Get("url"))
	if r.verbatim && (strings.HasPrefix(address, "https://") || strings.HasPrefix(address, "http://")) {
		r.uncounted += int64(r.Traits.ImageTokens)
		return model.Attachment{Name: address}
	}
	return r.inline(at+"url", "image", address)
}

func (r *reader) inline(param, name, address string) model.Attachment {
	header, encoded, _ := strings.Cut(address, ",")
	if !strings.HasPrefix(header, "data:") || !strings.HasSuffix(header, ";base64") {
		r.invalid(param, "must be a data: URL in base64 for %s, since tranche fetches nothing", r.Traits.Name)
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	if err != nil {
		r.invalid(param, "is not valid base64")
	}
	file, tokens, err := attachment.Inline(name, data, r.Traits)
	if err != nil {
		r.invalid(param, "cannot be attached: %v", err)
		// A preview, which has no model to take the file, still shows what it is.
		return model.Attachment{Name: name, MediaType: strings.TrimSuffix(strings.TrimPrefix(header, "data:"), ";base64")}
	}
	r.uncounted += tokens
	return file
}

func (r *reader) assistantTurn(at string, message gjson.Result, called map[string]string) {
	// A client that sends back a reply as it came includes its empty annotations.
	r.only(at, message, "role", "content", "tool_calls", "name", "refusal", "reasoning_content", "reasoning", "annotations")
	r.passOn(at, message, "name", "refusal", "reasoning_content", "reasoning")
	if message.Get("annotations").Raw != "[]" {
		r.passOn(at, message, "annotations")
	}
	turn := model.Message{Role: model.Assistant}
	if content := message.Get("content"); given(content) {
		turn.Text = r.plainText(at+"content", content)
	}
	for i, call := range r.list(at+"tool_calls", message.Get("tool_calls")) {
		at, function := fmt.Sprintf("%stool_calls[%d].", at, i), call.Get("function")
		r.only(at, call, "id", "type", "function", "index")
		r.only(at+"function.", function, "name", "arguments")
		id, name, arguments := r.word(at+"id", call.Get("id")), r.word(at+"function.name", function.Get("name")), function.Get("arguments")
		isObject := gjson.Valid(arguments.Str) && gjson.Parse(arguments.Str).IsObject()
		if arguments.Type != gjson.String || !r.verbatim && !isObject {
			r.invalid(at+"function.arguments", "must be a string that holds a JSON object")
		}
		called[id], turn.ToolCalls = name, append(turn.ToolCalls, model.ToolCall{ID: id, Name: name, Arguments: arguments.Str})
	}
	r.Request.Messages = append(r.Request.Messages, turn)
}

func (r *reader) toolResult(at string, message gjson.Result, called map[string]string) {
	id := message.Get("tool_call_id").Str
	if called[id] == "" {
		r.invalid(at+"tool_call_id", "must be the id of a call in an earlier message")
	}
	if message.Get("name").Str != called[id] {
		r.passOn(at, message, "name")
	}
	result := model.ToolResult{CallID: id, Name: called[id], Text: r.plainText(at+"content", message.Get("content"))}
	r.say(model.Message{Role: model.User, ToolResults: []model.ToolResult{result}})
}
