package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/tools/process"
)

// worktree is one slot of the pool.
type worktree struct {
	pool  *worktrees
	env   map[string]string
	repo  checkout
	files folder

	// The rest is of the item that holds it.
	branch    string
	hasBranch bool
	pinned    gitState
}

// cleanIndex is the index as it was checked out. Starting from it drops the last
// item's flags without making git read every file again.
func (t *worktree) cleanIndex() string {
	return filepath.Join(t.pool.objects.scratch(), filepath.Base(t.files.root)+".index")
}

func (t *worktree) prepare(ctx context.Context, branch, snapshot string) error {
	t.branch, t.hasBranch, t.pinned = branch, false, gitState{}
	_, files, state, err := t.pool.objects.loadSnapshot(snapshot, t.pool.base)
	if err != nil {
		return err
	}
	if err := t.files.restore(ctx, files); err != nil {
		return err
	}
	if err := t.resetGitDir(); err != nil {
		return err
	}
	if err := whileOthersAdd(ctx, func() error { return t.pool.git.checkNotCheckedOut(ctx, branch) }); err != nil {
		return err
	}
	if err := t.takeBranch(ctx, cmp.Or(state.Head, t.pool.start)); err != nil {
		return err
	}
	g := t.repo.git
	if err := g.run(ctx, "symbolic-ref", "HEAD", heads+branch); err != nil {
		return err
	}
	if g, err = g.withoutDrivers(ctx); err != nil {
		return err
	}
	if snapshot != "" {
		if err := g.run(ctx, "read-tree", "--reset", cmp.Or(state.Index, state.Head)); err != nil {
			return err
		}
	}
	return g.run(ctx, "update-index", "-q", "--ignore-submodules", "--refresh")
}

// leftAt is the private ref that says where the item left its branch. It is gone while the item has the branch.
func (t *worktree) leftAt() string {
	return fmt.Sprintf("%sleft-%x", t.pool.privateRefs(), sha256.Sum256([]byte(t.branch)))
}

// takeBranch moves the item's branch to a commit, unless someone else has moved it since the item left it.
func (t *worktree) takeBranch(ctx context.Context, commit string) error {
	g := t.repo.git
	tips, err := g.line(ctx, "for-each-ref", "--format=%(objectname)", heads+t.branch, t.leftAt())
	if err != nil {
		return err
	}
	if both := strings.Fields(tips); len(both) == 2 && both[0] != both[1] {
		return problem.New(problem.Usage, "branch %s has commits that tranche did not make, and its item is to run again; "+
			"keep them under another name with: git branch -m %[1]s NEW", t.branch)
	}
	_, err = g.feed(ctx, fmt.Sprintf("update %s %s\ndelete %s\n", heads+t.branch, commit, t.leftAt()), "update-ref", "-m", "tranche: start", "--stdin")
	t.hasBranch = err == nil
	return err
}

// resetGitDir drops what the last item left in git's own files: a merge or a
// rebase under way, a lock, settings for this worktree.
func (t *worktree) resetGitDir() error {
	entries, err := os.ReadDir(t.repo.gitDir)
	for _, found := range entries {
		if !slices.Contains([]string{"HEAD", "commondir", "gitdir", "refs", "reftable"}, found.Name()) {
			err = errors.Join(err, removeAll(filepath.Join(t.repo.gitDir, found.Name())))
		}
	}
	return errors.Join(err, copyIndex(t.cleanIndex(), t.repo.indexFile()), t.linkGitDir())
}

func (t *worktree) linkGitDir() error {
	link := t.files.full(".git")
	return errors.Join(removeAll(link), os.WriteFile(link, []byte("gitdir: "+filepath.ToSlash(t.repo.gitDir)+"\n"), 0o644))
}

func (t *worktree) snapshot(ctx context.Context) (string, error) {
	files, err := t.files.capture(ctx)
	if err == nil && !exists(t.files.full(".git")) {
		// Without it, git in the next step would act on the checkout that the worktree lies in.
		err = t.linkGitDir()
	}
	if err != nil {
		return "", err
	}
	state, err := t.pin(ctx)
	if err != nil {
		return "", err
	}
	return t.pool.objects.saveSnapshot(t.pool.base, files, state)
}

// pin reads the head and the index, and keeps both from being collected.
func (t *worktree) pin(ctx context.Context) (state gitState, err error) {
	if state.Head, err = t.repo.git.commitOf(ctx, "HEAD"); err != nil {
		return state, err
	}
	state.Head = cmp.Or(state.Head, t.pool.start)
	g, err := t.repo.git.withoutDrivers(ctx)
	if err != nil {
		return state, err
	}
	// An index with conflicts has no tree; it comes back as the head's.
	state.Index, _ = g.line(ctx, "write-tree")
	if state == t.pinned || ctx.Err() != nil {
		return state, ctx.Err()
	}
	var updates string
	for _, object := range []string{state.Head, state.Index} {
		if object != "" {
			updates += fmt.Sprintf("update %s%s %[2]s\n", t.pool.privateRefs(), object)
		}
	}
	// Items with the same head would fight over its ref's lock.
	t.pool.pinning.Lock()
	defer t.pool.pinning.Unlock()
	if _, err = g.feed(ctx, updates, "update-ref", "--stdin"); err == nil {
		t.pinned = state
	}
	return state, err
}

func (t *worktree) changes(ctx context.Context, f format, out io.Writer) error {
	from := t.pool.start
	if f.sinceLastCommit() {
		from = "HEAD"
	}
	skip := skipNothing
	if f.forModels() {
		skip = t.repo.hides()
	}
	err := t.repo.compare(ctx, from, f, skip, out)
	if _, refused := errors.AsType[*gitError](err); refused {
		// One item's files, such as a .gitattributes that git cannot follow, must not stop the batch.
		return t.files.changesSince(ctx, t.pool.base.files, f, out)
	}
	return err
}

// commit goes to the item's branch even if a command has checked out another.
func (t *worktree) commit(ctx context.Context, message string, secrets process.Secrets) error {
	if err := t.repo.commit(ctx, heads+t.branch, message, t.repo.hidesNew(), secrets); err != nil {
		return err
	}
	return t.repo.git.run(ctx, "symbolic-ref", "HEAD", heads+t.branch)
}

func (t *worktree) resetHard(ctx context.Context) error { return t.repo.resetHard(ctx) }

func (t *worktree) revision(ctx context.Context) (string, error) { return t.repo.revision(ctx) }

// release lets go of the branch, so that the user or another worktree can have it.
func (t *worktree) release(ctx context.Context, _ bool) error {
	defer func() { t.pool.free <- t }()
	return t.detach(ctx)
}

func (t *worktree) detach(ctx context.Context) error {
	g := t.repo.git
	g.dir = t.repo.gitDir // A command may have deleted the folder.
	if t.hasBranch {
		_ = g.run(ctx, "update-ref", t.leftAt(), heads+t.branch) // A command may have deleted the branch.
	}
	return errors.Join(
		removeMatching(t.repo.gitDir, "", ".lock"),
		g.run(ctx, "update-ref", "--no-deref", "HEAD", t.pool.start))
}
