// Package service holds the use cases that the command line, the pages and the
// library share. It never calls a model: it meets hosts only in the ledger.
package service

import (
	"context"
	"sync"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// Service is an open store with the configuration in force. It is safe for concurrent use.
type Service struct {
	Store   *ledger.Store
	Config  *config.Config
	Resolve config.Resolver
	// NoSandbox says that commands may run unconfined.
	NoSandbox bool

	// pipelines holds a *pipeline.Pipeline by batch UID. Plans never change.
	pipelines sync.Map
	// counted holds a *countedRows by batch UID.
	counted sync.Map
}

// Open opens the store at a location, creating it if need be.
func Open(ctx context.Context, location string, cfg *config.Config, resolve config.Resolver) (*Service, error) {
	store, err := ledger.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	return &Service{Store: store, Config: cfg, Resolve: resolve}, nil
}

// Exists says whether Open would find a store, and not have to create one.
func Exists(location string) bool { return ledger.Exists(location) }

// Close releases the store.
func (s *Service) Close() error { return s.Store.Close() }

func (s *Service) pipeline(ctx context.Context, b *ledger.Batch) (*pipeline.Pipeline, error) {
	if known, found := s.pipelines.Load(b.UID); found {
		return known.(*pipeline.Pipeline), nil
	}
	p, err := pipeline.Load(ctx, s.Store, b)
	if err == nil {
		s.pipelines.Store(b.UID, p)
	}
	return p, err
}

// load finds a batch and its pipeline.
func (s *Service) load(ctx context.Context, id string) (*ledger.Batch, *pipeline.Pipeline, error) {
	b, err := s.recovered(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	p, err := s.pipeline(ctx, b)
	return b, p, err
}

// recovered finds a batch, with the items of any host that has died put back and its calls charged as unconfirmed.
func (s *Service) recovered(ctx context.Context, id string) (*ledger.Batch, error) {
	b, err := s.Store.Batch(ctx, id)
	if err != nil || b.Counts.Running == 0 {
		return b, err
	}
	_ = s.Store.Recover(ctx) // A store that cannot be written can still be looked at.
	return s.Store.Reload(ctx, b)
}

// Check verifies the store's invariants, and returns what breaks them.
func (s *Service) Check(ctx context.Context) ([]string, error) { return s.Store.Check(ctx) }
