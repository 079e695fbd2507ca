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
