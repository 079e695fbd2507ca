package ledger

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tranche/tranche/internal/problem"
)

// PostgresSchema holds tranche's tables, apart from whatever else the database has.
const PostgresSchema = "tranche"

// takeTurn waits for every other write transaction, and then reads the clock.
const takeTurn = "SELECT clock_timestamp() FROM (SELECT pg_advisory_xact_lock(hashtextextended('tranche', 0)) OFFSET 0) AS turn"

type postgres struct {
	postgresQuerier
	pool *pgxpool.Pool
	// Each commit notes its writer and number, so that one whose answer was
	// lost can be told from one that failed.
	writer    string
	commits   int64
	hasTables bool
}

func openPostgres(ctx context.Context, location string) (*Store, error) {
	settings, err := pgxpool.ParseConfig(location)
	if err != nil {
		// The parser's message may quote the password.
		return nil, problem.New(problem.Usage, "the store's URL is not valid: write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded")
	}
	conn := settings.ConnConfig
	name := fmt.Sprintf("postgres://%s@%s/%s", conn.User, net.JoinHostPort(conn.Host, strconv.Itoa(int(conn.Port))), conn.Database)
	for parameter, value := range map[string]string{
		"search_path": PostgresSchema, "application_name": "tranche", "synchronous_commit": "on", "jit": "off",
		// A frozen process must not hold the turn for long.
		"idle_in_transaction_session_timeout": "5s",
	} {
		if _, chosen := conn.RuntimeParams[parameter]; !chosen || parameter == "search_path" {
			conn.RuntimeParams[parameter] = value
		}
	}
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = 5 * time.Second
	}
	settings.MaxConns = max(settings.MaxConns, 6)
	db := &postgres{writer: NewUID()}
	if db.pool, err = pgxpool.NewWithConfig(ctx, settings); err != nil {
		return nil, (&Store{db: db, name: name}).explain(err)
	}
	db.postgresQuerier = postgresQuerier{db.pool}
	return start(ctx, db, name, "")
}

// Pool returns the connections of a store on Postgres, or nil.
func (s *Store) Pool() *pgxpool.Pool {
	if db, ok := s.db.(*postgres); ok {
		return db.pool
	}
	return nil
}

func (db *postgres) write(ctx context.Context, work func(querier, time.Time) error) error {
	db.commits++
	inDoubt := false
	for delay := 20 * time.Millisecond; ; delay = min(2*delay, time.Second) {
		err := db.tryWrite(ctx, &inDoubt, work)
		if !isOutage(err) || sleep(ctx, delay) != nil {
			return err
		}
	}
}

func (db *postgres) tryWrite(ctx context.Context, inDoubt *bool, work func(querier, time.Time) error) error {
	// A connection that has gone silent must not be waited on for ever.
	starting, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	tx, err := db.pool.BeginTx(starting, pgx.TxOptions{IsoLevel: pgx.ReadCommitted})
	if err != nil {
		return lost{err}
	}
	defer func() { _ = tx.Rollback(starting) }()
	s := session{ctx: starting, q: postgresQuerier{tx}}
	var now time.Time
	s.row(takeTurn)(&now)
	if *inDoubt && db.hasTables && s.row("SELECT 1 FROM commits WHERE writer = $1 AND number = $2", db.writer, db.commits)(new(int)) {
		return nil
	}
	if err = s.err; err == nil {
		*inDoubt = false
		err = work(s.q, now)
	}
	if s.ctx = ctx; err == nil && db.hasTables {
		s.exec("INSERT INTO commits VALUES ($1, $2) ON CONFLICT (writer) DO UPDATE SET number = $2", db.writer, db.commits)
		err = s.err
	}
	if err == nil {
		*inDoubt = true
		err = tx.Commit(ctx)
	}
	if err != nil && tx.Conn().IsClosed() {
		return lost{err}
	}
	return err
}

// lost marks an error that came with the loss of a connection.
type lost struct{ error }

func (l lost) Unwrap() error { return l.error }

// isOutage says whether connecting again may cure err.
func isOutage(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && (strings.HasPrefix(refusal.Code, "28") || refusal.Code == "3D000") {
		return false // A wrong password or database.
	}
	_, ok := errors.AsType[lost](err)
	return ok
}

func (db *postgres) snapshot(ctx context.Context, work func(querier) error) error {
	options := pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}
	return pgx.BeginTxFunc(ctx, db.pool, options, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SET LOCAL idle_in_transaction_session_timeout = 0"); err != nil {
			return err
		}
		return work(postgresQuerier{tx})
	})
}

func (db *postgres) tryLock(ctx context.Context, name string) (func(), error) {
	conn, err := pgx.ConnectConfig(ctx, db.pool.Config().ConnConfig)
	if err != nil {
		return nil, err
	}
	unlock := func() { _ = conn.Close(context.Background()) }
	var taken bool
	if err := conn.QueryRow(ctx, "SELECT pg_try_advisory_lock(hashtextextended($1, 0))", "tranche "+name).Scan(&taken); !taken {
		unlock()
		return nil, err
	}
	return unlock, nil
}

func (db *postgres) format(ctx context.Context, q querier) (version int, err error) {
	s := session{ctx: ctx, q: q}
	if s.row("SELECT 1 FROM pg_tables WHERE schemaname = $1 AND tablename = 'format'", PostgresSchema)(new(int)) {
		db.hasTables = s.row("SELECT version FROM format")(&version)
	} else if _, inTransaction := q.(postgresQuerier); inTransaction {
		if !s.row("SELECT 1 FROM pg_namespace WHERE nspname = $1", PostgresSchema)(new(int)) {
			s.exec("CREATE SCHEMA " + PostgresSchema)
		}
		s.exec("CREATE TABLE format (version BIGINT NOT NULL); INSERT INTO format VALUES (0);" +
			"CREATE TABLE commits (writer TEXT PRIMARY KEY, number BIGINT NOT NULL)")
	}
	return version, s.err
}

func (db *postgres) setFormat(ctx context.Context, q querier, version int) error {
	_, err := q.exec(ctx, "UPDATE format SET version = $1", version)
	return err
}

func (db *postgres) types() *strings.Replacer {
	return strings.NewReplacer("ROWID", "BIGINT PRIMARY KEY", "BYTES", "BYTEA")
}

// Postgres looks after its own pages.
func (db *postgres) verify(context.Context) ([]string, error) { return nil, nil }

func (db *postgres) shrink(ctx context.Context) error {
	_, err := db.pool.Exec(ctx, "VACUUM items, entries, dataset_rows")
	return err
}

func (db *postgres) advice(err error) string {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return "; check that the server is running and that the URL is right"
	}
	return ""
}

func (db *postgres) close() error {
	if db.commits > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		// A row left behind does no harm.
		_, _ = db.pool.Exec(ctx, "DELETE FROM commits WHERE writer = $1", db.writer)
	}
	db.pool.Close()
	return nil
}

type postgresQuerier struct {
	on interface {
		Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
		Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
		CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error)
	}
}

func (q postgresQuerier) exec(ctx context.Context, sql string, args ...any) (int64, error) {
	tag, err := q.on.Exec(ctx, sql, args...)
	return tag.RowsAffected(), err
}

func (q postgresQuerier) query(ctx context.Context, sql string, args ...any) (cursor, error) {
	rows, err := q.on.Query(ctx, sql, args...)
	return postgresCursor{rows}, err
}

type postgresCursor struct{ pgx.Rows }

func (c postgresCursor) Names() (names []string) {
	for _, field := range c.FieldDescriptions() {
		names = append(names, field.Name)
	}
	return names
}

func (q postgresQuerier) insert(ctx context.Context, into *table, values []any) error {
	width := len(into.columns)
	if into.conflict == "" {
		rows := pgx.CopyFromSlice(len(values)/width, func(i int) ([]any, error) { return values[i*width : (i+1)*width], nil })
		_, err := q.on.CopyFrom(ctx, pgx.Identifier{into.name}, into.columns, rows)
		return err
	}
	for rows, chunk := range into.chunks(values, 128) {
		sql := into.statement(rows, func(n int) string { return "$" + strconv.Itoa(n) })
		if _, err := q.exec(ctx, sql, chunk...); err != nil {
			return err
		}
	}
	return nil
}
