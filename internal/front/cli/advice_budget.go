package cli

import (
	"cmp"
	"math"
	"strconv"

	"github.com/tranche/tranche/internal/spec/job"
)

// typicalCap is a guess at one that adapts.
const typicalCap = 4096

// higherBudget suggests limits that should see the batch to its end.
func higherBudget(b *job.Batch) (flags []string) {
	budget, f := b.Settings.GlobalBudget, b.Forecast
	suggest := func(limit, spent, forecast, oneCall float64, unit string) {
		amount := 2*limit + oneCall
		if f != nil && forecast > 0 {
			amount = max(1.1*forecast+spent+oneCall, limit)
		}
		if amount <= limit && unit != "usd" {
			amount = limit + 1
		}
		// Rounded up to two digits.
		step := math.Pow(10, math.Floor(math.Log10(max(amount, 1e-6)))-1)
		if unit != "usd" {
			step = max(step, 1)
		}
		flags = append(flags, "--budget", strconv.FormatFloat(math.Round(math.Ceil(amount/step)*step*1e9)/1e9, 'f', -1, 64)+unit)
	}
	measured := job.Forecast{CostUSD: &job.Range{}}
	if f != nil && f.CostUSD != nil {
		measured.CostUSD = f.CostUSD
	}
	if f != nil {
		measured.Tokens, measured.ModelCalls = f.Tokens, f.ModelCalls
	}
	// The last call must still fit at its worst case.
	worstTokens := 2 * float64(cmp.Or(b.Settings.OutputCap(), typicalCap))
	if limit := budget.CostUSD; limit != nil {
		lost, worst := 0.0, 0.25
		if b.Unconfirmed.CostUSD != nil {
			lost = b.Unconfirmed.CostUSD.Dollars()
		}
		if b.Usage.CostUSD != nil && b.Usage.Tokens > 0 {
			worst = 3 * worstTokens * b.Usage.CostUSD.Dollars() / float64(b.Usage.Tokens)
		}
		suggest(limit.Dollars(), lost, measured.CostUSD.High, worst, "usd")
	}
	if limit := budget.Tokens; limit != nil {
		suggest(float64(*limit), float64(b.Unconfirmed.Tokens), measured.Tokens.High, worstTokens, "tokens")
	}
	if limit := budget.ModelCalls; limit != nil {
		suggest(float64(*limit), float64(b.Unconfirmed.ModelCalls), measured.ModelCalls.High, 1, "calls")
	}
	if limit := budget.ActiveSeconds; limit != nil {
		done := float64(max(b.Counts.Total-b.Counts.Unfinished(), 1))
		suggest(*limit, 0, b.Usage.ActiveSeconds*float64(b.Counts.Total)/done, 1, "seconds")
	}
	return flags
}
