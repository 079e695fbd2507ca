package price

import "github.com/tranche/tranche/model"

// Rates is what a model costs, for each million tokens.
type Rates struct {
	Input, Output, CacheRead, CacheWrite USD
}

// Cost is the price of one call's usage.
func (r *Rates) Cost(usage model.Usage) USD {
	plain := usage.InputTokens - usage.CacheReadTokens - usage.CacheWriteTokens
	return (r.Input*USD(plain) + r.CacheRead*USD(usage.CacheReadTokens) + r.CacheWrite*USD(usage.CacheWriteTokens) +
		r.Output*USD(usage.OutputTokens) + 500_000) / 1_000_000
}

// Ceiling is the most that a call with at most these tokens can cost.
func (r *Rates) Ceiling(input, output int64) USD {
	return (max(r.Input, r.CacheRead, r.CacheWrite)*USD(input) + r.Output*USD(output) + 999_999) / 1_000_000
}
