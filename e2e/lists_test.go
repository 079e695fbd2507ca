//go:build linux

package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func (u *user) summary(root string) (folder string, summary document) {
	u.Helper()
	folder = u.only(root + "/batch_*")
	return folder, u.document(u.read(folder + "/batch_summary.json"))
}

func TestAListRunsVerbatimAndLeavesARunFolderForEachPrompt(t *testing.T) {
	u := begin(t)
	u.write("prompts.txt", "# A comment.\nKeep {braces} and %{these}\n\n@not-a-file, with a comma\n")
	u.run(0, "--batch-file", "prompts.txt")
	prompts := []string{"Keep {braces} and %{these}", "@not-a-file, with a comma"}
	equal(u, "prompts", u.provider.prompts(), prompts)
	lacks(u, u.provider.last().Raw, "untrusted", "tools")

	folder, summary := u.summary("run_outputs")
	equal(u, "a dated name in "+folder, regexp.MustCompile(`/batch_\d{8}\S*_\w+$`).MatchString(folder), true)
	summary.holds("batch_id")
	summary.has(fields{"status": "succeeded", "runs.#.status": list{"succeeded", "succeeded"}, "runs.#.exit_code": list{0, 0},
		"runs.#.run_dir": list{"run_001", "run_002"}, "runs.0.agent_outputs_dir": "run_001/agent_outputs", "runs.0.run_artifacts_dir": "run_001/run_artifacts"})
	equal(u, "the answer", strings.TrimSpace(u.read(folder+"/run_002/agent_outputs/answer.md")), "echo: "+prompts[1])
	artifacts := folder + "/run_002/run_artifacts/"
	contains(u, u.lines(u.read(artifacts+"events.jsonl")).Raw, "echo: "+prompts[1])
	contains(u, u.document(u.read(artifacts+"trajectory.json")).Raw, `"`+prompts[1], "echo: "+prompts[1])
	contains(u, u.document(u.read(artifacts+"result.json")).Raw, "succeeded", "echo: "+prompts[1])
	u.document(u.read(artifacts + "metadata.json")).has(fields{"model": "openai/small", "usage.model_calls": 1})

	u.run(0, "--batch-file", "prompts.txt") // A finished list runs afresh, and reuses nothing.
	equal(u, "run folders", len(u.glob("run_outputs/batch_*")), 2)
	u.sent(4)
}

func TestAFailureStopsAListUntilItIsTypedAgain(t *testing.T) {
	u := begin(t)
	line := []string{"--batch-query", "one", "--batch-query", "two", "--batch-query", "three"}
	u.provider.spoil(reply{Filtered: true}, "two")
	for range 2 {
		u.json(1, line...).has(fields{"state": "paused", "pause_reason.code": "item_failed"})
		_, summary := u.summary("run_outputs")
		summary.has(fields{"status": "failed", "runs.#.status": list{"succeeded", "failed", "skipped"}, "runs.1.exit_code": 1})
	}
	u.provider.answer(echo)
	u.run(0, line...)
	folder, summary := u.summary("run_outputs")
	summary.has(fields{"status": "succeeded"})
	contains(u, u.read(folder+"/run_002/run_artifacts/result.json"), "echo: two")
	equal(u, "prompts", u.provider.prompts(), []string{"one", "two", "two", "two", "three"})
}

func TestAListWhoseLastPromptFailsIsUnfinished(t *testing.T) {
	u := begin(t)
	line := []string{"--batch-query", "one", "--batch-query", "two"}
	u.provider.spoil(reply{Filtered: true}, "two")
	u.json(1, line...).has(fields{"pause_reason.code": "item_failed"})
	u.provider.answer(echo)
	u.run(0, line...)
	equal(u, "prompts", u.provider.prompts(), []string{"one", "two", "two"})
}

func TestAListGoesOnPastFailuresIfTold(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ config, flag string }{
		"flag":          {"batch: {continue_on_error: false}", "--batch-continue-on-error"},
		"configuration": {"batch: {continue_on_error: true}", "--yes"},
	} {
		t.Run(name, func(t *testing.T) {
			u := begin(t)
			u.write("tranche.yaml", c.config)
			u.write("prompts.json", `["one", "two", "three"]`)
			u.provider.spoil(reply{Filtered: true}, "two")
			u.json(1, "--batch-file", "prompts.json", c.flag).has(fields{"state": "completed"})
			_, summary := u.summary("run_outputs")
			summary.has(fields{"status": "failed", "runs.#.status": list{"succeeded", "failed", "succeeded"}})
		})
	}
}

func TestConfiguredPromptsMergeAndFlagsReplaceThem(t *testing.T) {
	u := begin(t)
	u.write("ci/more.jsonl", `"from\nthe file"`+"\n")
	u.write("ci/other.yaml", "model: openai/m\noutputs: {root: results}\nbatch: {enabled: true, prompts: [inline], prompts_file: ./more.jsonl}\n")
	u.run(0, "--config", "ci/other.yaml")
	u.summary("ci/results")
	u.run(0, "--config", "ci/other.yaml", "--batch-query", "typed")
	u.write("ci/other.yaml", "model: openai/m\nbatch: {enabled: false, prompts: [inline], prompts_file: ./gone.txt}\n")
	u.run(2, "--config", "ci/other.yaml").says("batch.enabled")
	u.run(0, "--config=ci/other.yaml", "--batch-query=despite that")
	equal(u, "prompts", u.provider.prompts(), []string{"inline", "from\nthe file", "typed", "despite that"})
}

func TestABadListIsRefusedWithItsLine(t *testing.T) {
	u := begin(t)
	for name, c := range map[string][2]string{
		"empty.txt": {"# Nothing.\n\n", "no prompt"}, "empty.json": {"[]", "no prompt"},
		"number.json": {"[\"a\",\n 2]", "line 2"}, "object.jsonl": {"\"a\"\n\n{\"prompt\": \"b\"}\n", "line 3"},
	} {
		u.write(name, c[0])
		u.run(2, "--batch-file", name).says(name, c[1])
	}
	u.absent("run_outputs")
	u.sent(0)
}

func TestParallelPromptsShareAFolderWithAWarningOrGetCopies(t *testing.T) {
	u := begin(t)
	u.write("notes.txt", "original")
	u.write("prompts.txt", "a\nb\nc\nd\n")
	u.provider.answer(agent(call{"write_file", `{"path":"notes.txt","content":"PROMPT"}`}, call{"read_file", `{"path":"notes.txt"}`}, call{"dir_glob", `{"pattern":"**"}`}))
	u.run(0, "--batch-file", "prompts.txt", "--batch-max-concurrency", "2", "--workspace", ".", "--approve", "write_file", "--dry-run").says("warning", "copy")

	u.write("tranche.yaml", "batch: {max_concurrency: 2}\napp:\n  workspace: {source_root: ., init_mode: copy, copy_root: ./.runtime/copies, keep_copy: false}\n")
	release := u.provider.holdAfter(0)
	run := u.start("--batch-file", "prompts.txt", "--batch-max-concurrency", "4")
	run.untilHeld(4)
	u.until("events are written as they happen", func() bool { return len(u.glob("run_outputs/*/run_00?/run_artifacts/events.jsonl")) == 4 })
	release()
	lacks(u, run.wait(0).stderr.String(), "warning")
	answers := u.glob("run_outputs/*/run_00?/agent_outputs/answer.md")
	equal(u, "answers", len(answers), 4)
	for i, answer := range answers {
		results := strings.Split(u.read(answer), "\n---\n")
		equal(u, "what it read back", strings.TrimSpace(results[1]), "abcd"[i:i+1])
		equal(u, "its files", strings.Fields(results[2]), []string{"notes.txt", "prompts.txt"})
		contains(u, u.read(u.only(filepath.Dir(answer)+"/../*/changes.patch")), "-original", "+"+"abcd"[i:i+1])
	}
	equal(u, "the source", u.read("notes.txt"), "original")
	u.absent(".runtime/copies/*")
}

func TestAKilledOrInterruptedListGoesOnInItsFolder(t *testing.T) {
	u := begin(t)
	u.write("prompts.txt", "same\nsame\nsame\nsame\n")
	u.provider.holdAfter(1)
	run := u.start("--batch-file", "prompts.txt")
	run.untilHeld(1)
	run.kill()
	u.until("the call is dropped", func() bool { return u.provider.holding() == 0 })

	release := u.provider.holdAfter(0)
	run = u.start("--batch-file", "prompts.txt")
	run.untilHeld(1)
	run.signal(syscall.SIGINT)
	u.untilState(u.json(0, "list").Get("0.batch_id").Str, "paused")
	release()
	run.wait(130)
	_, summary := u.summary("run_outputs")
	summary.has(fields{"runs.#.status": list{"succeeded", "succeeded", "skipped", "skipped"}})

	u.run(0, "--batch-file", "prompts.txt")
	equal(u, "answers", len(u.glob("run_outputs/*/run_00?/agent_outputs/answer.md")), 4)
	u.sent(5)
}

func TestAStoppedListCanGoOnByTheAdvisedCommand(t *testing.T) {
	u := begin(t)
	u.provider.spoil(reply{Filtered: true}, "it's two")
	u.run(1, "--batch-query", "one", "--batch-query", "it's two", "--batch-query", "three").follow("--batch-continue-on-error", 1)
	_, summary := u.summary("run_outputs")
	summary.has(fields{"runs.#.status": list{"succeeded", "failed", "succeeded"}})
}
