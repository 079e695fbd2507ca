package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
)

func isGone(path string) bool {
	_, err := os.Stat(path)
	return path != "" && errors.Is(err, os.ErrNotExist)
}

// StoreHasMoved says whether the store itself was moved or copied since the batch was planned.
func StoreHasMoved(then, now *job.Plan) bool {
	return then.StoreFolder != "" && now.StoreFolder != "" && then.StoreFolder != now.StoreFolder
}

// ProjectHasMoved goes by the store alone for a Go program, whose plan has no WorkDir.
func ProjectHasMoved(then, now *job.Plan) bool {
	if then.Kind.Rules().NeedsProgram {
		return then.StoreFolder != "" && then.StoreFolder != now.StoreFolder
	}
	return then.WorkDir != "" && now.WorkDir != "" && then.WorkDir != now.WorkDir && (isGone(then.WorkDir) || StoreHasMoved(then, now))
}

// IsLocal says whether a batch's paths are this machine's to judge.
func (s *Service) IsLocal(b *ledger.Batch) bool { return !s.Store.IsCluster() || b.IsAtHome() }

// Relocated returns a stored plan with the job's present folders in place of those that have moved,
// and with what the job now says of copies and worktrees.
func (s *Service) Relocated(stored, now *job.Plan) *job.Plan {
	plan, moved := *stored, ProjectHasMoved(stored, now)
	// A folder has moved with the project if it lies in the same place relative to the job or, for a Go program, if it is gone.
	follow := func(then *string, present string) {
		relative, err := filepath.Rel(stored.WorkDir, *then)
		if moved && err == nil && filepath.Join(now.WorkDir, relative) == present || stored.Kind.Rules().NeedsProgram && stored.StoreFolder != now.StoreFolder && isGone(*then) {
			*then = present
		}
	}
	follow(&plan.Source, now.Source)
	follow(&plan.AttachmentRoot, now.AttachmentRoot)
	if isGone(plan.AttachmentRoot) {
		plan.AttachmentRoot = cmp.Or(now.AttachmentRoot, plan.AttachmentRoot)
	}
	if plan.Workspace != nil && now.Workspace != nil {
		plan.Workspace = new(*plan.Workspace)
		follow(&plan.Workspace.SourceRoot, now.Workspace.SourceRoot)
		follow(&plan.Workspace.CopyRoot, now.Workspace.CopyRoot)
		plan.Workspace.KeepCopy = now.Workspace.KeepCopy
	}
	if plan.Repo != nil && now.Repo != nil {
		plan.Repo = new(*plan.Repo)
		follow(&plan.Repo.Dir, now.Repo.Dir)
		follow(&plan.Repo.WorktreesRootDir, now.Repo.WorktreesRootDir)
		plan.Repo.WorktreeEnvs = now.Repo.WorktreeEnvs
	}
	if !moved {
		if plan.WorkDir == now.WorkDir && !plan.Kind.Rules().NeedsProgram {
			plan.StoreFolder = now.StoreFolder // Only the store has moved.
		}
		return &plan
	}
	plan.WorkDir, plan.StoreFolder = now.WorkDir, now.StoreFolder
	if here := filepath.Join(s.Config.OutputsRoot(), filepath.Base(plan.RunFolder)); plan.RunFolder != "" && (isGone(plan.RunFolder) || !isGone(here) || plan.Kind.Rules().NeedsProgram) {
		plan.RunFolder = here
	}
	return &plan
}

// FollowMove stores a batch's relocated plan, if that differs.
func (s *Service) FollowMove(ctx context.Context, b *ledger.Batch, now *job.Plan) (*ledger.Batch, error) {
	stored, err := s.Store.Plan(ctx, b)
	if err != nil || !s.IsLocal(b) || reflect.DeepEqual(stored, s.Relocated(stored, now)) {
		return b, err
	}
	return s.Store.AmendPlan(ctx, b, func(plan *job.Plan, _ *ledger.Batch) error {
		*plan = *s.Relocated(plan, now)
		return nil
	})
}
