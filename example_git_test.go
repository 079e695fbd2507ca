package tranche_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tranche/tranche"
)

// Tasks run in two worktrees at once, and each commits to a branch of its own.
func ExampleRepo() {
	ctx, dir := context.Background(), tempDir()
	defer os.RemoveAll(dir)
	git := func(args ...string) string {
		output, err := tranche.Workspace{Dir: dir}.Run(ctx, "git", args...)
		check(err)
		return output
	}
	git("init", "--initial-branch=main")
	git("config", "user.name", "Ada")
	git("config", "user.email", "ada@example.com")
	git("commit", "--allow-empty", "--no-gpg-sign", "--message=Begin")

	var steps tranche.Pipeline[Note]
	steps.Step("write", func(_ context.Context, s *tranche.Step[Note]) error {
		return os.WriteFile(filepath.Join(s.Workspace.Dir, s.ID+".txt"), []byte(s.Record.Text), 0o644)
	})
	steps.Step("commit", func(ctx context.Context, s *tranche.Step[Note]) error {
		return s.Git.CommitAll(ctx, "Add "+s.ID)
	})
	batch, err := tranche.Open(ctx, tranche.Config[Note]{
		Name: "notes", Pipeline: &steps, RecordID: noteName, StorePath: filepath.Join(dir, ".tranche"),
		Repo: &tranche.Repo{Dir: dir, InitialRevision: "main", BranchPrefix: "note/", WorktreeEnvs: []map[string]string{{"PORT": "8001"}, {"PORT": "8002"}}},
	})
	check(err)
	defer batch.Close()
	for _, worktree := range batch.Workspaces() {
		fmt.Println(worktree.Env)
	}
	check(batch.Add(ctx, Note{Name: "monday"}, Note{Name: "tuesday"}, Note{Name: "friday"}))
	check(batch.Run(ctx, nil))

	for task, err := range batch.Tasks(ctx) {
		check(err)
		fmt.Print(task.ID, "'s branch has ", git("ls-tree", "--name-only", task.Branch))
	}
	// Output:
	// map[PORT:8001]
	// map[PORT:8002]
	// monday's branch has monday.txt
	// tuesday's branch has tuesday.txt
	// friday's branch has friday.txt
}

// printingGit stands in for git, in the one method that the pipeline calls.
type printingGit struct{ tranche.Git }

func (printingGit) ResetHard(context.Context) error {
	fmt.Println("git reset --hard")
	return nil
}

// A panic fails only its own task, and a hook cleans up after it.
func ExamplePipeline_OnFailure() {
	ctx, store := context.Background(), tempDir()
	defer os.RemoveAll(store)

	var steps tranche.Pipeline[Note]
	steps.Step("abbreviate", func(_ context.Context, s *tranche.Step[Note]) error {
		if s.Record.Text == "" {
			panic("no text")
		}
		s.Record.Summary = s.Record.Text[:1]
		return nil
	})
	steps.OnFailure("clean", func(ctx context.Context, s *tranche.Step[Note]) error {
		fmt.Println(s.Err)
		return s.Git.ResetHard(ctx)
	})
	batch, err := tranche.Open(ctx, tranche.Config[Note]{
		Name: "notes", Pipeline: &steps, RecordID: noteName, StorePath: store, Concurrency: 1,
		Git: func(_ tranche.Workspace, usual tranche.Git) tranche.Git { return printingGit{usual} },
	})
	check(err)
	defer batch.Close()
	check(batch.Add(ctx, Note{Name: "monday"}, Note{Name: "friday", Text: "Ring Ada"}))
	check(batch.Run(ctx, func(task tranche.Task[Note]) { fmt.Println(task.ID, task.Status) }))
	// Output:
	// step "abbreviate": panic: no text
	// git reset --hard
	// monday failed
	// friday succeeded
}
