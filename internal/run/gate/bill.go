package gate

import (
	"cmp"
	"math"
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

// worst prices a call's worst case only when the ledger gets to it, since the
// replies that come while it waits may make that far smaller.
func (s *sender) worst(call *Call, rates *price.Rates) func(maxOutput int64) ledger.Tally {
	rates = rates.For(call.Request.Params)
	return func(maxOutput int64) ledger.Tally {
		input := s.bounds.of(s.journal.Step, call)
		if context := int64(s.Target.Traits.ContextTokens); context > 0 {
			input = min(input, context)
		}
		wanted, least := s.caps(call)
		worst := Worst(rates, input, max(min(wanted, maxOutput), least))
		if markup := s.replies.noteMarkup(0); markup > 1 {
			worst.Cost = int64(math.Ceil(min(float64(worst.Cost)*markup, 1e18)))
		}
		worst.Time = call.Time
		return worst
	}
}

// maxPrice keeps a server that chooses among vendors to the rates at which calls are reserved.
func (r *Route) maxPrice(request *model.Request) *model.Price {
	rates := r.Target.Rates.For(request.Params)
	if rates == nil || cmp.Or(r.batch.Settings.GlobalBudget.CostUSD, r.batch.Settings.ItemBudget.CostUSD, r.batch.ProjectBudget.CostUSD) == nil {
		return nil
	}
	for rates.Long != nil {
		rates = rates.Long
	}
	return &model.Price{Input: rates.Input.Dollars(), Output: rates.Output.Dollars()}
}

// answered settles the entry of a call that got a reply, and learns from it.
func (s *sender) answered(entry *ledger.Entry, call *Call, response *model.Response, took time.Duration) {
	entry.Raw = response.Raw
	var charged ledger.Tally
	if isReport(response.Usage) {
		charged = Bill(s.Target.Rates, *response.Usage)
		entry.State, entry.Usage = ledger.Answered, charged
	} else {
		charged = Bill(s.Target.Rates, model.Usage{InputTokens: call.Input.Estimate, OutputTokens: forecast.Tokens(len(response.Message.Text))})
		entry.State, entry.Usage = ledger.Unreported, ledger.Tally{Unpriced: charged.Unpriced}
		s.batch.Observer.Warn(s.Name + " reports no usage, so its calls stay charged at their worst case")
	}
	entry.Usage.Time, charged.Time = took, took
	if entry.Probe {
		s.health.succeeded(entry.Started, 0, true)
		entry.Message = "a probe with neutral values, to learn whether the provider answers"
		return
	}
	s.health.succeeded(entry.Started, s.failures, false)
	s.journal.Item.Allowance.Add(charged)
	s.learn(entry, response, charged)
	if response.Warning != "" {
		s.batch.Observer.Warn(response.Warning)
	}
}

func (s *sender) learn(entry *ledger.Entry, response *model.Response, charged ledger.Tally) {
	step := s.journal.Step
	s.replies.noteCap(entry.Reserved.Output, s.maxCap > 0)
	// A reply that is cut off twice may have no end, and says nothing of the others.
	if response.Stop != model.Truncated || s.call.CutAt == 0 {
		s.replies.noteLength(step, charged.Output)
	}
	if charged.Time > slowReply {
		s.replies.slow.Store(true)
	}
	if entry.State != ledger.Answered {
		return
	}
	if entry.Markup = markupOf(s.Target.Rates.For(s.call.Request.Params), *response.Usage); entry.Markup > 0 {
		s.replies.noteMarkup(entry.Markup)
	}
	if s.batch.reservesOutput() {
		s.bounds.note(step, s.call, entry.Reserved.Input, charged.Input)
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
