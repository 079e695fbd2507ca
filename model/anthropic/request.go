package anthropic

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/subset"
	"github.com/tranche/tranche/model/internal/wire"
)

const (
	// defaultCap stands in for no cap, which the API does not allow.
	defaultCap = 4096
	// apiVersion is the one that the SDK's types describe.
	apiVersion = "2026-10-21"
)

// samplingHeader selects the last version of the API that takes a temperature.
func samplingHeader() http.Header { return http.Header{"Anthropic-Version": {"2023-06-01"}} }

func isSampling(parameter string) bool {
	return parameter == "temperature" || parameter == "top_p" || parameter == "top_k"
}

func (a *adapter) params(request *model.Request, format subset.Format) (sdk.MessageNewParams, wire.Edits) {
	params := sdk.MessageNewParams{Model: a.model, MaxTokens: int64(cmp.Or(request.MaxOutputTokens, defaultCap))}
	edits := wire.Edits{ExtraOf: request}
	for _, text := range wire.SystemTexts(request, format.Note) {
		params.System = append(params.System, sdk.TextBlockParam{Text: text})
	}
	if len(params.System) > 0 {
		params.System[len(params.System)-1].CacheControl = sdk.NewCacheControlEphemeralParam()
	}
	for i := range request.Messages {
		params.Messages = append(params.Messages, a.turn(&request.Messages[i], fmt.Sprintf("messages.%d.content", i), &edits))
	}
	for i, tool := range request.Tools {
		params.Tools = append(params.Tools, sdk.ToolUnionParam{OfTool: &sdk.ToolParam{Name: tool.Name, Description: sdk.String(tool.Description)}})
		edits.Set(fmt.Sprintf("tools.%d.input_schema", i), string(wire.Parameters(tool)))
	}
	if len(request.Tools) > 0 && request.NoToolCalls {
		params.ToolChoice.OfNone = &sdk.ToolChoiceNoneParam{}
	} else if len(request.Tools) > 0 {
		// A conversation with tools goes on, so each turn reads the ones before it from the cache.
		params.CacheControl = sdk.NewCacheControlEphemeralParam()
	}
	params.OutputConfig.Effort = sdk.OutputConfigEffort(request.Params.ReasoningEffort)
	if format.Wire != "" {
		edits.Set("output_config.format", `{"type":"json_schema","schema":`+format.Wire+`}`)
	}
	if t := request.Params.Temperature; t != nil {
		edits.Set("temperature", strconv.FormatFloat(*t, 'f', -1, 64))
		edits.Header = samplingHeader()
	}
	for name := range request.Params.Extra {
		if isSampling(name) {
			edits.Header = samplingHeader()
		}
	}
	return params, edits
}

// turn returns a message, and edits its content, which lies at path.
func (a *adapter) turn(message *model.Message, path string, edits *wire.Edits) sdk.MessageParam {
	var blocks []sdk.ContentBlockParamUnion
	if message.Role == model.Assistant {
		if native := wire.NativeTurn(message, a.traits.Name); native != nil {
			edits.Set(path, string(native))
			return sdk.NewAssistantMessage()
		}
		if strings.TrimSpace(message.Text) != "" || len(message.ToolCalls) == 0 {
			blocks = append(blocks, sdk.NewTextBlock(wire.NonEmpty(message.Text)))
		}
		for _, call := range message.ToolCalls {
			edits.Set(fmt.Sprintf("%s.%d.input", path, len(blocks)), wire.Arguments(call))
			blocks = append(blocks, sdk.NewToolUseBlock(wire.PlainID(call.ID), struct{}{}, call.Name))
		}
		return sdk.NewAssistantMessage(blocks...)
	}
	for _, result := range message.ToolResults {
		blocks = append(blocks, sdk.NewToolResultBlock(wire.PlainID(result.CallID), wire.NonEmpty(result.Text), result.IsError))
	}
	for _, file := range message.Attachments {
		if data := base64.StdEncoding.EncodeToString(edits.Bytes(file.Data)); file.MediaType == "application/pdf" {
			blocks = append(blocks, sdk.NewDocumentBlock(sdk.Base64PDFSourceParam{Data: data}))
		} else {
			blocks = append(blocks, sdk.NewImageBlockBase64(file.MediaType, data))
		}
	}
	if strings.TrimSpace(message.Text) != "" || len(blocks) == 0 {
		blocks = append(blocks, sdk.NewTextBlock(edits.Text(wire.NonEmpty(message.Text))))
	}
	return sdk.NewUserMessage(blocks...)
}
