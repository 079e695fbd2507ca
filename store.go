package tranche

import (
	"cmp"
	"context"
	"sync"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/config"
)

// Store holds batches with their records, their history and what they have
// spent. Any number of batches and processes may use one at once.
type Store struct {
	ledger *ledger.Store
	close  func() error
}

// OpenStore opens the store in a folder or at a postgres:// URL, and creates it
// if need be. The location "" stands for ".tranche", as it does for the tranche command.
func OpenStore(ctx context.Context, location string) (*Store, error) {
	opened, err := ledger.Open(ctx, cmp.Or(location, config.DefaultStore))
	if err != nil {
		return nil, err
	}
	return &Store{opened, sync.OnceValue(opened.Close)}, nil
}

// Close releases the store. None of its batches may be running. Closing it again does nothing.
func (s *Store) Close() error { return s.close() }
