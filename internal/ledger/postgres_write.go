package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	turnLock = "hashtextextended('tranche', 0)"
	// takeTurn waits for every other write transaction, and then reads the clock.
	takeTurn = "SELECT clock_timestamp() FROM (SELECT pg_advisory_xact_lock(" + turnLock + ") OFFSET 0) AS turn"
	// endStalledTurn ends a session that has the turn and whose process went silent in
	// the middle of a statement. The server's own timeout covers only the gaps between them.
	endStalledTurn = `SELECT pg_terminate_backend(a.pid) FROM pg_locks l JOIN pg_stat_activity a ON a.pid = l.pid
		WHERE l.locktype = 'advisory' AND l.granted AND l.objsubid = 1 AND (l.classid::bigint << 32 | l.objid::bigint) = ` + turnLock + `
		AND a.datname = current_database() AND a.wait_event_type = 'Client' AND a.query_start < clock_timestamp() - ` + stallTime
)

// turnTimeout is how long a writer waits before it looks at who has the turn.
func (db *postgres) turnTimeout() time.Duration { return db.lease * 2 / 5 }

func (db *postgres) write(ctx context.Context, work func(querier, time.Time) error) error {
	db.commits++
	inDoubt := false
	return retryOutages(ctx, db.opened.Load, func() error { return db.tryWrite(ctx, &inDoubt, work) })
}

// tryWrite sets inDoubt while a commit may have been made without its answer arriving.
func (db *postgres) tryWrite(ctx context.Context, inDoubt *bool, work func(querier, time.Time) error) error {
	starting, cancel := context.WithTimeout(ctx, db.turnTimeout())
	defer cancel()
	conn, err := db.pool.Acquire(starting)
	if err != nil {
		return markLost(err)
	}
	defer conn.Release()
	tx, err := conn.BeginTx(starting, pgx.TxOptions{IsoLevel: pgx.ReadCommitted})
	if err != nil {
		return markLost(err)
	}
	var now time.Time
	q := &postgresTx{tx: tx}
	q.later.Queue(takeTurn).QueryRow(func(row pgx.Row) error { return row.Scan(&now) })
	if err = q.flush(starting); errors.Is(err, context.DeadlineExceeded) {
		db.unblock(ctx)
	}
	if err == nil {
		err = db.commit(ctx, q, now, inDoubt, work)
	}
	switch {
	case err == nil:
		return nil
	case conn.Conn().IsClosed():
		return lost{err}
	}
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), db.turnTimeout())
	defer cancel()
	_ = tx.Rollback(ending) // If it fails the connection is closed, which rolls back too.
	return err
}

func (db *postgres) commit(ctx context.Context, q *postgresTx, now time.Time, inDoubt *bool, work func(querier, time.Time) error) error {
	s := session{ctx: ctx, q: q}
	done := *inDoubt && db.hasTables && s.row("SELECT 1 FROM commits WHERE writer = $1 AND number = $2", db.writer, db.commits)(new(int))
	if s.err != nil {
		return s.err
	}
	if !done {
		*inDoubt = false
		if err := work(q, now); err != nil {
			return err
		}
	}
	// A transaction that changed nothing costs the server no write.
	if q.changed {
		*inDoubt = true
		q.later.Queue("INSERT INTO commits VALUES ($1, $2) ON CONFLICT (writer) DO UPDATE SET number = $2", db.writer, db.commits)
	}
	q.later.Queue("COMMIT")
	err := q.flush(ctx)
	db.hasTables = db.hasTables || err == nil
	return err
}

func (db *postgres) unblock(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, db.turnTimeout())
	defer cancel()
	_, _ = db.pool.Exec(ctx, endStalledTurn) // The wait for the turn goes on either way.
}
