package engine

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/tools/confine"
	"github.com/tranche/tranche/internal/tools/tool"
	"github.com/tranche/tranche/internal/tools/workspace"
)

// checkNotCopied keeps a store that was copied with its project from working on the original.
func (r *Run) checkNotCopied() error {
	plan, here := r.pipeline.Plan, confine.Real(r.Store.Folder())
	touchesFiles := r.pipeline.Access() != tool.NoWorkspace || r.pipeline.Has(job.RunStep) || plan.RunFolder != ""
	if !touchesFiles || r.Store.IsCluster() || plan.StoreFolder == "" || plan.WorkDir == "" {
		return nil
	}
	relative, _ := filepath.Rel(plan.StoreFolder, confine.Real(plan.WorkDir))
	original, gone := os.Stat(plan.WorkDir)
	if copied, err := os.Stat(filepath.Join(here, relative)); err == nil && gone == nil && !os.SameFile(original, copied) && filepath.Base(here) == filepath.Base(plan.StoreFolder) {
		return problem.New(problem.InvalidJob, "batch %s was made in %s and would work on the files there, though its store has been copied; "+
			"to go on with it in the copy, type its tranche run command there", r.batch.ID, plan.WorkDir)
	}
	return nil
}

// trackEdits starts the record of a job that may write to the folder that it reads.
func (r *Run) trackEdits() error {
	edits := r.pipeline.Edits(r.Store, r.Config, r.batch)
	if edits == nil {
		return nil
	}
	if r.batch.Epoch > 0 {
		if err := edits.Sync(); err != nil {
			return err
		}
	}
	r.edits = edits
	return edits.Start()
}

// claimFile fails a row that would be run from a text which its file no longer has.
func (t *Task) claimFile() (*job.Fault, error) {
	edits := t.run.edits
	if edits == nil {
		return nil, nil
	}
	path, read := pipeline.FileOf(t.row)
	if fault, err := t.undoWrite(path); fault != nil || err != nil || t.Item.Position.Failing != nil {
		return fault, err
	}
	if !t.Item.Redone && edits.IsMade(workspace.Write{Row: t.Item.Number, Entries: t.Item.Entries}) && edits.Digest(path) != read {
		return &job.Fault{Code: job.StepFailed, Message: "this row edited its file after the backup that the store was restored from; put the file back, and then retry the row"}, nil
	}
	now := edits.Digest(path)
	edit, _ := edits.Get(path)
	leaveAlone := func() (*job.Fault, error) {
		// Any digest says that the row did not remove it, and an earlier one tells its edit wherever that has gone.
		edit.Row, edit.Digest = t.Item.Number, cmp.Or(edit.Digest, read, workspace.TextDigest(""))
		return new(pipeline.FileChanged), edits.Put(path, edit)
	}
	if hasRemoved := edit.Digest == "" && (edit.Row > 0 || t.Item.Entries > 0); edits.IsGone(path) && !hasRemoved {
		return leaveAlone() // A command might bring it back, with only the edit in it.
	}
	if read != "" && now != read {
		file := filepath.Join(edits.Dir, path)
		content, _ := os.ReadFile(file)
		info, err := os.Stat(file)
		// Only its date can speak for a file in an encoding that had to be named.
		isAsRead := err == nil && !utf8.Valid(content) && info.ModTime().Before(edits.Created)
		isOwn := edit.Busy || edit.Row > 0 && now == edit.Digest || edit.Row == 0 && t.Item.Entries > 0 && now == edit.Later
		_, isAnothers := edits.Moved(path, now)
		switch usesText := t.run.usesText(); {
		case isAnothers && !isOwn:
			return leaveAlone()
		case (!usesText || t.wasHeldBack && isOwn) && err == nil && utf8.Valid(content):
			// A script may read it all the same, and a row that was held back has the text of a half-made edit.
			t.row.Set("text", record.String(strings.TrimPrefix(string(content), "\uFEFF")))
		case usesText && !isAsRead && !isOwn:
			return leaveAlone()
		}
	}
	return nil, edits.Put(path, workspace.Edit{Row: t.Item.Number, Digest: now})
}

// hasLostFile is claimFile for a step that may write, since the row may have waited long for a model.
func (t *Task) hasLostFile(step *pipeline.Step) bool {
	edits := t.run.edits
	if edits == nil || !step.MayWrite() {
		return false
	}
	path, read := pipeline.FileOf(t.row)
	edit, _ := edits.Get(path)
	return edit.Digest != "" && (edits.IsGone(path) || edit.Digest == read && t.run.usesText() && edits.Digest(path) != read)
}

func (r *Run) usesText() bool { return slices.ContainsFunc(r.pipeline.All, (*pipeline.Step).UsesText) }

// beforeWrite keeps a copy of the row's file, so that a command or a tool call which is cut short does not edit it twice.
func (t *Task) beforeWrite() error {
	if t.run.edits == nil {
		return nil
	}
	path, _ := pipeline.FileOf(t.row)
	t.write = &workspace.Write{Row: t.Item.Number, Entries: t.Item.Entries}
	return t.run.edits.Keep(*t.write, path)
}

// afterCommit drops the copy of a write whose outcome is now stored.
func (t *Task) afterCommit() error {
	write := t.write
	if write == nil || t.Item.Entries == write.Entries {
		return nil
	}
	path, _ := pipeline.FileOf(t.row)
	t.write = nil
	return t.run.edits.Drop(*write, path)
}

func (t *Task) undoWrite(path string) (*job.Fault, error) {
	edits, write := t.run.edits, workspace.Write{Row: t.Item.Number, Entries: t.Item.Entries}
	undone, err := edits.Undo(write, path)
	if undone.Saved != "" {
		t.run.Observer.Warn(text.Printable(path + " was being edited when the batch stopped, so that edit starts again; what the file held is in " + undone.Saved))
	}
	if undone.Kept == "" {
		return nil, err
	}
	if edits.IsGone(path) {
		// It may turn up again, half edited, so the try after this failure's entry gets the copy too.
		err = edits.TakeCopy(workspace.Write{Row: write.Row, Entries: write.Entries + 1}, edits, write)
	}
	return &job.Fault{Code: job.StepFailed, Message: "the batch stopped in a step that may have edited this file, which has changed or gone since and was left alone; " +
		"check it against the copy from before that step, " + undone.Kept + ", or put that back, and then retry the row"}, err
}

// writing runs a step that may write, and records how it left the row's file.
func writing(step Step) Step {
	return func(ctx context.Context, t *Task) error {
		edits := t.run.edits
		if edits == nil {
			return step(ctx, t)
		}
		path, _ := pipeline.FileOf(t.row)
		if err := edits.Put(path, workspace.Edit{Row: t.Item.Number, Digest: edits.Digest(path), Busy: true}); err != nil {
			return err
		}
		err := step(ctx, t)
		// If this fails the record stays busy, which takes the file for the row's own work.
		_ = edits.Put(path, workspace.Edit{Row: t.Item.Number, Digest: edits.Digest(path)})
		return err
	}
}
