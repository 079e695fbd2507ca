package gemini

import (
	"context"
	"strings"

	"google.golang.org/genai"

	"github.com/tranche/tranche/internal/provider/embedding"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/wire"
)

var _ embedding.Model = (*adapter)(nil)

// TextsPerCall keeps to Vertex AI's 20,000 tokens a call, and to its open models' one text.
func (a *adapter) TextsPerCall() int {
	switch {
	case !a.vertex:
		return embedding.MaxTexts
	case strings.Contains(a.model, "maas"):
		return 1
	}
	return 20
}

func (a *adapter) Embed(ctx context.Context, texts []string) ([][]float32, *model.Response, error) {
	header, err := a.signIn.header(ctx)
	if err != nil {
		return nil, nil, wire.SignInFault(ctx, err)
	}
	contents := make([]*genai.Content, len(texts))
	for i, text := range texts {
		contents[i] = genai.NewContentFromText(text, genai.RoleUser)
	}
	reply, err := wire.Exchange(ctx, wire.Edits{Header: header}, func(ctx context.Context) error {
		_, err := a.models.EmbedContent(ctx, a.model, contents, nil)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	root, fault := reply.JSON()
	if fault != nil {
		return nil, nil, fault
	}
	tokens, lists := root.Get("usageMetadata.promptTokenCount").Int(), root.Get("embeddings.#.values").Array()
	if one := root.Get("embedding.values"); one.Exists() {
		lists = append(lists, one)
	}
	for _, predicted := range root.Get("predictions.#.embeddings").Array() {
		tokens, lists = tokens+predicted.Get("statistics.token_count").Int(), append(lists, predicted.Get("values"))
	}
	return reply.Vectors(lists, len(texts), wire.Usage(tokens, 0, 0, 0))
}
