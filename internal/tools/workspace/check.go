package workspace

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/confine"
)

// Resolve checks the repository and its working_subdir, and returns it with
// InitialRevision as the hash of a commit.
func Resolve(ctx context.Context, repo job.Repo) (job.Repo, error) {
	g, err := openRepo(ctx, repo)
	if err != nil {
		return repo, err
	}
	revision := cmp.Or(repo.InitialRevision, "HEAD")
	commit, err := g.commitOf(ctx, revision)
	if err != nil {
		return repo, problem.Default(problem.InvalidJob, err)
	}
	if commit == "" || strings.HasPrefix(commit, "^") {
		return repo, problem.New(problem.InvalidJob,
			"repo.initial_revision: %s has no commit %q; name a branch, a tag or a commit that it has", repo.Dir, revision)
	}
	if subdir := path.Clean(filepath.ToSlash(repo.WorkingSubdir)); subdir != "." {
		if kind, _ := g.line(ctx, "cat-file", "-t", commit+":"+subdir); kind != "tree" {
			return repo, problem.New(problem.InvalidJob,
				"repo.working_subdir: there is no folder %q in %s; name one that is committed there", repo.WorkingSubdir, revision)
		}
	}
	repo.InitialRevision = commit
	return repo, nil
}

// CheckIdentity reports whether git has a name and an e-mail address to commit with.
func CheckIdentity(ctx context.Context, repo job.Repo) error {
	g, err := openRepo(ctx, repo)
	if err != nil {
		return err
	}
	return g.checkIdentity(ctx)
}

// Check finds what would keep a new batch from opening its workspace. It writes
// nothing, and needs neither StateDir nor UID.
func Check(ctx context.Context, o Options) error {
	if o.Repo != nil {
		if _, err := Resolve(ctx, *o.Repo); err != nil {
			return err
		}
		return cmp.Or(checkRoot("repo.worktrees_root_dir", o.Repo.WorktreesRootDir, o.Repo.Dir), checkPrefix(ctx, o))
	}
	if o.Workspace == nil {
		return nil
	}
	if err := checkFolder("workspace.source_root", o.Workspace.SourceRoot); err != nil || !o.copied() {
		return err
	}
	if err := checkVersion(ctx, oldestGit); err != nil {
		return problem.New(problem.InvalidJob, "workspace.init_mode: a copy's changes are saved as a patch: %w", err)
	}
	return checkRoot("workspace.copy_root", o.Workspace.CopyRoot, o.Workspace.SourceRoot)
}

func checkFolder(field, folder string) error {
	info, err := os.Stat(folder)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return problem.New(problem.InvalidJob, "%s: %s does not exist; name a folder that does", field, folder)
	case err != nil:
		return problem.New(problem.InvalidJob, "%s: %w", field, err)
	case !info.IsDir():
		return problem.New(problem.InvalidJob, "%s: %s is a file; name a folder", field, folder)
	}
	return nil
}

func checkRoot(field, root, source string) error {
	if root == "" {
		return nil
	}
	if confine.Real(root) == confine.Real(source) {
		return problem.New(problem.InvalidJob, "%s: %s is the source itself; name another folder", field, root)
	}
	if _, err := os.Stat(root); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return checkFolder(field, root)
}

// checkPrefix refuses a prefix such as "fix/" where there is a branch "fix".
func checkPrefix(ctx context.Context, o Options) error {
	g, err := openRepo(ctx, *o.Repo)
	if err != nil {
		return err
	}
	if parent := g.branchAbove(ctx, o.branchStem()); parent != "" {
		return problem.New(problem.InvalidJob,
			"repo.worktree_branch_prefix: git cannot make branches under %q while a branch has that name; choose another prefix", parent)
	}
	return nil
}

// branchAbove finds the branch, such as "fix", that rules out the name "fix/a".
func (g git) branchAbove(ctx context.Context, name string) string {
	for parent := path.Dir(name); strings.Trim(parent, "./") != ""; parent = path.Dir(parent) {
		if commit, _ := g.commitOf(ctx, heads+parent); commit != "" {
			return parent
		}
	}
	return ""
}

// openRepo returns git in the user's checkout, for commands on refs and objects only.
func openRepo(ctx context.Context, repo job.Repo) (git, error) {
	if err := checkFolder("repo.dir", repo.Dir); err != nil {
		return git{}, err
	}
	if err := checkVersion(ctx, oldestGit); err != nil {
		return git{}, problem.New(problem.InvalidJob, "repo: %w", err)
	}
	g := git{dir: repo.Dir}
	below, err := g.line(ctx, "rev-parse", "--show-prefix")
	if err != nil {
		return g, problem.New(problem.InvalidJob, "repo.dir: cannot use %s as a repository: %w", repo.Dir, err)
	}
	if below != "" {
		return g, problem.New(problem.InvalidJob,
			"repo.dir: %s is a folder inside a repository; name the repository's top folder, with working_subdir: %s", repo.Dir, below)
	}
	return g, nil
}
