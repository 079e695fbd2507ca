//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tranche/tranche/model"
)

// rewriting starts a user whose job rewrites each of four files from its text, and leaves a note beside it.
func rewriting(t *testing.T) *user {
	u := begin(t)
	for n := range 4 {
		u.write(fmt.Sprintf("src/f%d", n), "old")
	}
	u.write("job.yaml", `dataset: src
workspace: {dir: src}
steps:
  - {name: ask, prompt_template: '%{path} %{text}', save_as: said}
  - {name: edit, run: 'printf %s+ "$ROW_text" > "$ROW_path"; echo done > "$ROW_path.note"'}
`)
	return u
}

func filesAre(u *user, want string) {
	var got []string
	for n := range strings.Count(want, " ") + 1 {
		got = append(got, u.read(fmt.Sprintf("src/f%d", n)))
	}
	equal(u, "the files", strings.Join(got, " "), want)
}

func TestFilesChangedDuringAPauseAreLeftAloneAndThenRun(t *testing.T) {
	u := rewriting(t)
	u.run(3, "run", "-f", "job.yaml", "--budget", "2calls")
	// The batch has finished f0, has stopped in f2, and has not reached f3.
	for _, name := range []string{"f0", "f2", "f3", "f4"} {
		u.write("src/"+name, "mine")
	}
	u.run(1, "run", "-f", "job.yaml", "--budget", "9calls").says("leaves out", "4 files (f0, f2, f3", "the file has changed")
	filesAre(u, "mine old+ mine mine mine")
	u.json(0, "run", "-f", "job.yaml").has(fields{"counts.succeeded": 5, "counts.reused": 1, "counts.skipped": 2})
	u.run(0, "run", "-f", "job.yaml").says("nothing was sent")
	filesAre(u, "mine+ old+ mine+ mine+ mine+")
	u.sent(6)
	u.run(0, "check")
}

func TestAFinishedJobRunsOnlyNewFilesAlsoInACopy(t *testing.T) {
	u := rewriting(t)
	u.run(0, "run", "-f", "job.yaml")
	u.launch(u.shell(`cp -r "$1" "$1-new"`, u.dir)).wait(0)
	u.dir += "-new"
	u.run(0, "run", "-f", "job.yaml").says("nothing was sent")
	for _, name := range []string{"f4", "f5"} {
		u.write("src/"+name, "new")
		u.run(0, "run", "-f", "job.yaml").says("1 file (" + name + ")")
	}
	filesAre(u, "old+ old+ old+ old+ new+ new+")
	u.sent(6)
}

func TestAScriptGetsTheTextThatAFileHasNow(t *testing.T) {
	u := rewriting(t)
	u.write("edit.sh", `printf %s+ "$ROW_text" > "src/$ROW_path"`)
	u.write("job.yaml", "batch_id: b\ndataset: src\nconcurrency: 1\nsteps: [{name: a, prompt_template: '%{path}', save_as: a}, {name: b, run: sh edit.sh}]")
	u.run(3, "run", "-f", "job.yaml", "--budget", "2calls")
	u.write("src/f3", "mine")
	u.run(0, "resume", "b", "--wait", "--budget", "9calls")
	filesAre(u, "old+ old+ old+ mine+")
}

func TestResumeInACopyLeavesTheOriginalAlone(t *testing.T) {
	u := rewriting(t)
	id, original := u.json(3, "run", "-f", "job.yaml", "--budget", "2calls").Get("batch_id").Str, u.dir
	u.launch(u.shell(`cp -r "$1" "$1-new"`, u.dir)).wait(0)
	u.dir += "-new"
	u.run(2, "resume", id, "--wait", "--budget", "9calls").says("has been copied", "tranche run")
	u.run(0, "run", "-f", "job.yaml")
	filesAre(u, "old+ old+ old+ old+")
	u.dir = original
	filesAre(u, "old+ old+ old old")
}

func TestARowAddedToATableRepeatsNoEdit(t *testing.T) {
	u := begin(t)
	u.table(3)
	u.write("job.yaml", "dataset: rows.csv\nconcurrency: 1\nsteps: [{name: a, prompt_template: '%{text}', save_as: a}, {name: b, run: printf x >> log}]")
	id := u.json(3, "run", "-f", "job.yaml", "--budget", "2calls").Get("batch_id").Str
	u.table(4)
	u.run(4, "run", "-f", "job.yaml").says("repeat its edits", "--fresh")
	u.run(0, "cancel", id)
	u.json(0, "run", "-f", "job.yaml").has(fields{"counts.succeeded": 4, "counts.reused": 2})
	equal(u, "the edits", u.read("log"), "xxxx")
	u.table(5)
	u.run(0, "run", "-f", "job.yaml", "--fresh")
	equal(u, "the edits", len(u.read("log")), 9)
}

func TestAJobWithToolsIsNotPaidForTwiceAfterItsTableIsEdited(t *testing.T) {
	u := begin(t)
	u.table(4)
	u.write("w/a", "a")
	line := []string{"run", "rows.csv", "-p", "%{text}", "--tool", "read_file", "--workspace", "w", "-c", "1"}
	release := u.provider.holdAfter(2)
	first := u.start(line...)
	first.untilHeld(1)
	u.table(5)
	u.run(4, line...).says("pay for its rows again", "--fresh")
	release()
	first.wait(0)
	u.sent(4)
}

func TestAnUnreadableFileFailsAtAnyStepThatUsesItsText(t *testing.T) {
	t.Parallel()
	for step, exit := range map[string]int{
		`run: 'printf %s "$ROW_text" > "$ROW_path"'`: 1, `run: 'echo jq -r .text'`: 1, `run: 'true', when: 'text != null'`: 1, `check: 'text != "x"'`: 1,
		`run: 'wc "$ROW_path"'`: 0,
	} {
		t.Run(step, func(t *testing.T) {
			u := begin(t)
			u.write("d/old", "cr\xeape")
			u.write("job.yaml", "dataset: d\nworkspace: {dir: d}\nsteps: [{name: a, "+step+"}]")
			if run := u.run(exit, "run", "-f", "job.yaml"); exit == 1 {
				run.says("the file cannot be read as text")
			}
			equal(u, "the file", u.read("d/old"), "cr\xeape")
		})
	}
}

func TestAPassedKeyInAFileReachesNoModelPatchOrCommit(t *testing.T) {
	u := begin(t)
	u.table(1)
	u.repository("app", map[string]string{"a": "a"})
	u.write("job.yaml", `batch_id: b
dataset: rows.csv
repo: {dir: app}
steps:
  - {name: leak, run: 'echo $OPENAI_API_KEY > log', pass_env: [OPENAI_API_KEY]}
  - {name: show, run: cat log, save_as: shown}
  - {name: ask, prompt_template: '%{shown} %{git_diff}', save_as: said}
  - {name: keep, commit: m}
`)
	u.run(1, "run", "-f", "job.yaml").says("nothing was committed, because log holds a key")
	contains(u, u.read(u.only("run_outputs/*/*/*/changes.patch")), "+[$OPENAI_API_KEY]")
	if history := u.json(0, "attempts", "b", "--item-key", u.items().Get("0.item_key").Str).Raw; strings.Contains(history, vendorKey) || !strings.Contains(history, "+[$OPENAI_API_KEY]") {
		t.Errorf("the key is not masked in %s", history)
	}
}

func TestACommandThatWasCutShortDoesNotEditItsFileTwice(t *testing.T) {
	for name, job := range map[string]string{
		"a run step": `steps: [{name: a, run: 'printf + >> "$ROW_path"'}, {name: b, run: 'sh ../edit.sh "$ROW_path"'}]`,
		"a tool":     `steps: [{name: a, run: 'printf + >> "$ROW_path"'}, {name: b, prompt_template: '%{path}', allowed_tools: [shell], approved_tools: [shell]}]`,
	} {
		t.Run(name, func(t *testing.T) {
			u := begin(t)
			u.write("src/f0", "old")
			u.write("src/f1", "old")
			u.write("edit.sh", `printf x >> "$1"; if [ "$1" = f1 ] && [ ! -e ../reached ]; then touch ../reached; sleep 90; fi`)
			u.write("job.yaml", "dataset: src\nworkspace: {dir: src}\n"+job)
			u.provider.answer(func(r *request) reply {
				if len(r.Results) > 0 {
					return reply{Text: "done"}
				}
				return reply{Calls: []model.ToolCall{{Name: "shell", Arguments: `{"command":"sh ../edit.sh ` + r.Prompt + `"}`}}}
			})
			run := u.start("run", "-f", "job.yaml", "--no-sandbox")
			u.until("the command has edited", func() bool { return len(u.glob("reached")) > 0 })
			run.kill()
			u.write("src/f1", u.read("src/f1")+" and a note")
			u.run(0, "run", "-f", "job.yaml", "--no-sandbox").says("f1 was being edited")
			filesAre(u, "old+x old+x")
			equal(u, "what it held", u.read(u.only(".tranche/work/*/edits/undone-*/f1")), "old+x and a note")
			u.absent(".tranche/work/*/edits/before-*")
		})
	}
}
