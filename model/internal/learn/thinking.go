package learn

import (
	"maps"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/tranche/tranche/model"
)

// budgets are where extra parameters hold a thinking budget, with the lowest that each takes.
var budgets = [...]struct {
	name, path string
	lowest     int
}{
	{"thinking", "budget_tokens", 1024},
	{"additionalModelRequestFields", "thinking.budget_tokens", 1024},
	{"additionalModelRequestFields", "reasoning_config.budget_tokens", 1024},
	{"reasoning", "max_tokens", 1},
	{"generationConfig", "thinkingConfig.thinkingBudget", 128},
}

// ThinkingRoom is the most of an output cap that thinking may take, so that an answer still fits.
func ThinkingRoom(outputCap int) int { return outputCap - outputCap/4 }

// fitThinking lowers a thinking budget of the user's own that the cap could not hold.
func fitThinking(request *model.Request) *model.Request {
	limit := request.MaxOutputTokens
	if len(request.Params.Extra) == 0 || limit == 0 {
		return request
	}
	for _, budget := range budgets {
		settings := request.Params.Extra[budget.name]
		if gjson.GetBytes(settings, budget.path).Int() < int64(limit) {
			continue
		}
		if lowered, err := sjson.SetBytes(settings, budget.path, max(ThinkingRoom(limit), budget.lowest)); err == nil {
			request = new(*request)
			request.Params.Extra = maps.Clone(request.Params.Extra)
			request.Params.Extra[budget.name] = lowered
		}
	}
	return request
}
