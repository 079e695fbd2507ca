package openai

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/provider/embedding"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/wire"
)

var _ embedding.Model = (*adapter)(nil)

func (a *adapter) TextsPerCall() int { return embedding.MaxTexts }

// Embed uses /embeddings, which Ollama serves too.
func (a *adapter) Embed(ctx context.Context, texts []string) ([][]float32, *model.Response, error) {
	to := *a.urls[chatAPI]
	to.Path = strings.TrimSuffix(to.Path, chatAPI.operation()) + "/embeddings"
	header, token := a.header, ""
	if a.signIn != nil {
		var err error
		if token, err = a.signIn.token(ctx); err != nil {
			return nil, nil, wire.SignInFault(ctx, err)
		}
		header = header.Clone()
		header.Set("Authorization", "Bearer "+token)
	}
	body, _ := json.Marshal(map[string]any{"model": a.model, "input": texts, "encoding_format": "float"}) // Strings always marshal.
	reply, err := a.client.Post(ctx, &to, header, body, nil)
	if err != nil {
		return nil, nil, err
	}
	root, fault := reply.JSON()
	if fault != nil {
		if a.signIn != nil && fault.Status == http.StatusUnauthorized && a.signIn.renew(ctx, token) {
			fault.Fault = model.Transient
		}
		return nil, nil, fault
	}
	usage := root.Get("usage")
	counts := reply.Billed(wire.Usage(max(usage.Get("prompt_tokens").Int(), usage.Get("total_tokens").Int()), 0, 0, 0), usage)
	if root.Get("error").IsObject() {
		return nil, nil, reply.Failure(root, counts)
	}
	data := root.Get("data").Array()
	lists := make([]gjson.Result, len(data))
	for at, entry := range data {
		if index := entry.Get("index"); index.Exists() {
			at = int(index.Int())
		}
		if 0 <= at && at < len(lists) {
			lists[at] = entry.Get("embedding")
		}
	}
	return reply.Vectors(lists, len(texts), counts)
}
