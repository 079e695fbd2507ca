package price

import (
	"math"
	"math/bits"

	"github.com/tranche/tranche/model"
)

const (
	million = 1_000_000
	// maxUSD stands for any amount too large to count.
	maxUSD = 1_000_000_000 * Dollar
)

// Rates is what a model costs, for each million tokens.
type Rates struct {
	Input      USD `json:"input"`
	Output     USD `json:"output"`
	CacheRead  USD `json:"cache_read"`
	CacheWrite USD `json:"cache_write"`
	// Long, if set, prices the whole of a call with more than LongAbove input tokens.
	LongAbove int64  `json:"long_above,omitempty"`
	Long      *Rates `json:"long,omitempty"`
	// tiers is nil in a user's own price, which already is that of the user's tier.
	tiers *tiers
	// offPeak is nil unless the price depends on the hour. The rates are then those of the peak.
	offPeak *OffPeak
}

// Reported returns the cost that a server reported with the usage, if it did.
func Reported(usage model.Usage) (USD, bool) {
	if usage.CostUSD == nil || !(*usage.CostUSD >= 0) {
		return 0, false
	}
	return USD(math.Round(min(*usage.CostUSD, maxUSD.Dollars()) * float64(Dollar))), true
}

// Cost is the price of one call's usage: what the server reported, or else what its tier costs.
func (r *Rates) Cost(usage model.Usage) USD {
	if reported, ok := Reported(usage); ok {
		return reported
	}
	r = r.inTier(usage.Tier)
	for r.Long != nil && usage.InputTokens > r.LongAbove {
		r = r.Long
	}
	input := max(usage.InputTokens, 0)
	read := min(max(usage.CacheReadTokens, 0), input)
	written := min(max(usage.CacheWriteTokens, 0), input-read)
	return tally{}.add(r.Input, input-read-written).add(r.CacheRead, read).add(r.CacheWrite, written).
		add(r.Output, usage.OutputTokens).usd(million / 2)
}

// Ceiling is the most that a call with at most these tokens can cost.
func (r *Rates) Ceiling(input, output int64) USD {
	most := tally{}.add(max(r.Input, r.CacheRead, r.CacheWrite), input).add(r.Output, output).usd(million - 1)
	if r.Long != nil && input > r.LongAbove {
		return max(most, r.Long.Ceiling(input, output))
	}
	return most
}

// CacheSaving is what caching saved against plain input, at the rates of the
// call's tier. It is negative when writes cost more than reads saved.
func (r *Rates) CacheSaving(usage model.Usage) USD {
	usage.CostUSD = nil
	return r.Cost(model.Usage{InputTokens: usage.InputTokens, OutputTokens: usage.OutputTokens, Tier: usage.Tier}) - r.Cost(usage)
}

// Batch returns the rates of a provider's batch API, which are half. Unknown rates stay nil.
func (r *Rates) Batch() *Rates {
	if r == nil {
		return nil
	}
	half := func(rate USD) USD { return rate - rate/2 }
	// The discount does not stack with that of a tier.
	return &Rates{half(r.Input), half(r.Output), half(r.CacheRead), half(r.CacheWrite), r.LongAbove, r.Long.Batch(), r.tiers.without("flex"), nil}
}

// tally is a 128-bit sum of rates times tokens.
type tally struct{ high, low uint64 }

func (t tally) add(rate USD, tokens int64) tally {
	high, low := bits.Mul64(uint64(max(rate, 0)), uint64(max(tokens, 0)))
	low, carry := bits.Add64(t.low, low, 0)
	return tally{t.high + high + carry, low}
}

// usd divides by a million, after adding what decides the rounding.
func (t tally) usd(rounding int64) USD {
	if t = t.add(1, rounding); t.high >= million {
		return maxUSD
	}
	amount, _ := bits.Div64(t.high, t.low, million)
	return USD(min(amount, uint64(maxUSD)))
}
