package pipeline

import (
	"context"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/workspace"
)

// Load compiles the plan of a stored batch.
func Load(ctx context.Context, store *ledger.Store, b *ledger.Batch) (*Pipeline, error) {
	plan, err := store.Plan(ctx, b)
	if err != nil {
		return nil, err
	}
	dataset, err := store.DatasetOf(ctx, b)
	if err != nil {
		return nil, err
	}
	return compileOver(plan, dataset)
}

// Workspace describes where a stored batch's items work, and what is hidden from them.
func Workspace(store *ledger.Store, cfg *config.Config, b *ledger.Batch, plan *job.Plan) workspace.Options {
	options := workspace.Options{BatchID: b.ID, UID: b.UID, Workspace: plan.Workspace, Repo: plan.Repo, StateDir: store.WorkFolder(b)}
	options.NoReset = plan.Kind != job.Library
	options.Hidden = append(cfg.Hidden(store.Folder()), workspace.Places(options)...)
	if b.RunFolder != "" {
		options.Hidden = append(options.Hidden, b.RunFolder)
	}
	return options
}
