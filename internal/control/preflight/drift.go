package preflight

import (
	"context"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/confine"
	"github.com/tranche/tranche/internal/tools/tool"
)

// drifted is a batch of the very job that was typed, whose fingerprint differs only
// by what has happened around the job since.
type drifted struct {
	batch *ledger.Batch
	plan  *job.Plan
	// moved says that the project is in another place, committed that its initial_revision
	// names another commit, and edited that the folder which the job reads has changed.
	moved, committed, edited bool
}

// canDrift says whether anything but the user's own changes could alter the job's fingerprint.
func (s *finder) canDrift(p *Preflight) bool {
	return p.pipeline.Access() != tool.NoWorkspace || s.editsItsData(p)
}

// editsItsData says whether the job's steps can change the folder whose files are its rows.
func (s *finder) editsItsData(p *Preflight) bool {
	if p.Dataset.Format != "folder" || p.request.Job.DatasetVersionID != "" || !p.pipeline.Writes(s.Config) {
		return false
	}
	access := p.pipeline.Access()
	return access == tool.NoWorkspace || access == tool.Shared && overlap(p.pipeline.Plan.Workspace.SourceRoot, p.Dataset.Source)
}

func overlap(a, b string) bool {
	a, b = confine.Real(a), confine.Real(b)
	return confine.Contains(a, b) || confine.Contains(b, a)
}

// driftOf returns nil if the batch is another job's.
func (s *finder) driftOf(ctx context.Context, p *Preflight, b *ledger.Batch) (*drifted, error) {
	now := p.pipeline.Plan
	if b.Kind != now.Kind || !s.Lifecycle.IsLocal(b) || !slices.Equal(b.Models, now.ModelNames()) {
		return nil, nil
	}
	stored, err := s.Store.Plan(ctx, b)
	if err != nil {
		return nil, err
	}
	d := &drifted{batch: b, plan: stored, moved: lifecycle.ProjectHasMoved(stored, now)}
	then, version := s.Lifecycle.Relocated(stored, now), b.DatasetVersionID
	if then.Repo != nil && now.Repo != nil && then.Repo.InitialRevision != now.Repo.InitialRevision {
		// A batch of format 1 does not say how its revision was written, but a commit's hash is plainly another choice.
		if d.committed = then.Revision == now.Revision || then.Revision == "" && !strings.HasPrefix(now.Repo.InitialRevision, now.Revision); d.committed {
			then.Repo.InitialRevision = now.Repo.InitialRevision
		}
	}
	inRepo := d.committed && p.Dataset.Format == "folder" && overlap(now.Repo.Dir, now.Source)
	changed := version != p.DatasetVersionID || then.AttachmentDigest != now.AttachmentDigest
	if changed && then.Source == now.Source && hasBegun(b) && (inRepo || s.editsItsData(p)) {
		d.edited, version, then.AttachmentDigest = true, p.DatasetVersionID, now.AttachmentDigest
	}
	if len(now.Differences(p.DatasetVersionID, then, version)) > 0 {
		return nil, nil
	}
	return d, nil
}

func hasBegun(b *ledger.Batch) bool { return b.Epoch > 0 }

// newestDrifted looks among the batches newer than the one with this number.
func (s *finder) newestDrifted(ctx context.Context, p *Preflight, after int64) (*drifted, error) {
	if !s.canDrift(p) {
		return nil, nil
	}
	all, err := s.Store.Batches(ctx)
	for _, b := range all {
		if b.Number <= after {
			break
		}
		if d, err := s.driftOf(ctx, p, b); d != nil || err != nil {
			return d, err
		}
	}
	return nil, err
}

// stillStands says whether the job goes on with a drifted batch. It does with one that has work
// left. One that has ended stands unless something new has come to be worked on.
func (s *finder) stillStands(ctx context.Context, p *Preflight, d *drifted) (bool, error) {
	switch {
	case !p.request.leavesNothingToDo(d.batch):
		return true, nil
	case d.committed:
		return false, nil
	case d.moved && d.plan.StoreFolder != "" && !lifecycle.StoreHasMoved(d.plan, p.pipeline.Plan):
		// This may as well be a new checkout, which has none of the batch's work.
		return false, nil
	case d.edited:
		return s.editedOnlyBy(ctx, p, d.batch)
	}
	return true, nil
}

// editedOnlyBy says whether each file of the job's folder is as the batch found it, or was last written while it ran.
func (s *finder) editedOnlyBy(ctx context.Context, p *Preflight, b *ledger.Batch) (edited bool, _ error) {
	// File systems stamp files by a coarser clock.
	const clockTick = 10 * time.Millisecond
	ended := b.WorkedAt
	if ended.IsZero() {
		ended = b.UpdatedAt
	}
	for row, err := range s.Store.Rows(ctx, p.Dataset.Dataset, 0) {
		if err != nil {
			return false, err
		}
		path, _ := record.Parse(row.Data).Get("path")
		info, err := os.Stat(filepath.Join(p.Dataset.Source, path.Text()))
		switch {
		case err != nil || info.ModTime().After(ended):
			return false, nil
		case info.ModTime().After(b.CreatedAt.Add(-clockTick)):
			edited = true
		default:
			if _, err := s.Store.RowOfKey(ctx, b, hex.EncodeToString(row.Key[:])); problem.CodeOf(err) == problem.NotFound {
				return false, nil
			} else if err != nil {
				return false, err
			}
		}
	}
	return edited, nil
}

// adopt makes the job stand for a drifted batch, with the commit and the rows that it began with, and says so.
func (s *finder) adopt(ctx context.Context, p *Preflight, d *drifted) (err error) {
	const anew = "To start over, add --fresh, with a new --batch-id if it has one"
	plan, id := p.pipeline.Plan, d.batch.ID
	if d.moved {
		p.notice("batch %s was made in %s, and goes on here. %s", id, d.plan.WorkDir, anew)
	}
	if d.committed {
		p.notice("%s has moved on to %.12s, and batch %s goes on from %.12s, where it began. %s", plan.Revision, plan.Repo.InitialRevision, id, d.plan.Repo.InitialRevision, anew)
		plan.Repo.InitialRevision = d.plan.Repo.InitialRevision
	}
	if !d.edited {
		return nil
	}
	p.notice("the files in %s have changed since batch %s began to work on them, and it keeps the rows that it began with. %s", p.Dataset.Name, id, anew)
	if p.Dataset, err = s.Datasets.Get(ctx, d.batch.DatasetVersionID); err == nil {
		p.DatasetVersionID, p.Rows, p.Errors, plan.AttachmentDigest = p.Dataset.VersionID, p.Dataset.Rows, append([]job.RowError{}, p.Dataset.Errors...), d.plan.AttachmentDigest
	}
	return err
}
