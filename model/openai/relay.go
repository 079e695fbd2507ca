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
	s := a.server
	s.api, s.chosen = chatAPI, true
	chat := newAdapter(s, a.client, a.header, a.signIn)
	chat.completionCap.Store(a.completionCap.Load())
	return relay{chat}
}

func (r relay) Traits() model.Traits { return r.chat.traits }

func (r relay) Generate(ctx context.Context, request *model.Request) (*model.Response, error) {
	return r.chat.learned.Generate(ctx, request, r.send)
}

func (r relay) send(ctx context.Context, request *model.Request) (*model.Response, error) {
	b, how := r.chat.newBody(request, subset.Format{}), r.chat.optionsFor(request)
	how.cacheMark = ""
	return r.chat.exchange(ctx, request, b.finishChat(request, how), how)
}
