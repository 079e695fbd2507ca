//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

const repoJob = `dataset: rows.csv
repo: {dir: app, initial_revision: main}
steps:
  - {name: ask, prompt_template: '%{text}', allowed_tools: [read_file], save_as: said}
  - {name: write, run: 'echo done > $ROW_id'}
  - {name: keep, commit: '%{id}'}
`

func TestACommitDoesNotStartAnUnfinishedJobOver(t *testing.T) {
	t.Parallel()
	for name, id := range map[string]string{"unnamed": "", "named": "batch_id: b\n"} {
		t.Run(name, func(t *testing.T) {
			u := begin(t)
			u.table(4)
			u.repository("app", map[string]string{"a": "a"})
			u.write("job.yaml", id+repoJob)
			first := u.json(3, "run", "-f", "job.yaml", "--budget", "2calls")
			u.git("app", "commit", "--allow-empty", "-qm", "Unrelated")
			u.run(0, "run", "-f", "job.yaml", "--budget", "9calls", "--json").says("main has moved on", "--fresh").json().has(fields{"batch_id": first.Get("batch_id").Str})
			u.sent(4)
		})
	}
}

func TestAnotherRevisionOrFreshStartsOver(t *testing.T) {
	u := begin(t)
	u.table(4)
	u.repository("app", map[string]string{"a": "a"})
	u.write("job.yaml", repoJob)
	u.run(3, "run", "-f", "job.yaml", "--budget", "2calls")
	u.git("app", "commit", "--allow-empty", "-qm", "Unrelated")
	u.git("app", "branch", "other")
	u.write("other.yaml", strings.Replace(repoJob, "main", "other", 1))
	u.json(0, "dry-run", "other.yaml").has(fields{"existing_batch": nil})
	u.run(0, "run", "-f", "job.yaml", "--fresh")
	u.sent(6)
	// The batch that was given up does not come back with the next commit.
	u.git("app", "commit", "--allow-empty", "-qm", "Another")
	u.json(0, "dry-run", "job.yaml").has(fields{"existing_batch": nil})
}

func TestAJobThatEditsItsFolderEditsEachFileOnce(t *testing.T) {
	u := begin(t)
	for n := range 4 {
		u.write(fmt.Sprintf("src/f%d", n), "text\n")
	}
	u.write("job.yaml", `dataset: src
workspace: {dir: src}
steps:
  - {name: ask, prompt_template: '%{path}', save_as: said}
  - {name: edit, run: 'echo migrated >> "$ROW_path"'}
`)
	u.run(3, "run", "-f", "job.yaml", "--budget", "2calls")
	u.run(0, "run", "-f", "job.yaml", "--budget", "9calls").says("keeps the rows that it began with")
	u.run(0, "run", "-f", "job.yaml").says("nothing was sent")
	for n := range 4 {
		equal(u, "a file", u.read(fmt.Sprintf("src/f%d", n)), "text\nmigrated\n")
	}
	u.sent(4)
	u.write("src/f0", "the user's own edit\n")
	u.json(0, "dry-run", "job.yaml").has(fields{"existing_batch": nil})
}

func TestAProjectGoesOnWhereItWasMovedOrCopiedTo(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"mv", "cp -r"} {
		t.Run(command, func(t *testing.T) {
			u := begin(t)
			u.table(4)
			u.repository("app", map[string]string{"a": "a"})
			u.write("job.yaml", repoJob)
			id, old := u.json(3, "run", "-f", "job.yaml", "--budget", "2calls").Get("batch_id").Str, u.dir
			u.launch(u.shell(command+` "$1" "$1-new"`, old)).wait(0)
			u.dir += "-new"
			u.run(0, "run", "-f", "job.yaml", "--budget", "9calls").says("goes on here")
			u.run(0, "run", "-f", "job.yaml").says("nothing was sent")
			u.sent(4)
			equal(u, "branches", len(u.branches("tranche/")), 4)
			equal(u, "run folders", len(u.glob("run_outputs/*/run_*")), 4)
			contains(u, u.json(0, "items", id).Get("0.artifacts.0").Str, u.dir)
			if _, err := os.Stat(old); command == "mv" && err == nil {
				t.Error("the old folder was made again")
			}
		})
	}
}

func TestASecondCheckoutThatSharesTheStoreIsAnotherJob(t *testing.T) {
	u := begin(t)
	u.setenv("TRANCHE_STORE=" + u.home + "/store")
	u.table(4)
	u.repository("app", map[string]string{"a": "a"})
	u.write("job.yaml", repoJob)
	u.run(3, "run", "-f", "job.yaml", "--budget", "2calls")
	u.launch(u.shell(`cp -r "$1" "$1-new"`, u.dir)).wait(0)
	u.dir += "-new"
	u.json(0, "dry-run", "job.yaml").has(fields{"existing_batch": nil})
}

func TestEditingATableWhileItRunsPaysOnlyForTheEdit(t *testing.T) {
	u := begin(t)
	u.table(20)
	line := []string{"run", "rows.csv", "-p", "%{text}", "-c", "2", "-o", "out.jsonl"}
	release := u.provider.holdAfter(3)
	first := u.start(line...)
	first.untilHeld(2)
	u.table(21)
	second := u.start(line...)
	second.untilSays("Waiting to reuse its answers")
	release()
	first.wait(0)
	second.wait(0).says("20 reused")
	u.sent(21)
}

func TestABatchOnAnEarlierTableIsNotLeftForTheNextHostToPayFor(t *testing.T) {
	u := begin(t)
	u.table(20)
	line := []string{"run", "rows.csv", "-p", "%{text}", "-c", "1"}
	release := u.provider.holdAfter(3)
	first := u.start(line...)
	first.untilHeld(1)
	first.kill()
	release()
	u.table(21)
	u.run(0, line...).says("had lost its host")
	u.json(0, "list").has(fields{"#.state": list{"completed", "paused"}})
	u.table(20)
	u.run(0, line...)
	u.sent(22) // One call was in flight at the kill.
}

func TestAPromptKeepsItsAnswersWhenItMovesIntoOrOutOfSteps(t *testing.T) {
	t.Parallel()
	const single = "dataset: rows.csv\nprompt_template: '%{text}'\noutput_schema: label\n"
	const steps = "dataset: rows.csv\nsteps:\n  - {name: a, prompt_template: '%{text}', output_schema: label}\n"
	for name, jobs := range map[string][2]string{"into": {single, steps}, "out of": {steps, single}} {
		t.Run(name, func(t *testing.T) {
			u := begin(t)
			u.table(3)
			u.write("job.yaml", jobs[0])
			u.run(0, "run", "-f", "job.yaml")
			u.write("job.yaml", jobs[1])
			u.json(0, "dry-run", "job.yaml").has(fields{"reuse.reused_rows": 3, "reuse.paid_rows": 0})
			u.json(0, "run", "-f", "job.yaml").has(fields{"counts.reused": 3})
			u.sent(3)

			u.write("job.yaml", "batch_id: b\n"+steps+"  - {name: b, prompt_template: 'More on %{label}', save_as: more}\n")
			u.run(0, "run", "-f", "job.yaml").says("3 rows will reuse some", "3 succeeded (3 partly reused)")
			u.show().has(fields{"counts.reused": 0, "counts.partly_reused": 3})
			u.json(0, "rewind", "b", "--to", "b").has(fields{"counts.partly_reused": 0})
			u.run(0, "check")
		})
	}
}

func TestAnInterruptedRunOutlivesThePipeThatItWritesTo(t *testing.T) {
	u := begin(t)
	u.table(20)
	release := u.provider.holdAfter(4)
	reader, writer, err := os.Pipe()
	u.must(err)
	run := u.tranche(label("-c", "3", "-o", "out.jsonl", "--json")...)
	run.Stdout, run.Stderr = writer, writer
	u.must(run.Start())
	defer run.Process.Kill() //nolint:errcheck // It has ended, unless the test has failed.
	u.until("three calls in flight", func() bool { return u.provider.holding() == 3 })
	u.must(writer.Close())
	u.must(reader.Close())
	u.must(run.Process.Signal(syscall.SIGINT))
	u.untilState("b", "paused")
	release()
	_ = run.Wait() // Its status is checked next.
	equal(u, "the exit status", run.ProcessState.ExitCode(), 130)
	u.lines(u.read("out.jsonl")).has(fields{`#(state=="succeeded")#|#`: 7})
}

func TestMendedWorktreeVariablesHoldWhenTheLineIsTypedAgain(t *testing.T) {
	u := begin(t)
	u.table(1)
	u.repository("app", map[string]string{"a": "a"})
	const job = "batch_id: b\ndataset: rows.csv\nrepo: {dir: app, worktree_envs: [{PORT: %d}]}\nsteps: [{name: a, run: 'test $PORT = 2'}]\n"
	u.write("job.yaml", fmt.Sprintf(job, 1))
	u.run(1, "run", "-f", "job.yaml")
	u.write("job.yaml", fmt.Sprintf(job, 2))
	u.run(0, "run", "-f", "job.yaml", "--retry-failed")
}
