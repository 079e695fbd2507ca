package workspace

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// mess makes every kind of change that a step can make to files.
const mess = `echo changed > base.txt; chmod 755 base.txt; rm -r app; echo file > app; echo ignored > build.log
mkdir -p empty locked/in; echo x > locked/in/x; chmod 555 locked/in locked; ln -s base.txt link; ln -s nowhere dangling
printf '\0\1\2' > binary; echo odd > 'a "b"
c\d é'; echo dash > ./--help; echo KEY=1 > .env; git init -q nested; echo n > nested/n`

func eachKind(t *testing.T, test func(*testing.T, Options)) {
	t.Parallel()
	t.Run("copy", func(t *testing.T) {
		test(t, copyOptions(t, "mkdir app; echo base > base.txt; echo main > app/main.txt"))
	})
	t.Run("worktree", func(t *testing.T) { test(t, repoOptions(t, 1)) })
}

func TestSnapshotsComeBackExactlyAfterACrash(t *testing.T) {
	eachKind(t, func(t *testing.T, o Options) {
		space := acquire(t, must(Open(t.Context(), o)), 3, "")
		states := map[string]map[string]string{"": contents(space.Root)}
		for _, script := range []string{mess, "rm app link; mkdir app link; echo again > base.txt"} {
			sh(t, space.Root, script)
			states[must(space.Snapshot(t.Context()))] = contents(space.Root)
		}
		same(t, "distinct snapshots", len(states), 3)
		sh(t, space.Root, "echo unsaved > base.txt; touch unsaved")

		pool := open(t, o)
		for id, want := range states {
			space := acquire(t, pool, 3, id)
			same(t, "files", contents(space.Root), want)
			ok(t, space.Release(t.Context(), false))
		}
	})
}

func TestUnreadableFilesAreSavedAsTheyAre(t *testing.T) {
	eachKind(t, func(t *testing.T, o Options) {
		pool := open(t, o)
		space := acquire(t, pool, 0, "")
		sh(t, space.Root, "echo new > app/new; chmod 0 app/new app")
		id := must(space.Snapshot(t.Context()))
		const inspect = "ls -ld app | cut -c1-10; chmod 700 app; ls -l app/new | cut -c1-10; chmod 600 app/new; cat app/new; chmod 0 app"
		const want = "d---------\n----------\nnew"
		same(t, "after the snapshot", sh(t, space.Root, inspect), want)
		ok(t, space.Release(t.Context(), false))
		same(t, "once restored", sh(t, acquire(t, pool, 0, id).Root, inspect), want)
	})
}

func TestRandomChangesAreRestored(t *testing.T) {
	eachKind(t, func(t *testing.T, o Options) {
		random := rand.New(rand.NewPCG(1, 2))
		pool := open(t, o)
		states, ids := map[string]map[string]string{}, []string{""}
		for range 10 {
			from := ids[random.IntN(len(ids))]
			space := acquire(t, pool, 0, from)
			if from != "" {
				same(t, "files", contents(space.Root), states[from])
			}
			for range 6 {
				path := filepath.Join(space.Root, []string{"a", "a/b", "a/b/c", "app", "app/main.txt", "base.txt"}[random.IntN(6)])
				// A change that does not fit what is there fails, and is no change.
				_ = os.RemoveAll(path)
				switch random.IntN(4) {
				case 0:
					_ = os.MkdirAll(path, 0o750)
				case 1:
					_ = os.WriteFile(path, fmt.Append(nil, random.IntN(3)), 0o640)
				case 2:
					_ = os.Symlink("app", path)
				}
			}
			id := must(space.Snapshot(t.Context()))
			ids, states[id] = append(ids, id), contents(space.Root)
			must(space.Patch(t.Context()))
			ok(t, space.Release(t.Context(), false))
		}
	})
}

func TestAnEditThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	t.Parallel()
	pool := open(t, copyOptions(t, "echo one > file"))
	space := acquire(t, pool, 0, "")
	time.Sleep(clockTick) // Until then, the file is read every time.
	must(space.Snapshot(t.Context()))
	sh(t, space.Root, "touch -r file ../time; echo two > file; touch -r ../time file")
	same(t, "status", must(space.Status(t.Context())), "M\tfile\n")
}

func TestPatchRebuildsTheChanges(t *testing.T) {
	eachKind(t, func(t *testing.T, o Options) {
		pool := open(t, o)
		space := acquire(t, pool, 0, "")
		same(t, "a clean diff", must(space.Diff(t.Context())), "")
		sh(t, space.Root, mess+"; rm -rf nested build.log empty; chmod 755 locked locked/in")
		want, patch, diff := contents(space.Root), must(space.Patch(t.Context())), must(space.Diff(t.Context()))
		if !strings.Contains(diff, "+++ b/base.txt\n@@ -1 +1 @@\n-base\n+changed\n") || !strings.Contains(diff, "+dash") || strings.Contains(diff, "KEY") {
			t.Errorf("the diff is\n%s", diff)
		}
		ok(t, space.Release(t.Context(), true))

		space = acquire(t, pool, 1, "")
		file := filepath.Join(t.TempDir(), "patch")
		ok(t, os.WriteFile(file, patch, 0o600))
		sh(t, space.Root, "git apply "+file)
		same(t, "patched files", contents(space.Root), want)
	})
}

func TestResetHardDropsWhatStatusLists(t *testing.T) {
	eachKind(t, func(t *testing.T, o Options) {
		space := acquire(t, open(t, o), 0, "")
		clean := contents(space.Root)
		sh(t, space.Root, "echo x > base.txt; rm app/main.txt; mkdir new; touch new/é")
		same(t, "status", must(space.Status(t.Context())), "D\tapp/main.txt\nM\tbase.txt\nA\tnew/é\n")
		ok(t, space.ResetHard(t.Context()))
		same(t, "files", contents(space.Root), clean)
	})
}

func TestAWorkspaceThatDeletedItselfStartsClean(t *testing.T) {
	eachKind(t, func(t *testing.T, o Options) {
		pool, elsewhere := open(t, o), t.TempDir()
		space := acquire(t, pool, 0, "")
		clean := contents(space.Root)
		sh(t, elsewhere, "touch keep; rm -r "+space.Root+"; ln -s "+elsewhere+" "+space.Root)
		ok(t, space.Release(t.Context(), false))
		same(t, "files", contents(acquire(t, pool, 0, "").Root), clean)
		same(t, "the link's target", sh(t, elsewhere, "ls -A"), "keep")
	})
}

func TestAMissingSnapshotIsAnErrorAndCostsNoSlot(t *testing.T) {
	eachKind(t, func(t *testing.T, o Options) {
		pool := open(t, o)
		_, err := pool.Acquire(t.Context(), 0, "../nothing")
		refused(t, err, "store", "cannot read a snapshot")
		space := acquire(t, pool, 0, "")
		ok(t, space.Release(t.Context(), true))
		ok(t, space.Release(t.Context(), true))
		_, err = space.Snapshot(t.Context())
		refused(t, err, "usage", "no longer")
	})
}

func TestForgetLeavesNoState(t *testing.T) {
	eachKind(t, func(t *testing.T, o Options) {
		must(acquire(t, must(Open(t.Context(), o)), 0, "").Snapshot(t.Context()))
		ok(t, Forget(t.Context(), o))
		ok(t, Forget(t.Context(), o))
		same(t, "the state folder exists", exists(o.StateDir), false)
		if o.Repo != nil {
			same(t, "refs", sh(t, o.Repo.Dir, "git for-each-ref --format='%(refname:short)'"), "main\n"+Branch(o, 0))
			same(t, "worktrees", sh(t, o.Repo.Dir, "git worktree list | wc -l"), "1")
		}
	})
}

// BenchmarkItem is a clean start, an edit, a snapshot and a release, in 2,000 files of 4 KB.
func BenchmarkItem(b *testing.B) {
	const files = `for d in $(seq 40); do mkdir d$d; head -c 204800 /dev/urandom | split -b 4096 - d$d/f; done`
	worktree := repoOptions(b, 1)
	worktree.Repo.InitialRevision = sh(b, worktree.Repo.Dir, files+"; git add .; git commit -qm Files; git rev-parse HEAD")
	for name, o := range map[string]Options{"copy": copyOptions(b, files), "worktree": worktree} {
		b.Run(name, func(b *testing.B) {
			start := time.Now()
			pool := open(b, o)
			opening := time.Since(start)
			time.Sleep(clockTick)
			for row := int64(0); b.Loop(); row++ {
				space := acquire(b, pool, row, "")
				ok(b, os.WriteFile(filepath.Join(space.Root, "d1/faa"), fmt.Append(nil, row), 0o644))
				must(space.Snapshot(b.Context()))
				ok(b, space.Release(b.Context(), true))
			}
			b.ReportMetric(opening.Seconds(), "s/open")
		})
	}
}

func TestNoFilesOfAnItemStopTheBatch(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"a deleted folder": `rm -rf "$PWD"`,
		"a locked folder":  `echo new > new.txt; chmod 000 .`,
		"an overlong path": `echo new > new.txt; n=$(printf %0200d 0); mkdir $n; for i in $(seq 25); do mkdir up; mv $n up; mv up $n; done`,
		"a pipe":           `echo new > new.txt; rm base.txt; mkfifo base.txt`,
		"bad attributes":   `echo new > new.txt; echo more >> base.txt; echo '* working-tree-encoding=UTF-16' > .gitattributes`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, o := range []Options{repoOptions(t, 1), copyOptions(t, "echo base > base.txt")} {
				pool := open(t, o)
				space := acquire(t, pool, 1, "")
				clean := contents(space.Root)
				sh(t, space.Root, script)
				snapshot := must(space.Snapshot(t.Context()))
				same(t, "having a .git", exists(filepath.Join(space.Root, ".git")), o.Repo != nil)
				want := "+new\n"
				if name == "a deleted folder" {
					want = "-base\n"
				}
				if patch := string(must(space.Patch(t.Context()))); !strings.Contains(patch, want) {
					t.Errorf("the patch lacks %q:\n%s", want, patch)
				}
				ok(t, space.Release(t.Context(), false))
				ok(t, acquire(t, pool, 1, snapshot).Release(t.Context(), true))
				same(t, "the next item's files", contents(acquire(t, pool, 2, "").Root), clean)
			}
		})
	}
}
