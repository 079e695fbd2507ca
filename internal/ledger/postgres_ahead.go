package ledger

import (
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// All other writers wait while one has the turn, so round trips within it are
// what limits a cluster. Most transactions need one: they read ahead, along
// with the wait for the turn, and write later, along with the commit.

// often marks a query for one small row that a process's next transactions are likely to repeat.
const often = " -- often"

const (
	// A read is no longer made ahead once this many transactions have had no use for it.
	forgetAfter = 20
	maxAhead    = 100
)

// later is exec for a statement whose count is of no interest. Its error may come from any that follows.
func (s *session) later(sql string, args ...any) {
	if q, ok := s.q.(*postgresTx); ok && s.err == nil {
		q.changed = true
		q.later.Queue(sql, args...)
		return
	}
	s.exec(sql, args...)
}

// habits are the reads that a process's transactions have lately made, by their text and arguments.
type habits map[string]*habit

type habit struct {
	sql    string
	args   []any
	unused int
	// answer is from the start of the present transaction.
	answer *heldRows
}

// readAhead adds the reads to a batch.
func (h habits) readAhead(batch *pgx.Batch, types *pgtype.Map) {
	maps.DeleteFunc(h, func(_ string, read *habit) bool { return read.unused >= forgetAfter })
	for _, read := range h {
		read.unused++
		read.answer = &heldRows{types: types}
		batch.Queue(read.sql, read.args...).Query(read.answer.fill)
	}
}

// recall returns the answer to a read that was made ahead, or else notes it for the next time.
func (h habits) recall(sql string, args []any) *heldRows {
	key := fmt.Sprint(sql, args)
	read := h[key]
	if read == nil {
		if len(h) < maxAhead {
			h[key] = &habit{sql: sql, args: args}
		}
		return nil
	}
	if read.unused = 0; read.answer == nil {
		return nil
	}
	return new(*read.answer)
}

// heldRows is a cursor over rows that have been read already.
type heldRows struct {
	types   *pgtype.Map
	fields  []pgconn.FieldDescription
	rest    [][][]byte
	current [][]byte
}

func (r *heldRows) fill(rows pgx.Rows) error {
	for rows.Next() {
		row := slices.Clone(rows.RawValues())
		for i, value := range row {
			row[i] = slices.Clone(value)
		}
		r.fields, r.rest = slices.Clone(rows.FieldDescriptions()), append(r.rest, row)
	}
	return rows.Err()
}

func (r *heldRows) Next() bool {
	if len(r.rest) == 0 {
		return false
	}
	r.current, r.rest = r.rest[0], r.rest[1:]
	return true
}

func (r *heldRows) Scan(into ...any) error { return pgx.ScanRow(r.types, r.fields, r.current, into...) }
func (r *heldRows) Names() []string        { return namesOf(r.fields) }
func (r *heldRows) Err() error             { return nil }
func (r *heldRows) Close()                 {}
