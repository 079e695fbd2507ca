package service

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

// storeHasMoved says whether the store itself was moved or copied since the batch was planned.
func storeHasMoved(then, now *job.Plan) bool {
	return then.StoreFolder != "" && now.StoreFolder != "" && then.StoreFolder != now.StoreFolder
}

func projectHasMoved(then, now *job.Plan) bool {
	return then.WorkDir != "" && now.WorkDir != "" && then.WorkDir != now.WorkDir && (isGone(then.WorkDir) || storeHasMoved(then, now))
}

// isLocal says whether a batch's paths are this machine's to judge.
func (s *Service) isLocal(b *ledger.Batch) bool { return s.Store.Folder() != "" || b.IsAtHome() }

// relocated returns a stored plan with the job's present folders in place of those that have moved,
// and with what the job now says of copies and worktrees.
func (s *Service) relocated(stored, now *job.Plan) *job.Plan {
	plan, moved := *stored, projectHasMoved(stored, now)
	// A folder has moved with the project if it lies in the same place relative to the job.
	follow := func(then *string, present string) {
		if relative, err := filepath.Rel(stored.WorkDir, *then); moved && err == nil && filepath.Join(now.WorkDir, relative) == present {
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
		return &plan
	}
	plan.WorkDir, plan.StoreFolder = now.WorkDir, now.StoreFolder
	if here := filepath.Join(s.Config.OutputsRoot(), filepath.Base(plan.RunFolder)); plan.RunFolder != "" && (isGone(plan.RunFolder) || !isGone(here)) {
		plan.RunFolder = here
	}
	return &plan
}

// followMove stores a batch's relocated plan, if that differs.
func (s *Service) followMove(ctx context.Context, p *Preflight) error {
	stored, err := s.Store.Plan(ctx, p.batch)
	if err != nil || !s.isLocal(p.batch) || reflect.DeepEqual(stored, s.relocated(stored, p.pipeline.Plan)) {
		return err
	}
	p.batch, err = s.Store.AmendPlan(ctx, p.batch, func(plan *job.Plan, _ *ledger.Batch) error {
		*plan = *s.relocated(plan, p.pipeline.Plan)
		return nil
	})
	return err
}
