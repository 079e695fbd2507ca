//go:build linux

package e2e

import (
	"os"
	"testing"
	"time"
)

// rearrange runs a line of shell in the job's folder, as its user would between two runs.
func rearrange(u *user, line string) {
	u.Helper()
	time.Sleep(1500 * time.Millisecond) // A change within a second of a run is taken for its own.
	u.launch(u.shell(`cd "$1/src" && `+line, u.dir)).wait(0)
}

func TestFilesThatAreMovedOntoOtherNamesAreNotEditedAgain(t *testing.T) {
	u, run := appending(t)
	for _, name := range []string{"f0", "f1", "f2"} {
		u.write("src/"+name, name)
	}
	run(0)
	rearrange(u, "mv f2 f3 && mv f1 f2 && mv f0 f1 && printf new > f0")
	run(0)
	filesAre(u, "new+ f0+ f1+ f2+")
	// These edits were made two batches ago.
	rearrange(u, "mv f1 x && mv f2 f1 && mv x f2 && printf last > f4")
	run(0)
	filesAre(u, "new+ f1+ f0+ f2+ last+")
}

func TestAnyOfSeveralFilesWithOneContentMayBeMoved(t *testing.T) {
	u, run := appending(t)
	run(0)
	rearrange(u, "mv f0 f3 && printf new > f0")
	run(0)
	filesAre(u, "new+ old+ old+ old+")
}

func TestARenamedFolderKeepsItsResultsAndFailures(t *testing.T) {
	u := begin(t)
	u.write("src/a/x", "old")
	u.write("src/a/y", "old")
	u.write("job.yaml", `{dataset: src, workspace: {dir: src}, steps: [{name: edit, run: 'printf + >> "$ROW_path"'}, {name: test, run: 'test -e ../ready || test $ROW_name != y'}]}`)
	u.run(1, "run", "-f", "job.yaml")
	rearrange(u, "mv a b && printf new > f0")
	b := u.json(1, "run", "-f", "job.yaml")
	b.has(fields{"counts.succeeded": 2, "counts.reused": 1, "counts.failed": 1, "counts.skipped": 0})
	equal(u, "the failure", u.json(0, "items", b.Get("batch_id").Str, "--state", "failed").Get("0.input.path").Str, "b/y")
	u.write("ready", "")
	u.run(0, "run", "-f", "job.yaml", "--retry-failed")
	equal(u, "the files", u.read("src/b/x")+u.read("src/b/y"), "old+old+")
}

func TestAFailedRowGoesOnWhereverItsFileIs(t *testing.T) {
	for name, retry := range map[string]func(*user, string){
		"at once": func(*user, string) {},
		"after a retry that misses it": func(u *user, id string) {
			u.launch(u.shell(`mv "$1/src/f1" "$1/away" && mv "$1/src/f2" "$1/aside"`, u.dir)).wait(0)
			u.run(0, "retry", id)
			u.run(1, "resume", id, "--wait").says("the file has changed")
			rearrange(u, "mv ../away f1 && mv ../aside f2")
		},
	} {
		t.Run(name, func(t *testing.T) {
			u, run := appending(t)
			u.write("src/f2", "own")
			u.write("job.yaml", `{dataset: src, workspace: {dir: src}, steps: [{name: edit, run: 'printf + >> "$ROW_path"'}, {name: test, run: 'test -e ../ready || ! grep -q own "$ROW_path"'}]}`)
			id := run(1, "--json").json().Get("batch_id").Str
			rearrange(u, "mv f2 f3 && mv f1 f2 && mv f3 f1")
			u.write("ready", "")
			retry(u, id)
			run(1).says("1 file (f1)")
			run(0, "--retry-failed")
			filesAre(u, "old+ own+ old+")
		})
	}
}

func TestAFileThatAFormatterHasChangedMayBeMoved(t *testing.T) {
	u, run := appending(t)
	u.write("job.yaml", `{dataset: src, workspace: {dir: src}, steps: [{name: edit, run: 'printf + >> "$ROW_path"; [ $ROW_path != f2 ] || sed -i s/old/OLD/ f0'}]}`)
	run(0)
	rearrange(u, "mv f0 f3 && printf new > f0")
	run(0)
	filesAre(u, "new+ old+ old+ OLD+")
}

func TestAnEditedFileInThePlaceOfAWaitingOneIsLeftAlone(t *testing.T) {
	u, run := appending(t)
	u.write("job.yaml", `{dataset: src, workspace: {dir: src}, steps: [{name: ask, prompt_template: '%{path}'}, {name: edit, run: 'printf + >> "$ROW_path"'}]}`)
	u.write("src/f0", "own")
	run(3, "--budget", "1calls")
	rearrange(u, "mv f0 f2 && printf new > f0")
	run(1, "--budget", "9calls").says("the file has changed")
	run(0)
	filesAre(u, "new+ old+ own+")
}

func TestAFileThatIsDeletedAfterAKillStaysDeleted(t *testing.T) {
	u, run := killMidEdit(t)
	rearrange(u, "rm f1")
	run(1).says("or put that back")
	run(1, "--retry-failed")
	u.absent("src/f1")
	u.write("src/f1", "old")
	run(0, "--retry-failed")
	filesAre(u, "old+ old+ old+")
}

func TestAHalfEditedFileThatIsMovedIsLeftAlone(t *testing.T) {
	u, run := killMidEdit(t)
	rearrange(u, "mv f1 f3")
	for range 2 {
		run(1).says("was left alone")
	}
	u.write("src/f4", "new")
	u.json(0, "run", "-f", "job.yaml").has(fields{"counts.skipped": 1})
	equal(u, "the files", u.read("src/f3")+u.read("src/f4"), "old+new+")
}

func TestAHalfEditedFileThatIsKnownStartsAgainWhereverItIs(t *testing.T) {
	u, run := killMidEdit(t)
	run(0, "--dry-run")
	rearrange(u, "mv f1 f3")
	run(1).says("was left alone")
	run(1).says("did not finish it")
	run(0, "--retry-failed").says("that edit starts again")
	equal(u, "the file", u.read("src/f3"), "old+")
}

func TestARetryInTheNextBatchKeepsAHandEditOfAHalfEditedFile(t *testing.T) {
	u, run := killMidEdit(t)
	u.run(0, "cancel", u.json(0, "list").Get("0.batch_id").Str)
	rearrange(u, "printf mine > f1 && printf new > f3")
	run(1).says("did not finish it")
	run(0, "--retry-failed")
	filesAre(u, "old+ mine+ old+ new+")
}

func TestAFileThatChangesWhileItsRowWaitsForAModelIsLeftAlone(t *testing.T) {
	u := rewriting(t)
	u.write("job.yaml", u.read("job.yaml")+`on_failure: [{name: undo, run: 'printf old > "$ROW_path"'}]`)
	u.provider.answer(func(r *request) reply {
		var err error
		switch r.Prompt {
		case "f1 old":
			err = os.WriteFile(u.dir+"/src/f1", []byte("mine"), 0o600)
		case "f3 old":
			err = os.Remove(u.dir + "/src/f3")
		}
		if err != nil {
			t.Error(err)
		}
		return reply{Text: "done"}
	})
	u.run(1, "run", "-f", "job.yaml").says("the file has changed")
	filesAre(u, "old+ mine old+")
	u.run(0, "run", "-f", "job.yaml")
	filesAre(u, "old+ mine+ old+")
	u.absent("src/f3")
	u.run(0, "check")
}

func TestAFileThatIsDeletedBeforeItsTurnStaysDeleted(t *testing.T) {
	u, run := appending(t)
	run(0, "--pilot", "1")
	if err := os.Remove(u.only("src/f2")); err != nil {
		t.Fatal(err)
	}
	run(1).says("the file has changed")
	run(1, "--retry-failed")
	equal(u, "files", len(u.glob("src/*")), 2)
	u.write("src/f2", "old")
	run(0)
	filesAre(u, "old+ old+ old+")
}

func TestARowThatHasMovedItsOwnFileGoesOn(t *testing.T) {
	u, run := appending(t)
	u.write("job.yaml", `{dataset: src, workspace: {dir: src}, steps: [{name: move, run: 'mv "$ROW_path" ..'}, {name: test, run: 'test -e ../ready'}]}`)
	run(1)
	u.write("ready", "")
	u.run(0, "retry", u.json(0, "list").Get("0.batch_id").Str)
	u.json(0, "resume", u.json(0, "list").Get("0.batch_id").Str, "--wait").has(fields{"counts.succeeded": 3})
}

func TestAnEditedFileThatIsMovedIsNotEditedAgain(t *testing.T) {
	u, run := appending(t)
	u.write("src/f2", "own")
	run(0)
	rearrange(u, "mv f2 f3")
	run(0).says("nothing was sent")
	for _, name := range []string{"f4", "f2"} {
		u.write("src/"+name, "new")
		run(0).says("1 file (" + name + ")")
	}
	filesAre(u, "old+ old+ new+ own+ new+")
}
