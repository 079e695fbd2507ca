package tranche_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/modeltest"
)

func writeFile(s *step, name string) error {
	return os.WriteFile(filepath.Join(s.Workspace.Dir, name), []byte(s.ID+"\n"), 0o644)
}

func TestGitInAWorktree(t *testing.T) {
	t.Parallel()
	repo := newRepo(t)
	base := git(t, repo, "rev-parse", "main")
	seen := map[string]string{}
	c := configOf(t, pipelineOf(func(ctx context.Context, s *step) error {
		same(t, "the workspace", s.Workspace, s.Batch.Workspaces()[0])
		failed := errors.Join(writeFile(s, "kept.txt"), s.Git.CommitAll(ctx, "Keep"), writeFile(s, "dropped.txt"))
		for name, read := range map[string]func(context.Context) (string, error){"status": s.Git.Status, "diff": s.Git.Diff, "revision": s.Git.Revision} {
			var err error
			seen[name], err = read(ctx)
			failed = errors.Join(failed, err)
		}
		return errors.Join(failed, s.Git.ResetHard(ctx))
	}, func(_ context.Context, s *step) error {
		return errors.Join(writeFile(s, "failed.txt"), errors.New("gave up"))
	}))
	c.Repo = &tranche.Repo{Dir: repo, InitialRevision: "main", WorkingSubdir: "app", WorktreeEnvs: []map[string]string{{"PORT": "1"}}}
	open(t, c, "x")

	// The batch keeps its commit when main moves on, and takes the program's new worktrees.
	git(t, repo, "commit", "--allow-empty", "--no-gpg-sign", "--message=Later")
	c.Repo.WorktreeEnvs = []map[string]string{{"PORT": "2"}}
	task := finish(t, open(t, c), "x")
	failedWith(t, task, "step_failed", "gave up")
	same(t, "the status", seen["status"], "A\tapp/dropped.txt\n")
	same(t, "the files in the diff", strings.Count(seen["diff"], "+x\n"), 2)
	same(t, "the branch", git(t, repo, "rev-list", task.Branch), seen["revision"]+"\n"+base)
	patch, err := os.ReadFile(task.Files[0])
	must(t, err)
	if !strings.Contains(string(patch), "app/failed.txt") || strings.Contains(string(patch), "dropped.txt") {
		t.Errorf("the failed task's patch is:\n%s", patch)
	}
	same(t, "the checkout", git(t, repo, "status", "--porcelain"), "")
}

func TestAnAgentResumesThoughItsToolsChangedTheDiffInItsPrompt(t *testing.T) {
	t.Parallel()
	calls := 0
	type line struct{ Text string }
	appendLine := tranche.NewTool("append", "", func(ctx context.Context, w tranche.Workspace, l line) (string, error) {
		calls++
		return w.Run(ctx, "sh", "-c", `echo "$0" >> app/base.txt`, l.Text)
	})
	var p tranche.Pipeline[card]
	p.Agent("edit", tranche.Prompt{Template: "Go on from {git_diff}", Funcs: []tranche.Tool{appendLine}})
	p.Step("commit", func(ctx context.Context, s *step) error { return s.Git.CommitAll(ctx, "Edit") })
	fake := modeltest.Script(modeltest.Call("append", line{"more"}), modeltest.Text("Done"))
	c := configOf(t, &p)
	c.Repo, c.Model, c.Budget.Calls = &tranche.Repo{Dir: newRepo(t)}, fake, 1
	stoppedBy(t, open(t, c, "x").Run(t.Context(), nil), "budget")

	c.Budget.Calls = 0
	task := finish(t, open(t, c), "x")
	same(t, "the file", git(t, c.Repo.Dir, "show", task.Branch+":app/base.txt"), "base\nmore")
	last := fake.Requests()[1].Messages
	same(t, "the tool's calls, and the last request", []any{calls, len(last), last[0].Text}, []any{1, 3, `Go on from ""`})
}

func TestWritingToASharedFolderNeedsApproval(t *testing.T) {
	t.Parallel()
	var p tranche.Pipeline[card]
	p.Agent("edit", tranche.Prompt{Template: "Write {id}", Tools: []string{"write_file"}})
	c := configOf(t, &p)
	c.Workspace = &tranche.Workspace{Dir: t.TempDir()}
	for id, approved := range map[string][]string{"refused": nil, "approved": {"write_file"}} {
		c.ApprovedTools = approved
		c.Model = modeltest.Script(modeltest.Call("write_file", map[string]string{"path": id, "content": "x"}), modeltest.Text("Done"))
		finish(t, open(t, c, id), id)
		_, err := os.Stat(filepath.Join(c.Workspace.Dir, id))
		same(t, "whether the file "+id+" exists", err == nil, approved != nil)
	}
}

func TestAProgramGetsTheWorkspacesVariablesAndNoKey(t *testing.T) {
	testenv.Program(t, "sh")
	t.Setenv("OPENAI_API_KEY", "secret")
	w := tranche.Workspace{Dir: t.TempDir(), Env: map[string]string{"PORT": "8001"}}
	output, err := w.Run(t.Context(), "sh", "-c", `echo "$PORT/$OPENAI_API_KEY"; echo oops >&2; exit 3`)
	same(t, "the output", output, "8001/\noops\n")
	refused(t, err, "sh exited with status 3\n8001/\noops")
}

func TestABatchGoesOnAfterItsProjectHasMoved(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	openIn := func(project string, ids ...string) *tranche.Batch[card] {
		c := configOf(t, pipelineOf(func(_ context.Context, s *tranche.Step[card]) error {
			return os.WriteFile(filepath.Join(s.Workspace.Dir, s.ID), nil, 0o600)
		}))
		c.StorePath, c.Workspace = filepath.Join(root, project, "store"), &tranche.Workspace{Dir: filepath.Join(root, project, "src")}
		b, err := tranche.Open(t.Context(), c)
		must(t, err)
		for _, id := range ids {
			must(t, b.Add(t.Context(), card{ID: id}))
		}
		return b
	}
	must(t, os.MkdirAll(filepath.Join(root, "old", "src"), 0o700))
	must(t, openIn("old", "a").Close())
	must(t, os.Rename(filepath.Join(root, "old"), filepath.Join(root, "new")))
	b := openIn("new")
	same(t, "the task", finish(t, b, "a").Status, tranche.Succeeded)
	must(t, b.Close())
	_, err := os.Stat(filepath.Join(root, "new", "src", "a"))
	must(t, err)
}

func TestAnInterruptedStepsCodeAndToolsEachEditOnce(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	add := func(w tranche.Workspace, mark string) (string, error) {
		return w.Run(t.Context(), "sh", "-c", `printf "$1" >> log; cat log`, "sh", mark)
	}
	tool := tranche.NewTool("add", "Adds a mark", func(_ context.Context, w tranche.Workspace, _ struct{}) (string, error) { return add(w, "T") })
	first := true
	c := configOf(t, pipelineOf(func(ctx context.Context, s *step) (err error) {
		for _, mark := range []string{"a", "b"} {
			if _, err := add(s.Workspace, mark); err != nil {
				return err
			}
			if err := s.Ask(ctx, tranche.Prompt{Text: mark, Funcs: []tranche.Tool{tool}}, nil); err != nil {
				return err
			}
		}
		if s.Record.Trail, err = add(s.Workspace, "c"); first {
			first = false
			interrupt()
		}
		return err
	}))
	fake := modeltest.New(func(_ context.Context, request *model.Request) (*model.Response, error) {
		if len(request.Messages) == 1 {
			return modeltest.Call("add", struct{}{}), nil
		}
		return modeltest.Text("done"), nil
	})
	c.Model, c.Repo = fake, &tranche.Repo{Dir: newRepo(t)}
	b := open(t, c, "1")
	same(t, "the first run", b.Run(ctx, nil), context.Canceled)
	same(t, "the file", finish(t, b, "1").Record.Trail, "aTbTc")
	same(t, "calls", len(fake.Requests()), 4)
}

func TestVariablesReachStepsAndNotTheStore(t *testing.T) {
	env := map[string]string{"PASSWORD": "correct-horse"}
	for name, place := range map[string]func(*tranche.Config[card]){
		"folder": func(c *tranche.Config[card]) { c.Workspace = &tranche.Workspace{Dir: t.TempDir(), Env: env} },
		"repo": func(c *tranche.Config[card]) {
			c.Repo = &tranche.Repo{Dir: newRepo(t), WorktreeEnvs: []map[string]string{env}}
		},
	} {
		c := configOf(t, pipelineOf(func(_ context.Context, s *step) error {
			s.Record.Score = len(s.Workspace.Env["PASSWORD"])
			return nil
		}))
		place(&c)
		same(t, name, finish(t, open(t, c, "1"), "1").Record.Score, 13)
		for _, file := range []string{"tranche.db", "tranche.db-wal"} {
			stored, err := os.ReadFile(filepath.Join(c.StorePath, file))
			must(t, err)
			same(t, "the password is in "+file, bytes.Contains(stored, []byte("correct-horse")), false)
		}
	}
}
