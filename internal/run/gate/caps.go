package gate

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
)

// safeCap is one that nearly every server takes.
const safeCap = 4096

// caps returns the output cap that a call should have, and the lowest that is
// worth sending it with if a budget has too little room.
func (c *chat) caps() (wanted, least int64) {
	call := c.call
	if set := int64(call.Request.MaxOutputTokens); set > 0 {
		return set, set
	}
	traits, rateLimited := c.Target.Traits, c.pacer.metersCap.Load()
	expected, floor := c.replies.expect(c.step), minCap(traits, call.Request.Params)
	wanted, least = expected.loose, 2*floor
	switch {
	case call.CutAt > 0 && rateLimited:
		wanted, least = max(8*call.CutAt, safeCap), 4*call.CutAt
	case call.CutAt > 0:
		wanted, least = max(8*call.CutAt, endlessCap), 4*call.CutAt
	case expected.fitted > 0 && (rateLimited || c.batch.reservesOutput()):
		wanted = min(max(expected.fitted, floor), expected.generous)
		least = wanted
	case rateLimited:
		wanted = safeCap
	case c.Parks():
		wanted = expected.generous // A reply that is cut off would cost another wait for the provider's batch.
	}
	limit := min(job.CapLimit(traits), expected.limit)
	wanted = min(wanted, limit, cmp.Or(call.MaxOutput, limit), cmp.Or(c.maxCap, limit))
	return wanted, min(least, wanted)
}

// checkRaise fails a row whose reply seems to have no end, before it takes what other rows need.
func (c *chat) checkRaise() error {
	cutAt, least := c.call.CutAt, c.Worst(0)
	takesQuarter := func(budget job.Budget) bool {
		return budget.Tokens != nil && least.Tokens() > *budget.Tokens/4 || budget.CostUSD != nil && least.Cost > int64(*budget.CostUSD)/4
	}
	why := "other replies of this batch have had no end"
	if least.Output > cutAt {
		if cutAt < endlessCap || !takesQuarter(c.batch.Settings.GlobalBudget) && !takesQuarter(c.batch.ProjectBudget) {
			return nil
		}
		why = "more could take a quarter of the budget"
	}
	c.replies.noteEndless()
	return &job.Fault{Code: job.Truncated, Message: fmt.Sprintf("the reply was cut off at %s, and %s; to let it go on, set --max-output-tokens", text.Count(cutAt, "token"), why)}
}

// minCap is the lowest that is fitted. How long a model reasons varies far more than how long it answers.
func minCap(traits model.Traits, params model.Params) int64 {
	switch {
	case params.Extra["thinking"] != nil || params.Extra["additionalModelRequestFields"] != nil:
		return 2048 // Claude's least budget for thinking is half of this.
	case job.Reasons(traits, params):
		return 1024
	}
	return job.MinFittedCap
}

func thinksHard(params model.Params) bool {
	return slices.Contains([]string{"high", "xhigh", "max"}, params.ReasoningEffort)
}

// reservesOutput says whether a high cap would take room from other calls in a budget.
func (b *Batch) reservesOutput() bool {
	return b.Settings.GlobalBudget.CountsOutput() || b.ProjectBudget.CountsOutput()
}

// lowerCap says whether a refusal may be of a cap that the gate chose, whatever
// its words, and then has the call sent again with a lower one.
func (c *chat) lowerCap(sent int64, fault *model.Error) (lowered bool, _ error) {
	if c.call.Request.MaxOutputTokens > 0 || sent <= safeCap || fault.Status/100 != 4 {
		return false, nil
	}
	// A cap that others got through with may still overflow the context beside this row.
	untried := !c.replies.accepts(sent)
	refused := fault.Fault == model.Misconfigured || fault.Fault == model.Rejected || fault.Status == http.StatusPaymentRequired
	if fault.Fault != model.TooLarge && (!refused || !untried) {
		return false, nil
	}
	if c.maxCap = safeCap; c.call.CutAt == 0 {
		return true, nil
	}
	// Servers' limits are mostly powers of two.
	for 2*c.maxCap < sent {
		c.maxCap *= 2
	}
	if c.maxCap <= c.call.CutAt {
		message := fmt.Sprintf("the reply was cut off at %s, and the provider refuses a higher cap: %s", text.Count(c.call.CutAt, "token"), fault)
		return false, &job.Fault{Code: job.Truncated, Message: message}
	}
	return true, nil
}
