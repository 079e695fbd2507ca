// Package control opens a store and wires up the use cases in its folders. They
// never call a model: they meet hosts only in the ledger.
package control

import (
	"context"

	"github.com/tranche/tranche/internal/control/batches"
	"github.com/tranche/tranche/internal/control/datasets"
	"github.com/tranche/tranche/internal/control/exports"
	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/control/preflight"
	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/control/review"
	"github.com/tranche/tranche/internal/control/upkeep"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/config"
)

// Services are the use cases of one open store. They are safe for concurrent use.
type Services struct {
	Store   *ledger.Store
	Config  *config.Config
	Resolve config.Resolver

	Batches   *batches.Service
	Datasets  *datasets.Service
	Preflight *preflight.Service
	Lifecycle *lifecycle.Service
	Results   *results.Service
	Exports   *exports.Service
	Review    *review.Service
	Upkeep    *upkeep.Service
}

// Open opens the store at a location, creating it if need be.
func Open(ctx context.Context, location string, cfg *config.Config, resolve config.Resolver) (*Services, error) {
	store, err := ledger.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	s := &Services{Store: store, Config: cfg, Resolve: resolve, Lifecycle: lifecycle.New(store, cfg, resolve)}
	s.Batches = s.Lifecycle.Batches
	s.Datasets = &datasets.Service{Store: store, Config: cfg}
	s.Results = &results.Service{Store: store, Config: cfg, Batches: s.Batches}
	s.Exports = &exports.Service{Store: store, Config: cfg, Batches: s.Batches, Results: s.Results}
	s.Review = &review.Service{Store: store, Batches: s.Batches, Exports: s.Exports}
	s.Datasets.Results = s.Exports.ReadResults
	s.Upkeep = &upkeep.Service{Store: store, Batches: s.Batches, Exports: s.Exports}
	s.Preflight = preflight.New(preflight.Deps{
		Store: store, Config: cfg, Resolve: resolve, Batches: s.Batches, Forecaster: s.Batches.Forecaster, Datasets: s.Datasets, Lifecycle: s.Lifecycle,
		Review: s.Review,
	})
	return s, nil
}

// Exists says whether Open would find a store, and not have to create one.
func Exists(location string) bool { return ledger.Exists(location) }

// Close releases the store.
func (s *Services) Close() error { return s.Store.Close() }
