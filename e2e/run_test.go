//go:build linux

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestOneLineFromTableToAnswers(t *testing.T) {
	u := begin(t)
	u.write("tickets.csv", "id,text\n007,\"Charged twice, why?\"\n008,It crashes\n")
	u.provider.answer(func(r *request) reply {
		if strings.Contains(r.Prompt, "Charged") {
			return reply{Text: `{"label":"billing","reason":"money"}`, Usage: tokens(100, 20)}
		}
		return reply{Text: `{"label":"bug","reason":"crash"}`, Usage: tokens(50, 10)}
	})
	line := []string{"run", "tickets.csv", "-p", "Classify {text}", "--schema", "label: billing|bug|other, reason", "--budget", "5usd", "-o", "labelled.csv"}
	first := u.run(0, line...).says("2 rows", `Classify "Charged twice, why?"`, "labelled.csv")
	equal(u, "standard output", first.stdout.String(), "")
	lacks(u, first.stderr.String(), "\x1b", "\r")
	records := u.csv("labelled.csv")
	equal(u, "header", records[0][:6], []string{"id", "text", "output_label", "output_reason", "item_state", "item_error"})
	equal(u, "row 1", records[1][:6], []string{"007", "Charged twice, why?", "billing", "money", "succeeded", ""})
	equal(u, "row 2", records[2][:6], []string{"008", "It crashes", "bug", "crash", "succeeded", ""})

	exported := u.read("labelled.csv")
	u.must(os.Remove(u.path("labelled.csv")))
	u.run(0, line...).says("was completed at", "--fresh")
	equal(u, "the second export", u.read("labelled.csv"), exported)
	u.sent(2)
	u.json(0, line...).has(fields{
		"state": "completed", "pause_reason": nil,
		"counts":            fields{"total": 2, "pending": 0, "running": 0, "waiting": 0, "succeeded": 2, "failed": 0, "cancelled": 0, "skipped": 0, "reused": 0, "partly_reused": 0},
		"unconfirmed_usage": fields{"tokens": 0, "model_calls": 0, "cost_usd": 0},
		"usage.tokens":      180, "usage.model_calls": 2, "usage.cost_usd": 0.0003,
	})
	u.json(0, "list").has(fields{"#": 1})
}

func TestPipesCarryRowsInAndResultsOut(t *testing.T) {
	u := begin(t)
	u.table(30)
	for range 2 {
		piped := u.launch(u.shell(`cat rows.csv | tranche run - -p '%{text}' --schema label`)).wait(0)
		u.allLabelled(u.lines(piped.stdout.String()), 30)
	}
	u.sent(30)
}

func TestAReaderThatLeavesEarlyLosesNoWork(t *testing.T) {
	u := begin(t)
	u.table(600)
	head := u.launch(u.shell(`tranche "$@" | head -n 1`, label()...)).wait(0)
	u.lines(head.stdout.String()).has(fields{"#.row": list{1}})
	lacks(u, head.stderr.String(), "goroutine", "panic")
	u.show().has(fields{"state": "completed"})
}

func TestAnItemHasItsWholeRecord(t *testing.T) {
	u := begin(t)
	u.table(2)
	u.provider.spoil(reply{Text: `{"label": 3}`}, "t2")
	items := u.lines(u.run(1, label("--id-field", "id")...).stdout.String())
	items.has(fields{
		"#.id": list{"r1", "r2"}, "#.state": list{"succeeded", "failed"}, "#.attempts": list{1, 3}, "#.usage.model_calls": list{1, 3},
		"#.output": list{fields{"label": "t1"}, nil}, "0.error": nil, "1.error.code": "schema_mismatch",
		"1.input": fields{"id": "r2", "text": "t2"}, "0.model": "openai/small", "0.artifacts": list{},
	})
	items.holds("0.trace_id", "1.error.message")
	equal(u, "length of a key", len(items.Get("0.item_key").Str), 64)
	u.items().has(fields{"@this": items.Value()})
}

func TestKeysFollowRowsAndNotTheirPlaces(t *testing.T) {
	u := begin(t)
	keys := func(content string, more ...string) []string {
		u.write("rows.csv", content)
		run := u.run(0, append([]string{"run", "rows.csv", "-p", "{text}", "-m", "demo"}, more...)...)
		return strings.Split(strings.Trim(u.lines(run.stdout.String()).Get("#.item_key").Raw, "[]"), ",")
	}
	before, after := keys("id,text\n1,a\n1,a\n2,b\n"), keys("id,text\n2,b\n3,c\n1,a\n1,a\n")
	equal(u, "keys after reordering", []string{after[2], after[3], after[0]}, before)
	equal(u, "distinct keys", len(slices.Compact(before)), 3)
	equal(u, "keys by identity", keys("id,text\n1,edited\n", "--id-field", "id"), keys("id,text\n1,a\n", "--id-field", " ID "))
}

func TestFlagsOverrideTheJobAndItsPathsAreItsOwn(t *testing.T) {
	u := begin(t)
	u.write("jobs/data/rows.csv", "text\nhello\n")
	u.write("jobs/ask.md", "From the job: %{text}")
	u.write("jobs/job.yaml", "dataset: data/rows.csv\nmodel: strong\nprompt_template: '@ask.md'\nsystem_prompt: Be brief.\n"+
		"cached_prompts: [The handbook.]\nmax_output_tokens: 77\nparams: {temperature: 0.5, extra: {top_p: 0.9}}\n")
	u.run(0, "run", "-f", "jobs/job.yaml")
	sent := u.provider.last()
	sent.has(fields{"model": "large", "temperature": 0.5, "top_p": 0.9})
	contains(u, sent.Raw, "From the job: hello", "Be brief.", "The handbook.")
	equal(u, "cap", sent.outputCap(), 77)

	u.write("other.csv", "text\nbye\n")
	u.write("ask.md", "From the flag: %{text}")
	u.write("system.md", "Be long.")
	u.write("schema.json", `{"type":"object","properties":{"label":{"type":"string"}},"required":["label"]}`)
	u.run(0, "run", "other.csv", "-f", "jobs/job.yaml", "-p", "@ask.md", "--system", "@system.md", "--schema", "@schema.json", "-m", "fake", "--max-output-tokens", "88")
	sent = u.provider.last()
	sent.has(fields{"model": "small", "response_format.type": "json_schema"})
	contains(u, sent.Raw, "From the flag: bye", "Be long.")
	equal(u, "cap", sent.outputCap(), 88)
}

func TestABatchIsItsDefinitionAndNotItsSettings(t *testing.T) {
	u := begin(t)
	u.table(2)
	u.write("ask.md", "%{text}")
	id := func(more ...string) string {
		return u.json(0, append([]string{"run", "rows.csv", "-p", "@ask.md"}, more...)...).Get("batch_id").Str
	}
	first := id()
	equal(u, "id with other settings", id("-c", "3", "--budget", "9usd", "--max-retries", "0", "--timeout", "30", "--max-output-tokens", "99"), first)
	ids := []string{first, id("-m", "strong"), id("--system", "Be brief."), id("--schema", "label")}
	u.write("ask.md", "%{text}!")
	ids = append(ids, id())
	u.table(3)
	ids = append(ids, id())
	equal(u, "distinct ids", len(slices.Compact(slices.Sorted(slices.Values(ids)))), 6)

	u.run(0, label()...)
	refused := u.run(2, label("-p", "Other {text}", "-m", "strong")...).says("prompt_template", "model")
	lacks(u, refused.stderr.String(), "output_schema")
	u.table(4)
	u.run(2, label()...).says("dataset")
}

func TestDryRunCallsNoModelAndMakesNoBatch(t *testing.T) {
	u := begin(t)
	u.table(5)
	u.run(0, label("--dry-run", "-o", "out.csv")...).prints("5 rows", "t1")
	u.json(0, label("--dry-run")...).has(fields{"errors": list{}, "budget_fit": fields{"item": true, "global": true}})
	u.json(0, "list").has(fields{"#": 0})
	u.absent("out.csv")
	u.sent(0)
}

func TestTheDemoModelSaysWhatItIsAndIsNeverAssumed(t *testing.T) {
	u := begin(t)
	u.must(os.RemoveAll(u.home))
	u.table(2)
	u.run(2, label()...).says("-m")
	demo := u.run(0, label("-m", "demo", "--schema", "label: a|b, n: int, tags: [bool]")...).says("placeholder")
	answer := u.lines(demo.stdout.String()).Get("0.output")
	equal(u, "a fit to the schema in "+answer.Raw, fmt.Sprint(slices.Contains([]string{"a", "b"}, answer.Get("label").Str), answer.Get("n").Type, answer.Get("tags").IsArray()), "true Number true")
	u.sent(0)
}

func TestInitWritesAJobThatRunsAndOverwritesNothing(t *testing.T) {
	u := begin(t)
	u.must(os.RemoveAll(u.home))
	u.run(0, "init").says("tranche run -f job.yaml")
	u.json(0, "run", "-f", "job.yaml").has(fields{"state": "completed"})
	u.write("job.yaml", "mine")
	u.json(0, "init").has(fields{"written": list{}})
	equal(u, "job.yaml", u.read("job.yaml"), "mine")
	u.sent(0)
}

func TestRetryFailedRedoesOnlyTheFailures(t *testing.T) {
	u := begin(t)
	u.table(6)
	u.provider.spoil(reply{Text: "Sure! Here you go."}, "t2", "t5")
	failed := u.run(1, label("--max-retries", "0", "-o", "my results.jsonl")...).says("2 invalid_json")
	u.run(1, label()...)
	u.sent(6)
	failed.follow("attempts", 0).prints("Sure! Here you go.")
	u.provider.answer(echo)
	failed.follow("--retry-failed", 0)
	u.allLabelled(u.lines(u.read("my results.jsonl")), 6)
	u.run(0, label("--retry-failed")...)
	u.sent(8)
}
