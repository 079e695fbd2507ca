package gate

import (
	"bytes"
	"reflect"
	"slices"
	"sync"

	"github.com/tranche/tranche/model"
)

// seamTokens covers text that is split otherwise where a row's values meet the template.
const seamTokens = 48

// bounds tightens the bound on a call's input. Most of a request is the same
// for every row, and the provider has counted that part in each call that it answered.
type bounds struct {
	mu sync.Mutex
	// shortest is, for each step, the answered call of one message that had the least input.
	shortest map[int64]*counted
	// broken is set if a provider has ever counted more than the bound.
	broken bool
}

type counted struct {
	request *model.Request
	// bound leaves attachments out, so that no other call is let off its own.
	bound, tokens int64
}

func (b *bounds) note(step int64, call *Call, reserved, tokens int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.broken = b.broken || tokens > reserved
	messages, known := call.Request.Messages, b.shortest[step]
	if len(messages) == 1 && (known == nil || tokens < known.tokens) {
		request := *call.Request
		request.Messages = []model.Message{{Text: messages[0].Text}}
		b.shortest[step] = &counted{&request, call.Input.Bound - call.Input.Attached, tokens}
	}
}

// of is the count of a like call, and a token for each byte in which this one differs from it.
func (b *bounds) of(step int64, call *Call) int64 {
	b.mu.Lock()
	known, broken := b.shortest[step], b.broken
	b.mu.Unlock()
	if known == nil || broken || len(call.Request.Messages) == 0 || !sameFrame(known.request, call.Request) {
		return call.Input.Bound
	}
	theirs := known.request.Messages[0].Text
	own := call.Input.Bound - known.bound + int64(len(theirs)-sharedEnds(theirs, call.Request.Messages[0].Text))
	return min(call.Input.Bound, known.tokens+known.tokens/32+seamTokens+own)
}

// sameFrame says whether two requests differ in nothing but their messages.
func sameFrame(a, b *model.Request) bool {
	return a.System == b.System && slices.Equal(a.Cached, b.Cached) && bytes.Equal(a.Schema, b.Schema) &&
		a.NoToolCalls == b.NoToolCalls && reflect.DeepEqual(a.Tools, b.Tools) && reflect.DeepEqual(a.Params, b.Params)
}

// sharedEnds counts the bytes with which two texts both begin and end.
func sharedEnds(a, b string) int {
	shorter, start, end := min(len(a), len(b)), 0, 0
	for start < shorter && a[start] == b[start] {
		start++
	}
	for start+end < shorter && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	return start + end
}
