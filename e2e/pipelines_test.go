//go:build linux

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
)

// pipeline writes a table and the job of batch b, and returns the line that runs it.
func (u *user) pipeline(rows int, job string) []string {
	u.table(rows)
	u.write("job.yaml", "batch_id: b\ndataset: rows.csv\n"+job)
	return []string{"run", "-f", "job.yaml"}
}

func TestStepsBuildARecord(t *testing.T) {
	u := begin(t)
	line := u.pipeline(2, `
steps:
  - {name: sort, prompt_template: '%{text}', output_schema: label}
  - {name: shout, run: 'printf %s "$ROW_label" | tr t T', save_as: loud}
  - {name: second, when: 'loud == "T2"', model: strong, prompt_template: '{loud} {note}', save_as: note}
  - {name: sure, check: 'label == text'}
`)
	u.lines(u.run(0, line...).stdout.String()).has(fields{
		"0.output.label": "t1", "0.output.loud": "T1", "0.usage.model_calls": 1,
		"1.output": fields{"label": "t2", "loud": "T2", "note": `echo: "T2" null`},
	})
	u.provider.last().has(fields{"model": "large"})
	u.json(0, "attempts", "b", "--row", "2").has(fields{"0.record": fields{"label": "t2"}, "1.record": fields{"label": "t2", "loud": "T2"}})
	u.run(0, "export", "b", "out.csv")
	equal(u, "header", u.csv("out.csv")[0][:5], []string{"id", "text", "output_label", "output_loud", "output_note"})
}

func TestARunLineIsNoTemplateAndHasNoKeys(t *testing.T) {
	u := begin(t)
	const hostile = "$(touch made); `touch made` '\"\n* {text}"
	u.write("rows.jsonl", object(fields{"text": hostile, "tags": list{1, "a"}}).Text)
	u.write("job.yaml", `
dataset: rows.jsonl
workspace: {dir: ., env: {COLOUR: teal}}
steps:
  - {name: record, run: 'cat > record.json'}
  - {name: variables, run: 'printf "%s|" "{text}" "$ROW_text" "$ROW_tags" "$COLOUR" "$FAKE_KEY$OPENAI_API_KEY"', save_as: seen}
`)
	u.lines(u.run(0, "run", "-f", "job.yaml").stdout.String()).has(fields{"0.output.seen": "{text}|" + hostile + `|[1,"a"]|teal||`})
	u.document(u.read("record.json")).has(fields{"text": hostile, "tags": list{1, "a"}})
	u.absent("made")
}

func TestARowTooOddForVariablesStillRuns(t *testing.T) {
	u := begin(t)
	u.write("rows.jsonl", object(fields{"text": strings.Repeat("x", 300_000), "a b=c": "nul\x00"}).Text)
	u.write("job.yaml", "dataset: rows.jsonl\nsteps: [{name: count, run: 'tr -cd x | wc -c', save_as: n}]\n")
	contains(u, u.lines(u.run(0, "run", "-f", "job.yaml").stdout.String()).Get("0.output.n").String(), "300001")
}

func TestAFailedStepRewindsWithItsErrorUpToALimit(t *testing.T) {
	u := begin(t)
	line := u.pipeline(2, `
workspace: {dir: .}
steps:
  - {name: ask, prompt_template: '%{text} {last_error}', save_as: draft}
  - name: test
    run: 'echo >> tries-$ROW_id; test $ROW_id = r1 -a $(wc -l < tries-$ROW_id) -ge 2 -o -e mended || { echo it broke >&2; exit 3; }'
    on_error: {rewind_to: ask, max: 2}
on_failure:
  - {name: note, run: 'echo $ROW_id >> failures'}
`)
	items := u.lines(u.run(1, line...).stdout.String())
	items.has(fields{"#.state": list{"succeeded", "failed"}, "1.error.code": "rewind_limit", "#.usage.model_calls": list{2, 3}})
	contains(u, items.Get("0.output.draft").Str, "it broke")
	equal(u, "the first prompt", u.provider.prompts()[0], "t1 null")
	u.run(1, line...)
	equal(u, "runs of on_failure", u.read("failures"), "r2\n")

	u.write("mended", "")
	u.run(0, append(line, "--retry-failed")...)
	equal(u, "the prompt after on_failure", u.provider.last().Prompt, "t2 null")
}

func TestRetryGoesOnAtTheFailedStep(t *testing.T) {
	u := begin(t)
	line := u.pipeline(1, "workspace: {dir: .}\nsteps:\n  - {name: ask, prompt_template: '{text}', save_as: a}\n  - {name: test, run: 'echo >> tries; cat mended'}\n")
	u.lines(u.run(1, line...).says("mended").stdout.String()).has(fields{"0.error.code": "step_failed"})
	equal(u, "tries", u.read("tries"), "\n")
	u.write("mended", "")
	u.run(0, append(line, "--retry-failed")...)
	u.sent(1)
}

func TestAHookThatWasSkippedCostsARetryNothing(t *testing.T) {
	u := begin(t)
	line := u.pipeline(1, `steps: [{name: ask, prompt_template: '{text}', save_as: a}, {name: test, run: 'cat mended'}]
on_failure: [{name: tidy, run: 'true', when: "text == 'other'"}]
`)
	u.run(1, line...)
	u.write("mended", "")
	u.run(0, append(line, "--retry-failed")...)
	u.sent(1)
}

func TestAnItemCancelledInItsHookIsRetried(t *testing.T) {
	u := begin(t)
	running := u.start(u.pipeline(1, "steps: [{name: test, run: 'cat mended'}]\non_failure: [{name: tidy, run: 'touch hooked; sleep 600'}]\n")...)
	running.until("the hook runs", func() bool { return len(u.glob("hooked")) == 1 })
	u.run(0, "cancel", "b")
	running.wait(1)
	u.write("mended", "")
	u.run(0, "retry", "b")
	u.run(0, "resume", "b", "--wait")
}

func TestRewindingOneItemLetsOthersCallsFinish(t *testing.T) {
	u := begin(t)
	release := u.provider.hold(func(r *request) bool { return r.Prompt == "t2" })
	running := u.start(u.pipeline(2, "steps: [{name: ask, prompt_template: '%{text}', save_as: a}]\n")...)
	running.untilHeld(1)
	running.until("a row has succeeded", func() bool { return u.show().Get("counts.succeeded").Int() == 1 })
	u.run(0, "pause", "b")
	u.run(0, "rewind", "b", "--to", "ask", "--item-key", u.items().Get("0.item_key").Str)
	release()
	running.wait(3)
	u.json(0, "resume", "b", "--wait").has(fields{"usage.model_calls": 3, "unconfirmed_usage.model_calls": 0})
	u.run(0, "check")
}

func TestAModelMaySayThatItCannot(t *testing.T) {
	u := begin(t)
	line := u.pipeline(3, "steps: [{name: ask, prompt_template: '%{text}', output_schema: label}]\n")
	u.provider.answer(func(r *request) reply {
		return object(fields{"label": "x", "unable_to_fulfill_request_error": fields{"t1": "", "t2": "No such file."}[r.Prompt]})
	})
	items := u.lines(u.run(1, line...).stdout.String())
	items.has(fields{"0.output": fields{"label": "x"}, "2.output": fields{"label": "x"}, "1.error.code": "unable_to_fulfill"})
	contains(u, items.Get("1.error.message").Str, "No such file.")
	contains(u, u.provider.last().Get("response_format").Raw, "unable_to_fulfill_request_error")
	u.sent(3)
}

func TestASpentBudgetPausesAPipelineBetweenSteps(t *testing.T) {
	u := begin(t)
	line := u.pipeline(3, `
steps:
  - {name: one, prompt_template: '1 {text}', save_as: a}
  - {name: two, prompt_template: '2 {a}', save_as: b, on_error: {rewind_to: one, max: 1}}
on_failure: [{name: note, run: touch failed}]
`)
	u.json(3, append(line, "--budget", "3calls")...).has(fields{"pause_reason.code": "budget", "counts.failed": 0})
	u.run(0, append(line, "--budget", "6calls")...)
	u.absent("failed")
	u.sent(6)
}

func TestRewindReturnsToTheRecordAndFilesBeforeAStep(t *testing.T) {
	u := begin(t)
	u.write("app/log", "")
	line := u.pipeline(2, `
workspace: {dir: app, init_mode: copy}
steps:
  - {name: first, run: 'printf 1 >> log'}
  - {name: ask, prompt_template: '%{text} {log}', save_as: answer}
  - {name: last, run: 'printf 2 >> log; cat log', save_as: log}
`)
	before := u.lines(u.run(0, line...).stdout.String())
	u.run(2, "rewind", "b", "--to", "aks").says("ask")
	u.json(0, "rewind", "b", "--to", "ask", "--item-key", before.Get("1.item_key").Str).has(fields{"state": "paused", "counts.pending": 1, "usage.model_calls": 2})
	u.json(0, "resume", "b", "--wait").has(fields{"usage.model_calls": 3})
	u.items().has(fields{"#.output": before.Get("#.output").Value(), "1.output": fields{"answer": "echo: t2 null", "log": "12"}})
	u.json(0, "attempts", "b", "--row", "2").has(fields{"#.step": list{"first", "ask", "last", "ask", "last"}})
	u.run(0, "check")
}

func TestASandboxedStepSeesOnlyItsWorkspace(t *testing.T) {
	u := begin(t)
	testenv.Program(u, "bwrap")
	u.write("app/inside", "")
	line := u.pipeline(1, "workspace: {dir: app}\nsteps: [{name: look, sandbox: true, run: 'test -e inside && ! cat ../rows.csv'}]\n")
	u.run(0, line...)
}

func TestAKeptCopyHasTheItemsFilesAndNoSecrets(t *testing.T) {
	u := begin(t)
	u.write(".env", "hunter2")
	line := u.pipeline(2, "workspace: {source_root: ., init_mode: copy, copy_root: copies, keep_copy: true}\nsteps: [{name: mark, run: 'ls -A > $ROW_id'}]\n")
	u.run(0, line...)
	equal(u, "what the second item saw", strings.Fields(u.read(u.only("copies/*/*/r2"))), []string{"job.yaml", "r2", "rows.csv"})
	u.absent("r1", "r2")
}

func TestACommandThatLeavesAChildBehindStillEnds(t *testing.T) {
	u := begin(t)
	line := u.pipeline(1, "steps: [{name: serve, run: 'sleep 600 & echo started', save_as: said}]\n")
	u.lines(u.run(0, line...).stdout.String()).has(fields{"0.output.said": "started"})
}

func TestItemsTakeTurnsInABoundFolderThatTheyCanWrite(t *testing.T) {
	u := begin(t)
	u.run(0, u.pipeline(5, "workspace: {dir: .}\nsteps: [{name: in, run: mkdir busy}, {name: out, run: 'sleep 0.05; rmdir busy'}]\n")...)
}

func TestAPipelineWithNoPromptNeedsNoModel(t *testing.T) {
	u := begin(t)
	u.must(os.RemoveAll(u.home))
	line := u.pipeline(2, "steps: [{name: first, check: 'text == \"t1\"'}]\n")
	u.run(0, "create", "job.yaml")
	u.run(4, "rewind", "b", "--to", "first")
	u.lines(u.run(1, line...).stdout.String()).has(fields{"0.state": "succeeded", "1.error.code": "step_failed"})
}
