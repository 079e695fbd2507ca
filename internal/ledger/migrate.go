package ledger

import (
	"context"
	"embed"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// pilotsFormat is the first in which a pilot's rows are a table.
const pilotsFormat = 2

// migrations lead from each format to the next, in the order of their names. A released one never changes.
func migrations() []string {
	files, _ := migrationFiles.ReadDir("migrations") // What is embedded can be read.
	steps := make([]string, len(files))
	for i, file := range files {
		step, _ := migrationFiles.ReadFile("migrations/" + file.Name())
		steps[i] = string(step)
	}
	return steps
}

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
		}
		if version < pilotsFormat {
			t.movePilots()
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
