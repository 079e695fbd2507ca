package bedrock

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/provider/embedding"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/wire"
)

var _ embedding.Model = (*adapter)(nil)

func (a *adapter) isCohere() bool { return strings.Contains(a.model, "cohere.") }

// TextsPerCall is 1 for Titan, which takes no list.
func (a *adapter) TextsPerCall() int {
	if a.isCohere() {
		return embedding.MaxTexts
	}
	return 1
}

// Embed speaks Cohere's format to its models, and Titan's to all others.
func (a *adapter) Embed(ctx context.Context, texts []string) ([][]float32, *model.Response, error) {
	if a.credentials != nil {
		if _, err := a.credentials.Retrieve(ctx); err != nil {
			return nil, nil, wire.SignInFault(ctx, err)
		}
	}
	request := map[string]any{"inputText": texts[0]}
	if a.isCohere() {
		request = map[string]any{"texts": texts, "input_type": "classification"}
	}
	body, _ := json.Marshal(request) // Strings always marshal.
	reply, err := wire.Exchange(ctx, wire.Edits{Header: a.header}, func(ctx context.Context) error {
		_, err := a.client.InvokeModel(ctx, &bedrockruntime.InvokeModelInput{ModelId: &a.model, Body: body, ContentType: new("application/json")})
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	root, fault := reply.JSON()
	if fault != nil {
		return nil, nil, fault
	}
	lists := []gjson.Result{root.Get("embedding")}
	if all := root.Get("embeddings"); all.IsObject() {
		lists = all.Get("float").Array()
	} else if all.Exists() {
		lists = all.Array()
	}
	tokens, _ := strconv.ParseInt(reply.Header.Get("X-Amzn-Bedrock-Input-Token-Count"), 10, 64) // Without it, the body may say.
	return reply.Vectors(lists, len(texts), wire.Usage(max(tokens, root.Get("inputTextTokenCount").Int()), 0, 0, 0))
}
