package workspace

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/spec/job"
)

func TestResolve(t *testing.T) {
	t.Parallel()
	dir := repoOptions(t, 1).Repo.Dir
	first := sh(t, dir, "git tag -am V v1; git rev-parse HEAD")
	second := sh(t, dir, "git commit -qm Next --allow-empty; git rev-parse HEAD")
	for revision, want := range map[string]string{"": second, "main": second, "v1": first, "main~1": first, first[:9]: first} {
		same(t, revision, must(Resolve(t.Context(), job.Repo{Dir: dir, InitialRevision: revision})).InitialRevision, want)
	}
}

func TestABareRepositoryWorks(t *testing.T) {
	t.Parallel()
	o, bare := repoOptions(t, 1), t.TempDir()
	sh(t, bare, "git clone -q --bare -c user.name=Test -c user.email=test@example.invalid "+o.Repo.Dir+" .")
	o.Repo.Dir = bare
	finish(t, open(t, o), 0, "echo new > new")
	must(Merge(t.Context(), o, "joined", rows(0)))
	same(t, "the merged file", sh(t, bare, "git show joined:new"), "new")
}

func TestCheckNamesTheField(t *testing.T) {
	t.Parallel()
	dir, unborn := repoOptions(t, 1).Repo.Dir, t.TempDir()
	sh(t, unborn, "git init -q")
	sh(t, dir, "mkdir uncommitted")
	file := filepath.Join(dir, "base.txt")
	for words, repo := range map[string]job.Repo{
		"does not exist":                 {Dir: filepath.Join(dir, "absent")},
		"repo.dir: cannot use":           {Dir: t.TempDir()},
		"with working_subdir: app":       {Dir: filepath.Join(dir, "app")},
		`has no commit "HEAD"`:           {Dir: unborn},
		`has no commit "--all"`:          {Dir: dir, InitialRevision: "--all"},
		`has no commit "^main"`:          {Dir: dir, InitialRevision: "^main"},
		`has no commit "main..main"`:     {Dir: dir, InitialRevision: "main..main"},
		`no folder "uncommitted"`:        {Dir: dir, WorkingSubdir: "uncommitted"},
		`no folder "base.txt"`:           {Dir: dir, WorkingSubdir: "base.txt"},
		"repo.worktrees_root_dir":        {Dir: dir, WorktreesRootDir: file},
		`branches under "main" while a `: {Dir: dir, WorktreeBranchPrefix: "main/fix"},
	} {
		refused(t, Check(t.Context(), Options{Repo: &repo}), "invalid_job", words)
	}
	for words, workspace := range map[string]job.Workspace{
		"is a file":            {SourceRoot: file},
		"is the source itself": {SourceRoot: dir, InitMode: job.Copy, CopyRoot: dir},
	} {
		refused(t, Check(t.Context(), Options{Workspace: &workspace}), "invalid_job", words)
	}
}

func TestAnOldOrMissingGitIsNamed(t *testing.T) {
	o, programs := repoOptions(t, 1), t.TempDir()
	sh(t, programs, `mkdir old; printf '#!/bin/sh\necho git version 2.30.9\n' > old/git; chmod +x old/git`)
	t.Setenv("PATH", filepath.Join(programs, "old"))
	refused(t, Check(t.Context(), o), "invalid_job", "install 2.31 or later")
	t.Setenv("PATH", programs)
	refused(t, Check(t.Context(), o), "invalid_job", "git is not on PATH")
	same(t, "a bound folder's diff", must(bind(t, o.Repo.Dir).Diff(t.Context())), "")
}

func TestCheckIdentity(t *testing.T) {
	t.Parallel()
	repo := *repoOptions(t, 1).Repo
	ok(t, CheckIdentity(t.Context(), repo))
	sh(t, repo.Dir, "git config --remove-section user; git config user.useConfigOnly true")
	refused(t, CheckIdentity(t.Context(), repo), "invalid_config", "git config user.name")
}

func TestEveryBatchIDGivesAValidBranch(t *testing.T) {
	t.Parallel()
	for prefix, want := range map[string]string{"": "tranche/b-ab-7", "fix": "fix-b-ab-7", "fix/": "fix/b-ab-7", "me/fix_": "me/fix_b-ab-7"} {
		same(t, prefix, Branch(Options{BatchID: "b", UID: "ab", Repo: &job.Repo{WorktreeBranchPrefix: prefix}}, 7), want)
	}
	for _, id := range []string{"", "../x", "a.lock", "名前", "a b~^:", strings.Repeat("long", 100)} {
		ok(t, git{}.run(t.Context(), "check-ref-format", heads+Branch(Options{BatchID: id, UID: "ab"}, 0)))
	}
}
