package ledger

import (
	"fmt"
	"time"

	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// unit is one of the things that a budget counts. limit is nil if it sets none.
type unit struct {
	limit *int64
	of    func(Tally) int64
	show  func(int64) string
	money bool
}

// unitsOf puts first the two that an output cap bears on.
func unitsOf(budget job.Budget) [3]unit {
	return [...]unit{
		{(*int64)(budget.CostUSD), func(t Tally) int64 { return t.Cost }, func(n int64) string { return price.USD(n).String() }, true},
		{budget.Tokens, Tally.Tokens, func(n int64) string { return text.Count(n, "token") }, false},
		{budget.ModelCalls, func(t Tally) int64 { return t.Calls }, func(n int64) string { return text.Count(n, "call") }, false},
	}
}

func (b Books) left(u unit) int64 { return *u.limit - u.of(b.Spent()) - u.of(b.Parked) }

// share is how much calls in flight may reserve, so that no one crash or outage uses a budget up.
func (b Books) share(u unit) int64 {
	if u.money && b.Used.Calls == 0 {
		// The first reply may show that the server bills more than the listed price.
		return b.left(u) / 16
	}
	return min(*u.limit/4, b.left(u)/2)
}

// isOutsize says whether fewer than four such calls could be in flight.
func (b Books) isOutsize(budget job.Budget, worst Tally) bool {
	units := unitsOf(budget)
	for _, u := range units[:2] {
		if u.limit != nil && u.of(worst) > b.share(u)/4 {
			return true
		}
	}
	return false
}

// shortage says why a call cannot be sent now.
type shortage struct {
	reason string
	// final is set when no settlement to come could make room.
	final bool
}

// admit checks a call's worst case against a budget. It may shorten the call's
// time, though not below minTime.
func (b Books) admit(budget job.Budget, whose string, want *Tally, minTime time.Duration, parked bool) *shortage {
	if budget.IsZero() {
		return nil
	}
	spent := b.Spent()
	settling := b.Live.Calls+b.Parked.Calls > 0
	short := func(limit, left, need string) *shortage {
		if settling {
			return &shortage{reason: fmt.Sprintf("the %s budget has no room until other calls settle", whose)}
		}
		reason := fmt.Sprintf("the %s budget of %s has %s left, and the next call could take %s", whose, limit, left, need)
		if lost := b.Unconfirmed.Calls; lost > 0 {
			reason += fmt.Sprintf("; that counts %s with no reply or no usage at the worst case", text.Count(lost, "call"))
		}
		return &shortage{reason, true}
	}
	var slowed *shortage
	for _, unit := range unitsOf(budget) {
		if unit.limit == nil {
			continue
		}
		left := b.left(unit)
		held := unit.of(b.Live) + unit.of(*want)
		if held > left {
			return short(unit.show(*unit.limit), unit.show(max(left, 0)), unit.show(unit.of(*want)))
		}
		if !parked && b.Live.Calls > 0 && held > b.share(unit) {
			slowed = &shortage{reason: "calls in flight may reserve only a part of the " + whose + " budget; a higher one lets more run at once"}
			if b.Used.Calls == 0 && unit.money {
				slowed.reason = "few calls go until a reply has shown what one costs"
			}
		}
	}
	if budget.ActiveSeconds != nil {
		limit := job.Seconds(*budget.ActiveSeconds)
		left := limit - spent.Time - b.Live.Time
		if b.Live.Calls > 0 && want.Time > left {
			return &shortage{reason: "each call reserves its whole timeout from the " + whose + " budget of active seconds; a lower --timeout lets more run at once"}
		}
		if left <= minTime {
			return short(limit.String()+" of work", max(left, 0).Round(time.Millisecond).String(), "longer")
		}
		if slowed == nil {
			want.Time = min(want.Time, left)
		}
	}
	return slowed
}
