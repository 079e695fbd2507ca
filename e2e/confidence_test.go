//go:build linux

package e2e

import (
	"math"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/testenv"
)

// scored is a reply made of tokens. A number gives the probability of the token before it; the others are certain.
func scored(parts ...any) reply {
	var text string
	var list []fields
	for _, part := range parts {
		if token, ok := part.(string); ok {
			text, list = text+token, append(list, fields{"token": token, "logprob": 0})
		} else {
			list[len(list)-1]["logprob"] = math.Log(part.(float64))
		}
	}
	choice := fields{"message": fields{"role": "assistant", "content": text}, "finish_reason": "stop", "logprobs": fields{"content": list}}
	return reply{Body: object(fields{"choices": []fields{choice}, "usage": fields{"prompt_tokens": 50, "completion_tokens": 10}}).Text}
}

func choose(more ...string) []string {
	return append([]string{"run", "rows.csv", "-p", "%{text}", "--schema", "label: top_up|top_up_failed|other, urgent: bool"}, more...)
}

func TestConfidenceIsTheProbabilityOfAValuesOwnTokens(t *testing.T) {
	u := begin(t)
	u.table(2)
	u.provider.answer(func(r *request) reply {
		switch {
		case !r.Get("logprobs").Bool():
			return object(fields{"label": "other", "urgent": false})
		case r.Prompt == "t1":
			return scored("<think>{label}</think>", 0.1, `{"label`, `": "`, 0.5, "top", 0.9, "_up", `",`, 0.5, ` "urgent":`, " true", 0.7, "}")
		}
		return scored(`{"label":"`, "other", 0.8, `",`, 0.5, `"urgent":`, "false", "}")
	})
	u.run(0, choose("-o", "plain.jsonl")...)
	equal(u, "whether a confidence was invented", strings.Contains(u.read("plain.jsonl"), "confidence"), false)

	u.run(0, choose("--confidence", "-o", "out.csv", "--columns", "id,confidence_*")...)
	equal(u, "the export", u.csv("out.csv"), [][]string{{"id", "confidence_label", "confidence_urgent"}, {"r1", "0.45", "0.7"}, {"r2", "0.8", "1"}})
	u.table(3)
	u.run(0, choose("--confidence", "-o", "more.jsonl")...)
	u.lines(u.read("more.jsonl")).has(fields{"0.confidence.label": 0.45, "2.confidence.label": 0.8})
	u.sent(5)
}

func TestEachRowOfAPackHasItsOwnConfidence(t *testing.T) {
	u := begin(t)
	u.table(2)
	u.provider.spoil(scored(`{"answers":[{"row":2,"answer":{"label":"`, "other", 0.3, `","urgent":true}},{"row":1,"answer":{"label":"`, "other", 0.6, `","urgent":true}}]}`))
	u.lines(u.run(0, choose("--confidence", "--pack", "2", "-c", "1")...).stdout.String()).has(fields{"0.confidence.label": 0.6, "1.confidence.label": 0.3})
}

func TestAServerThatRefusesLogProbabilitiesStillAnswers(t *testing.T) {
	u := begin(t)
	u.table(3)
	u.provider.answer(func(r *request) reply {
		if r.Get("logprobs").Exists() {
			return rejection(400, "unsupported_parameter", "logprobs are not supported with reasoning models")
		}
		return object(fields{"label": "other", "urgent": false})
	})
	u.run(0, choose("--confidence", "-o", "out.jsonl")...).says("gives no log-probabilities")
	equal(u, "whether a confidence was invented", strings.Contains(u.read("out.jsonl"), "confidence"), false)
	billed := u.provider.bill().calls
	u.table(4)
	u.run(0, choose("--confidence")...)
	equal(u, "calls for one more row", u.provider.bill().calls-billed, 1)
}

func TestVotesStopOnceTheMajorityIsSettledAndOutliveAPause(t *testing.T) {
	u := begin(t)
	u.table(3)
	votes := map[string]string{"t1": "aaaaa", "t2": "abbab", "t3": "a?aba"}
	u.provider.answer(func(r *request) reply {
		if r.Turns > 1 && r.nth != 3 {
			t.Errorf("vote %d of %s saw another", r.nth, r.Prompt)
		}
		return object(fields{"label": votes[r.Prompt][r.nth-1 : r.nth], "why": r.nth})
	})
	line := label("--schema", "label: a|b, why: int", "--votes", "5", "-c", "1")
	u.run(3, append(line, "--budget", "5calls")...)
	u.json(0, append(line, "--budget", "100calls")...).has(fields{"usage.model_calls": 13})
	equal(u, "the answers", u.items().Get("#.[output.label,output.why,confidence.label]|@ugly").Raw, `[["a",1,1],["b",2,0.6],["a",1,0.75]]`)
	u.run(0, "check")
	u.run(0, "attempts", "b", "--row", "2")

	again := u.json(0, append(line, "--batch-id", "again")...)
	again.has(fields{"counts.reused": 3})
	u.json(0, "items", "again").has(fields{"1.confidence.label": 0.6})
	u.json(0, label("--schema", "label: a|b, why: int", "--batch-id", "one", "--dry-run")...).has(fields{"reuse.paid_rows": 3})
}

func TestAStepsConditionReadsTheConfidence(t *testing.T) {
	u := begin(t)
	u.table(2)
	u.provider.answer(func(r *request) reply {
		if r.Get("model").Str == "large" {
			return object(fields{"label": "b"})
		}
		return scored(`{"label":"`, "a", map[string]float64{"t1": 0.95, "t2": 0.4}[r.Prompt], `"}`)
	})
	u.write("job.yaml", `batch_id: b
dataset: rows.csv
steps:
  - {name: cheap, prompt_template: '%{text}', output_schema: 'label: a|b', confidence: true}
  - {name: dear, prompt_template: '%{text}', output_schema: 'label: a|b', model: strong, when: 'confidence.label < 0.9'}
`)
	u.run(0, "run", "-f", "job.yaml")
	equal(u, "the answers", u.items().Get("#.[output.label,confidence.label]|@ugly").Raw, `[["a",0.95],["b"]]`)
}

func TestAConfidenceThatCannotBeHadIsRefused(t *testing.T) {
	u := begin(t)
	u.table(2)
	u.run(2, label("--confidence")...).says("a choice or a boolean")
	u.run(2, label("--votes", "3")...).says("a choice or a boolean")
	u.run(2, choose("--votes", "3", "--pack", "5")...).says("pack")
	u.run(2, choose("--votes", "3", "--confidence")...).says("keep one")
	u.sent(0)
}

func TestLogProbabilitiesThroughLlamaCpp(t *testing.T) {
	u := begin(t)
	u.table(4)
	u.setenv("OPENAI_BASE_URL=" + testenv.Llama(t))
	for _, pack := range []string{"1", "2"} {
		items := u.lines(u.run(0, label("--schema", "label: yes|no", "-m", "openai/tiny", "--confidence", "--pack", pack, "--batch-id", pack, "--fresh", "--max-output-tokens", "300")...).stdout.String())
		for _, item := range items.Array() {
			if sure := item.Get("confidence.label"); sure.Type != gjson.Number || sure.Num <= 0 || sure.Num >= 1 {
				t.Errorf("in packs of %s, a model that knows nothing has the confidence %q", pack, sure.Raw)
			}
		}
	}
}
