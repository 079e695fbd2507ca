package chat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
)

// OutputSchema describes the fields of an item's output that every answer has.
const OutputSchema = `{"type":"object","properties":{"content":{"type":["string","null"]},"refusal":{"type":["string","null"]},` +
	`"finish_reason":{"type":"string","enum":["stop","length","tool_calls","content_filter"]}}}`

const reasoningPath = "usage.completion_tokens_details.reasoning_tokens"

// reasoningPaths are where Chat Completions, Responses and Gemini count reasoning. The others do not.
var reasoningPaths = []string{reasoningPath, "usage.output_tokens_details.reasoning_tokens", "usageMetadata.thoughtsTokenCount"}

// ReasoningTokens reads their number from an output that Answer made.
func ReasoningTokens(output []byte) int64 { return gjson.GetBytes(output, reasoningPath).Int() }

// Answer returns an item's output for a reply: the fields of its message, and
// beside them what else its completion needs. As at OpenAI, a reply that was cut
// off or refused is an answer that says so.
func (c *Call) Answer(response *model.Response, at time.Time) (record.Record, *Failure) {
	message, finish, refusal := response.Message, "stop", record.Null
	switch response.Stop {
	case model.Done, model.ToolUse:
		if len(message.ToolCalls) > 0 {
			finish = "tool_calls"
		}
		if failure := c.check(&message); failure != nil {
			return nil, failure
		}
	case model.Truncated:
		finish = "length"
	case model.Filtered:
		finish = "content_filter"
	case model.Refused:
		refusal = record.String(cmp.Or(response.Detail, "the model refused"))
	default:
		return nil, Failed(job.Fault{Code: job.ProviderError, Message: "the reply holds no answer: " + text.Clip(cmp.Or(response.Detail, string(response.Stop)), 500)})
	}
	content := record.String(message.Text)
	if message.Text == "" && (len(message.ToolCalls) > 0 || refusal != record.Null) {
		content = record.Null
	}
	output := record.Record{{Name: "content", Value: content}, {Name: "refusal", Value: refusal}, {Name: "finish_reason", Value: record.String(finish)}}
	if len(message.ToolCalls) > 0 {
		output.Set("tool_calls", toolCalls(message.ToolCalls))
	}
	reply := gjson.ParseBytes(response.Raw)
	if c.wantsLogprobs {
		logprobs := reply.Get("choices.0.logprobs")
		if own := reply.Get("logprobs"); own.IsArray() {
			logprobs = gjson.Parse(`{"content":` + own.Raw + `}`) // Ollama has only the list.
		}
		if logprobs.IsObject() {
			output.Set("logprobs", record.Value(`{"content":`+orNull(logprobs.Get("content"))+`,"refusal":`+orNull(logprobs.Get("refusal"))+`}`))
		} else if message.Text != "" {
			return nil, &Failure{Status: http.StatusBadRequest, Code: unsupportedParameter, Param: "logprobs", Cause: job.ProviderError,
				Message: "logprobs were asked for, and the server gave none; remove the field, or choose another model"}
		}
	}
	for _, name := range [...]string{"reasoning_content", "reasoning"} {
		if thought := reply.Get("choices.0.message." + name).Str; thought != "" && c.verbatim {
			output.Set(name, record.String(thought))
		}
	}
	if u := response.Usage; u != nil {
		usage := fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}`,
			u.InputTokens, u.OutputTokens, u.InputTokens+u.OutputTokens, u.CacheReadTokens)
		for _, path := range reasoningPaths {
			if reasoning := reply.Get(path); reasoning.Type == gjson.Number {
				usage += fmt.Sprintf(`,"completion_tokens_details":{"reasoning_tokens":%d}`, reasoning.Int())
				break
			}
		}
		output.Set("usage", record.Value(usage+"}"))
	}
	output.Set("created", record.Value(fmt.Sprint(at.Unix())))
	return output, nil
}

// orNull returns a value on one line, whatever the server's layout and encoding.
func orNull(value gjson.Result) string {
	return strings.ToValidUTF8(cmp.Or(value.Get("@ugly").Raw, "null"), "\uFFFD")
}

// check holds a finished message to the line's schemas, which not every server enforces.
func (c *Call) check(message *model.Message) *Failure {
	for _, call := range message.ToolCalls {
		if strict := c.strictTools[call.Name]; strict != nil {
			if _, mismatch := strict.Check(call.Arguments); mismatch != nil {
				return Failed(job.Fault{Code: mismatch.Code, Message: fmt.Sprintf("the call of the strict tool %q: %s", call.Name, mismatch.Message)})
			}
		}
	}
	if c.format == nil || len(message.ToolCalls) > 0 {
		return nil
	}
	answer, mismatch := c.format.Check(message.Text)
	if mismatch != nil {
		failure := Failed(job.Fault{Code: mismatch.Code, Message: "response_format: " + mismatch.Message})
		failure.Param = "response_format"
		return failure
	}
	message.Text = string(answer)
	return nil
}

func toolCalls(calls []model.ToolCall) record.Value {
	list := make([]string, len(calls))
	for i, call := range calls {
		list[i] = fmt.Sprintf(`{"id":%s,"type":"function","function":{"name":%s,"arguments":%s}}`,
			record.String(call.ID), record.String(call.Name), record.String(call.Arguments))
	}
	return record.Value("[" + strings.Join(list, ",") + "]")
}

// Completion returns the chat completion for an output that Answer made.
func Completion(id, modelName string, output []byte) json.RawMessage {
	completion := record.Record{{Name: "id", Value: record.String(id)}, {Name: "object", Value: `"chat.completion"`}, {Name: "model", Value: record.String(modelName)}}
	choice := record.Record{{Name: "index", Value: "0"}, {Name: "logprobs", Value: record.Null}}
	message := record.Record{{Name: "role", Value: `"assistant"`}}
	for _, field := range record.Parse(output) {
		switch field.Name {
		case "created", "usage":
			completion.Set(field.Name, field.Value)
		case "finish_reason", "logprobs":
			choice.Set(field.Name, field.Value)
		default:
			message.Set(field.Name, field.Value)
		}
	}
	choice.Set("message", record.Value(message.JSON()))
	completion.Set("choices", record.Value("["+string(choice.JSON())+"]"))
	return completion.JSON()
}
