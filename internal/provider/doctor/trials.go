package doctor

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/wait"
	"github.com/tranche/tranche/model"
)

const (
	plainCap, reasoningCap, smallCap = 512, 2048, 32

	stockLevel   = "4217"
	colourSchema = `{"type":"object","properties":{"colour":{"type":"string","enum":["red","green","blue"]},"warm":{"type":"boolean"}},"required":["colour","warm"],"additionalProperties":false}`
	stockSchema  = `{"type":"object","properties":{"item":{"type":"string","enum":["nuts","bolts"]}},"required":["item"],"additionalProperties":false}`
	// cachedLines come to more than 4,096 tokens, the longest prefix that any provider needs before it caches.
	cachedLines = 400
	// cacheDelay is for providers whose cache is written after they have replied.
	cacheDelay = time.Second
)

// trial tries one feature.
type trial struct {
	name    string
	request *model.Request
	calls   int
	try     func(context.Context, *session, *model.Request) (Status, string, error)
	// optional is set for what a good model may lack, and unable says why it is not tried.
	optional bool
	unable   string
}

func trialsFor(target *config.Target) []trial {
	ask := func(prompt string, change func(*model.Request)) *model.Request {
		r := &model.Request{Messages: []model.Message{{Role: model.User, Text: prompt}}, MaxOutputTokens: plainCap, Params: target.Params}
		if target.Traits.Reasons || target.Params.ReasoningEffort != "" {
			r.MaxOutputTokens = reasoningCap
		}
		change(r)
		return r
	}
	const sayReady = "Reply with the one word: ready"
	picture := trial{name: "image", calls: 1, optional: true, try: expect("red"), request: ask("What colour is this picture? Reply with one word.", func(r *model.Request) {
		r.Messages[0].Attachments = []model.Attachment{redSquare()}
	})}
	if target.Traits.Media["image/png"] == 0 {
		picture.unable = "tranche sends this provider no images"
	}
	return []trial{
		{name: "text", calls: 1, try: expect("ready"), request: ask(sayReady, func(*model.Request) {})},
		{name: "schema", calls: 1, try: trySchema, request: ask("What colour is a ripe tomato, and is it a warm colour?", func(r *model.Request) {
			r.Schema = json.RawMessage(colourSchema)
		})},
		{name: "tool", calls: 2, optional: true, try: tryTool, request: ask("How many bolts are in stock? Use the tool, then reply with the number.", func(r *model.Request) {
			r.Tools = []model.Tool{{Name: "stock", Description: "Counts an item's stock.", Parameters: json.RawMessage(stockSchema)}}
		})},
		picture,
		{name: "stream", calls: 1, try: expect("ready"), request: ask(sayReady, func(r *model.Request) { r.Stream = true })},
		{name: "cache", calls: 2, optional: true, try: tryCache, request: ask(sayReady, func(r *model.Request) { r.System = longPrefix() })},
		{name: "output cap", calls: 1, optional: true, try: tryCap, request: ask("Count from 1 to 200, with commas.", func(r *model.Request) { r.MaxOutputTokens = smallCap })},
	}
}

// expect tries a request whose right answer holds a word.
func expect(word string) func(context.Context, *session, *model.Request) (Status, string, error) {
	return func(ctx context.Context, s *session, request *model.Request) (Status, string, error) {
		response, err := s.ask(ctx, request)
		switch {
		case err != nil:
			return Failed, "", err
		case response.Stop != model.Done:
			return Warning, ended(response), nil
		case !strings.Contains(strings.ToLower(strings.ReplaceAll(said(response), ",", "")), word):
			return Warning, fmt.Sprintf("said %s, where %q is right", quoted(response), word), nil
		}
		return OK, "said " + quoted(response), nil
	}
}

func said(response *model.Response) string { return schema.DropReasoning(response.Message.Text) }

func quoted(response *model.Response) string { return fmt.Sprintf("%q", text.Line(said(response), 50)) }

func ended(response *model.Response) string {
	return strings.TrimSpace(fmt.Sprintf("the reply ended as %s, after %s %s", response.Stop, quoted(response), response.Detail))
}

func trySchema(ctx context.Context, s *session, request *model.Request) (Status, string, error) {
	compiled, err := schema.Compile(request.Schema)
	if err != nil {
		return Failed, "", err
	}
	response, err := s.ask(ctx, request)
	if err != nil {
		return Failed, "", err
	}
	if response.Stop != model.Done {
		return Warning, ended(response), nil
	}
	answer, mismatch := compiled.Check(response.Message.Text)
	if mismatch != nil {
		return Warning, fmt.Sprintf("the server does not enforce it, so rows will be asked again: %s, in %s", mismatch.Message, quoted(response)), nil
	}
	return OK, "gave " + string(answer), nil
}

func tryTool(ctx context.Context, s *session, request *model.Request) (Status, string, error) {
	response, err := s.ask(ctx, request)
	if err != nil {
		return Failed, "", err
	}
	if len(response.Message.ToolCalls) == 0 {
		return Warning, "the model called no tool, and said " + quoted(response), nil
	}
	results := model.Message{Role: model.User}
	for _, call := range response.Message.ToolCalls {
		results.ToolResults = append(results.ToolResults, model.ToolResult{CallID: call.ID, Name: call.Name, Text: stockLevel})
	}
	second := *request
	second.Messages = []model.Message{request.Messages[0], response.Message, results}
	status, detail, err := expect(stockLevel)(ctx, s, &second)
	if err != nil {
		// The model has tools, so a refusal here is of how its own turn was sent back.
		return Failed, "the tool's result was not taken: " + err.Error(), nil
	}
	return status, "called it, and then " + detail, nil
}

func tryCache(ctx context.Context, s *session, request *model.Request) (Status, string, error) {
	if _, err := s.ask(ctx, request); err != nil {
		return Failed, "", err
	}
	if !wait.For(ctx, cacheDelay) {
		return Failed, "", ctx.Err()
	}
	second := *request
	second.Messages = []model.Message{{Role: model.User, Text: "Reply with the one word: done"}}
	response, err := s.ask(ctx, &second)
	switch {
	case err != nil:
		return Failed, "", err
	case response.Usage == nil || response.Usage.CacheReadTokens == 0:
		return Warning, "a second call with the same instructions reported no cached tokens, so long instructions may be billed in full for each row", nil
	}
	return OK, fmt.Sprintf("a second call read %s of its %s tokens from it", text.Number(response.Usage.CacheReadTokens), text.Number(response.Usage.InputTokens)), nil
}

func tryCap(ctx context.Context, s *session, request *model.Request) (Status, string, error) {
	response, err := s.ask(ctx, request)
	switch {
	case err != nil:
		return Failed, "", err
	case response.Usage != nil && response.Usage.OutputTokens > smallCap:
		return Failed, fmt.Sprintf("a reply capped at %d tokens was billed %s, so a budget can be passed", smallCap, text.Number(response.Usage.OutputTokens)), nil
	case response.Stop == model.Truncated:
		return OK, fmt.Sprintf("a long reply was cut off at %d tokens, and marked so", smallCap), nil
	case response.Stop == model.Done && response.Usage != nil && response.Usage.OutputTokens == smallCap:
		return Failed, "a reply that was cut off was marked as complete, so half an answer can pass for a whole one", nil
	}
	return Skipped, "the model stopped before the cap", nil
}

func redSquare() model.Attachment {
	var file bytes.Buffer
	_ = png.Encode(&file, image.NewPaletted(image.Rect(0, 0, 64, 64), color.Palette{color.RGBA{R: 255, A: 255}})) // A buffer takes every write.
	return model.Attachment{Name: "square.png", MediaType: "image/png", Data: file.Bytes()}
}

// longPrefix is new each time, so that the first call has to write the cache.
func longPrefix() string {
	var prefix strings.Builder
	fmt.Fprintf(&prefix, "Inventory %s. You need not read it.\n", rand.Text())
	for shelf := range cachedLines {
		fmt.Fprintf(&prefix, "Shelf %d holds %d boxes of nuts and bolts.\n", shelf, shelf%7+2)
	}
	return prefix.String()
}
