package ledger

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// exec outside a transaction may run twice.
func (db *postgres) exec(ctx context.Context, sql string, args ...any) (changed int64, err error) {
	err = db.retryRead(ctx, func() error {
		tag, err := db.pool.Exec(ctx, sql, args...)
		changed = tag.RowsAffected()
		return err
	})
	return changed, err
}

func (db *postgres) query(ctx context.Context, sql string, args ...any) (cursor, error) {
	c := &postgresCursor{}
	err := db.retryRead(ctx, func() (err error) {
		if c.Rows, err = db.pool.Query(ctx, sql, args...); err != nil {
			return err
		}
		// A connection is found to be dead only when its first row is read.
		if c.ahead = c.Rows.Next(); c.ahead {
			return nil
		}
		return c.Rows.Err()
	})
	return c, err
}

func (db *postgres) insert(context.Context, *table, []any) error {
	return errors.New("an insert needs a transaction")
}

type postgresCursor struct {
	pgx.Rows
	// ahead says that a row has been read which Next has yet to announce.
	ahead bool
}

func (c *postgresCursor) Next() bool {
	if c.ahead {
		c.ahead = false
		return true
	}
	return c.Rows.Next()
}

func (c *postgresCursor) Err() error { return markLost(c.Rows.Err()) }

func (c *postgresCursor) Names() (names []string) {
	for _, field := range c.FieldDescriptions() {
		names = append(names, field.Name)
	}
	return names
}

// postgresTx sends upserts along with the next statement or the commit: all other
// writers wait while one has the turn, so round trips within it limit a cluster.
type postgresTx struct {
	tx      pgx.Tx
	later   pgx.Batch
	changed bool
}

// later is exec for a statement whose count is of no interest. Its error may come from any that follows.
func (s *session) later(sql string, args ...any) {
	if q, ok := s.q.(*postgresTx); ok && s.err == nil {
		q.changed = true
		q.later.Queue(sql, args...)
		return
	}
	s.exec(sql, args...)
}

func (q *postgresTx) flush(ctx context.Context) error {
	if q.later.Len() == 0 {
		return nil
	}
	batch := q.later
	q.later = pgx.Batch{}
	return q.tx.SendBatch(ctx, &batch).Close()
}

func (q *postgresTx) exec(ctx context.Context, sql string, args ...any) (changed int64, err error) {
	q.changed = true
	// Only a statement that is sent by itself may be several, as a migration is.
	if len(args) == 0 {
		if err := q.flush(ctx); err != nil {
			return 0, err
		}
		tag, err := q.tx.Exec(ctx, sql)
		return tag.RowsAffected(), err
	}
	q.later.Queue(sql, args...).Fn = func(results pgx.BatchResults) error {
		tag, err := results.Exec()
		changed = tag.RowsAffected()
		return err
	}
	err = q.flush(ctx)
	return changed, err
}

func (q *postgresTx) query(ctx context.Context, sql string, args ...any) (cursor, error) {
	q.changed = q.changed || !strings.HasPrefix(sql, "SELECT")
	if err := q.flush(ctx); err != nil {
		return nil, err
	}
	rows, err := q.tx.Query(ctx, sql, args...)
	return &postgresCursor{Rows: rows}, err
}

var conflictKeys = regexp.MustCompile(`^ON CONFLICT \((.*?)\) DO UPDATE`)

func (q *postgresTx) insert(ctx context.Context, into *table, values []any) error {
	q.changed = true
	width := len(into.columns)
	if into.conflict == "" {
		if err := q.flush(ctx); err != nil {
			return err
		}
		rows := pgx.CopyFromSlice(len(values)/width, func(i int) ([]any, error) { return values[i*width : (i+1)*width], nil })
		_, err := q.tx.CopyFrom(ctx, pgx.Identifier{into.name}, into.columns, rows)
		return err
	}
	// One array for each column makes one statement serve any number of rows.
	arrays, parameters := make([]any, width), make([]string, width)
	for i := range arrays {
		var kind string
		arrays[i], kind = columnArray(values[i:], width)
		parameters[i] = fmt.Sprintf("$%d::%s[]", i+1, kind)
	}
	columns := strings.Join(into.columns, ", ")
	source := fmt.Sprintf("%s FROM unnest(%s) WITH ORDINALITY AS given (%[1]s, place)", columns, strings.Join(parameters, ", "))
	if keys := conflictKeys.FindStringSubmatch(into.conflict); keys != nil {
		// Postgres refuses to update a row twice in one statement, so the last of each key is taken.
		source = fmt.Sprintf("DISTINCT ON (%s) %s ORDER BY %[1]s, place DESC", keys[1], source)
	}
	q.later.Queue(fmt.Sprintf("INSERT INTO %s (%s) SELECT %s %s", into.name, columns, source, into.conflict), arrays...)
	return nil
}

// columnArray collects every width-th value, and names their type.
func columnArray(values []any, width int) (array any, kind string) {
	switch first := reflect.ValueOf(values[0]); {
	case first.CanInt():
		return every(values, width, reflect.Value.Int), "bigint"
	case first.Kind() == reflect.String:
		return every(values, width, reflect.Value.String), "text"
	}
	return every(values, width, func(value reflect.Value) []byte {
		if !value.IsValid() {
			return nil
		}
		return value.Bytes()
	}), "bytea"
}

func every[T any](values []any, width int, convert func(reflect.Value) T) pgtype.FlatArray[T] {
	column := make([]T, 0, len(values)/width+1)
	for i := 0; i < len(values); i += width {
		column = append(column, convert(reflect.ValueOf(values[i])))
	}
	return column
}
