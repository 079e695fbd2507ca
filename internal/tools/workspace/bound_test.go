package workspace

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/spec/job"
)

func bind(t *testing.T, dir string, hidden ...string) *Space {
	t.Helper()
	pool := open(t, Options{Workspace: &job.Workspace{SourceRoot: dir, InitMode: job.Bind}, Hidden: hidden})
	space := acquire(t, pool, 0, "")
	same(t, "its folder", space.Dir, dir)
	return space
}

func TestAPlainBoundFolderHasNoHistory(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	space := bind(t, dir)
	sh(t, dir, "touch new")
	same(t, "space", []any{space.Dir, space.Private}, []any{dir, false})
	same(t, "history", must(space.Snapshot(t.Context()))+must(space.Diff(t.Context()))+must(space.Status(t.Context())), "")
	refused(t, space.ResetHard(t.Context()), "usage", "git repository")
	ok(t, space.Release(t.Context(), true))
	same(t, "files", sh(t, dir, "ls -A"), "new")
}

func TestABoundRepositoryIsComparedWithoutBeingWritten(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "a:b")
	sh(t, filepath.Dir(dir), "mkdir a:b; cd a:b; "+makeRepo+"; touch app/.env tranche.yaml; git add .; git commit -qm Settings")
	hidden := []string{filepath.Join(dir, "store"), filepath.Join(dir, "tranche.yaml")}
	whole, part := bind(t, dir, hidden...), bind(t, filepath.Join(dir, "app"))
	sh(t, dir, "mkdir store; for f in .env app/.env store/db tranche.yaml; do echo secret > $f; done; git add app tranche.yaml; echo x > base.txt; echo new > app/new")
	before := contents(filepath.Join(dir, ".git"))
	same(t, "status", must(whole.Status(t.Context())), "A\tapp/new\nM\tbase.txt\n")
	same(t, "a subfolder's status", must(part.Status(t.Context())), "A\tnew\n")
	if diff := must(whole.Diff(t.Context())); strings.Contains(diff, "secret") || !strings.Contains(diff, "+new") {
		t.Errorf("the diff is\n%s", diff)
	}
	same(t, "the repository", contents(filepath.Join(dir, ".git")), before)
	refused(t, part.Commit(t.Context(), "No"), "usage", "top folder")
}

func TestABoundRepositoryCommitsAndResetsAroundHiddenFiles(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	sh(t, dir, "git init -q; git config user.name Test; git config user.email test@example.invalid; mkdir store; touch .env store/db first")
	space := bind(t, dir, filepath.Join(dir, "store"))
	same(t, "status before any commit", must(space.Status(t.Context())), "A\tfirst\n")
	ok(t, space.Commit(t.Context(), "First"))
	same(t, "the commit", sh(t, dir, "git ls-tree -r --name-only "+must(space.Revision(t.Context()))), "first")
	sh(t, dir, "touch second")
	ok(t, space.ResetHard(t.Context()))
	same(t, "files", sh(t, dir, "ls .env *"), ".env\nfirst\n\nstore:\ndb")
}

func TestAResetInABoundRepositoryUndoesOnlyWhatTheBatchDid(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	sh(t, dir, `git init -q; git config user.name Test; git config user.email test@example.invalid
		for f in edited staged deleted clean later; do echo base > $f; done; echo ignored > .gitignore; git add .; git commit -qm Base
		echo mine >> edited; echo mine >> staged; git add staged; rm deleted; mkdir notes; for f in notes/new ignored prod.env; do echo mine > $f; done`)
	const state = "git status --porcelain; cat edited staged clean notes/new ignored prod.env"
	before := sh(t, dir, state)
	space := bind(t, dir)

	sh(t, dir, "echo batch | tee -a edited clean deleted made hidden; rm -r notes; echo hidden > .gitignore; git add -A")
	ok(t, space.ResetHard(t.Context()))
	same(t, "the folder", sh(t, dir, state), before)
	same(t, "what was dropped", sh(t, dir, "git show '"+undoneRef+"@{1}:made' '"+undoneRef+":hidden'"), "batch\nbatch")

	sh(t, dir, "echo batch | tee later made; git commit -qm Later later")
	ok(t, space.ResetHard(t.Context()))
	same(t, "the folder after a commit", sh(t, dir, state+" later"), before+"\nbatch")

	ok(t, space.Commit(t.Context(), "All"))
	sh(t, dir, "echo batch > edited")
	ok(t, space.ResetHard(t.Context()))
	same(t, "the folder after committing all", sh(t, dir, "git status --porcelain; cat edited"), "?? prod.env\nbase\nmine")
}

func TestKeysAreInNoCommitAndNoDiff(t *testing.T) {
	t.Parallel()
	o := repoOptions(t, 1)
	worktree := acquire(t, open(t, o), 1, "")
	for _, space := range []*Space{worktree, bind(t, o.Repo.Dir)} {
		sh(t, space.Root, `for f in .env prod.env tls.key; do echo secret > $f; done; echo '-----BEGIN PRIVATE KEY-----secret' > deploy
			echo plain | tee new .env.example; git add tls.key deploy`)
		if diff := must(space.Diff(t.Context())); strings.Contains(diff, "secret") || !strings.Contains(diff, "+plain") {
			t.Errorf("the diff is\n%s", diff)
		}
		ok(t, space.Commit(t.Context(), "Add"))
		same(t, "the commit", sh(t, space.Root, "git show --format= --name-only"), ".env.example\nnew")
	}
	same(t, "whether a patch is needed", must(worktree.HasUncommitted(t.Context())), true)
}
