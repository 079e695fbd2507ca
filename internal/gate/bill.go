package gate

import (
	"time"

	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/price"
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
	}
	return bill
}

func (r *Route) answered(j *ledger.Journal, entry *ledger.Entry, call *Call, response *model.Response, took time.Duration) {
	entry.Raw = response.Raw
	var charged ledger.Tally
	if isReport(response.Usage) {
		charged = Bill(r.Target.Rates, *response.Usage)
		entry.State, entry.Usage = ledger.Answered, charged
	} else {
		charged = Bill(r.Target.Rates, model.Usage{InputTokens: call.Input.Estimate, OutputTokens: forecast.Tokens(len(response.Message.Text))})
		entry.State, entry.Usage = ledger.Unreported, ledger.Tally{Unpriced: charged.Unpriced}
		r.batch.Observer.Warn(r.Name + " reports no usage, so its calls stay charged at their worst case")
	}
	entry.Usage.Time, charged.Time = took, took
	j.Item.Allowance.Add(charged)
	if response.Warning != "" {
		r.batch.Observer.Warn(response.Warning)
	}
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
