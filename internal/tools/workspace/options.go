// Package workspace gives each item the folder it works in: one that all items
// share, a copy of it, or a git worktree on a branch of the item's own. Copies
// and worktrees can be snapshotted and restored.
package workspace

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/confine"
)

// Options describe one batch's workspace. At most one of Workspace and Repo is set.
type Options struct {
	BatchID string
	// UID is random hex that no other batch has.
	UID       string
	Workspace *job.Workspace
	Repo      *job.Repo
	// StateDir is a folder of the batch's own, for snapshots and default roots.
	StateDir string
	// Hidden are absolute paths that are left out of copies.
	Hidden []string
	// NoReset says that ResetHard will not be called, which saves noting how a bound folder began.
	NoReset bool
}

// Places returns the folders that hold copies and worktrees, which file tools
// and folder datasets must leave out.
func Places(o Options) []string {
	if root := o.root(); root != "" {
		return []string{root}
	}
	return nil
}

// Branch names the branch of the item in a row.
func Branch(o Options, row int64) string {
	return o.branchStem() + strconv.FormatInt(row, 10)
}

// branchStem adds no slash of its own, since git cannot have both a branch
// "fix" and a branch "fix/1".
func (o Options) branchStem() string {
	prefix := "tranche/"
	if o.Repo != nil {
		prefix = cmp.Or(o.Repo.WorktreeBranchPrefix, prefix)
	}
	if strings.TrimRight(prefix, "/-_") == prefix {
		prefix += "-"
	}
	return prefix + o.name() + "-"
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// name stands for the batch in the names of folders and branches.
func (o Options) name() string {
	id := unsafeInName.ReplaceAllString(o.BatchID, "-")
	return strings.Trim(strings.Trim(id[:min(len(id), 40)], "-")+"-"+o.shortUID(), "-")
}

func (o Options) shortUID() string { return o.UID[:min(len(o.UID), 8)] }

// privateRefs is where refs keep the commits of snapshots from git's collector.
func (o Options) privateRefs() string { return "refs/tranche/" + o.UID + "/" }

func (o Options) copied() bool { return o.Workspace != nil && o.Workspace.InitMode == job.Copy }

// root may be shared with other batches and with the user's own files.
func (o Options) root() string {
	switch {
	case o.Repo != nil && o.Repo.WorktreesRootDir != "":
		return o.Repo.WorktreesRootDir
	case o.Workspace != nil && o.Workspace.CopyRoot != "":
		return o.Workspace.CopyRoot
	case o.StateDir != "" && (o.Repo != nil || o.copied()):
		return o.defaultRoot()
	}
	return ""
}

func (o Options) defaultRoot() string { return filepath.Join(o.StateDir, "spaces") }

// home holds this batch's copies or worktrees, and nothing else.
func (o Options) home() string { return filepath.Join(o.root(), o.name()) }

func (o Options) snapshotDir() string { return filepath.Join(o.StateDir, "snapshots") }

// WorktreeDir is the folder in which steps run in one worktree, while the pool is open.
func WorktreeDir(o Options, slot int) string {
	return filepath.Join(confine.Real(filepath.Join(o.home(), o.treeStem()+strconv.Itoa(slot))), o.Repo.WorkingSubdir)
}

// treeStem starts the names of the batch's worktrees, and so of their registrations.
func (o Options) treeStem() string { return "tree-" + o.shortUID() + "-" }

// WithVariables replaces those of the folder, or of each worktree.
func (o Options) WithVariables(envs []map[string]string) Options {
	if o.Repo != nil {
		o.Repo = new(*o.Repo)
		o.Repo.WorktreeEnvs = envs
	} else if o.Workspace != nil {
		o.Workspace = new(*o.Workspace)
		o.Workspace.Env = envs[0]
	}
	return o
}
