//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/fake"
)

var topicWords = []string{"refund", "crash", "login"}

// topicOf is the model's label, which in one row of a hundred does not follow from the words.
func topicOf(text string) string {
	if strings.HasSuffix(text, "77") {
		return "other"
	}
	return strings.Fields(text)[1]
}

func (u *user) topics(rows int) {
	var table strings.Builder
	table.WriteString("id,text\n")
	for row := range rows {
		fmt.Fprintf(&table, "r%d,about %s %d\n", row, topicWords[row%3], row)
	}
	u.write("rows.csv", table.String())
}

// plainTopics has no row whose label does not follow from its words. One such in a random draw costs more rounds.
func (u *user) plainTopics(rows int) {
	u.topics(rows)
	u.write("rows.csv", strings.ReplaceAll(u.read("rows.csv"), "77\n", "77.\n"))
}

func answerTopics(r *request) reply {
	if rows := r.pack(); rows != nil {
		return reply{Text: rows.Reply(func(values gjson.Result) string { return `{"label":"` + topicOf(values.Get("text").Str) + `"}` })}
	}
	if !strings.HasPrefix(r.Prompt, "about") {
		return object(fields{"label": "other"})
	}
	return object(fields{"label": topicOf(r.Prompt)})
}

func beginTopics(t *testing.T, rows int) *user {
	u := begin(t)
	u.topics(rows)
	u.provider.answer(answerTopics)
	return u
}

func beginPlainTopics(t *testing.T, rows int) *user {
	u := beginTopics(t, rows)
	u.plainTopics(rows)
	return u
}

func agreeing(more ...string) []string {
	return append([]string{"run", "rows.csv", "-p", "%{text}", "--schema", "label: refund|crash|login|other", "--agree", "95%", "-o", "out.jsonl"}, more...)
}

// certified checks the export against the certificate, and returns the number of cheap answers.
func (u *user) certified(batch document, guesser string) (cheap int) {
	u.Helper()
	items, wrong := u.lines(u.read("out.jsonl")).Array(), 0
	for _, item := range items {
		right := item.Get("output.label").Str == topicOf(item.Get("input.text").Str)
		if item.Get("model").Str == guesser {
			cheap++
			equal(u, "whether a guess has a confidence", item.Get("confidence.label").Num > 0, true)
		} else if !right {
			u.Errorf("a guess is passed off as the model's: %s", item.Raw)
		}
		if !right {
			wrong++
		}
	}
	batch.has(fields{"agreement.certified": true, "agreement.cheap_rows": cheap, "agreement.target": 0.95, "agreement.risk": 0.05})
	if 20*wrong > len(items) || 2*cheap < len(items) {
		u.Errorf("%d of %d answers are cheap, and %d wrong: %s", cheap, len(items), wrong, batch.Get("agreement|@ugly").Raw)
	}
	u.run(0, "check")
	return cheap
}

func TestAgreeAsksAboutFewRowsAndNeverPassesAGuessOn(t *testing.T) {
	u := beginTopics(t, 6000) // In a smaller table, an unlucky audit can take half of the rows.
	u.run(0, agreeing("--batch-id", "b")...).says("on this machine", "At least 95%", "Saved about $", "not truth")
	cheap := u.certified(u.show(), "local")
	u.sent(6000 - cheap)
	u.run(0, "report", "b").prints("refund")

	u.json(0, "run", "rows.csv", "-p", "%{text}", "--schema", "label: refund|crash|login|other", "--dry-run").has(fields{"reuse.paid_rows": cheap})
	u.run(0, agreeing("--agree", "99.97%")...)
	u.sent(6000)
}

func TestAgreeOutlivesAKillAndABudget(t *testing.T) {
	u := beginPlainTopics(t, 2000)
	release := u.provider.holdAfter(100)
	run := u.start(agreeing("-c", "4")...)
	run.untilHeld(4)
	run.kill()
	release()
	u.run(3, agreeing("--budget", "130calls")...)
	equal(u, "whether a guess was exported uncertified", strings.Contains(u.read("out.jsonl"), `"local"`), false)
	cheap := u.certified(u.json(0, agreeing("--budget", "2000calls")...), "local")
	u.sent(2000 - cheap + 4)
}

func TestAgreeWithPacksTwinsAndAPilot(t *testing.T) {
	u := beginPlainTopics(t, 2000)
	u.run(0, agreeing("--pack", "10", "--dedupe", "--pilot", "20")...)
	cheap := u.certified(u.json(0, agreeing("--pack", "10", "--dedupe")...), "local")
	if calls := len(u.provider.requests()); calls > (2000-cheap)/5 {
		t.Errorf("%d rows took %d calls", 2000-cheap, calls)
	}
}

func TestAnEditedTableTrainsOnWhatWasPaidFor(t *testing.T) {
	u := beginPlainTopics(t, 6000)
	first := u.json(0, agreeing()...).Get("usage.model_calls").Int()
	u.plainTopics(6010)
	again := u.json(0, agreeing()...)
	u.certified(again, "local")
	again.has(fields{"counts.reused": first})
	if calls := again.Get("usage.model_calls").Int(); calls > again.Get("agreement.audited").Int()+first/2 {
		t.Errorf("the first run took %d calls, and the second %d", first, calls)
	}
	prompts := u.provider.prompts()
	equal(u, "rows that were asked about twice", len(prompts)-len(slices.Compact(slices.Sorted(slices.Values(prompts)))), 0)
}

func TestEmbeddingsAreFetchedManyAtATimeAndKept(t *testing.T) {
	u := beginPlainTopics(t, 3000)
	var calls atomic.Int64
	origin := fake.Chat(t, func(r fake.Request) reply {
		calls.Add(1)
		var data []fields
		for i, text := range r.Get("input").Array() {
			data = append(data, fields{"index": i, "embedding": []int{len(strings.Fields(text.Str)[1]), int(text.Str[6]) - 105, 1}})
		}
		return reply{Body: object(fields{"data": data, "usage": fields{"prompt_tokens": 4 * len(data)}}).Text}
	}, "POST /v1/embeddings")
	u.configure("  vectors: {provider: openai, model: e, base_url: " + origin + "/v1, price: {input: 0.1, output: 0}}\n")
	u.certified(u.json(0, agreeing("--embed", "vectors", "--budget", "1usd")...), "local")
	equal(u, "calls for embeddings", calls.Load(), 32)
	u.run(0, agreeing("--embed", "vectors", "--agree", "96%")...)
	equal(u, "calls for embeddings after a second batch", calls.Load(), 32)
}

func TestACheaperModelGuessesUnderTheSameAudit(t *testing.T) {
	u := beginTopics(t, 1500)
	u.provider.answer(func(r *request) reply {
		if r.Get("model").Str == "large" {
			return reply{Text: answerTopics(r).Text, Usage: tokens(50, 10)}
		}
		if strings.HasSuffix(r.Prompt, "3") {
			return scored(`{"label":"`, "other", 0.3, `"}`)
		}
		return scored(`{"label":"`, strings.Fields(r.Prompt)[1], 0.99, `"}`)
	})
	batch := u.json(0, agreeing("-m", "strong", "--first", "fake")...)
	u.certified(batch, "openai/small")
	equal(u, "whether dollars were saved", batch.Get("agreement.saved_usd").Num > 0, true)
}

func TestAgreeRefusesWhatItCannotCompare(t *testing.T) {
	u := beginTopics(t, 50)
	u.run(2, agreeing("--schema", "label: a|b, reason")...).says(`"reason" is neither`)
	u.run(2, agreeing("--tool", "read_file", "--workspace", ".")...).says("without tools")
	u.run(2, agreeing("--agree", "120%")...)
	u.sent(0)
	u.run(0, agreeing()...).says("too small")
	u.sent(50)
}
