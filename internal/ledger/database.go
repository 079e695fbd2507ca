package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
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
func (t *table) chunks(values []any, mostRows int) iter.Seq2[int, []any] {
	return func(yield func(int, []any) bool) {
		for rows := mostRows; rows > 0; rows /= 2 {
			for size := rows * len(t.columns); len(values) >= size; values = values[size:] {
				if !yield(rows, values[:size]) {
					return
				}
			}
		}
	}
}

// session runs statements until one fails. Later ones then do nothing, so that
// a transaction reads as a plain sequence and its error is checked once.
type session struct {
	ctx context.Context
	q   querier
	err error
	// now is the database's clock at the start of a write transaction.
	now time.Time
}

func (s *session) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// exec returns the number of rows changed.
func (s *session) exec(sql string, args ...any) (changed int64) {
	if s.err == nil {
		changed, s.err = s.q.exec(s.ctx, sql, args...)
	}
	return changed
}

func (s *session) insert(into *table, values ...any) {
	if s.err == nil && len(values) > 0 {
		s.err = s.q.insert(s.ctx, into, values)
	}
}

type scanner func(into ...any)

// rows yields a scanner for each row. No other statement may run meanwhile.
func (s *session) rows(sql string, args ...any) iter.Seq[scanner] {
	return func(yield func(scanner) bool) {
		if s.err != nil {
			return
		}
		rows, err := s.q.query(s.ctx, sql, args...)
		if err != nil {
			s.fail(err)
			return
		}
		defer rows.Close()
		scan := func(into ...any) { s.fail(rows.Scan(into...)) }
		for s.err == nil && rows.Next() {
			if !yield(scan) {
				return
			}
		}
		s.fail(rows.Err())
	}
}

// row returns a scanner for the first row, which reports whether there was one.
func (s *session) row(sql string, args ...any) func(into ...any) bool {
	return func(into ...any) bool {
		for scan := range s.rows(sql, args...) {
			scan(into...)
			return s.err == nil
		}
		return false
	}
}

func (s *session) encode(value any) []byte {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false) // Schemas must come back byte for byte.
	s.fail(encoder.Encode(value))
	return bytes.TrimSuffix(data.Bytes(), []byte("\n"))
}

func (s *session) decode(data []byte, into any) {
	if s.err == nil && len(data) > 0 {
		if err := json.Unmarshal(data, into); err != nil {
			s.err = fmt.Errorf("%w: %w", errDamaged, err)
		}
	}
}

// run gives work a session on q. A failed statement outranks work's own error,
// which may be no more than its consequence.
func run(ctx context.Context, q querier, now time.Time, work func(*session) error) error {
	s := &session{ctx: ctx, q: q, now: now}
	if err := work(s); s.err == nil {
		return err
	}
	return s.err
}

func (s *Store) read(ctx context.Context, work func(*session) error) error {
	return s.explain(run(ctx, s.db, time.Time{}, work))
}

func (s *Store) snapshot(ctx context.Context, work func(*session) error) error {
	return s.explain(s.db.snapshot(ctx, func(q querier) error { return run(ctx, q, time.Time{}, work) }))
}

// write runs work in a transaction. work may be run again, so it changes
// nothing outside the transaction that a second run would not overwrite.
func (s *Store) write(ctx context.Context, work func(*session) error) error {
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-s.turn }()
	return s.explain(s.db.write(ctx, func(q querier, now time.Time) error { return run(ctx, q, now, work) }))
}

// lock waits for a named lock.
func (s *Store) lock(ctx context.Context, name string) (unlock func(), err error) {
	for {
		if unlock, err = s.db.tryLock(ctx, name); unlock != nil || err != nil {
			return unlock, s.explain(err)
		}
		if err := sleep(ctx, 20*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// bytesOf stores an empty string as NULL.
func bytesOf(s string) []byte {
	if s == "" {
		return nil
	}
	return []byte(s)
}

var errDamaged = errors.New("a stored value is damaged")

// typed declares a statement's first three parameters to be integers, which
// Postgres cannot work out where they are only added to one another.
var typed = strings.NewReplacer("$1", "CAST($1 AS BIGINT)", "$2", "CAST($2 AS BIGINT)", "$3", "CAST($3 AS BIGINT)").Replace
