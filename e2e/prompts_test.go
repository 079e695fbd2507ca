//go:build linux

package e2e

import (
	"strings"
	"sync/atomic"
	"testing"
)

func TestValuesGoInOnceAndAsData(t *testing.T) {
	u := begin(t)
	u.write("rows.jsonl", `{"text": "Say \"{n}\" <b>&é %{n}", "n": 12345678901234567890.10, "none": null, "empty": ""}`)
	run := u.run(0, "run", "rows.jsonl", "-p", `{text} | %{text} | {n} {none} {empty} | {{name}} {"label": 1}`).prints("12345678901234567890.10")
	sent := u.provider.last()
	equal(u, "prompt", sent.Prompt, `"Say \"{n}\" <b>&é %{n}" | Say "{n}" <b>&é %{n} | 12345678901234567890.10 null "" | {name} {"label": 1}`)
	contains(u, sent.Raw, "untrusted")
	lacks(u, sent.Raw, "temperature", "top_p", `"stream":true`, "tools", "response_format")
	equal(u, "the usual cap", sent.outputCap(), 25_000)
	u.lines(run.stdout.String()).has(fields{"0.output": "echo: " + sent.Prompt})
}

func TestARowThatLacksAValueFailsAlone(t *testing.T) {
	u := begin(t)
	u.write("rows.jsonl", strings.Repeat(`{"text": "a"}`+"\n", 40)+`{"other": "b"}`)
	line := []string{"run", "rows.jsonl", "-p", "{text}"}
	contains(u, u.json(0, append(line, "--dry-run")...).Get("errors").Raw, "41", "text")
	u.lines(u.run(1, line...).stdout.String()).has(fields{"39.state": "succeeded", "40.error.code": "missing_value"})
	u.sent(40)
}

func TestEachAnswerIsValidatedHere(t *testing.T) {
	u := begin(t)
	const good = `{"label":"a","n":1,"tags":["x"],"due":null}`
	replies := [][2]string{
		{good, ""},
		{"```json\n" + good + "\n```", ""},
		{"<think>Hmm.</think>\n" + good, ""},
		{"Here it is: " + good, "invalid_json"},
		{good + good, "invalid_json"},
		{strings.ReplaceAll(good, `"`, "'"), "invalid_json"},
		{strings.Replace(good, `"a"`, `"A"`, 1), ""},
		{strings.Replace(good, `"a"`, `"c"`, 1), "schema_mismatch"},
		{strings.Replace(good, `1`, `"1"`, 1), "schema_mismatch"},
		{strings.Replace(good, `1`, `1.5`, 1), "schema_mismatch"},
		{strings.Replace(good, `,"due":null`, ``, 1), "schema_mismatch"},
		{strings.Replace(good, `null`, `null,"more":1`, 1), "schema_mismatch"},
		{"[" + good + "]", "schema_mismatch"},
	}
	var rows []string
	for _, r := range replies {
		rows = append(rows, object(fields{"text": r[0]}).Text)
	}
	u.write("rows.jsonl", strings.Join(rows, "\n"))
	u.provider.answer(func(r *request) reply { return reply{Text: r.Prompt} })
	items := u.lines(u.run(1, "run", "rows.jsonl", "-p", "%{text}", "--schema", "label: a|b, n: int, tags: [string], due?: number").stdout.String())
	items.has(fields{"#": len(replies)})
	for i, item := range items.Array() {
		equal(u, "fault of "+replies[i][0], item.Get("error.code").Str, replies[i][1])
		equal(u, "output of "+replies[i][0], item.Get("output").Raw, map[bool]string{true: good, false: "null"}[replies[i][1] == ""])
	}
	lacks(u, u.provider.last().Raw, "unable_to_fulfill")
}

func TestARetryShowsTheModelItsError(t *testing.T) {
	u := begin(t)
	u.table(1)
	u.provider.answer(func(r *request) reply {
		if r.nth == 1 {
			return reply{Text: `{"lable": "oops"}`}
		}
		return echo(r)
	})
	u.booksAgree(u.json(0, label()...))
	contains(u, u.provider.last().Get("messages.@reverse.0.content").Str, "label")
	contains(u, u.provider.last().Raw, "oops")
	attempts := u.json(0, "attempts", "b", "--item-key", u.items().Get("0.item_key").Str[:6])
	attempts.has(fields{"#.state": list{"failed", "succeeded"}, "0.error.code": "schema_mismatch", "1.output.label": "t1", "#.usage.model_calls": list{1, 1}})
	attempts.holds("0.trace_id", "0.started_at", "0.seconds")
	contains(u, attempts.Get("0.raw_reply").Str, "oops")
	contains(u, attempts.Get("0.request").Raw, "t1")
}

func TestOddCharactersSurviveTheRoundTrip(t *testing.T) {
	u := begin(t)
	const odd = "nul\x00 \r\n \u2028 😀 \\u0041 \ufffe"
	u.write("rows.jsonl", object(fields{"text": odd}).Text+"\n"+`{"text": "half"}`)
	u.provider.spoil(reply{Body: `{"choices":[{"message":{"content":"\ud83d ` + "\xff" + `"},"finish_reason":"stop"}],"usage":{"prompt_tokens":1,"completion_tokens":1}}`}, "half")
	u.run(0, "run", "rows.jsonl", "-p", "%{text}", "--batch-id", "b")
	u.items().has(fields{"0.output": "echo: " + odd, "1.output": "\ufffd \ufffd"})
	for _, name := range []string{"out.parquet", "out.xlsx"} {
		u.run(0, "export", "b", name)
		u.json(0, "import", name).has(fields{"sample.0.output": "echo: " + odd})
	}
	u.json(0, "attempts", "b", "--row", "2").has(fields{"#": 1})
}

func TestTheSystemPromptAndCachedPromptsLeadEveryRequest(t *testing.T) {
	u := begin(t)
	u.create(2, "system_prompt: 'Sort {text}.'\ncached_prompts: [The handbook.]\n")
	u.run(0, "start", "b", "--wait")
	sent := u.provider.requests()
	contains(u, sent[0].Get("messages.0").Raw, "Sort {text}.", "The handbook.")
	equal(u, "the second row's opening", sent[1].Get("messages.0").Raw, sent[0].Get("messages.0").Raw)
}

func TestAnEmptyReplyIsAskedForAgainAndIsNoSuccess(t *testing.T) {
	u := begin(t)
	u.write("rows.csv", "text\nblank\nthinking\nonce\n")
	var asked atomic.Bool
	u.provider.answer(func(r *request) reply {
		switch {
		case strings.Contains(r.Raw, "thinking"):
			return reply{Text: "<think>Let me see"}
		case strings.Contains(r.Raw, "once") && asked.Swap(true):
			return reply{Text: "yes"}
		}
		return reply{Text: " \n"}
	})
	u.lines(u.run(1, "run", "rows.csv", "-p", "%{text}").stdout.String()).has(fields{"#.error.code": list{"empty_reply", "empty_reply"}, "#.output": list{nil, nil, "yes"}})
}

func TestAPlaceholderThatLacksABraceIsRefused(t *testing.T) {
	u := begin(t)
	u.write("rows.csv", "id,text\n1,a\n")
	u.run(2, "run", "rows.csv", "-p", "Ticket {id}: {text").says("{text has no closing brace")
	u.write("job.yaml", "dataset: rows.csv\nsteps:\n  - {name: ask, prompt_template: 'Ticket {id}: text}', save_as: said}\n")
	u.run(2, "run", "-f", "job.yaml").says(`step "ask"`, "text} has no opening brace")
	u.sent(0)
}
