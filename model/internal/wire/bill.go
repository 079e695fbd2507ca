package wire

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/model"
)

// maxCost is far above what any call costs, in dollars.
const maxCost = 1e6

// Tier joins with "+" those of a reply's tiers that are not the standard one.
func Tier(names ...string) string {
	var odd []string
	for _, name := range names {
		name = strings.TrimPrefix(strings.ToLower(name), "on_demand_")
		if !slices.Contains([]string{"", "default", "standard", "auto", "on_demand", "global", "not_available"}, name) && !strings.HasSuffix(name, "unspecified") {
			odd = append(odd, name)
		}
	}
	return strings.Join(odd, "+")
}

// Cost returns the dollars that a reply's usage or its headers say were billed, or nil.
// Gateways report 0 for a model whose price they lack, so 0 counts only from OpenRouter.
func (r *Reply) Cost(usage gjson.Result) *float64 {
	cost := usage.Get("cost")
	if cost.IsObject() {
		cost = cost.Get("total_cost")
	}
	dollars, sure := cost.Num, false
	if cost.Type == gjson.Number {
		// With the user's own key, the cost is OpenRouter's fee, and the vendor bills the rest.
		ownKey, upstream := usage.Get("is_byok"), usage.Get("cost_details.upstream_inference_cost").Num
		if ownKey.Bool() || !ownKey.Exists() && upstream > dollars {
			if upstream <= 0 {
				return nil
			}
			dollars += upstream
		}
		sure = ownKey.Exists()
	} else if stated := first(r.Header, "X-Litellm-Response-Cost"); stated != "" && !r.streamed {
		// The headers of a stream are sent before its cost is known.
		dollars, _ = strconv.ParseFloat(stated, 64)
	}
	if dollars > 0 && dollars < maxCost || dollars == 0 && sure {
		return new(dollars)
	}
	return nil
}

// Billed adds a reported cost and a tier to counts, which may be nil.
func (r *Reply) Billed(counts *model.Usage, usage gjson.Result, tiers ...string) *model.Usage {
	if counts != nil {
		counts.CostUSD, counts.Tier = r.Cost(usage), Tier(tiers...)
	}
	return counts
}
