package ledger

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"time"
)

// database is what differs between SQLite and Postgres.
type database interface {
	querier
	// write runs work in an exclusive transaction and commits it once. It may
	// run work again after a lost connection.
	write(ctx context.Context, work func(q querier, now time.Time) error) error
	// snapshot runs work on one consistent view.
	snapshot(ctx context.Context, work func(querier) error) error
	// tryLock takes a named lock that ends with the process. unlock is nil if it is taken.
	tryLock(ctx context.Context, name string) (unlock func(), err error)
	format(ctx context.Context, q querier) (int, error)
	setFormat(ctx context.Context, q querier, version int) error
	types() *strings.Replacer
	// verify reports damage below the level of tables.
	verify(ctx context.Context) ([]string, error)
	// shrink returns free space to the file system.
	shrink(ctx context.Context) error
	advice(err error) string
	close() error
}

// querier runs statements whose parameters are written $1, $2 and so on.
type querier interface {
	exec(ctx context.Context, sql string, args ...any) (int64, error)
	query(ctx context.Context, sql string, args ...any) (cursor, error)
	// insert writes many rows, given as one flat list of values.
	insert(ctx context.Context, into *table, values []any) error
}

type cursor interface {
	Next() bool
	Scan(into ...any) error
	Names() []string
	Err() error
	Close()
}

// table describes a bulk insert.
type table struct {
	name    string
	columns []string
	// conflict is an ON CONFLICT clause, or "" for rows that are known to be new.
	conflict string
}

// upsert describes an insert that overwrites the row with the same first keys columns.
func upsert(name string, keys int, columns ...string) *table {
	var sets []string
	for _, column := range columns[keys:] {
		sets = append(sets, column+" = excluded."+column)
	}
	conflict := fmt.Sprintf("ON CONFLICT (%s) DO UPDATE SET %s", strings.Join(columns[:keys], ", "), strings.Join(sets, ", "))
	return &table{name, columns, conflict}
}

// statement inserts the given number of rows, with parameter(n) for the nth value.
func (t *table) statement(rows int, parameter func(n int) string) string {
	var sql strings.Builder
	fmt.Fprintf(&sql, "INSERT INTO %s (%s) VALUES (", t.name, strings.Join(t.columns, ", "))
	for n := range rows * len(t.columns) {
		if n > 0 && n%len(t.columns) == 0 {
			sql.WriteString("), (")
		} else if n > 0 {
			sql.WriteString(", ")
		}
		sql.WriteString(parameter(n + 1))
	}
	return sql.String() + ") " + t.conflict
}

// chunks splits values into powers of two of rows, so that few statements need preparing.
func (t *table) chunks(values []any, maxRows int) iter.Seq2[int, []any] {
	return func(yield func(int, []any) bool) {
		for rows := maxRows; rows > 0; rows /= 2 {
			for size := rows * len(t.columns); len(values) >= size; values = values[size:] {
				if !yield(rows, values[:size]) {
					return
				}
			}
		}
	}
}
