package tranche

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/process"
	"github.com/tranche/tranche/internal/tools/workspace"
)

// Workspace is a folder in which steps and tools work.
type Workspace struct {
	Dir string
	// Env holds variables for the programs that run there.
	Env map[string]string
}

// maxErrorBytes bounds how much of a program's output goes into an error, and so into prompts.
const maxErrorBytes = 8 << 10

// Run runs a program in Dir, and returns its standard output and standard error
// together, less the middle if that is over 1 MiB. An exit status other than 0 is
// an error that quotes the output. The program gets this process's environment
// with Env and without the providers' keys. It ends when ctx or this process does.
func (w Workspace) Run(ctx context.Context, program string, args ...string) (output string, err error) {
	result, err := process.Run(ctx, process.Command{
		Args: append([]string{program}, args...), Dir: w.Dir, Env: process.EnvWithout(new(config.Config).KeyVariables(), w.Env), MergeStderr: true,
	})
	if err != nil || result.ExitCode == 0 {
		return result.Combined, err
	}
	excerpt := process.NewExcerpt(maxErrorBytes)
	fmt.Fprintf(excerpt, "%s exited with status %d\n%s", program, result.ExitCode, result.Combined)
	return result.Combined, errors.New(strings.TrimSpace(excerpt.String()))
}

func (w *Workspace) definition() *job.Workspace {
	if w == nil {
		return nil
	}
	return &job.Workspace{SourceRoot: absolute(w.Dir), InitMode: job.Bind}
}

// Repo is a git repository in whose worktrees tasks run, each on a new branch of
// its own. The checkout in Dir is never changed.
type Repo struct {
	// Dir is the repository's top folder.
	Dir string
	// InitialRevision is where every branch starts. The default is HEAD. It is
	// fixed to a commit when the batch is created, and not read again.
	InitialRevision string
	// WorkingSubdir is the folder inside a worktree in which steps work.
	WorkingSubdir string
	// WorktreesRootDir is where worktrees are made. The default is in the store.
	WorktreesRootDir string
	// BranchPrefix starts each branch's name. The default is "tranche/".
	BranchPrefix string
	// WorktreeEnvs has one entry for each worktree, which is its Env. The default is one worktree.
	WorktreeEnvs []map[string]string
}

func (r *Repo) definition() *job.Repo {
	if r == nil {
		return nil
	}
	return &job.Repo{
		Dir: absolute(r.Dir), InitialRevision: r.InitialRevision, WorkingSubdir: r.WorkingSubdir,
		WorktreesRootDir: absolute(r.WorktreesRootDir), WorktreeBranchPrefix: r.BranchPrefix, WorktreeEnvs: make([]map[string]string, len(r.WorktreeEnvs)),
	}
}

// variables lists each workspace's Env. They may hold secrets, and so are no part of the stored plan.
func (c *Config[R]) variables() (envs []map[string]string) {
	if c.Workspace != nil {
		envs = append(envs, maps.Clone(c.Workspace.Env))
	} else if c.Repo != nil {
		for _, env := range c.Repo.WorktreeEnvs {
			envs = append(envs, maps.Clone(env))
		}
	}
	return envs
}

// absolute leaves "" as it is, for validation to find.
func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil && path != "" {
		return whole
	}
	return path
}

// Workspaces lists the batch's shared folder or its worktrees. Worktrees exist only while it runs.
func (b *Batch[R]) Workspaces() []Workspace {
	if shared := b.plan.Workspace; shared != nil {
		return []Workspace{{Dir: shared.SourceRoot, Env: maps.Clone(b.host.Variables[0])}}
	}
	if b.plan.Repo == nil {
		return nil
	}
	envs := b.host.Variables
	trees := make([]Workspace, max(len(envs), 1))
	for slot := range trees {
		if trees[slot].Dir = workspace.WorktreeDir(b.places, slot); slot < len(envs) {
			trees[slot].Env = maps.Clone(envs[slot])
		}
	}
	return trees
}
