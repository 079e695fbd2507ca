package ledger

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

const (
	defaultLease = 15 * time.Second
	// leaseTime is a setting of the database, so that all workers agree on it. Tests shorten it.
	leaseTime = "CAST(COALESCE(current_setting('tranche.lease', true), '15 seconds') AS INTERVAL)"
	// stallTime is how long a worker may be silent in a statement, or between getting a job and claiming it.
	stallTime = leaseTime + " * 2 / 3"

	clockMillis = "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)"
	isAlive     = "seen_at > " + clockMillis + " - EXTRACT(EPOCH FROM " + leaseTime + ") * 1000"
)

// LeaseTime is how long a worker of a cluster may be silent, on the database's clock, before it loses all that it holds.
func (s *Store) LeaseTime() time.Duration { return s.db.(*postgres).lease }

// Machine names the one that this process runs on. TRANCHE_MACHINE is for
// containers, whose host names change while their disks stay.
func Machine() string {
	name, _ := os.Hostname() // Machines with no name count as one.
	return cmp.Or(os.Getenv("TRANCHE_MACHINE"), name)
}

// Presence is what a worker says of itself.
type Presence struct {
	ID      string `json:"worker_id"`
	Machine string `json:"machine"`
	PID     int    `json:"pid"`
	// Slots is how many items it may work on at once, or 0 for as many as its batch allows.
	Slots int `json:"slots"`
	Busy  int `json:"busy"`
	// Draining says that it takes no more work, and ends when its items have.
	Draining  bool      `json:"draining"`
	StartedAt time.Time `json:"started_at"`
}

// Worker is a live host of a cluster, with what it holds.
type Worker struct {
	Presence
	SeenAt  time.Time `json:"seen_at"`
	Batches []Holding `json:"batches"`
}

// Holding is a worker's part in one batch.
type Holding struct {
	BatchID    string `json:"batch_id"`
	Partitions int64  `json:"partitions"`
	// Rows counts all of those partitions' rows, finished ones too.
	Rows int64 `json:"rows"`
	// Leader marks the worker that tends the batch's queue and submits to providers' batch services.
	Leader bool `json:"-"`
}

// lifeLock is held by a worker's process, so that others on its machine know at once when it has died.
func lifeLock(id string) string { return filepath.Join(cacheFolder(), "workers", filepath.Base(id)) }

// MarkAlive tells other workers on this machine that the worker's process is there, until unmark is called.
func MarkAlive(id string) (unmark func()) {
	lock := flock.New(lifeLock(id))
	// Where no file can be written, a death shows when the lease ends.
	_ = os.MkdirAll(filepath.Dir(lock.Path()), 0o700)
	held, _ := lock.TryLock()
	if !held {
		_ = os.Remove(lock.Path())
	}
	return func() {
		_ = lock.Close()
		_ = os.Remove(lock.Path())
	}
}

func (p Presence) diedHere() bool {
	if p.Machine != Machine() {
		return false
	}
	lock := flock.New(lifeLock(p.ID), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, _ := lock.TryRLock() // A missing file proves nothing.
	return free
}

// Register adds a worker that holds nothing yet.
func (s *Store) Register(ctx context.Context, p Presence) error {
	return s.write(ctx, func(t *session) error {
		t.exec("INSERT INTO workers VALUES ($1, "+clockMillis+", $2) ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at", p.ID, t.encode(p))
		return nil
	})
}

// Beat renews all of a worker's leases, and reports false if it has lost them.
// It does not wait for the turn to write, however long others hold that.
func (s *Store) Beat(ctx context.Context, p Presence) (alive bool, err error) {
	err = s.read(ctx, func(r *session) error {
		alive = r.exec("UPDATE workers SET seen_at = "+clockMillis+", details = $2 WHERE id = $1", p.ID, r.encode(p)) > 0
		return nil
	})
	return alive, err
}

// Reconnect drops all connections to a Postgres server that has gone silent. What was using them tries again.
func (s *Store) Reconnect() {
	if db, ok := s.db.(*postgres); ok {
		db.hangUp()
	}
}

// Deregister removes a worker, and hands on whatever it still holds.
func (s *Store) Deregister(ctx context.Context, id string) error {
	return s.write(ctx, func(t *session) error {
		t.exec("DELETE FROM workers WHERE id = $1", id)
		t.releaseOrphans()
		return nil
	})
}

func (s *session) workers(where string) (found []Worker) {
	for scan := range s.rows("SELECT seen_at, details FROM workers WHERE " + where + " ORDER BY id") {
		w, seen, details := Worker{Batches: []Holding{}}, int64(0), []byte(nil)
		scan(&seen, &details)
		s.decode(details, &w.Presence)
		w.SeenAt = time.UnixMilli(seen).UTC()
		found = append(found, w)
	}
	return found
}

// expireWorkers removes those whose leases have ended or whose processes are known to have.
func (s *Store) expireWorkers(ctx context.Context) error {
	var silent, dead []Worker
	err := s.read(ctx, func(r *session) error {
		silent = r.workers("NOT " + isAlive)
		dead = slices.DeleteFunc(r.workers(isAlive), func(w Worker) bool { return !w.diedHere() })
		return nil
	})
	if err != nil || len(silent)+len(dead) == 0 {
		return err
	}
	err = s.write(ctx, func(t *session) error {
		t.exec("DELETE FROM workers WHERE NOT " + isAlive)
		for _, w := range dead {
			t.exec("DELETE FROM workers WHERE id = $1", w.ID)
		}
		t.releaseOrphans()
		return nil
	})
	for _, w := range append(silent, dead...) {
		if err == nil && w.diedHere() {
			_ = os.Remove(lifeLock(w.ID)) // Another worker may have been first.
		}
	}
	return err
}

// releaseOrphans frees all that is held in the name of a worker that is gone.
func (s *session) releaseOrphans() {
	s.exec("DELETE FROM members WHERE worker NOT IN (SELECT id FROM workers)")
	s.releaseAll(s.leases("worker <> '' AND worker NOT IN (SELECT id FROM workers)"))
}

// releaseAll closes partitions of any batches.
func (s *session) releaseAll(leases []Lease) {
	if len(leases) == 0 {
		return
	}
	p := s.project()
	for _, lease := range leases {
		if b := s.batch(lease.Batch); b != nil {
			s.release(p, b, lease)
			s.saveBatch(b)
		}
	}
	s.saveProject(p)
}

// Workers lists those that are alive, oldest first. An embedded store has none.
func (s *Store) Workers(ctx context.Context) (all []Worker, err error) {
	if !s.IsCluster() {
		return nil, nil
	}
	err = s.snapshot(ctx, func(r *session) error {
		all = slices.DeleteFunc(r.workers(isAlive), Worker.diedHere)
		for scan := range r.rows(fmt.Sprintf(`SELECT m.worker, b.batch_id, m.slots > 0 AND m.rank = (SELECT MIN(rank) FROM members WHERE batch = m.batch AND slots > 0),
			COUNT(p.id), CAST(COALESCE(SUM(p.last_row - (p.id & %d) + 1), 0) AS BIGINT)
			FROM members m JOIN batches b ON b.number = m.batch LEFT JOIN partitions p ON p.worker = m.worker AND p.id >> %d = m.batch
			GROUP BY m.batch, m.worker, b.batch_id ORDER BY m.batch`, lastRow, rowBits)) {
			var id string
			var held Holding
			scan(&id, &held.BatchID, &held.Leader, &held.Partitions, &held.Rows)
			if at := slices.IndexFunc(all, func(w Worker) bool { return w.ID == id }); at >= 0 {
				all[at].Batches = append(all[at].Batches, held)
			}
		}
		return nil
	})
	slices.SortFunc(all, func(a, b Worker) int { return a.StartedAt.Compare(b.StartedAt) })
	return all, err
}

func (s *Store) hasMembers(ctx context.Context, b *Batch) (hosted bool, err error) {
	err = s.read(ctx, func(r *session) error {
		members := r.workers(fmt.Sprintf("%s AND id IN (SELECT worker FROM members WHERE batch = %d)", isAlive, b.Number))
		hosted = slices.ContainsFunc(members, func(w Worker) bool { return !w.diedHere() })
		return nil
	})
	return hosted, err
}
