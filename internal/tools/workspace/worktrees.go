package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tranche/tranche/internal/tools/confine"
)

// worktrees are made when the pool opens, and passed from item to item.
type worktrees struct {
	Options
	git     git
	common  string
	objects objects
	// start is the commit that initial_revision names, and base its files.
	start   string
	base    baseline
	free    chan *worktree
	pinning sync.Mutex
}

func openWorktrees(ctx context.Context, o Options) (Pool, error) {
	repo, err := Resolve(ctx, *o.Repo)
	if err != nil {
		return nil, err
	}
	envs := repo.WorktreeEnvs
	if len(envs) == 0 {
		envs = []map[string]string{nil}
	}
	w := &worktrees{Options: o, start: repo.InitialRevision, free: make(chan *worktree, len(envs))}
	if w.git, err = (git{dir: repo.Dir}).withoutDrivers(ctx); err != nil {
		return nil, err
	}
	if w.common, err = w.git.commonDir(ctx); err != nil {
		return nil, err
	}
	if err := cmp.Or(clearWorktrees(o, w.common), makeIgnored(o.home())); err != nil {
		return nil, err
	}
	if w.objects, err = openObjects(o.snapshotDir()); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	for slot, env := range envs {
		tree, err := w.add(ctx, slot, env)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("cannot make a worktree of %s: %w", repo.Dir, err), w.Close())
		}
		w.free <- tree
	}
	return w, nil
}

func (w *worktrees) add(ctx context.Context, slot int, env map[string]string) (*worktree, error) {
	name := w.treeStem() + strconv.Itoa(slot)
	root, gitDir := confine.Real(filepath.Join(w.home(), name)), filepath.Join(w.common, "worktrees", name)
	if err := whileOthersAdd(ctx, func() error { return w.git.run(ctx, "worktree", "add", "--quiet", "--detach", root, w.start) }); err != nil {
		return nil, err
	}
	t := &worktree{
		pool: w, env: env, repo: newCheckout(root, root, gitDir),
		files: folder{root: root, objects: w.objects, skip: func(path string) bool { return path == ".git" }},
	}
	t.repo.scratch = w.objects.scratch()
	if err := copyIndex(t.repo.indexFile(), t.cleanIndex()); err != nil || slot > 0 {
		return t, err
	}
	files, err := t.files.capture(ctx)
	if err != nil {
		return nil, err
	}
	w.base, err = w.objects.saveBaseline(files)
	return t, err
}

// whileOthersAdd retries a command that reads all of a repository's worktrees,
// which fails while another process is halfway through adding or removing one.
func whileOthersAdd(ctx context.Context, command func() error) error {
	for attempt := 1; ; attempt++ {
		err := command()
		failure, ok := errors.AsType[*gitError](err)
		if !ok || !strings.Contains(failure.stderr, "worktrees") || attempt == 5 || ctx.Err() != nil {
			return err
		}
		time.Sleep(time.Duration(attempt) * 20 * time.Millisecond)
	}
}

func (w *worktrees) Acquire(ctx context.Context, row int64, snapshot string) (*Space, error) {
	select {
	case <-ctx.Done():
		return nil, storeFault(ctx.Err())
	case t := <-w.free:
		if err := t.prepare(ctx, Branch(w.Options, row), snapshot); err != nil {
			return nil, storeFault(err, t.release(context.WithoutCancel(ctx), false))
		}
		root := t.files.root
		return &Space{
			Dir: filepath.Join(root, w.Repo.WorkingSubdir), Root: root, Env: maps.Clone(t.env), Private: true, Branch: t.branch, place: t,
		}, nil
	}
}

func (w *worktrees) Close() error {
	return storeFault(clearWorktrees(w.Options, w.common), removeAll(objects{w.snapshotDir()}.scratch()))
}

// clearWorktrees goes by name, since "git worktree prune" would also drop the
// user's own worktrees on disks that are not mounted.
func clearWorktrees(o Options, common string) error {
	branches, stem := filepath.Split(filepath.Join(common, filepath.FromSlash(heads+o.branchStem())))
	err := errors.Join(
		removeMatching(filepath.Join(common, "worktrees"), o.treeStem(), ""),
		removeMatching(branches, stem, ".lock"),
		removeMatching(filepath.Join(common, filepath.FromSlash(o.privateRefs())), "", ".lock"),
		removeHome(o),
	)
	_ = os.Remove(filepath.Join(common, "worktrees")) // As git does with the last one.
	return err
}

func forgetWorktrees(ctx context.Context, o Options) error {
	g, err := openRepo(ctx, *o.Repo)
	if err != nil {
		// The repository is gone, and the refs with it.
		return cmp.Or(ctx.Err(), removeHome(o))
	}
	common, err := g.commonDir(ctx)
	if err != nil {
		return err
	}
	if err := clearWorktrees(o, common); err != nil {
		return err
	}
	deletions, err := g.line(ctx, "for-each-ref", "--format=delete %(refname)", o.privateRefs())
	if err != nil || deletions == "" {
		return err
	}
	_, err = g.feed(ctx, deletions+"\n", "update-ref", "--stdin")
	return err
}
