package tranche

import (
	"context"
	"errors"

	"github.com/tranche/tranche/internal/tools/workspace"
)

// Git works on a task's workspace. It runs none of the repository's hooks.
//
// More methods may be added, so a stand-in for [Config.Git] must embed a Git.
type Git interface {
	// Status lists what is not committed, as lines of A, M, D or T, a tab and a path.
	Status(ctx context.Context) (string, error)
	// Diff is a patch of all that has changed since the task began, committed or not.
	Diff(ctx context.Context) (string, error)
	// CommitAll commits every change, new files included unless they hold keys.
	// Having none is no error.
	CommitAll(ctx context.Context, message string) error
	// ResetHard drops all that Status lists. In a folder that tasks share, the changes
	// from before Run are yours and stay, and what it drops is first saved in the
	// repository: "git log -g -p refs/tranche/undone" shows it.
	ResetHard(ctx context.Context) error
	// Revision is the hash of the commit that is checked out.
	Revision(ctx context.Context) (string, error)

	mustEmbedGit()
}

// spaceGit does not embed its space, whose other methods an assertion could then reach.
type spaceGit struct{ space *workspace.Space }

func (g spaceGit) Status(ctx context.Context) (string, error) { return g.space.Status(ctx) }
func (g spaceGit) Diff(ctx context.Context) (string, error)   { return g.space.Diff(ctx) }
func (g spaceGit) CommitAll(ctx context.Context, message string) error {
	return g.space.Commit(ctx, message)
}
func (g spaceGit) ResetHard(ctx context.Context) error          { return g.space.ResetHard(ctx) }
func (g spaceGit) Revision(ctx context.Context) (string, error) { return g.space.Revision(ctx) }
func (spaceGit) mustEmbedGit()                                  {}

var errNoWorkspace = errors.New("git needs a folder to work in; set Config.Workspace or Config.Repo")

// noGit is the helper of a batch that has no workspace.
type noGit struct{}

func (noGit) Status(context.Context) (string, error)   { return "", errNoWorkspace }
func (noGit) Diff(context.Context) (string, error)     { return "", errNoWorkspace }
func (noGit) CommitAll(context.Context, string) error  { return errNoWorkspace }
func (noGit) ResetHard(context.Context) error          { return errNoWorkspace }
func (noGit) Revision(context.Context) (string, error) { return "", errNoWorkspace }
func (noGit) mustEmbedGit()                            {}
