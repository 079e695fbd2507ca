package ledger

import (
	"context"
	_ "embed" // For the migrations.

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

//go:embed migrations/001_first.sql
var firstFormat string

//go:embed migrations/002_pilots.sql
var pilotsFormat string

// migrations lead from each format to the next. A released one never changes.
func migrations() []string { return []string{firstFormat, pilotsFormat} }

// migrate applies what is missing in one transaction, so that a store is never
// between formats and processes that start together do not collide.
func (s *Store) migrate(ctx context.Context, steps []string) error {
	current := func(q querier) (int, error) {
		version, err := s.db.format(ctx, q)
		if err == nil && version > len(steps) {
			err = problem.New(problem.Store, "the store %s has format %d, from a newer tranche; this one reads formats up to %d. Upgrade tranche, or name another store with `--store`",
				s.name, version, len(steps))
		}
		return version, s.explain(err)
	}
	if version, err := current(s.db); err != nil || version == len(steps) {
		return err
	}
	return s.write(ctx, func(t *session) error {
		version, err := current(t.q)
		if err != nil {
			return err
		}
		for _, step := range steps[version:] {
			t.exec(s.db.types().Replace(step))
			if step == pilotsFormat {
				t.movePilots()
			}
		}
		t.exec("INSERT INTO project VALUES (1, $1, 0, $2) ON CONFLICT DO NOTHING", NewUID(), []byte("{}"))
		return s.db.setFormat(ctx, t.q, len(steps))
	})
}

// movePilots takes the rows of running pilots from their batches' status, where format 1 kept them.
func (s *session) movePilots() {
	for _, b := range s.batches("state = $1", string(job.Running)) {
		var status []byte
		var old struct {
			Rows []int64 `json:"pilot"`
		}
		s.row("SELECT status FROM batches WHERE number = $1", b.Number)(&status)
		if s.decode(status, &old); old.Rows != nil {
			s.setPilot(b, old.Rows)
			s.saveBatch(b)
		}
	}
}
