package estimate

import (
	"cmp"
	"math"
	"slices"

	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// Measure forecasts the whole batch from its finished items. working is the sum of all items' seconds.
func (s Forecaster) Measure(b *ledger.Batch, d *ledger.Dataset, p *pipeline.Pipeline) (f *job.Forecast, working job.Range) {
	sample, left := &b.Sample, float64(b.Counts.Unfinished()+b.Counts.Cancelled)
	// Invalid and skipped rows cost nothing, and are in no sample.
	left = max(left-float64(max(b.ToSkip.Rows-b.Counts.Skipped, 0)), 0)
	unseen := float64(b.Counts.Total-d.InvalidRows-b.ToSkip.Rows) - sample.Count
	invalidLeft := min(max(left-unseen, 0), float64(d.InvalidRows))
	left -= invalidLeft
	size := -sample.Size[0] - float64(b.ToSkip.Size)
	for _, column := range d.Columns {
		if slices.Contains(p.Used, column.Name) {
			size += float64(column.Bytes)
		}
	}
	if unseen < left || size <= 0 {
		// Retried items have been sized once already.
		size = sample.Size[0] / sample.Count * left
	} else if unseen > left {
		// Some finished items are in no sample.
		size *= left / unseen
	}
	size, unpaid := max(size-float64(b.Reusable.Size), 0), min(float64(b.Reusable.Rows), left)
	left -= unpaid
	// The sample counts every step as paid for, so what the rows to come will reuse is taken off.
	whole := func(sums forecast.Sums, spent, reusable, unit float64) job.Range {
		rest := sample.Rest(sums, left, size)
		total := func(rest float64) float64 { return (spent + max(rest-reusable, 0)) / unit }
		return job.Range{Low: total(rest.Low), Expected: total(rest.Expected), High: total(rest.High)}
	}
	used, steps, failures, failed := b.Books.Used, b.Reusable.Steps, sample.RestFailures(left), float64(b.Counts.Failed)+invalidLeft
	f = &job.Forecast{
		Basis: "measured", Tokens: whole(sample.Tokens, float64(used.Tokens()), float64(steps.Tokens()), 1),
		ModelCalls: whole(sample.Calls, float64(used.Calls), float64(steps.Calls), 1),
		Failures:   &job.Range{Low: failed + failures.Low, Expected: failed + failures.Expected, High: failed + failures.High},
		Ceiling:    s.Ceiling(p, d, b.Settings, Remainder{used, b.Counts.Unfinished(), unknownAttachments}),
	}
	if used.Unpriced+b.Saved.Unpriced == 0 {
		f.CostUSD = new(whole(sample.Cost, float64(used.Cost), float64(steps.Cost)*b.PriceShare(), float64(price.Dollar)))
		spent := price.USD(used.Cost).Dollars()
		f.CostUSD.Low = spent + (f.CostUSD.Low-spent)*s.OffPeakFactor(p.Plan, b.Settings)
	}
	working = whole(sample.Seconds, used.Time.Seconds(), steps.Time.Seconds(), 1)
	f.Seconds = s.WallTime(p, b.Settings, working, f, float64(b.Counts.Total))
	return Rounded(f), working
}

// OffPeakFactor is the least that the hour can make of a job's peak price.
func (s Forecaster) OffPeakFactor(plan *job.Plan, settings job.Settings) float64 {
	factor := 1.0
	for name := range plan.Models {
		if target, err := s.Resolve(name); err == nil {
			factor = min(factor, target.Priced(settings, plan.ModelNames()).Rates.OffPeakFactor())
		}
	}
	return factor
}

// WallTime turns working seconds into time on the clock, by the concurrency and any known rate limit.
func (s Forecaster) WallTime(p *pipeline.Pipeline, settings job.Settings, working job.Range, f *job.Forecast, rows float64) job.Range {
	most := min(float64(p.Slots(s.Config, settings)), max(rows, 1))
	usual, least := most, most
	if settings.Concurrency == nil {
		// How far it grows depends on limits that only the provider knows.
		usual, least = min(most, 64), min(most, 8)
	}
	var perCall, perToken float64
	for name := range p.Plan.Models {
		target, err := s.Resolve(name)
		if err != nil {
			continue
		}
		limit := callsInBudget(settings, target.Priced(settings, p.Plan.ModelNames()).Rates, f.Tokens.Expected/max(f.ModelCalls.Expected, 1))
		most, usual, least = min(most, limit), min(usual, max(limit/2, 1)), min(least, max(limit/4, 1))
		if limit := float64(target.Limits.Concurrency); limit > 0 {
			most, usual, least = min(most, limit), min(usual, limit), min(least, limit)
		}
		if limit := target.Limits.RequestsPerMinute; limit > 0 {
			perCall = max(perCall, 60/float64(limit))
		}
		if limit := target.Limits.TokensPerMinute; limit > 0 {
			perToken = max(perToken, 60/float64(limit))
		}
	}
	return job.Range{
		Low:      max(working.Low/most, f.ModelCalls.Low*perCall, f.Tokens.Low*perToken),
		Expected: max(working.Expected/usual, f.ModelCalls.Expected*perCall, f.Tokens.Expected*perToken),
		High:     max(working.High/least, f.ModelCalls.High*perCall, f.Tokens.High*perToken),
	}
}

// callsInBudget is how many calls can be in flight at first, each reserving its
// worst case from a quarter of the budget. Fewer can as the budget is spent.
func callsInBudget(settings job.Settings, rates *price.Rates, tokensPerCall float64) float64 {
	const boundPerToken = 4
	calls, budget := math.Inf(1), settings.GlobalBudget
	input, output := int64(boundPerToken*tokensPerCall), int64(cmp.Or(settings.OutputCap(), max(int(tokensPerCall), job.MinFittedCap)))
	if budget.Tokens != nil {
		calls = float64(*budget.Tokens) / float64(input+output)
	}
	if budget.CostUSD != nil && rates != nil && rates.Ceiling(input, output) > 0 {
		calls = min(calls, float64(*budget.CostUSD)/float64(rates.Ceiling(input, output)))
	}
	return max(calls/4, 1)
}

// Rounded drops the digits of a forecast that mean nothing.
func Rounded(f *job.Forecast) *job.Forecast {
	round := func(r *job.Range, unit float64) {
		if r != nil {
			*r = job.Range{Low: math.Round(r.Low*unit) / unit, Expected: math.Round(r.Expected*unit) / unit, High: math.Round(r.High*unit) / unit}
		}
	}
	round(&f.Tokens, 1)
	round(&f.ModelCalls, 1)
	round(f.Failures, 1)
	round(&f.Seconds, 10)
	round(f.CostUSD, 1e6)
	return f
}
