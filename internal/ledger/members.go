package ledger

import (
	"context"
	"errors"

	"github.com/tranche/tranche/internal/problem"
)

// Member is a worker that runs a batch.
type Member struct {
	Worker string
	// Slots is the most of the batch's items that it can work on at once. It is 0 while it starts or drains.
	Slots int
}

// Standing is a batch with its members, its leader first, and its open partitions.
type Standing struct {
	*Batch
	Members      []Member
	Queued, Held int
}

// Standing returns how a batch stands in a cluster.
func (s *Store) Standing(ctx context.Context, of *Batch) (standing Standing, err error) {
	if standing.Batch, err = s.Reload(ctx, of); err != nil {
		return standing, err
	}
	err = s.read(ctx, func(r *session) error {
		standing.Members = r.members(of)
		r.row("SELECT COUNT(*) FILTER (WHERE worker = ''), COUNT(*) FILTER (WHERE worker <> '') FROM partitions WHERE id BETWEEN $1 AND $2",
			pack(of.Number, 0), pack(of.Number, lastRow))(&standing.Queued, &standing.Held)
		return nil
	})
	return standing, err
}

func (s *session) members(b *Batch) (members []Member) {
	for scan := range s.rows("SELECT worker, slots FROM members WHERE batch = $1 ORDER BY slots = 0, rank", b.Number) {
		var m Member
		scan(&m.Worker, &m.Slots)
		members = append(members, m)
	}
	return members
}

// ErrTaken means that another worker runs a batch that only one may.
var ErrTaken = problem.Default(problem.IllegalTransition, errors.New("another host has the batch's workspace"))

// Enlist makes a worker the newest member of a batch, or changes its slots.
// alone is for a batch with a workspace: it has one
// member, and stays on the first machine that offers it slots.
func (s *Store) Enlist(ctx context.Context, of *Batch, m Member, alone bool) error {
	_, err := s.change(ctx, of, func(t *session, _ *project, b *Batch) error {
		if !t.row("SELECT 1 FROM workers WHERE id = $1", m.Worker)(new(int)) {
			return ErrFenced
		}
		if alone {
			if err := b.CheckMachine(); err != nil {
				return err
			}
			if t.row("SELECT 1 FROM members WHERE batch = $1 AND worker <> $2", b.Number, m.Worker)(new(int)) {
				return ErrTaken
			}
		}
		if m.Slots > 0 {
			b.Declined = ""
			if alone {
				b.Machine = Machine()
			}
		}
		t.exec(`INSERT INTO members SELECT $1::bigint, $2::text, COALESCE(MAX(rank), 0) + 1, $3::bigint FROM members WHERE batch = $1
			ON CONFLICT (batch, worker) DO UPDATE SET slots = $3`, b.Number, m.Worker, m.Slots)
		return nil
	})
	if errors.Is(err, ErrFenced) {
		return ErrFenced
	}
	return err
}

// CheckMachine refuses a batch whose workspace is on another machine than this.
func (b *Batch) CheckMachine() error {
	if b.Machine == "" || b.Machine == Machine() {
		return nil
	}
	return problem.New(problem.IllegalTransition, "batch %s has its workspace on the machine %s, and runs only there; start a worker on that machine", b.ID, b.Machine)
}

// Resign takes a worker that runs none of a batch's items off its members.
func (s *Store) Resign(ctx context.Context, of *Batch, worker string) error {
	return s.write(ctx, func(t *session) error {
		t.exec("DELETE FROM members WHERE batch = $1 AND worker = $2", of.Number, worker)
		t.releaseAll(t.leases("id BETWEEN $1 AND $2 AND worker = $3", pack(of.Number, 0), pack(of.Number, lastRow), worker))
		return nil
	})
}
