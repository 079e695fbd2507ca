package wire

import (
	"context"
	"errors"
	"net"
	"strconv"
	"syscall"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
)

// maxTokens is far above any real call, and keeps sums of counts from overflowing.
const maxTokens = 1 << 40

// Usage returns counts in which input includes the cache's reads and writes, or
// nil when they are missing or absurd. No call has an input of 0.
func Usage(input, output, cacheRead, cacheWrite int64) *model.Usage {
	if input <= 0 || min(output, cacheRead, cacheWrite) < 0 || max(input, output, cacheRead, cacheWrite) > maxTokens {
		return nil
	}
	return &model.Usage{
		InputTokens: max(input, cacheRead+cacheWrite), OutputTokens: output,
		CacheReadTokens: cacheRead, CacheWriteTokens: cacheWrite,
	}
}

// CallID returns id, or makes one for the next call of a turn whose server gives none.
func CallID(id string, request *model.Request, turn *model.Message) string {
	if id != "" {
		return id
	}
	return "call_" + strconv.Itoa(len(request.Messages)) + "_" + strconv.Itoa(len(turn.ToolCalls))
}

// Finish sets the Stop of a turn that ended normally, by what it holds.
func Finish(response *model.Response, reasoned bool) {
	switch {
	case len(response.Message.ToolCalls) > 0:
		response.Stop = model.ToolUse
	case response.Message.Text == "" && reasoned:
		response.Stop, response.Detail = model.Unusable, "the server put all of its text in the reasoning field and gave no answer"
	default:
		response.Stop = model.Done
	}
}

// UnknownStop sets the Stop of a turn that ended for a reason with no class of its own.
func UnknownStop(response *model.Response, reason string) {
	response.Stop, response.Detail = model.Unusable, "the model stopped with the reason "+strconv.Quote(reason)
}

// UsageBesideCache returns the counts of a provider whose input leaves the cache's tokens out.
func UsageBesideCache(input, output, cacheRead, cacheWrite gjson.Result) *model.Usage {
	if input.Type != gjson.Number || output.Type != gjson.Number || input.Int() < 0 {
		return nil
	}
	return Usage(input.Int()+cacheRead.Int()+cacheWrite.Int(), output.Int(), cacheRead.Int(), cacheWrite.Int())
}

// SignInFault classes a failure to get a cloud's credentials, before anything was sent.
func SignInFault(ctx context.Context, err error) *model.Error {
	if ctx.Err() != nil {
		return Interrupted(ctx.Err(), false)
	}
	fault := &model.Error{Fault: model.Unauthorized, Message: "cannot sign in: " + text.Line(err.Error(), 500)}
	if _, network := errors.AsType[*net.OpError](err); network {
		fault.Fault = model.Unreachable
	}
	for _, errno := range [...]error{syscall.EMFILE, syscall.ENFILE} {
		if errors.Is(withErrno(err), errno) {
			fault.Fault, fault.Err = model.Unreachable, errno
		}
	}
	return fault
}

// Response starts the response to a call, for an adapter to fill in.
func (r *Reply) Response(usage *model.Usage) *model.Response {
	return &model.Response{Message: model.Message{Role: model.Assistant}, Usage: usage, Limits: r.Limits(), Raw: r.Body}
}

// Tokens reads a list of tokens whose log-probabilities are in the named field. One without any voids them all.
func Tokens(list gjson.Result, field string) (tokens []model.Token) {
	for _, entry := range list.Array() {
		logProb, token := entry.Get(field), model.Token{}
		if logProb.Type != gjson.Number {
			return nil
		}
		for _, b := range entry.Get("bytes").Array() {
			token.Bytes = append(token.Bytes, byte(b.Int()))
		}
		if token.LogProb = logProb.Num; token.Bytes == nil {
			token.Bytes = []byte(entry.Get("token").Str)
		}
		tokens = append(tokens, token)
	}
	return tokens
}
