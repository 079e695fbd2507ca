package gemini

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"google.golang.org/genai"

	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/learn"
	"github.com/tranche/tranche/model/internal/subset"
	"github.com/tranche/tranche/model/internal/wire"
)

// foreignSignature is what Gemini 3 takes on a call that another model wrote.
const foreignSignature = `"skip_thought_signature_validator"`

func (a *adapter) contents(request *model.Request, edits *wire.Edits) []*genai.Content {
	var contents []*genai.Content
	// A result carries an id only if Gemini gave its call one.
	var issued []gjson.Result
	for i := range request.Messages {
		message, path := &request.Messages[i], fmt.Sprintf("contents.%d.parts", i)
		if message.Role != model.Assistant {
			contents = append(contents, genai.NewContentFromParts(userParts(message, issued, edits), genai.RoleUser))
			continue
		}
		native := wire.NativeTurn(message, a.traits.Name)
		issued = gjson.GetBytes(native, "#.functionCall.id").Array()
		var parts []*genai.Part
		if native != nil || message.Text != "" || len(message.ToolCalls) == 0 {
			parts = append(parts, genai.NewPartFromText(wire.NonEmpty(message.Text)))
		}
		if native != nil {
			edits.Set(path, string(native))
		} else {
			for n, call := range message.ToolCalls {
				edits.Set(fmt.Sprintf("%s.%d.functionCall.args", path, len(parts)), wire.Arguments(call))
				if n == 0 && !a.beforeThree {
					edits.Set(fmt.Sprintf("%s.%d.thoughtSignature", path, len(parts)), foreignSignature)
				}
				parts = append(parts, genai.NewPartFromFunctionCall(call.Name, nil))
			}
		}
		contents = append(contents, genai.NewContentFromParts(parts, genai.RoleModel))
	}
	return contents
}

func userParts(message *model.Message, issued []gjson.Result, edits *wire.Edits) []*genai.Part {
	var parts []*genai.Part
	for _, result := range message.ToolResults {
		field := "output"
		if result.IsError {
			field = "error"
		}
		part := genai.NewPartFromFunctionResponse(result.Name, map[string]any{field: result.Text})
		if slices.ContainsFunc(issued, func(id gjson.Result) bool { return id.Str == result.CallID }) {
			part.FunctionResponse.ID = result.CallID
		}
		parts = append(parts, part)
	}
	for _, file := range message.Attachments {
		parts = append(parts, genai.NewPartFromBytes(edits.Bytes(file.Data), file.MediaType))
	}
	if message.Text != "" || len(parts) == 0 {
		parts = append(parts, genai.NewPartFromText(edits.Text(wire.NonEmpty(message.Text))))
	}
	return parts
}

func (a *adapter) settings(request *model.Request, format subset.Format, edits *wire.Edits) *genai.GenerateContentConfig {
	settings := &genai.GenerateContentConfig{MaxOutputTokens: int32(min(request.MaxOutputTokens, math.MaxInt32))}
	if settings.ResponseLogprobs = request.LogProbs; request.Flex && !a.vertex {
		settings.ServiceTier = genai.ServiceTierFlex
	}
	tools, wantsJSON := request.Tools, len(request.Schema) > 0
	if wantsJSON && len(tools) > 0 && a.beforeThree {
		if request.NoToolCalls {
			tools = nil
		} else {
			format, wantsJSON = subset.Format{Note: subset.Note(string(request.Schema))}, false
		}
	}
	// A model that refused the schema may refuse JSON mode too.
	if wantsJSON && format.Warning == "" {
		settings.ResponseMIMEType = "application/json"
	}
	if format.Wire != "" {
		edits.Set("generationConfig.responseJsonSchema", format.Wire)
	}
	if texts := wire.SystemTexts(request, format.Note); len(texts) > 0 {
		settings.SystemInstruction = genai.NewContentFromText(strings.Join(texts, "\n\n"), genai.RoleUser)
	}
	if len(tools) > 0 {
		declared := &genai.Tool{}
		for i, tool := range tools {
			declared.FunctionDeclarations = append(declared.FunctionDeclarations, &genai.FunctionDeclaration{Name: tool.Name, Description: tool.Description})
			edits.Set(fmt.Sprintf("tools.0.functionDeclarations.%d.parametersJsonSchema", i), string(wire.Parameters(tool)))
		}
		settings.Tools = []*genai.Tool{declared}
		if request.NoToolCalls {
			settings.ToolConfig = &genai.ToolConfig{FunctionCallingConfig: &genai.FunctionCallingConfig{Mode: genai.FunctionCallingConfigModeNone}}
		}
	}
	if t := request.Params.Temperature; t != nil {
		edits.Set("generationConfig.temperature", strconv.FormatFloat(*t, 'f', -1, 64))
	}
	if effort := request.Params.ReasoningEffort; effort != "" {
		settings.ThinkingConfig = &genai.ThinkingConfig{ThinkingLevel: genai.ThinkingLevel(strings.ToUpper(effort))}
		budget, known := map[string]int{"none": 0, "minimal": 512, "low": 1024, "medium": 8192, "high": 24_576}[effort]
		if known && a.beforeThree {
			settings.ThinkingConfig = a.thinking(budget, request.MaxOutputTokens)
		}
	}
	return settings
}

// thinking returns a budget that leaves room under the cap for an answer, and that the model takes.
func (a *adapter) thinking(budget, outputCap int) *genai.ThinkingConfig {
	if outputCap > 0 {
		budget = min(budget, learn.ThinkingRoom(outputCap))
	}
	switch {
	case strings.Contains(a.model, "-lite") && budget < 512:
		budget = 0
	case strings.Contains(a.model, "-pro") && budget > 0 && budget < 128:
		return nil
	}
	return &genai.ThinkingConfig{ThinkingBudget: new(int32(budget))}
}
