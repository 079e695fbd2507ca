//go:build linux

package e2e

import "testing"

// inTier answers in the tier that was asked for, for a thousandth of a dollar at the standard price.
func inTier(r *request) reply {
	choice := fields{"message": fields{"role": "assistant", "content": object(fields{"label": r.Prompt}).Text}, "finish_reason": "stop"}
	return reply{Body: object(fields{"choices": []fields{choice}, "service_tier": r.Get("service_tier").Str, "usage": fields{"prompt_tokens": 500, "completion_tokens": 100}}).Text}
}

var tierIsFull = rejection(429, "resource_unavailable", "Resource Unavailable")

func TestFlexIsHalfPriceAndItsRefusalsAreWaitedOut(t *testing.T) {
	u := begin(t)
	u.table(10)
	u.provider.answer(func(r *request) reply {
		if r.nth <= 2 {
			return tierIsFull
		}
		return inTier(r)
	})
	live := u.json(0, label("--dry-run")...).Get("forecast.cost_usd.expected").Num
	if flex := u.json(0, label("--dry-run", "--delivery", "flex")...).Get("forecast.cost_usd.expected").Num; flex < 0.49*live || flex > 0.51*live {
		t.Errorf("the forecast is $%g, and $%g live", flex, live)
	}
	u.json(0, label("--delivery", "flex")...).has(fields{"usage.cost_usd": 0.005, "counts.succeeded": 10})
	u.run(0, "check")
}

func TestAReplyOutsideTheFlexTierIsBookedInFull(t *testing.T) {
	u := begin(t)
	u.table(2)
	u.run(0, label("--delivery", "flex")...).says("booked at the full price")
	u.booksAgree(u.show())
}

func TestADeadlineLeavesAFlexTierThatStaysFull(t *testing.T) {
	u := begin(t)
	u.table(3)
	u.provider.answer(func(r *request) reply {
		if r.Get("service_tier").Exists() {
			return tierIsFull
		}
		return inTier(r)
	})
	u.run(0, label("--delivery", "flex", "--deadline", "17s")...).says("leaving the flex tier")
	u.show().has(fields{"usage.cost_usd": 0.003})
	equal(u, "the first call's tier", u.provider.requests()[0].Get("service_tier").Str, "flex")
}
