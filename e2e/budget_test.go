//go:build linux

package e2e

import (
	"testing"
)

// fullLength uses all of the output cap.
func fullLength(r *request) reply {
	answer := echo(r)
	answer.Usage.OutputTokens = int64(r.outputCap())
	return answer
}

func (b bill) microdollars() int { return b.input + 5*b.output }

func TestABudgetHoldsAndTheAdvisedOneFinishes(t *testing.T) {
	t.Parallel()
	for budget, c := range map[string]struct {
		spent func(bill) int
		limit int
	}{
		"37calls":    {func(b bill) int { return b.calls }, 37},
		"9000tokens": {func(b bill) int { return b.input + b.output }, 9000},
		"0.03usd":    {bill.microdollars, 30000},
	} {
		t.Run(budget, func(t *testing.T) {
			u := begin(t)
			u.table(200)
			u.provider.answer(fullLength)
			line := label("--budget", budget, "--max-output-tokens", "100", "-c", "64", "--json")
			paused := u.run(3, line...).says("warning")
			paused.json().has(fields{"pause_reason.code": "budget", "counts.failed": 0, "counts.running": 0})
			u.booksAgree(paused.json())
			spent := c.spent(u.provider.bill())
			atMost(u, "spent", spent, c.limit)
			atMost(u, "left unspent", c.limit-spent, c.limit/5)

			u.run(3, line...)
			u.run(3, label()...) // The budget lasts until it is changed.
			equal(u, "spent after typing it again", c.spent(u.provider.bill()), spent)
			ended := paused.follow("--budget", 0).json()
			ended.has(fields{"counts.succeeded": 200, "usage.cost_usd": float64(u.provider.bill().microdollars()) / 1e6})
			u.sent(200)
		})
	}
}

func TestABudgetTooSmallForOneCallSendsNothing(t *testing.T) {
	u := begin(t)
	u.table(3)
	for _, budget := range []string{"1000tokens", "0calls"} {
		u.json(3, label("--budget", budget)...).has(fields{"pause_reason.code": "budget"})
	}
	u.sent(0)
}

func TestWorkingTimeHasABudgetToo(t *testing.T) {
	u := begin(t)
	paused := u.json(3, u.pipeline(50, "concurrency: 1\nglobal_budget: {active_seconds: 0.5}\nsteps: [{name: nap, run: sleep 0.2}]\n")...)
	atMost(u, "the budget, within what was spent", 0.5, paused.Get("usage.active_seconds").Num)
	paused.has(fields{"pause_reason.code": "budget", "counts.failed": 0})
	atMost(u, "items done", paused.Get("counts.succeeded").Int(), 5) // Commands reserve nothing, so those begun may run over.
}

func TestACrashCostsAtMostAQuarterOfABudget(t *testing.T) {
	u := begin(t)
	u.table(100)
	release := u.provider.holdAfter(0)
	line := label("--budget", "40calls", "-c", "64")
	run := u.start(line...)
	run.untilHeld(10)
	run.untilSays("only a part of the batch's budget")
	run.kill()
	u.sent(10)
	release()
	u.json(3, line...).has(fields{"unconfirmed_usage.model_calls": 10, "usage.model_calls": 30})
	u.sent(40)
}

func TestUsageIsRecordedAsBilled(t *testing.T) {
	u := begin(t)
	u.table(3)
	u.provider.answer(func(r *request) reply {
		answer := echo(r)
		switch r.Prompt {
		case "t1":
			answer.Usage.InputTokens, answer.Usage.CacheReadTokens, answer.Usage.OutputTokens = 1000, 800, 10
		case "t2":
			answer.Usage.InputTokens, answer.Usage.OutputTokens = 50_000, 9000 // Far past its reservation.
		default:
			answer.NoUsage = true
		}
		return answer
	})
	ended := u.json(0, label("--max-output-tokens", "100")...)
	ended.has(fields{"usage.input_tokens": 51_000, "usage.cache_read_tokens": 800, "usage.output_tokens": 9010,
		"usage.cost_usd": (200 + 80 + 50 + 50_000 + 45_000) / 1e6, "unconfirmed_usage.model_calls": 1})
	atMost(u, "the cap, within what is unconfirmed", 100, ended.Get("unconfirmed_usage.tokens").Int())
	u.json(0, "report", "b").has(fields{"cache_share": 800.0 / 51_000, "cache_saving_usd": 720 / 1e6})
}

func TestAnUnknownCostIsNull(t *testing.T) {
	u := begin(t)
	u.table(1)
	u.json(0, label("-m", "openai/unlisted", "--dry-run")...).has(fields{"forecast.cost_usd": nil})
	run := u.run(0, label("-m", "openai/unlisted")...)
	lacks(u, run.stderr.String(), "$0")
	u.lines(run.stdout.String()).has(fields{"0.usage.cost_usd": nil})
	u.json(0, "report", "b").has(fields{"usage.cost_usd": nil, "project_usage.cost_usd": nil})
}

func TestAnItemsBudgetLowersItsCapAndRetryRenewsIt(t *testing.T) {
	u := begin(t)
	u.create(2, "max_retries: 5\nitem_budget: {tokens: 1000, model_calls: 2}\n")
	u.provider.spoil(reply{Text: "no"}, "t2")
	u.run(1, "start", "b", "--wait")
	atMost(u, "the output cap", u.provider.last().outputCap(), 1000)
	u.items().has(fields{"0.state": "succeeded", "1.error.code": "item_budget", "1.usage.model_calls": 2})
	u.run(1, "run", "-f", "job.yaml", "--retry-failed")
	u.items().has(fields{"1.error.code": "item_budget", "1.usage.model_calls": 4})
}

func TestTheProjectsBudgetSurvivesDeleteAndRestore(t *testing.T) {
	u := begin(t)
	u.configure("project_budget: {model_calls: 10}\n")
	u.create(4, "")
	u.run(0, "backup", "unspent.db")
	u.run(0, "start", "b", "--wait")
	u.run(0, "delete", "b", "--yes")
	u.run(0, label("-m", "strong")...)
	u.run(0, "restore", "unspent.db")
	u.run(3, "start", "b", "--wait", "--json").says("project_budget").json().has(fields{"pause_reason.code": "budget", "counts.succeeded": 2})
	u.json(0, "report", "b").has(fields{"usage.model_calls": 2, "project_usage.model_calls": 10})
	u.sent(10)
}

func TestPreflightSaysWhetherTheForecastFits(t *testing.T) {
	u := begin(t)
	u.table(10)
	for budgets, fit := range map[string]fields{
		"item_budget: {tokens: 2000}\nglobal_budget: {tokens: 20000}": {"item": true, "global": true},
		"item_budget: {tokens: 400}\nglobal_budget: {tokens: 20000}":  {"item": false, "global": true},
		"item_budget: {tokens: 2000}\nglobal_budget: {tokens: 4000}":  {"item": true, "global": false},
	} {
		u.write("job.yaml", labelJob+"item_forecast: {tokens: 500, model_calls: 1}\n"+budgets)
		u.json(0, "dry-run", "job.yaml").has(fields{"budget_fit": fit, "forecast.tokens.expected": 5000, "forecast.model_calls.expected": 10})
	}
}
