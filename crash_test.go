package tranche_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/internal/dev/testenv"
)

// buildElsewhere builds a program of testdata as another module, which cannot import internal packages.
func buildElsewhere(t *testing.T, name string) string {
	t.Helper()
	dir := t.TempDir()
	here, err := os.Getwd()
	must(t, err)
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", name))))
	// With the other flags of this build, its compiled packages serve again.
	module := tranche.Workspace{Dir: dir, Env: map[string]string{"GOFLAGS": os.Getenv("GOFLAGS") + " -mod=readonly", "GOWORK": filepath.Join(dir, "go.work")}}
	for _, args := range [][]string{
		{"mod", "init", "example.com/" + name}, {"work", "init", ".", here}, {"build", "-buildvcs=false", "-ldflags=-s -w", "-o", "program.exe"},
	} {
		_, err := module.Run(t.Context(), testenv.Program(t, "go"), args...)
		must(t, err)
	}
	return filepath.Join(dir, "program.exe")
}

func TestAProgramThatIsKilledEndsAsAnUndisturbedOneDoes(t *testing.T) {
	t.Parallel()
	program, calm, killed := buildElsewhere(t, "stamp"), newRepo(t), newRepo(t)
	var undisturbed sync.WaitGroup
	var want []byte
	var calmErr error
	undisturbed.Go(func() { want, calmErr = exec.Command(program, calm).CombinedOutput() })
	defer undisturbed.Wait()

	// Each point is a task, a round of its loop, and how far that has come.
	points := []string{"adding", "2 0 call", "7 0 tool", "12 0 answer", "17 0 test", "20 1 tool", "26 0 commit", "33 0 hook", "40 1 commit", "46 finished"}
	for _, point := range points {
		command := exec.Command(program, killed, point)
		if output, err := command.CombinedOutput(); err == nil || len(output) > 0 {
			t.Fatalf("the program was not killed at %q: %v\n%s", point, err, output)
		}
	}
	got, err := exec.Command(program, killed).CombinedOutput()
	if undisturbed.Wait(); err != nil || calmErr != nil {
		t.Fatalf("%v\n%s\n%v\n%s", err, got, calmErr, want)
	}

	outcomes := func(repo string, output []byte) (all []string) {
		branches := map[string]string{}
		for line := range strings.Lines(git(t, repo, "for-each-ref", "--format=%(refname:short) %(tree) %(subject) on %(parent)", "refs/heads")) {
			name, commit, _ := strings.Cut(strings.TrimSpace(line), " ")
			branches[name] = commit
		}
		base := git(t, repo, "rev-parse", "main")
		for line := range strings.Lines(string(output)) {
			all = append(all, gjson.Get(line, "outcome").Str+" "+strings.Replace(branches[gjson.Get(line, "branch").Str], base, "main", 1))
		}
		return all
	}
	ours, theirs := outcomes(killed, got), outcomes(calm, want)
	if len(ours) != 50 || len(theirs) != 50 {
		t.Fatalf("there are %d and %d tasks", len(ours), len(theirs))
	}
	for i := range ours {
		same(t, fmt.Sprint("the record, versions, usage and branch of task ", i+1), ours[i], theirs[i])
	}
	twentieth := gjson.GetBytes(got, "..19.branch").Str
	same(t, "the files of a task that went round twice", git(t, killed, "show", twentieth+":page.txt", twentieth+":tests.txt"), "20 0\n20 1\nround 0\nround 1")
	same(t, "the worktrees that are left", strings.Count(git(t, killed, "worktree", "list"), "\n"), 0)
	checkRepeats(t, killed, len(points))
}

// checkRepeats reads the program's log, in which each run begins with the steps that the store holds as completed.
func checkRepeats(t *testing.T, folder string, kills int) {
	log, err := os.ReadFile(filepath.Join(folder, "log"))
	must(t, err)
	stepOf := map[string]string{"call": "edit", "tool": "edit", "answer": "edit", "test": "finish", "commit": "finish"}
	seen, repeats := map[string]bool{}, 0
	for line := range strings.Lines(string(log)) {
		words := strings.Fields(line)
		if len(words) == 3 && seen[fmt.Sprintln(words[0], words[1], "completed", stepOf[words[2]])] {
			t.Errorf("a completed step ran again: %s", line)
		}
		if len(words) == 3 && words[2] != "commit" && seen[line] {
			repeats++
		}
		seen[line] = true
	}
	// Each kill interrupts at most one call, tool or step in each of three worktrees.
	if repeats < kills-2 || repeats > 3*kills {
		t.Errorf("%d things were done again after %d kills", repeats, kills)
	}
}
