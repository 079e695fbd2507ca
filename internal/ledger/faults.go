package ledger

import (
	"context"
	"time"
)

// Moment is a point at which a store can be made to fail.
type Moment int

// A failure before a commit undoes the transaction. One after it leaves the
// caller not knowing that the transaction holds, as a failed sync can.
const (
	BeforeRead Moment = iota
	BeforeCommit
	AfterCommit
)

// InjectFaults is for tests of what is built on a store. From now on the store
// asks fault at each moment, and fails with any error that it returns. Call it
// before the store is used.
func (s *Store) InjectFaults(fault func(Moment) error) { s.db = faulty{s.db, fault} }

type faulty struct {
	database
	fault func(Moment) error
}

func (f faulty) query(ctx context.Context, sql string, args ...any) (cursor, error) {
	if err := f.fault(BeforeRead); err != nil {
		return nil, err
	}
	return f.database.query(ctx, sql, args...)
}

func (f faulty) write(ctx context.Context, work func(querier, time.Time) error) error {
	err := f.database.write(ctx, func(q querier, now time.Time) error {
		if err := work(q, now); err != nil {
			return err
		}
		return f.fault(BeforeCommit)
	})
	if err != nil {
		return err
	}
	return f.fault(AfterCommit)
}
