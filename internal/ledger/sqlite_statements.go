package ledger

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"sync"
)

// numbered turns $1 into SQLite's ?1.
func numbered(sql string) string { return strings.ReplaceAll(sql, "$", "?") }

type sqliteCursor struct{ *sql.Rows }

func (c sqliteCursor) Close() { _ = c.Rows.Close() }

func (c sqliteCursor) Names() []string {
	names, _ := c.Columns() // It fails only once the rows are closed.
	return names
}

// sqliteQuerier reads through the pool, or through one of its transactions.
type sqliteQuerier struct {
	from interface {
		QueryContext(ctx context.Context, sql string, args ...any) (*sql.Rows, error)
	}
}

// preparingPool prepares each query once for each connection. Parsing takes
// longer than most look-ups, and hosts repeat a few of them for every row.
type preparingPool struct {
	pool     *sql.DB
	prepared sync.Map
}

func (p *preparingPool) QueryContext(ctx context.Context, text string, args ...any) (*sql.Rows, error) {
	statement, found := p.prepared.Load(text)
	if !found {
		fresh, err := p.pool.PrepareContext(ctx, text)
		if err != nil {
			return nil, err
		}
		if statement, found = p.prepared.LoadOrStore(text, fresh); found {
			_ = fresh.Close()
		}
	}
	return statement.(*sql.Stmt).QueryContext(ctx, args...)
}

var errReadOnly = errors.New("a write outside a write transaction")

func (sqliteQuerier) exec(context.Context, string, ...any) (int64, error) { return 0, errReadOnly }

func (sqliteQuerier) insert(context.Context, *table, []any) error { return errReadOnly }

func (q sqliteQuerier) query(ctx context.Context, sql string, args ...any) (cursor, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	// Queries are short, and a context that can end costs each a goroutine.
	rows, err := q.from.QueryContext(context.Background(), numbered(sql), args...)
	return sqliteCursor{rows}, err
}

// sqliteWriter is the connection that writes. It prepares each statement once,
// and never interrupts one, which would end its transaction.
type sqliteWriter struct {
	conn     *sql.Conn
	prepared map[statementKey]*sql.Stmt
}

// statementKey is a statement's text, or a table's name and a number of rows to insert.
type statementKey struct {
	text string
	rows int
}

func newSQLiteWriter(conn *sql.Conn) *sqliteWriter {
	return &sqliteWriter{conn: conn, prepared: map[statementKey]*sql.Stmt{}}
}

func (w *sqliteWriter) prepare(key statementKey, text func() string) (statement *sql.Stmt, err error) {
	if statement = w.prepared[key]; statement == nil {
		if statement, err = w.conn.PrepareContext(context.Background(), text()); err == nil {
			w.prepared[key] = statement
		}
	}
	return statement, err
}

func (w *sqliteWriter) exec(_ context.Context, sql string, args ...any) (int64, error) {
	statement, err := w.prepare(statementKey{text: sql}, func() string { return numbered(sql) })
	if err != nil {
		return 0, err
	}
	result, err := statement.Exec(args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (w *sqliteWriter) query(_ context.Context, sql string, args ...any) (cursor, error) {
	statement, err := w.prepare(statementKey{text: sql}, func() string { return numbered(sql) })
	if err != nil {
		return nil, err
	}
	rows, err := statement.Query(args...)
	return sqliteCursor{rows}, err
}

func (w *sqliteWriter) insert(_ context.Context, into *table, values []any) error {
	for rows, chunk := range into.chunks(values, 32) {
		statement, err := w.prepare(statementKey{into.name + into.conflict, rows}, func() string {
			return into.statement(rows, func(int) string { return "?" })
		})
		if err != nil {
			return err
		}
		if _, err := statement.Exec(chunk...); err != nil {
			return err
		}
	}
	return nil
}

func (w *sqliteWriter) close() (err error) {
	for _, statement := range w.prepared {
		err = errors.Join(err, statement.Close())
	}
	return errors.Join(err, w.conn.Close())
}
