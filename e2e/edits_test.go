//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/dev/fake"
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
			u.run(0, "run", "-f", "job.yaml", "--no-sandbox").says("f1 was being edited")
			filesAre(u, "old+x old+x")
			equal(u, "what it held", u.read(u.only(".tranche/work/*/edits/undone-*/f1")), "old+x")
			u.absent(".tranche/work/*/edits/before-*")
		})
	}
}

// appending starts a user whose job adds a mark to each of three files, and needs no model.
func appending(t *testing.T) (_ *user, run func(status int, more ...string) *process) {
	u := begin(t)
	for n := range 3 {
		u.write(fmt.Sprintf("src/f%d", n), "old")
	}
	u.write("job.yaml", `{dataset: src, workspace: {dir: src}, steps: [{name: edit, run: 'printf + >> "$ROW_path"'}]}`)
	return u, func(status int, more ...string) *process {
		u.Helper()
		return u.run(status, append([]string{"run", "-f", "job.yaml"}, more...)...)
	}
}

func TestAJobThatIsNarrowedAfterItsPilotLeavesTheRestAlone(t *testing.T) {
	u, run := appending(t)
	pilot := run(0, "--pilot", "1", "--json").json().Get("batch_id").Str
	edited := u.json(0, "items", pilot, "--state", "succeeded").Get("0.input.path").Str
	spared := map[bool]string{true: "f1", false: "f0"}[edited == "f0"]
	narrowed := []string{"--where", `path != "` + spared + `"`}
	run(4, narrowed...).says("repeat its edits")
	u.run(0, "cancel", pilot)
	run(0, narrowed...)
	filesAre(u, map[string]string{"f0": "old old+ old+", "f1": "old+ old old+"}[spared])
}

func TestEveryEarlierBatchsEditsAreRemembered(t *testing.T) {
	u, run := appending(t)
	run(0, "--include", "f0")
	run(0, "--include", "f1")
	run(0).says("1 file (f2)")
	u.write("src/f3", "new")
	run(0, "--include", "f3")
	run(0)
	filesAre(u, "old+ old+ old+ new+")
}

func TestFilesThatWerePutBackAreRunAgain(t *testing.T) {
	u, run := appending(t)
	run(0)
	for _, names := range []string{"f0 f1 f2", "f1", "f1"} {
		for name := range strings.FieldsSeq(names) {
			u.write("src/"+name, "old")
		}
		run(0)
		run(0).says("nothing was sent")
		filesAre(u, "old+ old+ old+")
	}
}

func TestARestoredStoreRepeatsNoEdit(t *testing.T) {
	u, run := appending(t)
	run(0, "--pilot", "1")
	u.run(0, "backup", "b.db")
	run(0)
	u.run(0, "restore", "b.db")
	run(1).says("after the backup")
	filesAre(u, "old+ old+ old+")
}

func TestATablesRowsAreRunOnceHoweverTheTableChanges(t *testing.T) {
	u := begin(t)
	u.write("job.yaml", `{dataset: t.csv, concurrency: 1, steps: [{name: edit, run: 'printf "$ROW_n" | tee -a log', save_as: said}, {name: test, run: 'test ! -e "bad$ROW_n"'}]}`)
	u.write("badd", "")
	var first string
	for _, step := range []struct {
		table, flags, log string
		status            int
	}{
		{"n\na\nb\n", "", "ab", 0},
		{"n\nc\n", "", "abc", 0},
		{"n\na\nb\nc\nd\n", "", "abcd", 1},
		{"note,n\n,a\n,b\n,c\n,d\n", "", "abcd", 1},
		{"note,n\n,a\n,b\n,c\n,d\n", "--id-field n", "abcd", 1},
		{"note,n\n,a\nnew,b\n,c\n,e\n", "--id-field n --batch-id next", "abcdbe", 0},
	} {
		u.write("t.csv", step.table)
		batch := u.json(step.status, append([]string{"run", "-f", "job.yaml"}, strings.Fields(step.flags)...)...)
		if equal(u, "the edits after "+step.table, u.read("log"), step.log); first == "" && step.status == 1 {
			first = batch.Get("batch_id").Str
		}
	}
	u.must(os.Remove(u.path("badd")))
	u.write("t.csv", "n\nd\n")
	u.lines(u.run(0, "run", "-f", "job.yaml").stdout.String()).has(fields{"0.output.said": "d"})
	u.run(0, "retry", first)
	u.run(0, "resume", first, "--wait")
	equal(u, "the edits", u.read("log"), "abcdbe")
	u.run(0, "check")
}

func TestACancelledBatchDoesNotRepeatItsSuccessorsEdits(t *testing.T) {
	u, run := appending(t)
	first := run(0, "--pilot", "1", "--json").json().Get("batch_id").Str
	u.run(0, "cancel", first)
	u.write("src/f3", "new")
	run(0)
	u.run(0, "retry", first)
	u.run(0, "resume", first, "--wait") // It is still a pilot.
	u.json(0, "resume", first, "--wait").has(fields{"counts.succeeded": 3})
	filesAre(u, "old+ old+ old+ new+")
	u.run(0, "check")
}

func TestOnlyTheRowWhoseAttachmentHasChangedIsRunAgain(t *testing.T) {
	u := begin(t)
	u.picture("a.png", 8)
	u.picture("b.png", 9)
	u.write("rows.csv", "file\na.png\nb.png\n")
	u.write("job.yaml", `{dataset: rows.csv, concurrency: 1, steps: [{name: a, prompt_template: Look, attachments: [file], save_as: a}, {name: b, run: 'echo $ROW_file >> log'}]}`)
	u.run(0, "run", "-f", "job.yaml")
	u.picture("b.png", 10)
	u.run(0, "run", "-f", "job.yaml")
	equal(u, "the edits", u.read("log"), "a.png\nb.png\nb.png\n")
}

// killMidEdit leaves a batch whose command has edited f1, and was then killed.
func killMidEdit(t *testing.T) (*user, func(int, ...string) *process) {
	u, run := appending(t)
	u.write("job.yaml", `{dataset: src, workspace: {dir: src}, steps: [{name: edit, run: 'printf + >> "$ROW_path"; [ $ROW_path != f1 ] || [ -e ../reached ] || { touch ../reached; sleep 90; }'}]}`)
	killed := u.start("run", "-f", "job.yaml")
	u.until("the command has edited", func() bool { return len(u.glob("reached")) > 0 })
	killed.kill()
	return u, run
}

func TestAHandEditAfterAKillIsNotUndone(t *testing.T) {
	u, run := killMidEdit(t)
	time.Sleep(1500 * time.Millisecond) // A change within a second of the kill is taken for the command's.
	u.write("src/f1", "mine")
	run(1).says("was left alone")
	filesAre(u, "old+ mine old+")
}

func TestAnEditThatWasCutShortIsNotRepeatedByTheNextBatch(t *testing.T) {
	u, run := killMidEdit(t)
	u.run(0, "cancel", u.json(0, "list").Get("0.batch_id").Str)
	for _, name := range []string{"f3", "f4"} {
		u.write("src/"+name, "new")
		run(1).says("did not finish it")
	}
	filesAre(u, "old+ old+ old+ new+ new+")
	run(0, "--retry-failed").says("that edit starts again")
	run(0).says("nothing was sent")
	filesAre(u, "old+ old+ old+ new+ new+")
}

func TestARetryInTheNextBatchStartsACutEditFromTheOldText(t *testing.T) {
	u, run := appending(t)
	u.write("job.yaml", `{dataset: src, workspace: {dir: src}, steps: [{name: edit, run: 'printf %s+ "$ROW_text" > "$ROW_path"; [ $ROW_path != f1 ] || [ -e ../reached ] || { touch ../reached; sleep 90; }'}]}`)
	killed := u.start("run", "-f", "job.yaml")
	u.until("the command has edited", func() bool { return len(u.glob("reached")) > 0 })
	killed.kill()
	u.run(0, "cancel", u.json(0, "list").Get("0.batch_id").Str)
	u.write("src/f3", "new")
	run(1)
	run(0, "--retry-failed")
	filesAre(u, "old+ old+ old+ new+")
}

func TestDeletingAFileRepeatsNoEdit(t *testing.T) {
	u, run := appending(t)
	run(0)
	if err := os.Remove(u.only("src/f2")); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		run(0).says("nothing was sent")
	}
	equal(u, "files", len(u.glob("src/*")), 2)
	u.write("src/f2", "new")
	run(0)
	filesAre(u, "old+ old+ new+")
}

// logging starts a user whose job logs each row of t.csv between two tests, which the files beforeN and afterN fail.
func logging(t *testing.T, more string) (_ *user, run func(status int, table string, flags ...string) string) {
	u := begin(t)
	u.write("job.yaml", `{dataset: t.csv, concurrency: 1, steps: [{name: gate, run: 'test ! -e before$ROW_n'}, {name: edit, run: 'printf "$ROW_n" | tee -a log', save_as: said},
  {name: test, run: 'test ! -e after$ROW_n && printf "$ROW_said"', save_as: again}]`+more+"}")
	return u, func(status int, table string, flags ...string) string {
		u.Helper()
		u.write("t.csv", strings.ReplaceAll(table, " ", "\n"))
		return u.json(status, append([]string{"run", "-f", "job.yaml"}, flags...)...).Get("batch_id").Str
	}
}

func TestRowsArePairedOneToOneWhenColumnsChange(t *testing.T) {
	u, run := logging(t, "")
	run(0, "n,v a,1 b,1")
	run(0, "n,w a,1 b,2")
	equal(u, "after a rename", u.read("log"), "abb")
	run(0, "n,w,region a,1,EU a,1,US b,2,EU")
	equal(u, "after a row was doubled", u.read("log"), "abba")
}

func TestARowThatFailedAfterItsEditAndRanItsHooksStaysFailed(t *testing.T) {
	u, run := logging(t, ", on_failure: [{name: tell, run: 'true'}]")
	u.write("afterb", "")
	for _, table := range []string{"n a b", "n a b c", "n a b c d"} {
		run(1, table)
	}
	equal(u, "the edits", u.read("log"), "abcd")
}

func TestARowThatGoesOnFromAnEarlierBatchCanBeRewound(t *testing.T) {
	u, run := logging(t, "")
	u.write("afterb", "")
	run(1, "n a b")
	u.must(os.Remove(u.path("afterb")))
	id := run(0, "n a b c")
	u.run(0, "rewind", id, "--to", "test")
	u.run(0, "resume", id, "--wait")
	u.json(0, "items", id).has(fields{"#.output.again": list{"a", "b", "c"}})
	equal(u, "the edits", u.read("log"), "abc")
	u.run(0, "attempts", id, "--row", "2")
	u.run(0, "check")
}

func TestARetryInAnOlderBatchCountsForTheNewerOnes(t *testing.T) {
	u, run := logging(t, "")
	u.write("beforeb", "")
	first := run(1, "n a b")
	run(1, "n a b c")
	u.must(os.Remove(u.path("beforeb")))
	u.run(0, "retry", first)
	u.run(0, "resume", first, "--wait")
	run(0, "n a b c d")
	run(0, "n a b c", "--retry-failed")
	equal(u, "the edits", u.read("log"), "acbd")
}

func TestPruneAndFreshLeaveAJobsEditsRight(t *testing.T) {
	u, run := logging(t, "")
	for _, table := range []string{"n a b", "n a b c", "n a b"} {
		run(0, table)
	}
	u.run(0, "prune", "--keep", "1", "--yes")
	run(0, "n a b c d")
	equal(u, "the edits", u.read("log"), "abcd")
	u.write("log", "")
	u.run(0, "cancel", run(0, "n a b c d", "--fresh", "--pilot", "1"))
	run(0, "n a b c d e")
	equal(u, "the edits since the fresh start", len(u.read("log")), 5)
}

func TestARetryInTheNextBatchGoesOnAfterTheEdit(t *testing.T) {
	u, run := appending(t)
	u.write("job.yaml", `{dataset: src, workspace: {dir: src}, steps: [{name: edit, run: 'printf + >> "$ROW_path"'}, {name: test, run: 'test ! -e "../bad$ROW_path"'}]}`)
	u.write("badf1", "")
	run(1)
	for _, name := range []string{"f3", "f4"} {
		u.write("src/"+name, "new")
		run(1).says("did not finish it")
	}
	u.must(os.Remove(u.path("badf1")))
	run(0, "--retry-failed")
	filesAre(u, "old+ old+ old+ new+ new+")
	u.run(0, "check")
}

// A batch of format 1 kept no record of the files that it had taken up.
func TestAnOldBatchsDocumentsAreRunAgainOnlyIfTheyHaveChanged(t *testing.T) {
	u := begin(t)
	for _, name := range []string{"a", "b"} {
		u.write("src/"+name+".pdf", string(fake.PDF(name)))
	}
	u.write("job.yaml", `{dataset: src, concurrency: 1, workspace: {dir: src}, steps: [{name: log, run: 'printf "$ROW_name " >> ../log'}]}`)
	u.run(0, "run", "-f", "job.yaml")
	if err := os.RemoveAll(u.only(".tranche/*/*/edits")); err != nil {
		t.Fatal(err)
	}
	time.Sleep(1500 * time.Millisecond) // A change within a second of a run is taken for its own.
	u.write("src/b.pdf", string(fake.PDF("changed")))
	u.write("src/c.pdf", string(fake.PDF("new")))
	u.run(0, "run", "-f", "job.yaml")
	equal(u, "the rows that ran", u.read("log"), "a.pdf b.pdf b.pdf c.pdf ")
}
