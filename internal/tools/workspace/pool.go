package workspace

import (
	"context"
	"errors"
	"os"

	"github.com/tranche/tranche/internal/problem"
)

// Pool hands out the spaces of one batch. It is safe for concurrent use.
type Pool interface {
	// Acquire waits for a free worktree, if there are worktrees, and returns the
	// row's space as it was at the snapshot, or at a clean start if that is "".
	Acquire(ctx context.Context, row int64, snapshot string) (*Space, error)
	// Close removes the worktrees, and the copies that are not kept. Branches and snapshots stay.
	Close() error
}

// Open prepares a batch's workspace, and clears what a crash left of it. Only
// the one process that runs the batch may call it.
func Open(ctx context.Context, o Options) (Pool, error) {
	open := openBound
	switch {
	case o.Repo == nil && o.Workspace == nil:
		return nil, problem.New(problem.Usage, "the batch has neither a workspace nor a repo")
	case (o.Repo != nil || o.copied()) && (o.UID == "" || o.StateDir == ""):
		return nil, problem.New(problem.Usage, "copies and worktrees need the batch's UID and state folder")
	case o.Repo != nil:
		open = openWorktrees
	case o.copied():
		open = openCopies
	}
	if err := Check(ctx, o); err != nil {
		return nil, err
	}
	pool, err := open(ctx, o)
	return pool, storeFault(err)
}

// Forget drops a batch's snapshots, its private refs and what a crash left. Its
// branches stay, and so do the copies kept under a copy_root.
func Forget(ctx context.Context, o Options) error {
	if o.UID == "" || o.StateDir == "" {
		return nil
	}
	var err error
	if o.Repo != nil {
		err = forgetWorktrees(ctx, o)
	} else if o.copied() {
		err = clearCopies(o)
	}
	err = errors.Join(err, removeAll(o.snapshotDir()), removeAll(o.editsDir()), removeAll(o.defaultRoot()))
	_ = os.Remove(o.StateDir) // It may hold more than this package put there.
	return storeFault(err)
}

// removeHome also removes the default root. One that the user named stays, since
// another batch may be about to use it.
func removeHome(o Options) error {
	err := removeAll(o.home())
	_ = os.Remove(o.defaultRoot())
	return err
}

// storeFault codes errors that have no code yet as the store's, where workspaces and snapshots live.
func storeFault(errs ...error) error { return problem.Default(problem.Store, errors.Join(errs...)) }
