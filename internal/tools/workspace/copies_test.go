package workspace

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"
)

func TestCopiesLeaveOutWhatIsHidden(t *testing.T) {
	t.Parallel()
	o := copyOptions(t, `mkdir -p .git sub/.git store copies/other; touch .env sub/.env.local store/db tranche.yaml sub/note; mkfifo pipe`)
	source := o.Workspace.SourceRoot
	o.Hidden = []string{filepath.Join(source, "store"), filepath.Join(source, "tranche.yaml")}
	o.StateDir, o.Workspace.CopyRoot = filepath.Join(source, "state"), filepath.Join(source, "copies")
	o.Workspace.Env = map[string]string{"A": "1"}
	pool := open(t, o)
	space := acquire(t, pool, 0, "")
	same(t, "files", sh(t, space.Dir, "find . | sort"), ".\n./sub\n./sub/note")
	same(t, "space", []any{space.Private, space.Env["A"], space.Branch}, []any{true, "1", ""})
	same(t, "places", Places(o), []string{o.Workspace.CopyRoot})
	refused(t, space.Commit(t.Context(), "No"), "usage", "repo")
}

func TestGitInACopyDoesNotFindTheCheckoutAroundIt(t *testing.T) {
	t.Parallel()
	o := copyOptions(t, makeRepo)
	o.StateDir = filepath.Join(o.Workspace.SourceRoot, "state")
	space := acquire(t, open(t, o), 0, "")
	script := "GIT_CEILING_DIRECTORIES=" + space.Env["GIT_CEILING_DIRECTORIES"] + " git rev-parse --git-dir 2>/dev/null || echo none"
	same(t, "the repository found", sh(t, space.Dir, script), "none")
	same(t, "the checkout's status", sh(t, o.Workspace.SourceRoot, "git status --porcelain"), "")
}

func TestLinksIntoTheSourceLeadIntoTheCopy(t *testing.T) {
	t.Parallel()
	o := copyOptions(t, `mkdir sub; echo old > a; echo old > b; ln -s "$PWD/a" sub/absolute; ln -s "../${PWD##*/}/b" around`)
	before := contents(o.Workspace.SourceRoot)
	space := acquire(t, open(t, o), 0, "")
	same(t, "the copy", sh(t, space.Dir, "echo 1 > sub/absolute; echo 2 > around; cat a b"), "1\n2")
	same(t, "the source", contents(o.Workspace.SourceRoot), before)
}

func TestASnapshotOutlivesChangesToTheSource(t *testing.T) {
	t.Parallel()
	o := copyOptions(t, "echo old > file")
	space := acquire(t, must(Open(t.Context(), o)), 0, "")
	sh(t, space.Dir, "touch made")
	id := must(space.Snapshot(t.Context()))
	sh(t, o.Workspace.SourceRoot, "echo new > file")

	pool := open(t, o)
	space = acquire(t, pool, 0, id)
	same(t, "the resumed item", sh(t, space.Dir, "cat file"), "old")
	same(t, "its changes", must(space.Status(t.Context())), "A\tmade\n")
	same(t, "a new item", sh(t, acquire(t, pool, 1, "").Dir, "cat file"), "new")
}

func TestOnlyFinishedCopiesAreKept(t *testing.T) {
	t.Parallel()
	for keep, want := range map[bool][]string{false: {"theirs"}, true: {
		"b-01234567", "b-01234567/.gitignore", "b-01234567/row-0", "b-01234567/row-0.kept", "b-01234567/row-0/file", "theirs",
	}} {
		o := copyOptions(t, "touch file")
		o.Workspace.CopyRoot, o.Workspace.KeepCopy = t.TempDir(), keep
		sh(t, o.Workspace.CopyRoot, "mkdir theirs")
		crashed := must(Open(t.Context(), o))
		for row, finished := range []bool{true, false, true} {
			ok(t, acquire(t, crashed, int64(row), "").Release(t.Context(), finished))
		}
		retried := acquire(t, crashed, 2, "")
		pool := must(Open(t.Context(), o))
		same(t, "the crash's copy exists", exists(retried.Root), false)
		ok(t, pool.Close())
		ok(t, Forget(t.Context(), o))
		same(t, "what stays", slices.Sorted(maps.Keys(contents(o.Workspace.CopyRoot))), want)
	}
}

func TestItemsWorkSideBySide(t *testing.T) {
	for name, o := range map[string]Options{"copy": copyOptions(t, "touch base.txt"), "worktree": repoOptions(t, 3)} {
		pool := open(t, o)
		var items errgroup.Group
		for row := range int64(9) {
			items.Go(func() error {
				space := must(pool.Acquire(t.Context(), row, ""))
				must(space.Snapshot(t.Context()))
				must(0, os.WriteFile(filepath.Join(space.Dir, fmt.Sprint(row)), []byte("same"), 0o644))
				id := must(space.Snapshot(t.Context()))
				must(0, space.Release(t.Context(), false))
				space = must(pool.Acquire(t.Context(), row, id))
				same(t, name, must(space.Status(t.Context())), fmt.Sprintf("A\t%d\n", row))
				return space.Release(t.Context(), true)
			})
		}
		ok(t, items.Wait())
	}
}
