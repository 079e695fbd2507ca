package ledger

import (
	"context"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tranche/tranche/internal/problem"
)

// PostgresSchema holds tranche's tables, apart from whatever else the database has.
const PostgresSchema = "tranche"

// poolSize is enough for one writer, a heartbeat and a few readers.
const poolSize = 5

type postgres struct {
	pool *pgxpool.Pool
	// sockets holds each open net.Conn, so that silent ones can be closed.
	sockets sync.Map
	// opened is set once the server has answered. Until then no outage is waited out.
	opened atomic.Bool
	// Each commit notes its writer and number, so that one whose answer was
	// lost can be told from one that failed.
	writer    string
	commits   int64
	hasTables bool
	// lease is leaseTime, as it was when the store was opened.
	lease time.Duration
}

func openPostgres(ctx context.Context, location string) (*Store, error) {
	settings, err := pgxpool.ParseConfig(location)
	// A password with a bare slash would end up in the database's name.
	if err != nil || strings.Contains(settings.ConnConfig.Database, "@") {
		// The parser's message may quote the password.
		return nil, problem.New(problem.Usage, "the store's URL is not valid: write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded")
	}
	conn := settings.ConnConfig
	for parameter, value := range map[string]string{
		"search_path": PostgresSchema, "application_name": "tranche", "synchronous_commit": "on",
		// Tables grow from nothing faster than their statistics are renewed, and every query has its index.
		"enable_seqscan": "off", "jit": "off",
		// A frozen process must not hold the turn for long.
		"idle_in_transaction_session_timeout": "3s",
	} {
		if _, chosen := conn.RuntimeParams[parameter]; !chosen || parameter == "search_path" {
			conn.RuntimeParams[parameter] = value
		}
	}
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = 5 * time.Second
	}
	if !strings.Contains(location, "pool_max_conns") {
		settings.MaxConns = poolSize
	}
	settings.MaxConns, settings.MaxConnIdleTime = max(settings.MaxConns, 2), time.Minute
	db, name := &postgres{writer: NewUID(), lease: defaultLease}, publicURL(conn)
	conn.DialFunc = db.tracking(conn.DialFunc)
	if db.pool, err = pgxpool.NewWithConfig(ctx, settings); err != nil {
		return nil, (&Store{db: db, name: name}).explain(err)
	}
	s, err := start(ctx, db, name, "")
	if err != nil {
		return nil, err
	}
	if err := db.pool.QueryRow(ctx, "SELECT "+leaseTime).Scan(&db.lease); err != nil {
		return nil, errors.Join(s.Explain(err), s.Close())
	}
	return s, nil
}

// publicURL names a database without its password.
func publicURL(conn *pgx.ConnConfig) string {
	port := strconv.Itoa(int(conn.Port))
	public := url.URL{Scheme: "postgres", User: url.User(conn.User), Host: net.JoinHostPort(conn.Host, port), Path: "/" + conn.Database}
	if strings.HasPrefix(conn.Host, "/") {
		public.Host, public.RawQuery = "", "host="+conn.Host+"&port="+port
	}
	return public.String()
}

// Pool returns the connections of a store on Postgres, or nil.
func (s *Store) Pool() *pgxpool.Pool {
	if db, ok := s.db.(*postgres); ok {
		return db.pool
	}
	return nil
}

func (db *postgres) snapshot(ctx context.Context, work func(querier) error) error {
	options := pgx.TxOptions{BeginQuery: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0"}
	return pgx.BeginTxFunc(ctx, db.pool, options, func(tx pgx.Tx) error { return work(&postgresTx{tx: tx}) })
}

func (db *postgres) tryLock(ctx context.Context, name string) (func(), error) {
	conn, err := pgx.ConnectConfig(ctx, db.pool.Config().ConnConfig)
	if err != nil {
		return nil, err
	}
	var taken bool
	if err := conn.QueryRow(ctx, "SELECT pg_try_advisory_lock(hashtextextended($1, 0))", "tranche "+name).Scan(&taken); !taken {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		// Closing unlocks too, but only some time after it returns.
		_, _ = conn.Exec(ctx, "SELECT pg_advisory_unlock_all()")
		_ = conn.Close(ctx)
	}, nil
}

func (db *postgres) format(ctx context.Context, q querier) (version int, err error) {
	s := session{ctx: ctx, q: q}
	if s.row("SELECT 1 FROM pg_tables WHERE schemaname = $1 AND tablename = 'format'", PostgresSchema)(new(int)) {
		db.hasTables = s.row("SELECT version FROM format")(&version)
	} else if _, inTransaction := q.(*postgresTx); inTransaction {
		if !s.row("SELECT 1 FROM pg_namespace WHERE nspname = $1", PostgresSchema)(new(int)) {
			s.exec("CREATE SCHEMA " + PostgresSchema)
		}
		s.exec("CREATE TABLE format (version BIGINT NOT NULL); INSERT INTO format VALUES (0);" +
			"CREATE TABLE commits (writer TEXT PRIMARY KEY, number BIGINT NOT NULL)")
	}
	db.opened.Store(s.err == nil)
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
	_, err := db.pool.Exec(ctx, "VACUUM items, entries, dataset_rows, files")
	return err
}

func (db *postgres) advice(err error) string {
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case refused && strings.HasPrefix(refusal.Code, "28"):
		return "; check the user and the password in the URL, or in PGPASSWORD"
	case refused && refusal.Code == "3D000":
		return "; create the database first, with createdb"
	case refused && refusal.Code == "42501":
		return "; the user needs to own the schema " + PostgresSchema + ", or the right to create it"
	case refused && refusal.Code == "53300":
		return "; raise the server's max_connections, or lower pool_max_conns in the URL"
	case refused && refusal.Code == "53100":
		return "; the server's disk is full. Finished work is safe: free some space and type the same command again"
	case IsOutage(err):
		return "; check that the server is running and that the URL is right"
	}
	return ""
}

func (db *postgres) close() error {
	if db.commits > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		// A row left behind does no harm.
		if _, err := db.pool.Exec(ctx, "DELETE FROM commits WHERE writer = $1", db.writer); err != nil {
			db.hangUp()
		}
	}
	db.pool.Close()
	return nil
}
