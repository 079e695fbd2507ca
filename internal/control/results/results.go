// Package results reads what batches have produced: items, reports, scores, comparisons and activity.
package results

import (
	"context"
	"fmt"
	"io"
	"iter"
	"sync"

	"github.com/tranche/tranche/internal/control/batches"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
)

// Ledger is the part of the store that this package uses.
type Ledger interface {
	AuditFindings(ctx context.Context, b *ledger.Batch) (*job.AuditFindings, error)
	Batch(ctx context.Context, id string) (b *ledger.Batch, err error)
	Batches(ctx context.Context) ([]*ledger.Batch, error)
	CopyFile(ctx context.Context, owner ledger.Owner, name string, w io.Writer) error
	CorrectedRows(ctx context.Context, b *ledger.Batch) (rows []int64, err error)
	DatasetOf(ctx context.Context, b *ledger.Batch) (*ledger.Dataset, error)
	Entries(ctx context.Context, b *ledger.Batch, row, since int64) (entries []*ledger.Entry, err error)
	FileNames(ctx context.Context, owner ledger.Owner, prefix string) (names []string, err error)
	FirstUnfinished(ctx context.Context, of *ledger.Batch) (row int64, err error)
	History(ctx context.Context, b *ledger.Batch) (events []job.Event, err error)
	IndexLabels(ctx context.Context, b *ledger.Batch, fields []string) (*ledger.LabelIndex, error)
	Item(ctx context.Context, b *ledger.Batch, row int64) (item *ledger.Item, err error)
	ItemWithKey(ctx context.Context, b *ledger.Batch, key [32]byte) (item *ledger.Item, err error)
	Items(ctx context.Context, b *ledger.Batch, f ledger.Filter) iter.Seq2[*ledger.Item, error]
	ItemsAt(ctx context.Context, b *ledger.Batch, rows []int64) iter.Seq2[*ledger.Item, error]
	ItemsByConfidence(ctx context.Context, b *ledger.Batch, x *ledger.LabelIndex, after *ledger.Item) iter.Seq2[*ledger.Item, error]
	ItemsWith(ctx context.Context, b *ledger.Batch, x *ledger.LabelIndex, term ledger.Term, after int64) iter.Seq2[*ledger.Item, error]
	ProjectBooks(ctx context.Context) (books ledger.Books, err error)
	RowOfKey(ctx context.Context, b *ledger.Batch, prefix string) (row int64, err error)
	SampleFinished(ctx context.Context, b *ledger.Batch) (sample []*ledger.ItemSummary, err error)
	VisitEntries(ctx context.Context, b *ledger.Batch, visit func(row int64, e *ledger.Entry)) error
	WorkHistory(ctx context.Context, b *ledger.Batch) ([]job.Event, error)
}

// Service reads results. It is safe for concurrent use.
type Service struct {
	Store   Ledger
	Config  *config.Config
	Batches *batches.Service

	// counted holds a *countedRows by batch UID.
	counted sync.Map
}

// Stamp returns a text that stays the same for as long as these batches' items do.
func (s *Service) Stamp(ctx context.Context, ids ...string) (stamp string, _ error) {
	for _, id := range ids {
		b, err := s.Store.Batch(ctx, id)
		if err != nil {
			return "", err
		}
		stamp += fmt.Sprintln(b.UID, b.Revision, b.Counts, b.Books, b.Review.Changes)
	}
	return stamp, nil
}
