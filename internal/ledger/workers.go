package ledger

import "context"

func (s *Store) expireWorkers(context.Context) error { return nil }
