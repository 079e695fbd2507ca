// Package model is the interface between tranche and a language model: one
// request in, one response or classified fault out. The packages below it
// implement it for each wire format.
package model

import (
	"context"
	"encoding/json"
	"time"
)

// Model makes calls to one model. It must be safe for concurrent use. It will
// gain no methods, so a program may implement it.
type Model interface {
	// Traits describes the model. It does no I/O.
	Traits() Traits

	// Generate sends the request exactly once and never changes it. A fault is
	// returned as an *Error; waiting and resending are the caller's decisions.
	// Any other error fails the request as Rejected does.
	Generate(ctx context.Context, request *Request) (*Response, error)
}

// Traits is what a caller needs to know about a model before it calls.
type Traits struct {
	// Name is "provider/model". It is recorded with each call and selects the price.
	Name string
	// Address is where calls go, without credentials.
	Address string
	// SchemaBlocksTools is set when a server that is given an output schema
	// stops calling tools. The schema is then sent only on a last turn.
	SchemaBlocksTools bool
	// WarmsCache is set when a cached prefix can be read only after a first
	// call has written it, so that one call should go ahead of the others.
	WarmsCache bool
	// CapUsesRateLimit is set when the whole output cap is charged against the
	// provider's token rate limit as soon as a call is sent.
	CapUsesRateLimit bool
	// CacheReadsUnmetered is set when input that is read from the prompt cache
	// does not count against the provider's rate limits.
	CacheReadsUnmetered bool
	// MaxOutputTokens is the highest output cap that the model takes, or 0 if that is unknown.
	MaxOutputTokens int
	// Reasons is set when the model is known to spend output on reasoning unless it is told not to.
	Reasons bool
	// HiddenTokens bounds the input tokens that the provider adds to a request
	// that has tools or an output schema.
	HiddenTokens int
	// Media gives the largest size in bytes for each media type that can be attached.
	Media map[string]int64
	// ImageTokens and PageTokens bound the input tokens of one image and one PDF page.
	ImageTokens, PageTokens int
	// PixelsPerToken, if set, bounds a smaller image by its area.
	PixelsPerToken int
	// PageImageTokens, if set, bounds a page apart from its text, which is then measured in the file.
	PageImageTokens int
	// ContextTokens is the most input that the model takes, or 0 if that is unknown.
	ContextTokens int
	// MaxChoices is set for a decision model, which writes no text: for each
	// field of the schema it picks one of at most so many values.
	MaxChoices int
}

// Request is one call.
type Request struct {
	System string
	// Cached is text shared by many calls. It follows System, and both are
	// marked for the provider's prompt cache.
	Cached   []string
	Messages []Message
	Tools    []Tool
	// NoToolCalls keeps Tools in the request, as earlier turns may require, but
	// asks the model to answer without them.
	NoToolCalls bool
	// Schema is the JSON Schema of the answer, or nil for free text. An adapter
	// reduces it to what its provider accepts; the caller validates the answer.
	Schema json.RawMessage
	// MaxOutputTokens caps the output, reasoning included.
	MaxOutputTokens int
	Params          Params
	// Stream asks for the reply in pieces, so that no gateway cuts a long call for
	// its silence. The Response is the same, and a model that cannot stream ignores it.
	Stream bool
	// Flex asks for the provider's cheaper, slower tier, and LogProbs for Response.Tokens.
	Flex, LogProbs bool
	// MaxPrice, if set, is the most that a server which chooses among vendors may charge.
	MaxPrice *Price
}

// Price is in dollars for each million tokens.
type Price struct {
	Input, Output float64
}

// Params are optional settings. Only those that are set are sent.
type Params struct {
	Temperature     *float64 `json:"temperature,omitempty"`
	ReasoningEffort string   `json:"reasoning_effort,omitempty"`
	// Extra is added to the top level of the request body.
	Extra map[string]json.RawMessage `json:"extra,omitempty"`
}

// Role says who wrote a message.
type Role string

// The roles of a conversation.
const (
	User      Role = "user"
	Assistant Role = "assistant"
)

// Message is one turn. A user's turn holds text and attachments, or the results
// of all the tool calls of the turn before it.
type Message struct {
	Role        Role         `json:"role"`
	Text        string       `json:"text,omitempty"`
	Attachments []Attachment `json:"attachments,omitempty"`
	ToolCalls   []ToolCall   `json:"tool_calls,omitempty"`
	ToolResults []ToolResult `json:"tool_results,omitempty"`
	// Native is an assistant's turn as the provider sent it, when that holds
	// something that must be sent back untouched, such as signed reasoning.
	Native *Native `json:"native,omitempty"`
}

// Native is a turn in one model's own wire format. Other models ignore it.
type Native struct {
	// Model is the Traits.Name of the model that wrote it.
	Model string `json:"model"`
	Data  []byte `json:"data"`
}

// Attachment is an image or a PDF.
type Attachment struct {
	Name      string `json:"name"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"-"`
}

// Tool describes a function that the model may call.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

// ToolCall is a model's request to run a tool.
type ToolCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is the text that the model wrote, which may not be valid JSON.
	Arguments string `json:"arguments"`
}

// ToolResult answers a ToolCall.
type ToolResult struct {
	CallID  string `json:"call_id"`
	Name    string `json:"name"`
	Text    string `json:"text"`
	IsError bool   `json:"is_error,omitempty"`
}

// Stop says why a model stopped writing.
type Stop string

// The reasons to stop.
const (
	Done      Stop = "done"
	ToolUse   Stop = "tool_use"
	Truncated Stop = "truncated"
	Refused   Stop = "refused"
	Filtered  Stop = "filtered"
	// Paused means that the turn goes on when the conversation is sent again.
	Paused Stop = "paused"
	// Unusable is any other ending. Response.Detail explains it.
	Unusable Stop = "unusable"
)

// Response is a call that the provider answered.
type Response struct {
	Message Message
	// Stop must be set. Only Done makes Message.Text an answer.
	Stop Stop
	// Detail is the text of a refusal, or the provider's words for an odd ending.
	Detail string
	// Tokens spell what the model wrote, if the provider gave their probabilities.
	Tokens []Token
	// Usage is nil when the provider reported none.
	Usage  *Usage
	Limits RateLimits
	// Warning is something the user should hear once, such as a refused schema.
	Warning string
	// Raw is the body of the reply.
	Raw []byte
}

// Token is a piece of a reply, which may end inside a character.
type Token struct {
	Bytes []byte `json:"bytes"`
	// LogProb is the natural logarithm of its probability.
	LogProb float64 `json:"logprob"`
}

// Usage counts each token once. InputTokens includes the cache's reads and
// writes, and OutputTokens includes reasoning.
type Usage struct {
	InputTokens      int64
	OutputTokens     int64
	CacheReadTokens  int64
	CacheWriteTokens int64
	// Tier is the service tier that the reply names, if that is not the standard one.
	Tier string
	// CostUSD is what the server says that it billed, or nil if it does not say.
	CostUSD *float64
}

// RateLimits is what a reply's headers said about the account's limits.
type RateLimits struct {
	Requests, Tokens, InputTokens, OutputTokens RateLimit
	// RetryAfter is how long the provider asked every caller to wait.
	RetryAfter time.Duration
}

// RateLimit is one limit. It is unknown when PerMinute is 0.
type RateLimit struct {
	PerMinute, Remaining int64
}
