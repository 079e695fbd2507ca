package workspace

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

func TestMain(m *testing.M) {
	os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	for _, name := range []string{"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "EMAIL"} {
		os.Unsetenv(name)
	}
	m.Run()
}

func sh(t testing.TB, dir, script string) string {
	t.Helper()
	testenv.Program(t, "git")
	cmd := exec.Command(testenv.Program(t, "sh"), "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must panics, since a call with two results cannot also be given t.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func refused(t testing.TB, err error, code problem.Code, words string) {
	t.Helper()
	if problem.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v (%s), want a %s error with %q", err, problem.CodeOf(err), code, words)
	}
}

// contents describes all that is under root but its .git.
func contents(root string) map[string]string {
	found := map[string]string{}
	must(0, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		rel := must(filepath.Rel(root, path))
		switch {
		case err != nil || rel == ".":
			return err
		case rel == ".git":
			return skipEntry(entry.IsDir())
		case entry.Type() == fs.ModeSymlink:
			found[rel] = "-> " + must(os.Readlink(path))
		case entry.IsDir():
			found[rel] = must(entry.Info()).Mode().String()
		default:
			found[rel] = fmt.Sprintf("%s %s", must(entry.Info()).Mode(), must(os.ReadFile(path)))
		}
		return nil
	}))
	return found
}

const makeRepo = `git init -q -b main; git config user.name Test; git config user.email test@example.invalid
mkdir app; echo base > base.txt; echo main > app/main.txt; echo '*.log' > .gitignore; git add .; git commit -qm Base`

func repoOptions(t testing.TB, slots int) Options {
	t.Helper()
	dir := t.TempDir()
	sh(t, dir, makeRepo)
	repo := job.Repo{Dir: dir, WorktreeBranchPrefix: "task"}
	for slot := range slots {
		repo.WorktreeEnvs = append(repo.WorktreeEnvs, map[string]string{"WORKER": fmt.Sprint(slot)})
	}
	return Options{BatchID: "b", UID: "0123456789abcdef", StateDir: filepath.Join(t.TempDir(), "state"), Repo: new(must(Resolve(t.Context(), repo)))}
}

func copyOptions(t testing.TB, script string) Options {
	t.Helper()
	dir := t.TempDir()
	sh(t, dir, script)
	return Options{
		BatchID: "b", UID: "0123456789abcdef", StateDir: filepath.Join(t.TempDir(), "state"),
		Workspace: &job.Workspace{SourceRoot: dir, InitMode: job.Copy},
	}
}

func open(t testing.TB, o Options) Pool {
	t.Helper()
	pool, err := Open(t.Context(), o)
	ok(t, err)
	t.Cleanup(func() { ok(t, pool.Close()) })
	return pool
}

func acquire(t testing.TB, pool Pool, row int64, snapshot string) *Space {
	t.Helper()
	space, err := pool.Acquire(t.Context(), row, snapshot)
	ok(t, err)
	return space
}
