package preflight

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/tools/confine"
	"github.com/tranche/tranche/internal/tools/tool"
)

// looseMatch is a batch of the very job that was typed, whose fingerprint differs only
// by what has happened around the job since.
type looseMatch struct {
	batch *ledger.Batch
	plan  *job.Plan
	// moved says that the project is in another place, committed that its initial_revision
	// names another commit, and edited that the folder which the job reads has changed.
	moved, committed, edited bool
}

// canMatchLoosely says whether anything but the user's own changes could alter the job's fingerprint.
func (s *finder) canMatchLoosely(p *Preflight) bool {
	return p.pipeline.Access() != tool.NoWorkspace || s.editsSource(p)
}

// editsSource says whether the job's steps can change the folder whose files are its rows.
func (s *finder) editsSource(p *Preflight) bool {
	return p.request.Job.DatasetVersionID == "" && p.pipeline.EditsSource(s.Config)
}

// matchOf returns nil if the batch is another job's.
func (s *finder) matchOf(ctx context.Context, p *Preflight, b *ledger.Batch) (*looseMatch, error) {
	now := p.pipeline.Plan
	if b.Kind != now.Kind || !s.Lifecycle.IsLocal(b) || !slices.Equal(b.Models, now.ModelNames()) {
		return nil, nil
	}
	stored, err := s.Store.Plan(ctx, b)
	if err != nil {
		return nil, err
	}
	m := &looseMatch{batch: b, plan: stored, moved: lifecycle.ProjectHasMoved(stored, now)}
	then, version := s.Lifecycle.Relocated(stored, now), b.DatasetVersionID
	if then.Repo != nil && now.Repo != nil && then.Repo.InitialRevision != now.Repo.InitialRevision {
		// A batch of format 1 does not say how its revision was written, but a commit's hash is plainly another choice.
		if m.committed = then.Revision == now.Revision || then.Revision == "" && !strings.HasPrefix(now.Repo.InitialRevision, now.Revision); m.committed {
			then.Repo.InitialRevision = now.Repo.InitialRevision
		}
	}
	inRepo := m.committed && p.Dataset.Format == "folder" && confine.Overlap(now.Repo.Dir, now.Source)
	changed := version != p.DatasetVersionID || then.AttachmentDigest != now.AttachmentDigest
	readsAlike := then.Source == now.Source && then.Selection == now.Selection && (then.Filter == now.Filter || then.Filter == "")
	if changed && readsAlike && hasBegun(b) && (inRepo || s.editsSource(p)) {
		m.edited, version, then.AttachmentDigest = true, p.DatasetVersionID, now.AttachmentDigest
	}
	if len(now.Differences(p.DatasetVersionID, then, version)) > 0 {
		return nil, nil
	}
	return m, nil
}

func hasBegun(b *ledger.Batch) bool { return b.Epoch > 0 }

// newestMatch looks among the batches newer than the one with this number.
func (s *finder) newestMatch(ctx context.Context, p *Preflight, after int64) (*looseMatch, error) {
	if !s.canMatchLoosely(p) {
		return nil, nil
	}
	all, err := s.Store.Batches(ctx)
	for _, b := range all {
		if b.Number <= after {
			break
		}
		if m, err := s.matchOf(ctx, p, b); m != nil || err != nil {
			return m, err
		}
	}
	return nil, err
}

// shouldResume says whether the job goes on with a loosely matching batch. It does with one that has work
// left. One that has ended stands unless something new has come to be worked on.
func (s *finder) shouldResume(ctx context.Context, p *Preflight, m *looseMatch) (bool, error) {
	switch {
	case !p.request.leavesNothingToDo(m.batch):
		return true, nil
	case m.committed:
		return false, nil
	case isNewCheckout(m.plan, p.pipeline.Plan):
		return false, nil
	case m.edited:
		changed, edited, err := s.changedSince(ctx, p, m.batch)
		return edited && len(changed) == 0, err
	}
	return true, nil
}

// isNewCheckout says whether the project has moved without its store. It may then have none of a batch's work.
func isNewCheckout(then, now *job.Plan) bool {
	return lifecycle.ProjectHasMoved(then, now) && then.StoreFolder != "" && !lifecycle.StoreHasMoved(then, now)
}

// historyOf takes the batches newest first.
func (s *finder) historyOf(ctx context.Context, p *Preflight, batches ...*ledger.Batch) (*pipeline.History, error) {
	if edits := p.pipeline.Edits(s.Store, s.Config, batches[0]); edits != nil {
		if err := edits.Sync(); err != nil {
			return nil, err
		}
	}
	return p.pipeline.History(ctx, s.Store, s.Config, p.Dataset.Dataset, p.files, batches...)
}

// changedSince is changedFiles for one batch.
func (s *finder) changedSince(ctx context.Context, p *Preflight, b *ledger.Batch) (changed []string, edited bool, _ error) {
	if p.pipeline.Edits(s.Store, s.Config, b) == nil {
		return nil, false, nil
	}
	history, err := s.historyOf(ctx, p, b)
	if err != nil {
		return nil, false, err
	}
	return s.changedFiles(ctx, p, history)
}

// isUndone says whether a batch that has ended on this very data left a file otherwise, which its user has since put back.
func (s *finder) isUndone(ctx context.Context, p *Preflight, b *ledger.Batch) (bool, error) {
	if !p.request.leavesNothingToDo(b) || b.State != job.Completed || b.DatasetVersionID != p.DatasetVersionID || !s.editsSource(p) {
		return false, nil
	}
	history, err := s.historyOf(ctx, p, b)
	if err != nil {
		return false, err
	}
	for row, err := range s.Store.Rows(ctx, p.Dataset.Dataset, 0) {
		if err != nil || history.HasChanged(row) {
			return err == nil, err
		}
	}
	return false, nil
}

// changedFiles lists the files of the job's folder that are neither as earlier batches found them nor as they left them.
// edited says whether those batches have themselves written any of the others.
func (s *finder) changedFiles(ctx context.Context, p *Preflight, history *pipeline.History) (changed []string, edited bool, _ error) {
	for row, err := range s.Store.Rows(ctx, p.Dataset.Dataset, 0) {
		if err != nil {
			return nil, false, err
		}
		item, _, err := history.Item(ctx, row)
		if err != nil {
			return nil, false, err
		}
		if path := gjson.GetBytes(row.Data, "path").Str; item == nil || isOutOfReach(item, path) {
			changed = append(changed, text.Printable(path))
		}
		edited = edited || item != nil && !bytes.Equal(item.Data, row.Data)
	}
	return changed, edited, nil
}

// isOutOfReach says whether an item with work left would look for its file in the wrong place.
func isOutOfReach(item *ledger.Item, path string) bool {
	return !item.State.IsDone() && gjson.GetBytes(item.Data, "path").Str != path
}

func listFiles(paths []string) string {
	return text.Count(len(paths), "file") + " (" + text.List(paths, 10) + ")"
}

// adopt makes the job stand for a loosely matching batch, with the commit and the rows that it began with, and says so.
func (s *finder) adopt(ctx context.Context, p *Preflight, m *looseMatch) (err error) {
	anew := problem.Messagef("To start over, add `--fresh`, with a new `--batch-id` if it has one")
	plan, id := p.pipeline.Plan, m.batch.ID
	if m.moved {
		p.notice("batch %s was made in %s, and goes on here. %s", id, m.plan.WorkDir, anew)
	}
	if m.committed {
		p.notice("%s has moved on to %.12s, and batch %s goes on from %.12s, where it began. %s", plan.Revision, plan.Repo.InitialRevision, id, m.plan.Repo.InitialRevision, anew)
		plan.Repo.InitialRevision = m.plan.Repo.InitialRevision
	}
	if !m.edited {
		return nil
	}
	p.notice("the files in %s have changed since batch %s began to work on them, and it keeps the rows that it began with. %s", p.Dataset.Name, id, anew)
	changed, _, err := s.changedSince(ctx, p, m.batch)
	if err != nil {
		return err
	}
	if len(changed) > 0 {
		p.notice("batch %s leaves out what you have added or changed since: %s. Once it has ended, the same line, with a new `--batch-id` if it has one, runs only that", id, listFiles(changed))
	}
	if p.files, err = s.Store.Attached(ctx, m.batch); err != nil {
		return err
	}
	if p.Dataset, err = s.Datasets.Get(ctx, m.batch.DatasetVersionID); err == nil {
		p.DatasetVersionID, p.Rows, p.Errors, plan.AttachmentDigest = p.Dataset.VersionID, p.Dataset.Rows, append([]job.RowError{}, p.Dataset.Errors...), m.plan.AttachmentDigest
	}
	return err
}
