package price

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/model"
)

// Tier is a service tier's price as a multiple of the standard one, from a day (YYYY-MM-DD in UTC).
type Tier struct {
	Name   string  `json:"name"`
	From   string  `json:"from,omitempty"`
	Factor float64 `json:"factor"`
}

// tiers gives the factor of each tier by name. Any other costs the standard price.
type tiers map[string]float64

// regional stands among the tiers for the surcharge at an endpoint of one region.
const regional = "regional"

var (
	regionalGemini = regexp.MustCompile(`^gemini-[^12]`)
	regionalGPT    = regexp.MustCompile(`^gpt-(5\.[4-9]|[6-9])`)
)

// usualTiers are what a provider charges where the catalog has no figure for the model.
func usualTiers(provider, model string) tiers {
	usual := tiers{}
	switch provider {
	case "openai", "azure", "openrouter":
		usual = tiers{"flex": 0.5, "priority": 2, "fast": 2, "ultrafast": 6}
	case "anthropic":
		// Its priority tier is capacity that is paid for apart. "us" is inference kept in that country.
		usual = tiers{"fast": 6, "us": 1.1}
	case "gemini", "vertex":
		usual = tiers{"flex": 0.5, "priority": 1.8}
	case "bedrock":
		usual = tiers{"flex": 0.5, "priority": 1.75, "ultrafast": 6}
	}
	if provider == "vertex" && regionalGemini.MatchString(model) || provider == "openai" && regionalGPT.MatchString(model) {
		usual[regional] = 1.1
	}
	return usual
}

func (r *Rates) factor(tier string) float64 {
	if r.tiers == nil {
		return 1
	}
	return cmp.Or((*r.tiers)[tier], 1)
}

// inTier returns the rates of a reply's tier, which may be several joined by "+".
func (r *Rates) inTier(tier string) *Rates {
	if tier == "" {
		return r
	}
	factor := 1.0
	for name := range strings.SplitSeq(tier, "+") {
		factor *= r.factor(name)
	}
	return r.times(factor)
}

// For returns the highest rates at which a request with these parameters can be
// billed. They are for reserving, and follow no reply's tier. Unknown rates stay nil.
func (r *Rates) For(params model.Params) *Rates {
	if r == nil || len(params.Extra) == 0 {
		return r
	}
	factor := 1.0
	for _, name := range [...]string{"service_tier", "serviceTier", "speed", "inference_geo"} {
		asked := gjson.ParseBytes(params.Extra[name])
		// A cheaper tier is not promised. Bedrock names the tier inside an object.
		factor *= max(1, r.factor(strings.ToLower(cmp.Or(asked.Str, asked.Get("type").Str))))
	}
	return r.times(factor)
}

// WithFlex returns rates that know the flex tier. A user's own price is taken for the standard one. Unknown rates stay nil.
func (r *Rates) WithFlex() *Rates {
	if r == nil || r.tiers != nil {
		return r
	}
	known := *r
	known.tiers = &tiers{"flex": 0.5}
	return &known
}

// Flex returns the rates of the flex tier. Unknown rates stay nil.
func (r *Rates) Flex() *Rates {
	if r == nil {
		return nil
	}
	return r.inTier("flex")
}

// Regional returns the rates at an endpoint of one region. Unknown rates stay nil.
func (r *Rates) Regional() *Rates {
	if r == nil || r.factor(regional) == 1 {
		return r
	}
	raised := r.times(r.factor(regional))
	raised.tiers = r.tiers.without(regional)
	return raised
}

func (t *tiers) without(names ...string) *tiers {
	if t == nil {
		return nil
	}
	rest := maps.Clone(*t)
	for _, name := range names {
		delete(rest, name)
	}
	return &rest
}

func (r *Rates) times(factor float64) *Rates {
	if r == nil || factor == 1 {
		return r
	}
	scale := func(rate USD) USD { return USD(math.Round(float64(rate) * factor)) }
	return &Rates{
		Input: scale(r.Input), Output: scale(r.Output), CacheRead: scale(r.CacheRead), CacheWrite: scale(r.CacheWrite),
		LongAbove: r.LongAbove, Long: r.Long.times(factor),
	}
}
