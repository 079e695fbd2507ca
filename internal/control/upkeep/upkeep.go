// Package upkeep backs a store up, checks it, and deletes from it.
package upkeep

import (
	"context"

	"github.com/tranche/tranche/internal/control/batches"
	"github.com/tranche/tranche/internal/control/exports"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
)

// Ledger is the part of the store that this package uses.
type Ledger interface {
	Backup(ctx context.Context, path string, additions ...func(context.Context, *ledger.Store) error) (err error)
	Batches(ctx context.Context) ([]*ledger.Batch, error)
	Datasets(ctx context.Context) ([]*ledger.Dataset, error)
	Plan(ctx context.Context, b *ledger.Batch) (*job.Plan, error)
	Check(ctx context.Context) ([]string, error)
	Dataset(ctx context.Context, versionID string) (*ledger.Dataset, error)
	Delete(ctx context.Context, of *ledger.Batch, keepDataset bool) (droppedDataset bool, err error)
	DeleteDataset(ctx context.Context, d *ledger.Dataset) error
	DeleteFile(ctx context.Context, owner ledger.Owner, name string) error
	FileNames(ctx context.Context, owner ledger.Owner, prefix string) (names []string, err error)
	IsCluster() bool
	Workers(ctx context.Context) (all []ledger.Worker, err error)
}

// Service maintains a store.
type Service struct {
	Store   Ledger
	Batches *batches.Service
	Exports *exports.Service
}

// Check verifies the store's invariants, and returns what breaks them.
func (s *Service) Check(ctx context.Context) ([]string, error) { return s.Store.Check(ctx) }

// Worker is a live host of a cluster, with what it holds.
type Worker = ledger.Worker

// Workers lists the hosts of a store on Postgres that are alive, oldest first. An embedded store has none.
func (s *Service) Workers(ctx context.Context) ([]Worker, error) {
	workers, err := s.Store.Workers(ctx)
	return append([]Worker{}, workers...), err
}
