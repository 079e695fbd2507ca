package model_test

import (
	"strings"

	"github.com/tranche/tranche/model"
)

// format is what one wire format looks like. In each, the usage is 10,000 input
// tokens, 6,000 of them read from the cache and, where there are writes, 1,000
// written to it; and 500 output tokens, 300 of them reasoning.
type format struct {
	// answer says "hello" and has STOP in place of its ending.
	answer, done string
	stops        map[string]model.Stop
	// call calls lookup with an id too long for a float, and signed is the part that must go back.
	call, signed string
	cacheWrites  int64
	// These are paths in a request.
	schema, temperature, effort string
}

func (f *format) text(stop string) string { return strings.Replace(f.answer, "STOP", stop, 1) }

const (
	arguments       = `{"id":12345678901234567890}`
	quotedArguments = `"{\"id\":12345678901234567890}"`
)

var chatFormat = &format{
	answer: `{"choices":[{"message":{"role":"assistant","content":"hello"},"finish_reason":"STOP"}],"usage":{
		"prompt_tokens":10000,"completion_tokens":500,"total_tokens":10500,
		"prompt_tokens_details":{"cached_tokens":6000,"cache_write_tokens":1000},"completion_tokens_details":{"reasoning_tokens":300}}}`,
	done: "stop",
	stops: map[string]model.Stop{
		"length": model.Truncated, "content_filter": model.Filtered,
		"eos_token": model.Done, "stop_sequence": model.Done, "STOP": model.Done, "MAX_TOKENS": model.Truncated,
	},
	call: `{"choices":[{"finish_reason":"tool_calls","message":{"content":null,"reasoning_content":"caf\u00e9 \/",
		"tool_calls":[{"id":"call_1","type":"function","function":{"name":"lookup","arguments":` + quotedArguments + `}}]}}]}`,
	signed: `"reasoning_content":"caf\u00e9 \/"`, cacheWrites: 1000,
	schema: "response_format.json_schema.schema", temperature: "temperature", effort: "reasoning_effort",
}

const signedItem = `{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"c2ln\/"}`

var responsesFormat = &format{
	answer: `{STOP,"error":null,"output":[{"type":"message","content":[{"type":"output_text","text":"hello"}]}],"usage":{
		"input_tokens":10000,"output_tokens":500,"total_tokens":10500,
		"input_tokens_details":{"cached_tokens":6000,"cache_write_tokens":1000},"output_tokens_details":{"reasoning_tokens":300}}}`,
	done: `"status":"completed"`,
	stops: map[string]model.Stop{
		`"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"}`:                         model.Truncated,
		`"status":"incomplete","incomplete_details":{"reason":"content_filter"}`:                            model.Filtered,
		`"status":"completed","output":[{"type":"message","content":[{"type":"refusal","refusal":"No."}]}]`: model.Refused,
	},
	call: `{"status":"completed","output":[` + signedItem + `,
		{"type":"function_call","id":"fc_1","call_id":"call_1","name":"lookup","arguments":` + quotedArguments + `}]}`,
	signed: signedItem, cacheWrites: 1000,
	schema: "text.format.schema", temperature: "temperature", effort: "reasoning.effort",
}

const signedBlocks = `{"type":"thinking","thinking":"","signature":"c2ln\/"},{"type":"redacted_thinking","data":"ZGF0YQ=="}`

var messagesFormat = &format{
	answer: `{"content":[{"type":"thinking","thinking":"hm","signature":"x"},{"type":"text","text":"hello"}],"stop_reason":"STOP","usage":{
		"input_tokens":3000,"cache_read_input_tokens":6000,"cache_creation_input_tokens":1000,"output_tokens":500,
		"output_tokens_details":{"thinking_tokens":300}}}`,
	done: "end_turn",
	stops: map[string]model.Stop{
		"stop_sequence": model.Done, "max_tokens": model.Truncated, "model_context_window_exceeded": model.Truncated,
		"refusal": model.Refused, "pause_turn": model.Paused,
	},
	call:   `{"stop_reason":"tool_use","content":[` + signedBlocks + `,{"type":"tool_use","id":"call_1","name":"lookup","input":` + arguments + `}]}`,
	signed: signedBlocks, cacheWrites: 1000,
	schema: "output_config.format.schema", temperature: "temperature", effort: "output_config.effort",
}

const signedPart = `{"functionCall":{"name":"lookup","args":` + arguments + `},"thoughtSignature":"c2ln\/w=="}`

var geminiFormat = &format{
	answer: `{"candidates":[{"content":{"parts":[{"text":"hm","thought":true},{"text":"hello"}]},"finishReason":"STOP"}],"usageMetadata":{
		"promptTokenCount":9900,"toolUsePromptTokenCount":100,"cachedContentTokenCount":6000,"candidatesTokenCount":200,"thoughtsTokenCount":300}}`,
	done: "STOP",
	stops: map[string]model.Stop{
		"MAX_TOKENS": model.Truncated, "SAFETY": model.Filtered, "RECITATION": model.Filtered, "PROHIBITED_CONTENT": model.Filtered,
		"MALFORMED_FUNCTION_CALL": model.Unusable, "MISSING_THOUGHT_SIGNATURE": model.Unusable,
	},
	call:   `{"candidates":[{"finishReason":"STOP","content":{"role":"model","parts":[` + signedPart + `]}}]}`,
	signed: signedPart,
	schema: "generationConfig.responseJsonSchema", temperature: "generationConfig.temperature", effort: "generationConfig.thinkingConfig",
}

const signedContent = `{"reasoningContent":{"reasoningText":{"text":"caf\u00e9","signature":"c2ln\/"}}}`

var converseFormat = &format{
	answer: `{"output":{"message":{"role":"assistant","content":[{"text":"hello"}]}},"stopReason":"STOP","usage":{
		"inputTokens":3000,"cacheReadInputTokens":6000,"cacheWriteInputTokens":1000,"outputTokens":500,"totalTokens":10500}}`,
	done: "end_turn",
	stops: map[string]model.Stop{
		"stop_sequence": model.Done, "max_tokens": model.Truncated, "model_context_window_exceeded": model.Truncated,
		"guardrail_intervened": model.Filtered, "content_filtered": model.Filtered,
		"malformed_model_output": model.Unusable, "malformed_tool_use": model.Unusable,
	},
	call: `{"stopReason":"tool_use","output":{"message":{"content":[` + signedContent + `,
		{"toolUse":{"toolUseId":"call_1","name":"lookup","input":` + arguments + `}}]}}}`,
	signed: signedContent, cacheWrites: 1000,
	schema: "outputConfig.textFormat.structure.jsonSchema.schema", temperature: "inferenceConfig.temperature", effort: "outputConfig.effort",
}

var ollamaFormat = &format{
	answer: `{"message":{"role":"assistant","content":"hello"},"done":true,"done_reason":"STOP","prompt_eval_count":10000,"eval_count":500}`,
	done:   "stop",
	stops:  map[string]model.Stop{"length": model.Truncated},
	call: `{"done":true,"done_reason":"stop","message":{"content":"","thinking":"caf\u00e9 \/",
		"tool_calls":[{"id":"call_1","function":{"name":"lookup","arguments":` + arguments + `}}]}}`,
	signed: `"thinking":"caf\u00e9 \/"`,
	schema: "format", temperature: "options.temperature", effort: "think",
}
