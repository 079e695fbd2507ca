package openai

import (
	"context"

	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/subset"
)

// relay sends requests that were written for Chat Completions. Their messages,
// tools and response format are among the extra parameters, and go as they are.
type relay struct{ chat *adapter }

// Relay returns the same model as a relay, or nil for a server that takes only
// part of Chat Completions and ignores the rest.
func (a *adapter) Relay() model.Model {
	if name := a.provider.Name; name != "openai" && name != "azure" && name != "openrouter" {
		return nil
	}
	chat := &adapter{server: a.server, client: a.client, header: a.header}
	chat.responses = false
	chat.url = chat.endpoint()
	chat.completionCap.Store(a.completionCap.Load())
	return relay{chat}
}

func (r relay) Traits() model.Traits { return r.chat.traits }

func (r relay) Generate(ctx context.Context, request *model.Request) (*model.Response, error) {
	a := r.chat
	b, capName, completionCap := a.newBody(request, subset.Format{}), `,"max_tokens":`, a.completionCap.Load()
	if completionCap {
		capName = `,"max_completion_tokens":`
	}
	b.raw(capName).number(request.MaxOutputTokens)
	if effort := request.Params.ReasoningEffort; effort != "" {
		b.raw(`,"reasoning_effort":`).text(effort)
	}
	return a.exchange(ctx, request, b.finish(request, ""), completionCap)
}
