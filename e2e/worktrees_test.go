//go:build linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
)

func (u *user) git(folder string, args ...string) string {
	u.Helper()
	return strings.TrimSpace(u.launch(u.program(testenv.Program(u, "git"), append([]string{"-C", folder}, args...)...)).wait(0).stdout.String())
}

// repository makes one whose branch main has the files.
func (u *user) repository(folder string, files map[string]string) {
	u.Helper()
	for name, content := range files {
		u.write(folder+"/"+name, content)
	}
	u.git(folder, "init", "-q", "-b", "main")
	u.git(folder, "config", "user.name", "Ada")
	u.git(folder, "config", "user.email", "ada@example.com")
	u.git(folder, "add", ".")
	u.git(folder, "commit", "-q", "-m", "Begin")
}

// branches lists those of the repository app that start with a prefix.
func (u *user) branches(prefix string) []string {
	u.Helper()
	return strings.Fields(u.git("app", "branch", "--list", "--format=%(refname:short)", prefix+"*"))
}

func TestEachItemIsEditedTestedReviewedAndCommittedOnItsOwnBranch(t *testing.T) {
	u := begin(t)
	u.repository("app", map[string]string{"src/t1": "old\n", "src/t2": "old\n", "src/t3": "old\n", ".gitignore": "junk\n"})
	u.write("app/src/t1", "my unsaved work\n")
	line := u.pipeline(3, `
repo: {dir: app, initial_revision: main, working_subdir: src, worktree_branch_prefix: fix, worktree_envs: [{SLOT: a}, {SLOT: b}]}
steps:
  - {name: edit, prompt_template: '%{text}', allowed_tools: [edit_file], save_as: summary}
  - {name: test, run: 'test ! -e junk && touch junk && test -n "$SLOT" && grep -q new $ROW_text'}
  - {name: review, model: strong, prompt_template: 'Review {git_diff}', output_schema: 'approved: bool'}
  - {name: verdict, check: approved}
  - {name: save, commit: 'Update %{text}'}
`)
	u.provider.answer(func(r *request) reply {
		if strings.HasPrefix(r.Prompt, "Review") {
			return object(fields{"approved": strings.Contains(r.Prompt, "+new") && !strings.Contains(r.Prompt, "t3")})
		}
		return agent(call{"edit_file", `{"path":"PROMPT","old":"old","new":"new"}`})(r)
	})
	run := u.run(1, line...)
	items := u.lines(run.stdout.String())
	items.has(fields{"#.state": list{"succeeded", "succeeded", "failed"}})
	contains(u, u.read(items.Get(`2.artifacts.#(%"*.patch")`).Str), "src/t3", "+new")
	equal(u, "row 2's commit", u.git("app", "log", "--format=%an: %s", "--name-only", "main.."+u.branches("fix")[1]), "Ada: Update t2\n\nsrc/t2")

	run.follow("merge", 0)
	equal(u, "merged files", u.git("app", "diff", "--name-only", "main", "b-merged"), "src/t1\nsrc/t2")
	equal(u, "the checkout", u.git("app", "status", "--short", "--branch"), "## main\n M src/t1")
	equal(u, "unsaved work", u.read("app/src/t1"), "my unsaved work\n")
	equal(u, "worktrees", strings.Count(u.git("app", "worktree", "list"), "\n"), 0)

	first := u.branches("fix")
	u.run(1, append(line, "--batch-id", "again")...)
	equal(u, "branches of two batches", len(u.branches("fix")), 2*len(first))
}

func TestMergeLeavesOutConflictsAndCanBeTypedAgain(t *testing.T) {
	u := begin(t)
	u.repository("app", map[string]string{"shared": "old\n"})
	u.run(0, u.pipeline(3, `
repo: {dir: app}
steps:
  - {name: edit, run: 'echo > $ROW_id; test $ROW_id = r3 || echo $ROW_id > shared'}
  - {name: save, commit: 'Add %{id}'}
`)...)
	var commits []string
	for range 2 {
		u.json(1, "merge", "b", "--into", "joined").has(fields{"merged.#": 2, "conflicts.#.row": list{2}, "conflicts.0.files": list{"shared"}})
		commits = append(commits, u.git("app", "rev-parse", "joined"))
	}
	equal(u, "distinct commits", len(slices.Compact(commits)), 1)
	equal(u, "files", strings.Fields(u.git("app", "ls-tree", "--name-only", "joined")), []string{"r1", "r3", "shared"})
	equal(u, "the first row's change", u.git("app", "show", "joined:shared"), "r1")

	u.git("app", "branch", "mine")
	for _, taken := range []string{"main", "mine"} {
		u.run(2, "merge", "b", "--into", taken).says(taken)
	}
}

func TestTheCommitIsPartOfABatchsIdentity(t *testing.T) {
	u := begin(t)
	u.repository(".", map[string]string{"file": ""})
	line := u.pipeline(1, "repo: {dir: ., initial_revision: main}\nsteps: [{name: nothing, commit: 'No change'}]\n")
	u.run(0, line...)
	lacks(u, u.git(".", "status", "--short"), ".tranche")
	u.git(".", "commit", "--allow-empty", "-m", "Move on")
	u.run(2, line...).says("repo")
	u.write("job.yaml", strings.Replace(u.read("job.yaml"), "main", "mian", 1))
	u.run(2, line...).says("mian")
}

func TestRewindResetsABranchAndDeleteKeepsIt(t *testing.T) {
	u := begin(t)
	u.repository("app", map[string]string{"log": ""})
	line := u.pipeline(1, "repo: {dir: app}\nsteps:\n  - {name: edit, run: 'cat \"$HOME/word\" >> log'}\n  - {name: save, commit: '%{text}'}\n")
	u.write("rows.csv", "text\n--amend $(touch made)\n")
	u.write(u.home+"/word", "first")
	u.run(0, line...)
	u.write(u.home+"/word", "second")
	u.run(0, "rewind", "b", "--to", "edit")
	u.run(0, line...)
	u.run(0, "delete", "b", "--yes")
	branch := u.branches("tranche/")[0]
	equal(u, "commits", u.git("app", "log", "--format=%s", branch), "--amend $(touch made)\nBegin")
	equal(u, "the file", u.git("app", "show", branch+":log"), "second")
	equal(u, "tranche's own refs", u.git("app", "for-each-ref", "refs/tranche"), "")
}

func TestAnAttemptsFilesAreKeptThroughCancelAndRetry(t *testing.T) {
	u := begin(t)
	u.repository("app", map[string]string{"log": ""})
	line := u.pipeline(1, `
repo: {dir: app}
steps:
  - {name: one, run: 'printf 1 >> log'}
  - {name: two, run: 'printf 2 >> log; test -e "$HOME/begun" || { touch "$HOME/begun"; sleep 600; }; cat log', save_as: log}
`)
	run := u.start(line...)
	run.until("the second step has begun", func() bool { return len(u.glob(u.home+"/begun")) > 0 })
	u.run(0, "cancel", "b")
	run.wait(1)
	u.lines(u.run(0, append(line, "--retry-failed")...).stdout.String()).has(fields{"0.output.log": "12"})
}

func TestAUsersCommitOnAnItemsBranchIsNotOverwritten(t *testing.T) {
	u := begin(t)
	u.repository("app", map[string]string{"file": "old\n"})
	u.run(0, u.pipeline(1, "repo: {dir: app, worktree_branch_prefix: fix}\nsteps: [{name: edit, run: 'echo new > file'}, {name: save, commit: Edit}]\n")...)
	branch := u.branches("fix")[0]
	u.git("app", "switch", "-q", branch)
	u.git("app", "commit", "-q", "--allow-empty", "-m", "Mine")
	u.git("app", "switch", "-q", "main")
	u.run(0, "rewind", "b", "--to", "edit")
	u.run(2, "resume", "b", "--wait").says("git branch -m " + branch)
	u.git("app", "branch", "-m", branch, "kept")
	u.run(0, "resume", "b", "--wait")
	equal(u, "the user's commits", u.git("app", "log", "--format=%s", "kept"), "Mine\nEdit\nBegin")
	equal(u, "the item's commits", u.git("app", "log", "--format=%s", branch), "Edit\nBegin")
}

func TestMergeSaysWhichItemsCommittedNothing(t *testing.T) {
	u := begin(t)
	u.repository("app", map[string]string{"file": "old\n"})
	u.run(0, u.pipeline(2, "repo: {dir: app}\nsteps: [{name: edit, run: 'echo new > file'}]\n")...)
	u.run(0, "merge", "b", "--into", "all", "--json").says("2 items committed nothing").json().has(fields{"merged.#": 0, "empty.#": 2})
}

func TestMergeDoesNotAddToWorkThatWasRewound(t *testing.T) {
	u := begin(t)
	u.repository("app", map[string]string{"a": "a"})
	u.table(2)
	u.write("word", "wrong")
	u.write("job.yaml", "batch_id: b\ndataset: rows.csv\nrepo: {dir: app}\nsteps:\n- {name: edit, run: 'touch $ROW_id.$(cat "+u.path("word")+")'}\n- {name: keep, commit: Edit}\n")
	u.run(0, "run", "-f", "job.yaml")
	u.run(0, "merge", "b", "--into", "joined")
	mine := u.git("app", "commit-tree", "-p", "joined", "-m", "Mine", "joined^{tree}")
	u.git("app", "branch", "--force", "joined", strings.TrimSpace(mine))
	u.run(0, "merge", "b", "--into", "joined")
	u.write("word", "right")
	u.run(0, "rewind", "b", "--to", "edit")
	u.run(0, "resume", "b", "--wait")
	u.run(2, "merge", "b", "--into", "joined").says("has since been redone", "new branch")
	u.run(0, "merge", "b", "--into", "anew")
	equal(u, "the files", strings.Fields(u.git("app", "ls-tree", "--name-only", "anew")), []string{"a", "r1.right", "r2.right"})
}
