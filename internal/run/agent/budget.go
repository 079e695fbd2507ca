package agent

import (
	"cmp"
	"math"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/run/gate"
	"github.com/tranche/tranche/internal/spec/job"
)

// minOutput is the smallest cap that every provider accepts.
const minOutput = 16

// fitItemBudget gives a call the output cap and the time that the item has
// left, or says that it has too little.
func (c *conversation) fitItemBudget(call *gate.Call, rates *price.Rates) *job.Fault {
	budget, spent, set := c.Settings.ItemBudget, c.Journal.Item.Allowance, int64(c.Settings.OutputCap())
	wanted := cmp.Or(set, job.CapLimit(c.route.Target.Traits))
	room := OutputRoom(budget, spent, call, rates, wanted)
	switch {
	case call.CutAt > 0 && room <= call.CutAt:
		return cutOff(int(call.CutAt), "the item's budget has no room for more")
	case room < min(minOutput, wanted) || budget.ModelCalls != nil && spent.Calls >= *budget.ModelCalls || c.timeLeft() <= 0:
		return c.budgetSpent()
	}
	call.Request.MaxOutputTokens, call.MaxOutput, call.Time = int(min(room, set)), room, c.workingTime()
	return nil
}

// OutputRoom is the most output, up to wanted, that is left of an item's budget after a call's likely input.
func OutputRoom(budget job.Budget, spent ledger.Tally, call *gate.Call, rates *price.Rates, wanted int64) int64 {
	if budget.Tokens != nil {
		wanted = min(wanted, *budget.Tokens-spent.Tokens()-call.Input.Estimate)
	}
	if budget.CostUSD != nil && rates != nil && wanted > 0 {
		return affordable(rates, call.Input.Estimate, wanted, *budget.CostUSD-price.USD(spent.Cost))
	}
	return wanted
}

// affordable is the most output, up to wanted, that money pays for after the input.
func affordable(rates *price.Rates, input, wanted int64, money price.USD) int64 {
	base, whole := rates.Ceiling(input, 0), rates.Ceiling(input, wanted)
	switch {
	case whole <= money:
		return wanted
	case base >= money:
		return 0
	}
	return int64(float64(wanted) * float64(money-base) / float64(whole-base))
}

// timeLeft is what remains of the item's own budget of seconds.
func (c *conversation) timeLeft() time.Duration {
	return TimeLeft(c.Settings, c.Journal.Item.Allowance.Time)
}

// TimeLeft is what remains of an item's budget of seconds after it has worked so long.
func TimeLeft(settings job.Settings, worked time.Duration) time.Duration {
	if limit := settings.ItemBudget.ActiveSeconds; limit != nil {
		return job.Seconds(*limit) - worked
	}
	return math.MaxInt64
}

// workingTime is how long the next call or tool may take.
func (c *conversation) workingTime() time.Duration {
	return min(c.Settings.Timeout()-c.Worked, c.timeLeft())
}

func (c *conversation) budgetSpent() *job.Fault {
	fault := BudgetSpent(c.Settings)
	if c.Fault != nil {
		fault.Message += "; the last attempt failed: " + c.Fault.Message
	}
	return fault
}

// BudgetSpent is the fault of an item whose own budget allows no more work.
func BudgetSpent(settings job.Settings) *job.Fault {
	return &job.Fault{Code: job.ItemBudget, Message: "the item's budget of " + settings.ItemBudget.String() + " has no room for more"}
}
