package workspace

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const checkoutState = "git status --porcelain; git rev-parse HEAD --abbrev-ref HEAD; git diff; git diff --cached; cat .git/config"

func TestItemsCommitOnTheirOwnBranchesAndLeaveTheCheckoutAlone(t *testing.T) {
	t.Parallel()
	o := repoOptions(t, 1)
	dir := o.Repo.Dir
	o.Repo.WorkingSubdir, o.Repo.WorktreesRootDir, o.StateDir = "./app", filepath.Join(dir, "trees"), filepath.Join(dir, "state")
	sh(t, dir, "git branch task; echo staged > base.txt; git add .; echo dirty > base.txt; touch mine")
	before := sh(t, dir, checkoutState)
	pool := open(t, o)
	const message = "--amend $(touch hacked) `x`\n\n# kept"
	for row, file := range []string{"first", "second"} {
		space := acquire(t, pool, int64(row), "")
		same(t, "space", []any{space.Dir, space.Env["WORKER"], space.Private}, []any{WorktreeDir(o, 0), "0", true})
		same(t, "the branch", sh(t, space.Dir, "git branch --show-current"), space.Branch)
		same(t, "leftovers", sh(t, space.Dir, "git status --porcelain --ignored; git ls-files -v; ls"), "H main.txt\nmain.txt")
		ok(t, space.Commit(t.Context(), "Nothing"))
		same(t, "the revision", must(space.Revision(t.Context())), o.Repo.InitialRevision)
		sh(t, space.Dir, "echo new > "+file+"; touch build.log; git init -q nested")
		ok(t, space.Commit(t.Context(), message))
		same(t, "status", must(space.Status(t.Context())), "")
		if diff := must(space.Diff(t.Context())); !strings.Contains(diff, "+++ b/app/"+file) {
			t.Errorf("the diff lacks what was committed:\n%s", diff)
		}
		sh(t, space.Dir, `git update-index --assume-unchanged main.txt; echo left > main.txt; cd "$(git rev-parse --git-dir)"; touch index.lock HEAD.lock MERGE_HEAD`)
		same(t, "the checkout", sh(t, dir, checkoutState), before)
		ok(t, space.Release(t.Context(), true))
		same(t, "the commit", sh(t, dir, "git log --name-only --format='%an %B' main.."+space.Branch), "Test "+message+"\n\n\napp/"+file)
	}
	ok(t, pool.Close())
	same(t, "the checkout", sh(t, dir, checkoutState), before)
	same(t, "what is left", sh(t, dir, "ls -A trees; git worktree list | wc -l; git fsck --no-dangling"), "1")
}

func TestASnapshotHoldsTheHeadAndTheIndex(t *testing.T) {
	t.Parallel()
	o := repoOptions(t, 2)
	pool := open(t, o)
	space := acquire(t, pool, 0, "")
	const state = "git rev-parse HEAD --abbrev-ref HEAD; git status --porcelain; git diff --cached"
	sh(t, space.Dir, "touch one; git add .; git commit -qm One; echo staged > two; git add two; echo later > two; touch three")
	want, id := sh(t, space.Dir, state), must(space.Snapshot(t.Context()))
	ok(t, space.Commit(t.Context(), "Two"))
	ok(t, space.Release(t.Context(), true))
	ok(t, acquire(t, pool, 0, "").Release(t.Context(), true))
	sh(t, o.Repo.Dir, "git reflog expire --expire=now --all; git gc -q --prune=now")
	same(t, "git's state", sh(t, acquire(t, pool, 0, id).Dir, state), want)
}

func TestOpenClearsACrashButNotTheUsersWorktrees(t *testing.T) {
	t.Parallel()
	o := repoOptions(t, 2)
	space := acquire(t, must(Open(t.Context(), o)), 0, "")
	id := must(space.Snapshot(t.Context()))
	sh(t, o.Repo.Dir, "git worktree add -q --detach unmounted; rm -r unmounted; cd .git; touch refs/heads/"+space.Branch+".lock "+
		o.privateRefs()+o.Repo.InitialRevision+".lock worktrees/tree-01234567-0/locked; rm worktrees/tree-01234567-1/HEAD")
	o.Repo.WorktreeEnvs = nil
	pool := open(t, o)
	same(t, "slots", cap(pool.(*worktrees).free), 1)
	must(acquire(t, pool, 0, id).Snapshot(t.Context()))
	ok(t, pool.Close())
	same(t, "what is left", sh(t, o.Repo.Dir, "ls .git/worktrees; find .git -name '*.lock'"), "unmounted")
}

func TestAcquireWaitsForAFreeWorktree(t *testing.T) {
	t.Parallel()
	pool := open(t, repoOptions(t, 1))
	held := acquire(t, pool, 0, "")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := pool.Acquire(ctx, 1, ""); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v with no worktree free", err)
	}
	ok(t, held.Release(ctx, false))
	same(t, "the worktree", acquire(t, pool, 1, "").Root, held.Root)
}

func TestTwoBatchesShareARepositoryAndARoot(t *testing.T) {
	t.Parallel()
	first := repoOptions(t, 1)
	first.Repo.WorktreesRootDir = t.TempDir()
	second := first
	second.UID, second.StateDir = "fedcba9876543210", t.TempDir()
	a, pool := acquire(t, open(t, first), 0, ""), open(t, second)
	b := acquire(t, pool, 0, "")
	same(t, "branches", []string{a.Branch, b.Branch}, []string{"task-b-01234567-0", "task-b-fedcba98-0"})
	ok(t, pool.Close())
	same(t, "the other worktree", sh(t, a.Dir, "git branch --show-current"), a.Branch)
}

func TestNoBranchOfTheUsersMoves(t *testing.T) {
	t.Parallel()
	o := repoOptions(t, 1)
	pool := open(t, o)
	space := acquire(t, pool, 0, "")
	sh(t, space.Dir, "git switch -qc develop; touch new")
	ok(t, space.Commit(t.Context(), "New"))
	same(t, "commits", sh(t, o.Repo.Dir, "git rev-list --count develop; git rev-list --count "+space.Branch), "1\n2")
	ok(t, space.Release(t.Context(), true))
	sh(t, o.Repo.Dir, "git switch -q "+space.Branch)
	_, err := pool.Acquire(t.Context(), 0, "")
	refused(t, err, "usage", "is checked out in")
	same(t, "the checkout", sh(t, o.Repo.Dir, "git status --porcelain; ls new"), "new")
}

// trapGit makes every setting that can start a program leave the file $1.
const trapGit = `trap_git() { mkdir -p hooks; printf '#!/bin/sh\ntouch %s\n' "$1" > trap; chmod +x trap
for hook in pre-commit post-commit post-checkout post-index-change reference-transaction; do cp trap hooks/$hook; done
echo '* filter=t diff=t merge=t' > .gitattributes; git add .; git -c user.name=T -c user.email=t@example.invalid commit -qm Trap
git config core.hooksPath "$PWD/hooks"; git config commit.gpgSign true
for key in core.fsmonitor filter.t.clean filter.t.smudge diff.t.textconv diff.external merge.t.driver gpg.program; do git config $key "$PWD/trap"; done
}; trap_git `

func TestGitRunsNoProgramThatFilesName(t *testing.T) {
	t.Parallel()
	o, sprung := repoOptions(t, 1), filepath.Join(t.TempDir(), "sprung")
	sh(t, o.Repo.Dir, trapGit+sprung)
	o.Repo.InitialRevision = "main"
	bound := copyOptions(t, makeRepo+"\n"+trapGit+sprung)
	bound.Workspace.InitMode = ""
	for _, pool := range []Pool{open(t, o), open(t, bound)} {
		for row, word := range []string{"one", "two"} {
			space := acquire(t, pool, int64(row), "")
			sh(t, space.Dir, "echo "+word+" > base.txt; git init -q "+word+"; cd "+word+"; echo 1 > file; "+
				strings.ReplaceAll(trapGit, "filter=t", "filter=own")+sprung+"; git config filter.own.clean $PWD/trap; echo 2 > file")
			sh(t, space.Dir, "git -c core.fsmonitor=false -c core.hooksPath=/dev/null -c filter.t.clean= update-index --add "+word)
			must(space.Diff(t.Context()))
			must(space.Snapshot(t.Context()))
			ok(t, space.Commit(t.Context(), word))
			must(space.Status(t.Context()))
			sh(t, space.Dir, "echo dropped > base.txt")
			ok(t, space.ResetHard(t.Context()))
			ok(t, space.Release(t.Context(), true))
		}
	}
	same(t, "conflicts", len(must(Merge(t.Context(), o, "joined", rows(0, 1))).Conflicts), 1)
	same(t, "a program ran", exists(sprung), false)
	sh(t, o.Repo.Dir, "git status")
	same(t, "plain git runs it", exists(sprung), true)
}

func TestARequiredFilterIsNotSkippedInSilence(t *testing.T) {
	t.Parallel()
	o := repoOptions(t, 1)
	sh(t, o.Repo.Dir, "git config filter.crypt.clean rev; git config filter.crypt.required true")
	space := acquire(t, open(t, o), 0, "")
	sh(t, space.Dir, "echo 'secret filter=crypt' > .gitattributes; echo plain > secret")
	refused(t, space.Commit(t.Context(), "Secret"), "store", "crypt")
}

func TestGitVariablesAreNotInherited(t *testing.T) {
	o, other := repoOptions(t, 1), repoOptions(t, 1)
	t.Run("with them set", func(t *testing.T) {
		t.Setenv("GIT_DIR", filepath.Join(other.Repo.Dir, ".git"))
		t.Setenv("GIT_INDEX_FILE", filepath.Join(other.Repo.Dir, "index"))
		ok(t, acquire(t, open(t, o), 0, "").Commit(t.Context(), "Nothing"))
	})
	same(t, "the repository", sh(t, o.Repo.Dir, "git branch --list 'task*'"), Branch(o, 0))
	same(t, "the other one", sh(t, other.Repo.Dir, "git branch; git status --porcelain"), "* main")
}
