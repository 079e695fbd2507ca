package price

import (
	"math/bits"

	"github.com/tranche/tranche/model"
)

const (
	million = 1_000_000
	// mostUSD stands for any amount too large to count.
	mostUSD = 1_000_000_000 * Dollar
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
}

// Cost is the price of one call's usage.
func (r *Rates) Cost(usage model.Usage) USD {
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

// CacheSaving is what caching saved against plain input. It is negative when
// writes cost more than reads saved.
func (r *Rates) CacheSaving(usage model.Usage) USD {
	return r.Cost(model.Usage{InputTokens: usage.InputTokens, OutputTokens: usage.OutputTokens}) - r.Cost(usage)
}

// For returns the highest rates at which a request with these parameters can be billed. Unknown rates stay nil.
func (r *Rates) For(model.Params) *Rates { return r }

// Batch returns the rates of a provider's batch API, which are half. Unknown rates stay nil.
func (r *Rates) Batch() *Rates {
	if r == nil {
		return nil
	}
	half := func(rate USD) USD { return rate - rate/2 }
	return &Rates{half(r.Input), half(r.Output), half(r.CacheRead), half(r.CacheWrite), r.LongAbove, r.Long.Batch()}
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
		return mostUSD
	}
	amount, _ := bits.Div64(t.high, t.low, million)
	return USD(min(amount, uint64(mostUSD)))
}
