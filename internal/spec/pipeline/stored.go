package pipeline

import (
	"context"
	"iter"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/workspace"
)

// Ledger is the part of the store that this package uses.
type Ledger interface {
	Attached(ctx context.Context, b *ledger.Batch) (ledger.Attached, error)
	Batch(ctx context.Context, id string) (b *ledger.Batch, err error)
	DatasetOf(ctx context.Context, b *ledger.Batch) (*ledger.Dataset, error)
	Folder() string
	Item(ctx context.Context, b *ledger.Batch, row int64) (item *ledger.Item, err error)
	Items(ctx context.Context, b *ledger.Batch, f ledger.Filter) iter.Seq2[*ledger.Item, error]
	Plan(ctx context.Context, b *ledger.Batch) (*job.Plan, error)
	RowOfKey(ctx context.Context, b *ledger.Batch, prefix string) (row int64, err error)
	Rows(ctx context.Context, d *ledger.Dataset, after int64) iter.Seq2[job.Row, error]
	WorkFolder(b *ledger.Batch) string
}

// Load compiles the plan of a stored batch.
func Load(ctx context.Context, store Ledger, b *ledger.Batch) (*Pipeline, error) {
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
func Workspace(store Ledger, cfg *config.Config, b *ledger.Batch, plan *job.Plan) workspace.Options {
	options := workspace.Options{BatchID: b.ID, UID: b.UID, Workspace: plan.Workspace, Repo: plan.Repo, StateDir: store.WorkFolder(b)}
	options.NoReset = !plan.Kind.Rules().NeedsProgram
	options.Hidden = append(cfg.Hidden(store.Folder()), workspace.Places(options)...)
	if b.RunFolder != "" {
		options.Hidden = append(options.Hidden, b.RunFolder)
	}
	return options
}
