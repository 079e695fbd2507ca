package workspace

import (
	"context"
	"io"
	"maps"
	"slices"

	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/confine"
	"github.com/tranche/tranche/internal/tools/process"
)

// boundFolder is the user's own folder, which every item shares.
type boundFolder struct {
	job.Workspace
	// repo is nil if the folder is in no repository.
	repo  *checkout
	isTop bool
	// own is nil if no item will call ResetHard.
	own *ownChanges
}

func openBound(ctx context.Context, o Options) (Pool, error) {
	b := &boundFolder{Workspace: *o.Workspace}
	g := git{dir: confine.Real(b.SourceRoot)}
	if top, err := g.line(ctx, "rev-parse", "--show-toplevel"); err == nil && checkVersion(ctx, oldestGit) == nil {
		gitDir, err := g.line(ctx, "rev-parse", "--absolute-git-dir")
		if err != nil {
			return nil, err
		}
		repo := newCheckout(g.dir, top, gitDir)
		// An agent may have made this repository, with a remote that names a program.
		repo.git = repo.git.with("GIT_ALLOW_PROTOCOL", "none")
		repo.hidden = slices.Concat(o.Hidden, Places(o), []string{o.StateDir})
		repo.hidden = slices.DeleteFunc(repo.hidden, func(path string) bool { return path == "" })
		b.repo, b.isTop = &repo, confine.Real(top) == g.dir
		if b.isTop && !o.NoReset {
			b.own = noteOwnChanges(ctx, repo)
		}
	}
	return b, ctx.Err()
}

func (b *boundFolder) Acquire(ctx context.Context, _ int64, _ string) (*Space, error) {
	use := &boundUse{boundFolder: b}
	if b.repo != nil {
		var err error
		if use.start, err = b.repo.git.commitOf(ctx, "HEAD"); err != nil {
			return nil, storeFault(err)
		}
	}
	return &Space{Dir: b.SourceRoot, Root: b.SourceRoot, Env: maps.Clone(b.Env), place: use}, nil
}

func (*boundFolder) Close() error { return nil }

// boundUse is one item's use of the folder.
type boundUse struct {
	*boundFolder
	start string
}

func (*boundUse) snapshot(context.Context) (string, error) { return "", nil }

func (*boundUse) release(context.Context, bool) error { return nil }

func (b *boundUse) changes(ctx context.Context, f format, out io.Writer) (err error) {
	if b.repo == nil {
		return nil
	}
	from := b.start
	if f.sinceLastCommit() {
		if from, err = b.repo.git.commitOf(ctx, "HEAD"); err != nil {
			return err
		}
	}
	return b.repo.compare(ctx, from, f, b.repo.hides(), out)
}

func (b *boundUse) commit(ctx context.Context, message string, secrets process.Secrets) error {
	if !b.isTop {
		return errNoRepository()
	}
	return b.repo.commit(ctx, "HEAD", message, b.repo.hides(), secrets)
}

func (b *boundUse) resetHard(ctx context.Context) error {
	if b.own == nil {
		return errNoRepository()
	}
	return b.own.undoTheRest(ctx)
}

func (b *boundUse) revision(ctx context.Context) (string, error) {
	if b.repo == nil {
		return "", errNoRepository()
	}
	return b.repo.revision(ctx)
}
