// Package review records what people say of answers: corrections, and blind audits with their estimates.
package review

import (
	"context"
	"iter"

	"github.com/tranche/tranche/internal/control/batches"
	"github.com/tranche/tranche/internal/control/exports"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// Ledger is the part of the store that this package uses.
type Ledger interface {
	Attached(ctx context.Context, b *ledger.Batch) (ledger.Attached, error)
	Audit(ctx context.Context, b *ledger.Batch) (a *ledger.Audit, err error)
	Batches(ctx context.Context) ([]*ledger.Batch, error)
	Changes(ctx context.Context, b *ledger.Batch) (all []*ledger.Change, err error)
	Correct(ctx context.Context, of *ledger.Batch, change ledger.Change, rows []int64, decide func(*ledger.Item) (*ledger.Correction, error)) (*ledger.Change, error)
	CorrectedRows(ctx context.Context, b *ledger.Batch) (rows []int64, err error)
	Corrections(ctx context.Context, b *ledger.Batch, row int64) (all []*ledger.Correction, err error)
	DatasetOf(ctx context.Context, b *ledger.Batch) (*ledger.Dataset, error)
	Item(ctx context.Context, b *ledger.Batch, row int64) (item *ledger.Item, err error)
	ItemWithKey(ctx context.Context, b *ledger.Batch, key [32]byte) (item *ledger.Item, err error)
	Items(ctx context.Context, b *ledger.Batch, f ledger.Filter) iter.Seq2[*ledger.Item, error]
	ItemsAt(ctx context.Context, b *ledger.Batch, rows []int64) iter.Seq2[*ledger.Item, error]
	Plan(ctx context.Context, b *ledger.Batch) (*job.Plan, error)
	RowOfKey(ctx context.Context, b *ledger.Batch, prefix string) (row int64, err error)
	SaveAudit(ctx context.Context, of *ledger.Batch, a *ledger.Audit) error
	Undo(ctx context.Context, of *ledger.Batch, number int64) (*ledger.Change, error)
}

// Service records corrections and audits. It is safe for concurrent use.
type Service struct {
	Store   Ledger
	Batches *batches.Service
	Exports *exports.Service
}

// Change is one recording of corrections, which can be undone as a whole.
type Change = ledger.Change

// Subject is a batch whose answers are reviewed.
type Subject struct {
	Batch    *ledger.Batch
	Dataset  *ledger.Dataset
	Pipeline *pipeline.Pipeline
	// Attached is read only when two batches' rows are set side by side.
	Attached *ledger.Attached
}

func (s *Service) load(ctx context.Context, id string) (*Subject, error) {
	b, p, err := s.Batches.Load(ctx, id)
	if err != nil {
		return nil, err
	}
	if p.Has(job.RequestStep) {
		return nil, problem.New(problem.Usage, "batch %s holds whole replies for a client of OpenAI's Batch API, which cannot be corrected or audited", id)
	}
	d, err := s.Store.DatasetOf(ctx, b)
	return &Subject{Batch: b, Dataset: d, Pipeline: p}, err
}

// Changes lists a batch's changes, oldest first.
func (s *Service) Changes(ctx context.Context, id string) ([]*Change, error) {
	b, err := s.Batches.Recovered(ctx, id)
	if err != nil {
		return nil, err
	}
	changes, err := s.Store.Changes(ctx, b)
	return append([]*Change{}, changes...), err
}

// Undo takes back the change with this number or, for 0, the last that still stands.
func (s *Service) Undo(ctx context.Context, id string, number int64) (*Change, error) {
	b, err := s.Batches.Recovered(ctx, id)
	if err != nil {
		return nil, err
	}
	return s.Store.Undo(ctx, b, number)
}
