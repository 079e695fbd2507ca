package bedrock

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/document"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/subset"
	"github.com/tranche/tranche/model/internal/wire"
)

// Converse cannot forbid tool calls, and needs the tools while earlier turns use them.
const noToolCalls = "Answer now, without calling a tool."

func (a *adapter) input(request *model.Request, format subset.Format, cite bool) (*bedrockruntime.ConverseInput, *wire.Edits) {
	input := &bedrockruntime.ConverseInput{ModelId: &a.model, InferenceConfig: &types.InferenceConfiguration{}}
	edits := &wire.Edits{ExtraOf: request}
	cachePoint := types.CachePointBlock{Type: types.CachePointTypeDefault}
	for _, text := range wire.SystemTexts(request, format.Note) {
		input.System = append(input.System, &types.SystemContentBlockMemberText{Value: text})
	}
	if len(input.System) > 0 && a.traits.WarmsCache {
		input.System = append(input.System, &types.SystemContentBlockMemberCachePoint{Value: cachePoint})
	}
	for i := range request.Messages {
		turn := types.Message{Role: types.ConversationRoleUser}
		if message := &request.Messages[i]; message.Role == model.Assistant {
			turn.Role, turn.Content = types.ConversationRoleAssistant, a.assistantBlocks(message, fmt.Sprintf("messages.%d.content", i), edits)
		} else {
			turn.Content = userBlocks(message, i, cite, edits)
		}
		if last := i == len(request.Messages)-1 && len(request.Tools) > 0; last && request.NoToolCalls {
			turn.Content = append(turn.Content, textBlock(noToolCalls))
		} else if last && a.traits.WarmsCache && strings.Contains(a.model, "claude") {
			// A conversation with tools goes on, so the next turn reads this one from the cache.
			turn.Content = append(turn.Content, &types.ContentBlockMemberCachePoint{Value: cachePoint})
		}
		input.Messages = append(input.Messages, turn)
	}
	if len(request.Tools) > 0 {
		input.ToolConfig = &types.ToolConfiguration{}
	}
	for i, tool := range request.Tools {
		input.ToolConfig.Tools = append(input.ToolConfig.Tools, &types.ToolMemberToolSpec{Value: types.ToolSpecification{
			Name: &tool.Name, Description: aws.String(wire.NonEmpty(tool.Description)), InputSchema: &types.ToolInputSchemaMemberJson{Value: blank()},
		}})
		edits.Set(fmt.Sprintf("toolConfig.tools.%d.toolSpec.inputSchema.json", i), string(wire.Parameters(tool)))
	}
	if request.MaxOutputTokens > 0 {
		input.InferenceConfig.MaxTokens = aws.Int32(int32(min(request.MaxOutputTokens, math.MaxInt32)))
	}
	if t := request.Params.Temperature; t != nil {
		edits.Set("inferenceConfig.temperature", strconv.FormatFloat(*t, 'f', -1, 64))
	}
	if request.Flex {
		edits.Set("serviceTier.type", `"flex"`)
	}
	var output types.OutputConfig
	if effort := request.Params.ReasoningEffort; effort != "" {
		output.Effort, input.OutputConfig = &effort, &output
	}
	if format.Wire != "" {
		schema := &types.OutputFormatStructureMemberJsonSchema{Value: types.JsonSchemaDefinition{Name: aws.String("answer"), Schema: &format.Wire}}
		output.TextFormat, input.OutputConfig = &types.OutputFormat{Type: types.OutputFormatTypeJsonSchema, Structure: schema}, &output
	}
	return input, edits
}

// blank holds the place of JSON that an edit puts in.
func blank() document.Interface { return document.NewLazyDocument(map[string]any{}) }

func textBlock(text string) types.ContentBlock {
	return &types.ContentBlockMemberText{Value: wire.NonEmpty(text)}
}

func (a *adapter) assistantBlocks(message *model.Message, path string, edits *wire.Edits) []types.ContentBlock {
	blocks := []types.ContentBlock{}
	if native := wire.NativeTurn(message, a.traits.Name); native != nil {
		edits.Set(path, string(native))
		return blocks
	}
	if strings.TrimSpace(message.Text) != "" || len(message.ToolCalls) == 0 {
		blocks = append(blocks, textBlock(message.Text))
	}
	for _, call := range message.ToolCalls {
		edits.Set(fmt.Sprintf("%s.%d.toolUse.input", path, len(blocks)), wire.Arguments(call))
		blocks = append(blocks, &types.ContentBlockMemberToolUse{Value: types.ToolUseBlock{
			ToolUseId: aws.String(wire.PlainID(call.ID)), Name: &call.Name, Input: blank(),
		}})
	}
	return blocks
}

func hasPDF(request *model.Request) bool {
	return slices.ContainsFunc(request.Messages, func(message model.Message) bool {
		return slices.ContainsFunc(message.Attachments, func(file model.Attachment) bool { return file.MediaType == "application/pdf" })
	})
}

func userBlocks(message *model.Message, turn int, cite bool, edits *wire.Edits) []types.ContentBlock {
	var blocks []types.ContentBlock
	for _, result := range message.ToolResults {
		// Only some models take a status, so an error is told in words.
		content := &types.ToolResultContentBlockMemberText{Value: wire.NonEmpty(wire.ResultText(result))}
		blocks = append(blocks, &types.ContentBlockMemberToolResult{Value: types.ToolResultBlock{
			ToolUseId: aws.String(wire.PlainID(result.CallID)), Content: []types.ToolResultContentBlock{content},
		}})
	}
	for i, file := range message.Attachments {
		if kind, image := strings.CutPrefix(file.MediaType, "image/"); image {
			blocks = append(blocks, &types.ContentBlockMemberImage{Value: types.ImageBlock{
				Format: types.ImageFormat(kind), Source: &types.ImageSourceMemberBytes{Value: edits.Bytes(file.Data)},
			}})
			continue
		}
		// A name must be unique and of few characters, and the model reads it as part of the prompt.
		pdf := types.DocumentBlock{
			Name: aws.String(fmt.Sprintf("document %d-%d", turn+1, i+1)), Format: types.DocumentFormatPdf,
			Source: &types.DocumentSourceMemberBytes{Value: edits.Bytes(file.Data)},
		}
		if cite {
			pdf.Citations = &types.CitationsConfig{Enabled: aws.Bool(true)}
		}
		blocks = append(blocks, &types.ContentBlockMemberDocument{Value: pdf})
	}
	// A document needs text beside it.
	if wire.SaysSomething(message) {
		blocks = append(blocks, textBlock(edits.Text(wire.NonEmpty(message.Text))))
	}
	return blocks
}

// beforeSigning applies edits as soon as the SDK has written the body.
func beforeSigning(edits *wire.Edits) func(*middleware.Stack) error {
	edit := func(ctx context.Context, in middleware.SerializeInput, next middleware.SerializeHandler) (
		out middleware.SerializeOutput, metadata middleware.Metadata, err error,
	) {
		request, ok := in.Request.(*smithyhttp.Request)
		if !ok {
			return out, metadata, errors.New("the request is not one of HTTP")
		}
		body, err := edits.Apply(request.GetStream(), request.ContentLength)
		if err == nil {
			request, err = request.SetStream(bytes.NewReader(body))
		}
		if err != nil {
			return out, metadata, err
		}
		request.ContentLength, in.Request = int64(len(body)), request
		return next.HandleSerialize(ctx, in)
	}
	return func(stack *middleware.Stack) error {
		return stack.Serialize.Add(middleware.SerializeMiddlewareFunc("EditBody", edit), middleware.After)
	}
}
