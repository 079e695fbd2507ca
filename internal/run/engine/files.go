package engine

import (
	"context"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/ledger/transcript"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/artifact"
)

func (t *Task) enterWorkspace(ctx context.Context) (err error) {
	if t.run.pool != nil {
		t.Space, err = t.run.pool.Acquire(ctx, t.Item.Number, t.Item.Position.Snapshot)
	}
	if t.Space != nil {
		t.Space.Secrets = t.run.passedSecrets()
	}
	return err
}

func (t *Task) leaveWorkspace(ctx context.Context, finished bool) error {
	if t.Space == nil {
		return nil
	}
	return t.Space.Release(ctx, finished)
}

// snapshot saves the workspace's files, for the next commit to name.
func (t *Task) snapshot(ctx context.Context) error {
	if t.Space == nil {
		return nil
	}
	name, err := t.Space.Snapshot(ctx)
	if err == nil {
		t.Item.Position.Snapshot = name
	}
	return err
}

// savePatch keeps the changes of a copy, which is about to go, and those of a failed item's worktree.
func (t *Task) savePatch(ctx context.Context) (err error) {
	if t.Space == nil || !t.Space.Private {
		return nil
	}
	if err := t.journal.CommitSettlement(); err != nil {
		return err
	}
	keep := t.Space.Branch == "" || t.Item.Position.Failing != nil || t.reader != nil
	if !keep {
		// What was never committed is on no branch.
		if keep, err = t.Space.HasUncommitted(ctx); err != nil {
			return err
		}
	}
	var patch []byte
	if keep {
		if patch, err = t.Space.Patch(ctx); err != nil {
			return err
		}
	}
	if err := t.folder.SavePatch(patch); err != nil {
		return err
	}
	return t.storeFiles(ctx, false)
}

// openFolder starts the item's run folder, if it has one, and logs its history there.
func (t *Task) openFolder(ctx context.Context) error {
	if t.run.batch.RunFolder == "" {
		return nil
	}
	t.folder = artifact.Folder(t.run.batch.RunFolder).Run(t.Item.Number)
	if err := t.fetchFiles(ctx); err != nil || !t.run.pipeline.KeepsRunFolders() {
		return err
	}
	if err := t.folder.Begin(); err != nil {
		return err
	}
	history, err := t.journal.History(ctx, 0)
	t.reader, t.journal.Committed = transcript.NewReader(t.run.pipeline, t.Item.Row), t.log
	for _, e := range history {
		t.log(e)
	}
	if err != nil {
		return err
	}
	return t.logErr
}

func (t *Task) log(e *ledger.Entry) {
	if t.firstAt.IsZero() {
		t.firstAt = e.Started.UTC()
	}
	event, err := t.reader.Read(e)
	if e.Kind == ledger.StepEntry && event.Output == nil {
		event.Output = t.Item.Output // The step has just ended, and its entry holds only changes.
	}
	if err == nil {
		err = t.folder.Log(event)
	}
	if t.logErr == nil {
		t.logErr = err
	}
}

// closeFolder writes a finished item's record, and links the item to its files.
func (t *Task) closeFolder(finished *ledger.Item) error {
	if t.folder == nil {
		return nil
	}
	if t.reader != nil {
		about := artifact.Metadata{BatchID: t.run.batch.ID, StartedAt: t.firstAt, FinishedAt: time.Now().UTC()}
		if t.Space != nil {
			about.Workspace, about.Branch = t.Space.Dir, t.Space.Branch
		}
		if err := t.folder.Finish(finished.View(t.run.batch), t.reader.Exchanges(), about); err != nil {
			return err
		}
	}
	// Artifacts are listed by their paths at the batch's home, wherever the item ran.
	home := artifact.Folder(t.run.pipeline.Plan.RunFolder).Run(t.Item.Number)
	finished.Position.Artifacts = t.folder.Files()
	for i, path := range finished.Position.Artifacts {
		finished.Position.Artifacts[i] = home.Path(t.folder.Name(path))
	}
	if err := t.storeFiles(t.run.aborted, true); err != nil || t.run.batch.RunFolder == t.run.pipeline.Plan.RunFolder {
		return err
	}
	return t.folder.Remove()
}

// memory is an item's own, or the one that its batch shares.
type memory struct {
	journal *ledger.Journal
	shared  bool
}

// Remember is committed with the result of the tool call.
func (m memory) Remember(_ context.Context, key, value string) error {
	m.journal.Remember(m.shared, key, value)
	return nil
}

func (m memory) Recall(ctx context.Context, key string) (string, bool, error) {
	return m.journal.Recall(ctx, m.shared, key)
}

// checkpoint commits a tool turn that may have written.
func (t *Task) checkpoint(ctx context.Context) error {
	before := t.Item.Position.Snapshot
	if err := t.snapshot(ctx); err != nil {
		return err
	}
	t.noteForReplay(before)
	if err := t.storeFiles(ctx, false); err != nil {
		return err
	}
	t.Item.State = job.ItemRunning
	return t.commit()
}
