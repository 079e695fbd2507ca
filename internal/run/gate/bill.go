package gate

import (
	"time"

	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/model"
)

// Worst is the most that a call with at most these tokens can take.
func Worst(rates *price.Rates, input, output int64) ledger.Tally {
	worst := ledger.Tally{Input: input, Output: output, Calls: 1, Unpriced: 1}
	if rates != nil {
		worst.Cost, worst.Unpriced = int64(rates.Ceiling(input, output)), 0
	}
	return worst
}

// isReport is false for negative counts, by which a library's own model could refund a budget.
func isReport(usage *model.Usage) bool {
	return usage != nil && min(usage.InputTokens, usage.OutputTokens, usage.CacheReadTokens, usage.CacheWriteTokens) >= 0
}

// Bill prices what a provider reported of one call.
func Bill(rates *price.Rates, usage model.Usage) ledger.Tally {
	bill := ledger.Tally{
		Input: usage.InputTokens, Output: usage.OutputTokens, CacheRead: usage.CacheReadTokens, CacheWrite: usage.CacheWriteTokens,
		Calls: 1, Unpriced: 1,
	}
	if rates != nil {
		bill.Cost, bill.CacheSaving, bill.Unpriced = int64(rates.Cost(usage)), int64(rates.CacheSaving(usage)), 0
	} else if cost, reported := price.Reported(usage); reported {
		bill.Cost, bill.Unpriced = int64(cost), 0
	}
	return bill
}

// markupOf is how many times the listed price a call was billed, or 0 if it was no more.
func markupOf(rates *price.Rates, usage model.Usage) float64 {
	if rates == nil || usage.CostUSD == nil && usage.Tier == "" {
		return 0
	}
	if billed, listed := rates.Cost(usage), rates.Ceiling(usage.InputTokens, usage.OutputTokens); listed > 0 && billed > listed {
		return float64(billed) / float64(listed)
	}
	return 0
}

// answered settles the entry of a call that got a reply, and learns from it.
func (s *sender) answered(entry *ledger.Entry, terms Terms, response *model.Response, took time.Duration) {
	entry.Raw = response.Raw
	usage := usageOf(response, terms.Input)
	charged := Bill(s.ratesOf(entry, took), usage)
	if entry.State, entry.Usage = ledger.Answered, charged; !isReport(response.Usage) {
		entry.State, entry.Usage = ledger.Unreported, ledger.Tally{Unpriced: charged.Unpriced}
		s.batch.Observer.Warn(s.Name + " reports no usage, so its calls stay charged at their worst case")
	}
	entry.Usage.Time, charged.Time = took, took
	if entry.Probe {
		s.health.probeSucceeded(entry.Started, took > s.terms.Time)
		entry.Message = "a probe with neutral values, to learn whether the provider answers"
		return
	}
	s.health.rowSucceeded(entry.Started, s.failures, s.terms.Shape)
	s.journal.Item.Allowance.Add(charged)
	if s.Target.Rates.OffPeakFactor() < 1 && entry.State == ledger.Answered {
		// Forecasts start from the peak price.
		s.journal.Item.Surplus.Cost += float64(charged.Cost - Bill(s.Target.Rates, usage).Cost)
	}
	entry.Markup = s.replies.highestMarkup()
	if response.Warning != "" {
		s.batch.Observer.Warn(response.Warning)
	}
}

func (s *sender) ratesOf(entry *ledger.Entry, took time.Duration) *price.Rates {
	return s.Target.Rates.During(entry.Started, entry.Started.Add(took))
}

// usageOf estimates what the provider has not reported.
func usageOf(response *model.Response, input int64) model.Usage {
	if isReport(response.Usage) {
		return *response.Usage
	}
	return model.Usage{InputTokens: input, OutputTokens: forecast.Tokens(len(response.Message.Text))}
}

// Refuse settles the entry of a call that met a fault.
func Refuse(rates *price.Rates, entry *ledger.Entry, fault *model.Error) {
	entry.State, entry.Message, entry.Raw = ledger.Rejected, fault.Error(), fault.Raw
	if isReport(fault.Usage) {
		entry.Usage = Bill(rates, *fault.Usage)
	} else if fault.MaybeBilled || fault.Usage != nil {
		entry.State = ledger.Lost
	}
}
