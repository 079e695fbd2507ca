//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// unnamed is the line of label without its id, so that other data makes another batch.
func unnamed(more ...string) []string { return label(append(more, "--batch-id=")...) }

func TestOnlyEditedRowsArePaidFor(t *testing.T) {
	u := begin(t)
	u.table(100)
	u.provider.spoil(reply{Text: "no"}, "t9")
	u.run(1, unnamed("--max-retries", "0")...)
	u.provider.answer(echo)
	u.write("rows.csv", strings.NewReplacer("r5,t5\n", "r5,edited\n", "r6,t6\n", "renamed,t6\n").Replace(u.read("rows.csv")))
	u.json(0, unnamed("--dry-run")...).has(fields{"reuse": fields{"reused_rows": 98, "partly_reused_rows": 0, "paid_rows": 2, "duplicate_rows": 0}, "forecast.model_calls.low": 2})
	second := u.run(0, unnamed("--max-output-tokens", "50", "--budget", "2calls", "--json")...).says("98").json()
	second.has(fields{"counts.reused": 98, "usage.model_calls": 2})
	equal(u, "paid for", slices.Sorted(slices.Values(u.provider.prompts()[100:])), []string{"edited", "t9"})
	u.json(0, "items", second.Get("batch_id").Str).has(fields{"5.output.label": "t6", "5.usage.cost_usd": 0, "4.output.label": "edited"})
	u.run(0, "check")
}

func TestRowsThatWouldFailAgainAreNeitherSentNorForecast(t *testing.T) {
	u := begin(t)
	u.table(10)
	u.provider.spoil(reply{Text: "no"}, "t7", "t8", "t9")
	u.run(1, unnamed("--max-retries", "0")...)
	u.table(30)
	u.write("rows.csv", strings.Replace(u.read("rows.csv"), "r7,t7\n", "r7,mended\n", 1))
	again := func(more ...string) []string { return unnamed(append(more, "--max-retries", "0")...) }
	u.json(0, again("--dry-run", "--retry-failed")...).has(fields{"reuse.paid_rows": 23})
	u.json(0, again("--dry-run")...).has(fields{"reuse.reused_rows": 7, "reuse.paid_rows": 21, "forecast.model_calls.expected": 21})
	for _, budget := range []string{"1calls", "12calls"} {
		u.json(3, again("-c", "1", "--budget", budget)...).has(fields{"forecast.model_calls.expected": 21})
	}
	u.json(0, again("--dry-run", "--retry-failed")...).has(fields{"reuse.paid_rows": 11, "forecast.model_calls.expected": 23})
	u.json(1, again("--budget", "21calls")...).has(fields{"counts.failed": 2, "usage.model_calls": 21})
	u.table(31)
	u.run(0, again("--dry-run")...).prints("2 rows failed in batch", "--retry-failed")
}

func TestNothingIsReusedForAnotherRequest(t *testing.T) {
	u := begin(t)
	elsewhere := newProvider(t)
	u.configure(fmt.Sprintf("  moved: {provider: openai, model: small, base_url: %q}\n", elsewhere.url))
	u.table(1)
	u.write("warm.yaml", "params: {temperature: 1}\n")
	u.run(0, unnamed()...)
	for _, flags := range []string{"-m strong", "-m moved", "--system Brief", "--schema label?", "-f warm.yaml", "--tool recall", "--fresh"} {
		u.provider.spoil(object(fields{"label": "x"}))
		u.json(0, unnamed(strings.Fields(flags)...)...).has(fields{"counts.reused": 0, "usage.model_calls": 1})
	}
}

func TestIdenticalRowsEachGetTheirOwnAnswer(t *testing.T) {
	u := begin(t)
	u.write("rows.csv", "text\nsame\nsame\nsame\n")
	u.provider.answer(func(r *request) reply { return object(fields{"label": fmt.Sprint(r.nth)}) })
	u.lines(u.run(0, unnamed("-c", "1")...).stdout.String()).has(fields{"#.output.label": list{"1", "2", "3"}})
	u.write("rows.csv", "text\nsame\nsame\nsame\nsame\n")
	u.lines(u.run(0, unnamed("-c", "1")...).stdout.String()).has(fields{"#.output.label": list{"1", "2", "3", "4"}})
}

func TestFreshMakesANewBatchOrResumesAnUnfinishedOne(t *testing.T) {
	u := begin(t)
	u.table(4)
	id := func(status int, more ...string) string {
		return u.json(status, unnamed(more...)...).Get("batch_id").Str
	}
	first, second := id(0), id(3, "--fresh", "--budget", "2calls")
	equal(u, "whether it is the first batch", second == first, false)
	equal(u, "the batch resumed", id(0, "--fresh", "--budget", "4calls"), second)
	equal(u, "the batch of a plain run", id(0), second)
	u.sent(8)
}

func TestEditingALaterStepReusesTheEarlierOnes(t *testing.T) {
	u := begin(t)
	for _, verb := range []string{"Polish", "Shorten"} {
		line := u.pipeline(3, "steps:\n  - {name: draft, prompt_template: '{text}', save_as: draft}\n  - {name: finish, prompt_template: '"+verb+" {draft}', save_as: final}\n")
		u.run(0, append(line, "--batch-id", verb)...)
	}
	u.sent(6 + 3)
	u.run(0, "rewind", "Shorten", "--to", "draft")
	u.run(0, "resume", "Shorten", "--wait")
	u.sent(6 + 3 + 6)
}

func TestAPilotSamplesAllLengthsForecastsAndCounts(t *testing.T) {
	u := begin(t)
	rows := "text\n"
	for row := 1; row <= 200; row++ {
		rows += strings.Repeat("word ", row) + "end\n"
	}
	u.write("rows.csv", rows)
	u.provider.answer(func(r *request) reply {
		answer := echo(r)
		answer.Usage.OutputTokens = int64(20 + len(r.Prompt)%7*10)
		return answer
	})
	pilot := u.json(0, label("--pilot", "20")...)
	pilot.has(fields{"state": "paused", "pause_reason.code": "pilot", "counts.succeeded": 20})
	sample := slices.Sorted(slices.Values(u.provider.prompts()))
	atMost(u, "the shortest prompt", len(sample[0]), 5*25)
	atMost(u, "what the longest lacks", 5*200-len(sample[19]), 5*25)
	u.run(0, label("--pilot", "20")...) // Typed again, it has nothing to add.
	u.sent(20)

	ended := u.json(0, label()...)
	u.sent(200)
	for _, unit := range []string{"tokens", "model_calls", "cost_usd"} {
		atMost(u, "the low forecast of "+unit, pilot.Get("forecast."+unit+".low").Num, ended.Get("usage."+unit).Num)
		atMost(u, "the true "+unit, ended.Get("usage."+unit).Num, pilot.Get("forecast."+unit+".high").Num)
	}
	pilot.holds("forecast.seconds.low", "forecast.seconds.expected", "forecast.seconds.high", "forecast.failures.high", "forecast.ceiling.cost_usd")

	u.run(0, label("--pilot", "20", "-m", "strong", "--batch-id", "other")...)
	equal(u, "another model's sample", slices.Sorted(slices.Values(u.provider.prompts()[200:])), sample)
}

func TestAPilotLargerThanItsTableFinishesIt(t *testing.T) {
	u := begin(t)
	u.table(3)
	u.json(0, label("--pilot", "60")...).has(fields{"state": "completed"})
}

func TestAPilotWithFailuresExits0AndItsAdviceRunsTheRest(t *testing.T) {
	u := begin(t)
	u.table(12)
	u.provider.answer(func(r *request) reply {
		if r.number == 1 {
			return reply{Filtered: true}
		}
		return echo(r)
	})
	pilot := u.run(0, label("--pilot", "4", "-o", "out.jsonl")...).says("Forecast", "Ceiling", "content_filtered")
	pilot.follow("run", 1)
	u.lines(u.read("out.jsonl")).has(fields{`#(state=="succeeded")#|#`: 11})
	u.sent(12)
}

func TestFreshDoesNotPassOffAnOldBatchAsNew(t *testing.T) {
	u := begin(t)
	u.table(1)
	u.run(0, label()...)
	u.run(2, label("--fresh")...).says("--batch-id")
}

func TestTheForecastIsMeasuredAsTheRunGoesOn(t *testing.T) {
	u := begin(t)
	u.table(100)
	u.provider.spoil(reply{Text: `{"label":"x"}`, Usage: tokens(90, 910)})
	u.provider.holdAfter(30)
	u.start(label("-c", "1")...).untilHeld(1)
	u.show().has(fields{"forecast.basis": "measured", "forecast.tokens.expected": 100_000})
}

func TestReusedAnswersOutliveTheBatchThatPaid(t *testing.T) {
	u := begin(t)
	u.table(3)
	u.run(0, label("--batch-id", "paid")...)
	u.run(0, label("--batch-id", "reused")...)
	u.run(0, "delete", "paid", "--yes")
	u.table(4)
	u.json(0, label()...).has(fields{"counts.reused": 3})
	u.sent(4)
}

func TestALaterBatchHidesNoAnswerFromOneThatWaits(t *testing.T) {
	u := begin(t)
	u.table(3)
	u.run(0, label("--batch-id", "first")...)
	u.create(3, "")
	u.run(0, label("--batch-id", "fresh", "--fresh")...)
	u.run(0, label("--batch-id", "last")...)
	u.json(0, "start", "b", "--wait").has(fields{"counts.reused": 3})
	u.sent(6)
}

func TestStepsThatAskTheSameKeepTheirOwnAnswers(t *testing.T) {
	u := begin(t)
	u.provider.answer(func(r *request) reply { return reply{Text: fmt.Sprint("<", r.nth, ">")} })
	line := u.pipeline(1, `steps:
  - {name: one, prompt_template: 'Vote {text}', save_as: a}
  - {name: two, prompt_template: 'Vote {text}', save_as: b}
  - {name: judge, prompt_template: 'Judge {a} {b}', save_as: c}
`)
	u.run(0, append(line, "--batch-id", "first")...)
	u.lines(u.run(0, line...).stdout.String()).has(fields{"0.output": fields{"a": "<1>", "b": "<2>", "c": "<1>"}})
	u.sent(3)

	u.json(0, "rewind", "b", "--to", "judge").has(fields{"counts.reused": 0})
	u.run(0, "resume", "b", "--wait", "--fallback-profile", "strong")
	equal(u, "the prompt after a rewind", u.provider.last().Prompt, `Judge "<1>" "<2>"`)
	u.items().has(fields{"0.model": "openai/large"})
	u.show().has(fields{"counts.reused": 0, "counts.partly_reused": 1})
	u.json(0, "rewind", "b", "--to", "one").has(fields{"counts.partly_reused": 0})
	u.run(0, "check")
}

func TestPruneKeepsTheBatchThatAJobLastUsed(t *testing.T) {
	u := begin(t)
	for _, rows := range []int{4, 1, 4} {
		u.table(rows)
		u.run(0, unnamed()...)
	}
	u.run(0, "prune", "--keep", "1", "--yes")
	u.json(0, "list").has(fields{"#.counts.total": list{4}})
	u.run(0, unnamed()...)
	u.sent(4)
}
