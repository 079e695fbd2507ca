//go:build linux

package e2e

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/internal/dev/testenv"
)

func (r *request) pack() fake.Pack { return fake.PackOf(r.Prompt) }

func (r *request) holds(text string) bool {
	return r.Prompt == text || slices.ContainsFunc(r.pack(), func(values gjson.Result) bool { return values.Get("text").Str == text })
}

func labelOf(values gjson.Result) string { return `{"label":` + values.Get("text").Raw + "}" }

// echoEach is echo for packs too.
func echoEach(r *request) reply {
	if rows := r.pack(); rows != nil {
		return reply{Text: rows.Reply(labelOf), Usage: tokens(0, int64(min(10*len(rows), r.outputCap())))}
	}
	return echo(r)
}

// packSizes lists the rows of each call, from the largest. A plain call has 0.
func (u *user) packSizes(since int) (sizes []int) {
	for _, r := range u.provider.requests()[since:] {
		sizes = append(sizes, len(r.pack()))
	}
	slices.Sort(sizes)
	slices.Reverse(sizes)
	return sizes
}

func beginPacks(t *testing.T, rows int) *user {
	u := begin(t)
	u.table(rows)
	u.provider.answer(echoEach)
	return u
}

func TestPacksAreFullAcrossPartitionsAndAroundReusedRows(t *testing.T) {
	u := beginPacks(t, 60)
	u.write("small.yaml", "partition_size: 7\n")
	u.run(0, unnamed("--pilot", "15")...)
	batch := u.json(0, label("--pack", "10", "-f", "small.yaml")...)
	equal(u, "packs", u.packSizes(15), []int{10, 10, 10, 10, 5})
	batch.has(fields{"counts.reused": 15, "usage.model_calls": 5})
	items := u.items()
	u.allLabelled(items, 60)
	for _, part := range []string{"input_tokens", "output_tokens", "model_calls", "cost_usd"} {
		sum := 0.0
		for _, share := range items.Get("#.usage." + part).Array() {
			sum += share.Num
		}
		equal(u, "the rows' "+part, math.Round(1e9*sum), math.Round(1e9*batch.Get("usage."+part).Num))
	}
	u.run(0, "check")
}

func TestAPlainJobNeverTakesAnAnswerFromAPack(t *testing.T) {
	u := beginPacks(t, 6)
	u.json(0, unnamed("--pack", "3")...).has(fields{"usage.model_calls": 2})
	u.json(0, unnamed("--pack", "2")...).has(fields{"counts.reused": 6})
	u.json(0, unnamed()...).has(fields{"counts.reused": 0})
	u.run(0, unnamed("--pack", "1")...)
	u.sent(8)
}

func TestOnlyRowsWithoutOneValidAnswerAreAskedAgain(t *testing.T) {
	u := beginPacks(t, 10)
	u.provider.answer(func(r *request) reply {
		if r.pack() == nil {
			return echo(r)
		}
		text := r.pack().Reply(func(values gjson.Result) string {
			if spoilt, found := map[string]string{"t2": "", "t3": `{"label":[]}`}[values.Get("text").Str]; found {
				return spoilt
			}
			return labelOf(values)
		})
		return reply{Text: strings.Replace(text, "[", `[{"row":4,"answer":{"label":"another"}},`, 1)}
	})
	u.booksAgree(u.json(0, label("--pack", "10", "--max-retries", "0", "--fallback-profile", "strong")...))
	u.allLabelled(u.items(), 10)
	equal(u, "asked alone", slices.Sorted(slices.Values(u.provider.prompts()[1:])), []string{"t2", "t3", "t4"})
	attempts := u.json(0, "attempts", "b", "--row", "3")
	attempts.has(fields{"#.state": list{"failed", "succeeded"}, "1.model": "openai/small", "0.events.0.pack": fields{"rows": 10, "place": 3, "first_row": 1}})
	contains(u, attempts.Get("0.request.messages.0.text").Str, `{"row": 3, "values": {"text": "t3"}}`)
	u.run(0, "attempts", "b", "--row", "3").prints("pack of 10")
}

func TestOneBadRowOfAPackFailsAlone(t *testing.T) {
	for code, bad := range map[string]reply{
		"content_filtered": {Filtered: true},
		"refused":          {Refusal: "No."},
		"truncated":        {Text: `{"answers":[{"ro`, Truncated: true},
		"too_large":        rejection(400, "context_length_exceeded", "The maximum context length is exceeded."),
		"provider_error":   rejection(400, "odd", "Something of our own."),
	} {
		t.Run(code, func(t *testing.T) {
			u := beginPacks(t, 64)
			u.provider.answer(func(r *request) reply {
				if r.holds("t13") {
					return bad
				}
				return echoEach(r)
			})
			ended := u.run(1, label("--pack", "8", "--max-retries", "0", "--max-output-tokens", "1000", "--json")...)
			ended.json().has(fields{"counts.succeeded": 63})
			lacks(u, ended.stderr.String(), "mostly fail")
			u.items().has(fields{"12.error.code": code})
			atMost(u, "calls", len(u.provider.requests()), 30)
			u.run(0, "check")
		})
	}
}

func TestPacksShrinkToWhatTheModelCanDo(t *testing.T) {
	u := beginPacks(t, 400)
	u.provider.answer(func(r *request) reply {
		if len(r.pack()) > 6 {
			return reply{Text: "Too many."}
		}
		return echoEach(r)
	})
	u.run(0, label("--pack", "20")...).says("packs now hold 5 rows")
	u.allLabelled(u.items(), 400)
	atMost(u, "calls", len(u.provider.requests()), 115)
}

func TestPacksFitTheCap(t *testing.T) {
	u := beginPacks(t, 40)
	u.run(0, label("--pack", "20", "--max-output-tokens", "300")...).says("room for about 5 rows, not 20")
	u.items().has(fields{"#(attempts>1)#|#": 0})
}

func TestABudgetAndAPilotHoldForPacks(t *testing.T) {
	u := beginPacks(t, 1000)
	line := label("--pack", "25", "--system", strings.Repeat("A rule. ", 1000))
	forecast := u.json(0, append(line, "--pilot", "60")...).Get("forecast")
	equal(u, "the pilot's packs", u.packSizes(0), []int{25, 25, 10})
	u.json(3, append(line, "--budget", "0.05usd")...).has(fields{"pause_reason.code": "budget"})
	bill := u.provider.bill()
	atMost(u, "millionths of a dollar", bill.input+5*bill.output, 50_000)
	whole := u.json(0, append(line, "--budget", "1usd")...)
	u.booksAgree(whole)
	u.allLabelled(u.json(0, "items", "b", "--limit", "1000"), 1000)
	atMost(u, "the forecast's error", math.Abs(forecast.Get("cost_usd.expected").Num/whole.Get("usage.cost_usd").Num-1), 0.05)
}

func TestStepsArePackedEachOnItsOwn(t *testing.T) {
	u := beginPacks(t, 0)
	u.provider.answer(func(r *request) reply {
		return reply{Text: r.pack().Reply(func(values gjson.Result) string {
			if loud := values.Get("loud"); loud.Exists() {
				return `"about ` + loud.Str + `"`
			}
			return labelOf(values)
		})}
	})
	line := u.pipeline(40, `
pack: 20
steps:
  - {name: sort, prompt_template: '{text}', output_schema: label}
  - {name: shout, run: 'printf %s "$ROW_label" | tr t T', save_as: loud}
  - {name: tell, prompt_template: '{loud}', save_as: note, pack: 10}
`)
	u.lines(u.run(0, line...).stdout.String()).has(fields{"32.output": fields{"label": "t33", "loud": "T33", "note": "about T33"}})
	equal(u, "packs", u.packSizes(0), []int{20, 20, 10, 10, 10, 10})
	u.run(0, "check")
}

func TestPreflightSuggestsPacksOnlyWhereTheyHalveTheBill(t *testing.T) {
	u := beginPacks(t, 200)
	long := []string{"--dry-run", "--system", strings.Repeat("A rule. ", 1000)}
	u.json(0, label("--dry-run")...).has(fields{"pack": nil})
	uncached := append(slices.Clip(long), "-m", "strong")
	u.run(0, label(uncached...)...).prints("--pack 25 would save about")
	cached, dear := u.json(0, label(append(long, "--pack", "25")...)...).Get("pack.saving").Num, u.json(0, label(uncached...)...).Get("pack.saving").Num
	atMost(u, "the saving beside a cache", cached, dear-0.2)
	u.json(0, label(append(long, "--pack", "25")...)...).has(fields{"pack.suggested": false, "forecast.model_calls.expected": 8})
	u.run(2, label("--pack", "5", "--tool", "recall")...).says("pack", "no tools")
	u.run(2, label("--pack", "0")...).says("--pack", "from 1 to")
	u.json(0, label("--pack", "25", "-m", "demo")...).has(fields{"counts.succeeded": 200, "usage.model_calls": 8})
}

// The model knows nothing, and numbers its answers at random. What is shown is that the server takes the schema, and that no row is lost.
func TestPacksThroughLlamaCpp(t *testing.T) {
	u := beginPacks(t, 12)
	u.setenv("OPENAI_BASE_URL=" + testenv.Llama(t))
	u.json(0, label("--pack", "4", "--schema", "label: yes|no", "-m", "openai/tiny", "--max-output-tokens", "200")...).has(fields{"counts.succeeded": 12})
	first := u.json(0, "attempts", "b", "--row", "1").Get("0")
	equal(u, "the first call", first.Get("events.0.{state,pack.rows}").Raw, `{"state":"answered","rows":4}`)
	contains(u, gjson.Get(first.Get("raw_reply").Str, "choices.0.message.content").Str, `"answers"`)
	u.run(0, "check")
}

func twinTable(u *user, rows, prompts int) {
	table := "id,text\n"
	for row := range rows {
		table += fmt.Sprintf("r%d,t%d\n", row+1, row%prompts+1)
	}
	u.write("rows.csv", table)
}

func TestIdenticalPromptsAreAskedOnce(t *testing.T) {
	u := beginPacks(t, 0)
	twinTable(u, 300, 10)
	u.provider.spoil(reply{Text: "no"}, "t3")
	u.run(0, label("--dry-run")...).prints("290 rows with the prompt of another; --dedupe")
	u.json(0, label("--dry-run", "--dedupe")...).has(fields{"reuse.duplicate_rows": 290, "reuse.paid_rows": 10, "forecast.model_calls.expected": 10})
	u.json(1, label("--dedupe", "--max-retries", "1")...).has(fields{"counts.failed": 30, "counts.reused": 261, "usage.model_calls": 11})

	u.provider.answer(echo)
	u.json(0, label("--retry-failed")...).has(fields{"counts.succeeded": 300, "usage.model_calls": 12})
	u.json(0, "items", "b", "--limit", "300").has(fields{"292.output.label": "t3", "299.output.label": "t10"})

	twinTable(u, 400, 11)
	u.json(0, unnamed("--dedupe")...).has(fields{"usage.model_calls": 1})
	u.run(0, "check")
}

func TestTwinsAreAskedOnceAcrossAKillAndInPacks(t *testing.T) {
	u := beginPacks(t, 0)
	twinTable(u, 600, 60)
	line := label("--dedupe", "--pack", "10", "-c", "2")
	release := u.provider.holdAfter(2)
	run := u.start(line...)
	run.untilHeld(2)
	run.kill()
	release()
	u.json(0, line...).has(fields{"counts.succeeded": 600, "counts.reused": 540})
	// Rows that were in flight are taken up last, and may not fill a pack.
	asked := 0
	for _, rows := range u.packSizes(0) {
		asked += max(rows, 1)
	}
	equal(u, "rows asked, with the two packs that were lost", asked, 80)
	for _, item := range u.json(0, "items", "b", "--limit", "600").Array() {
		equal(u, "a label", item.Get("output.label").Str, item.Get("input.text").Str)
	}
	u.run(0, "check")
}

func TestAPackedPilotAsksItsRowsInPacks(t *testing.T) {
	u := beginPacks(t, 200)
	plain := u.json(0, unnamed("--pilot", "40")...).Get("batch_id").Str
	u.json(0, label("--pack", "10", "--pilot", "30", "--dry-run")...).has(fields{"reuse.reused_rows": 10, "reuse.paid_rows": 190})
	u.json(0, label("--pack", "10", "--dry-run")...).has(fields{"reuse.reused_rows": 40, "reuse.paid_rows": 160})
	pilot := u.json(0, label("--pack", "10", "--pilot", "40")...)
	pilot.has(fields{"counts.reused": 0, "usage.model_calls": 4, "forecast.model_calls.expected": 20})
	u.run(0, "compare", plain, "b")
	u.json(0, label("--pack", "10")...).has(fields{"usage.model_calls": 20})
}

func TestAPausedPackedPilotIsForecastToPayForItsRest(t *testing.T) {
	u := beginPacks(t, 200)
	u.run(0, unnamed("--pilot", "100")...)
	u.json(3, label("--pack", "10", "--pilot", "60", "-c", "1", "--budget", "2calls")...).has(fields{"forecast.model_calls.expected": 16})
	u.json(0, label("--pack", "10", "--pilot", "60", "--budget", "20calls")...).has(fields{"forecast.model_calls.expected": 16})
}

func TestPlainAnswersSayNothingOfPacks(t *testing.T) {
	u := beginPacks(t, 200)
	plain := u.json(0, unnamed("--pilot", "100")...).Get("batch_id").Str
	paused := u.json(3, label("--pack", "10", "-c", "1", "--budget", "5calls")...)
	if calls := paused.Get("forecast.model_calls.expected").Num; calls < 9 || calls > 12 {
		t.Errorf("100 rows in packs of 10 are forecast to take %v calls", calls)
	}
	u.run(2, "compare", plain, "b").says("nothing of what packs do", "--fresh")
}
