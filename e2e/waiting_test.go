package e2e

import (
	"strings"
	"sync/atomic"
	"testing"
)

func TestAnOutageIsShownInTheProvidersWords(t *testing.T) {
	u := begin(t)
	u.table(20)
	var over atomic.Bool
	u.provider.answer(func(r *request) reply {
		if r.number > 5 && !over.Load() {
			return rejection(529, "overloaded", "We are swamped.")
		}
		return echo(r)
	})
	run := u.start(label()...)
	run.untilSays("We are swamped.")
	u.until("show says why", func() bool {
		return strings.Contains(u.run(0, "show", "b").stdout.String(), "HTTP 529: We are swamped.")
	})
	over.Store(true)
	run.wait(0)
	u.json(0, "show", "b").has(fields{"delay": "", "counts.succeeded": 20})
}

func TestAPriceCanBeGivenOnTheCommandLine(t *testing.T) {
	u := begin(t)
	u.table(3)
	u.provider.answer(func(r *request) reply {
		answer := echo(r)
		answer.Usage.InputTokens, answer.Usage.OutputTokens = 100, 10
		return answer
	})
	u.run(2, label("--price", "2.5")...).says("2.5,15")
	u.json(3, label("--price", "10,100", "--budget", "1usd", "--budget", "2calls")...).has(fields{"usage.cost_usd": 0.004})
	u.json(0, "resume", "b", "--wait", "--budget", "3calls").has(fields{"usage.cost_usd": 0.006})
}
