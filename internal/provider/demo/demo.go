// Package demo is the offline model. It knows nothing, and answers with
// placeholders that fit the schema.
package demo

import (
	"context"
	"hash/fnv"
	"math/rand/v2"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/model"
)

// Name is what selects the model.
const Name = "demo"

const (
	placeholder      = "demo placeholder"
	attachmentTokens = 1000
)

// Model always gives the same answer to the same request.
type Model struct{}

// Traits describes a model that takes images and PDFs.
func (Model) Traits() model.Traits {
	media := map[string]int64{}
	for _, kind := range []string{"image/png", "image/jpeg", "image/webp", "image/gif", "application/pdf"} {
		media[kind] = 32 << 20
	}
	return model.Traits{Name: Name, Media: media, ImageTokens: attachmentTokens, PageTokens: attachmentTokens}
}

// Generate answers at once, and calls no tool.
func (Model) Generate(ctx context.Context, request *model.Request) (*model.Response, error) {
	if err := ctx.Err(); err != nil {
		return nil, &model.Error{Fault: model.Transient, Message: err.Error(), Err: err}
	}
	hash := fnv.New64a()
	size := len(request.System) + len(request.Schema)
	for _, cached := range request.Cached {
		size += len(cached)
	}
	for _, message := range request.Messages {
		hash.Write([]byte(message.Text))
		size += len(message.Text) + 4*attachmentTokens*len(message.Attachments)
		for _, file := range message.Attachments {
			hash.Write([]byte(file.Name))
		}
	}
	answer := placeholder + ": no model was asked"
	if len(request.Schema) > 0 {
		f := filler{root: gjson.ParseBytes(request.Schema), random: rand.New(rand.NewPCG(hash.Sum64(), 1)), room: maxValues, asked: request.Messages[0].Text}
		if answer = f.pack(request); answer == "" {
			answer = string(f.value(f.root, 0))
		}
	}
	usage := &model.Usage{InputTokens: int64(size/4 + 1), OutputTokens: int64(len(answer)/4 + 1)}
	if request.MaxOutputTokens > 0 {
		usage.OutputTokens = min(usage.OutputTokens, int64(request.MaxOutputTokens))
	}
	return &model.Response{Message: model.Message{Role: model.Assistant, Text: answer}, Stop: model.Done, Usage: usage}, nil
}
