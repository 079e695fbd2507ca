package service

import (
	"context"

	"github.com/tranche/tranche/internal/ledger"
)

// Worker is a live host of a cluster, with what it holds.
type Worker = ledger.Worker

// Workers lists the hosts of a store on Postgres that are alive, oldest first. An embedded store has none.
func (s *Service) Workers(ctx context.Context) ([]Worker, error) {
	workers, err := s.Store.Workers(ctx)
	return append([]Worker{}, workers...), err
}
