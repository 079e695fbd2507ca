package openai

import (
	"context"
	"errors"
	"math/bits"
	"net/http"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/learn"
	"github.com/tranche/tranche/model/internal/wire"
)

const (
	// minOllamaContext is twice the length that Ollama gives a model on a small machine.
	minOllamaContext = 8192
	// maxOllamaContext stands in for the length of a model that does not tell its own.
	maxOllamaContext = 131_072
	// answerRoom is what a context is to hold beside the prompt, at first.
	answerRoom = 2048
)

// ollamaContext is the context length that calls ask for. A longer one takes
// memory and each change reloads the model, so it is the server's own until a
// call needs more, and then it doubles for all calls.
type ollamaContext struct {
	mutex sync.Mutex
	// asked is 0 for the server's own. highest is 0 until it is needed.
	asked, highest int
}

func (c *ollamaContext) length() int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.asked
}

// fitContext returns the outcome of a call that asked for this context length, or
// else a fault that resending cures, if the next call will have a better length.
func (a *adapter) fitContext(ctx context.Context, request *model.Request, sent int, response *model.Response, err error) (*model.Response, error) {
	if gjson.GetBytes(request.Params.Extra["options"], "num_ctx").Exists() {
		return response, err
	}
	fault, _ := errors.AsType[*model.Error](err)
	switch {
	case fault != nil && fault.Fault == model.TooLarge && !fault.MaybeBilled:
		size := int(wire.TextSize(request))
		if a.lengthen(ctx, sent, int(learn.MinTokens(request)), size/3+answerRoom) {
			fault.Fault = model.Transient
		}
	case fault != nil && sent > 0 && fault.Status == http.StatusInternalServerError && strings.Contains(fault.Message, "memory"):
		a.context.shorten(sent)
	case err == nil && response.Stop == model.Truncated && response.Usage != nil && response.Usage.OutputTokens < int64(request.MaxOutputTokens):
		if held := int(response.Usage.InputTokens + response.Usage.OutputTokens); a.lengthen(ctx, sent, held+answerRoom/8, held+answerRoom) {
			return nil, &model.Error{Fault: model.Transient, Status: http.StatusOK, Usage: response.Usage, Raw: response.Raw,
				Message: "the answer filled the context, which is now longer"}
		}
	}
	return response, err
}

// lengthen reports whether the next call will have a longer context than sent.
// It takes no memory for a call that needs more than the model can hold.
func (a *adapter) lengthen(ctx context.Context, sent, needed, wanted int) bool {
	c := &a.context
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.highest == 0 {
		c.highest = a.modelContext(ctx)
	}
	if needed > c.highest || sent >= c.highest {
		return false
	}
	if c.asked <= sent {
		c.asked = min(max(minOllamaContext, 2*sent, 1<<bits.Len(uint(wanted-1))), c.highest)
	}
	return true
}

// shorten gives up a length that the server has no memory for.
func (c *ollamaContext) shorten(sent int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.highest = max(min(c.highest, sent/2), answerRoom)
	c.asked = min(c.asked, c.highest)
}

// modelContext asks for the length that the model was trained for.
func (a *adapter) modelContext(ctx context.Context) int {
	show := *a.urls[ollamaAPI]
	show.Path = strings.TrimSuffix(show.Path, "/chat") + "/show"
	if reply, err := a.client.Post(ctx, &show, a.header, []byte(`{"model":`+record.String(a.model)+`}`), nil); err == nil {
		info := gjson.GetBytes(reply.Body, "model_info")
		if length := info.Get(gjson.Escape(info.Get(`general\.architecture`).Str + ".context_length")).Int(); length > 0 {
			return int(length)
		}
	}
	return maxOllamaContext
}
