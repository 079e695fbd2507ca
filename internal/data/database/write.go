package database

import (
	"context"
	"database/sql"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/logical"
	"github.com/tranche/tranche/internal/data/record"
)

const (
	maxParameters = 30_000
	// maxStatementBytes stays well under MySQL's usual max_allowed_packet.
	maxStatementBytes = 1 << 20
)

// Written says what a write did.
type Written struct {
	Rows int64
	// Mended counts the values in which U+FFFD stands for a NUL that the database cannot hold.
	Mended int64
	// Others names the table's columns that were left as they were.
	Others []string
}

// Check finds out whether Write would be allowed, and leaves the database as it was.
func Check(ctx context.Context, t Table) error {
	s, err := connect(ctx, t.Location, true)
	if err != nil {
		return err
	}
	defer s.close()
	tx, err := s.begin(ctx, true)
	if err != nil {
		return explain(err)
	}
	defer func() { _ = tx.Rollback() }()
	a, err := s.alterationFor(ctx, tx, t)
	switch table, key := s.quoteTable(t.Name), s.quote(t.Key); {
	case err != nil:
	case !a.creates:
		_, err = tx.ExecContext(ctx, "UPDATE "+table+" SET "+key+" = "+key+" WHERE 1 = 0")
	case s.limits().undoesDDL:
		err = execAll(ctx, tx, a.statements)
	default:
		err = execAll(ctx, tx, append(a.statements, "DROP TABLE "+table))
	}
	return explain(err)
}

// Write makes the table if need be, and inserts or updates the rows that each gives, in one transaction. Null is "".
func Write(ctx context.Context, t Table, each func(take func([]record.Value) error) error) (*Written, error) {
	s, err := connect(ctx, t.Location, true)
	if err != nil {
		return nil, err
	}
	defer s.close()
	w := &writer{session: s, table: t}
	if !s.limits().undoesDDL {
		err = w.alter(ctx, s.conn) // It would commit the transaction.
	}
	if err == nil {
		w.tx, err = s.begin(ctx, true)
	}
	if err != nil {
		return nil, explain(err)
	}
	defer func() { _ = w.tx.Rollback() }()
	if s.limits().undoesDDL {
		err = w.alter(ctx, w.tx)
	}
	if err == nil {
		err = w.fill(ctx, each)
	}
	if err == nil {
		err = w.tx.Commit()
	}
	return &w.Written, explain(err)
}

type writer struct {
	*session
	Written
	table Table
	types []logical.Type
	tx    *sql.Tx
}

func (w *writer) alter(ctx context.Context, q querier) error {
	a, err := w.alterationFor(ctx, q, w.table)
	if err != nil {
		return err
	}
	w.types, w.Others = a.types, a.others
	return execAll(ctx, q, a.statements)
}

func (w *writer) fill(ctx context.Context, each func(take func([]record.Value) error) error) error {
	width := len(w.types)
	most := max(1, min(w.limits().rows, maxParameters/width))
	full, err := w.tx.PrepareContext(ctx, w.upsert(most))
	if err != nil {
		return err
	}
	defer full.Close()
	var args []any
	size := 0
	flush := func() (err error) {
		if rows := len(args) / width; rows == most {
			_, err = full.ExecContext(ctx, args...)
		} else if rows > 0 {
			_, err = w.tx.ExecContext(ctx, w.upsert(rows), args...)
		}
		args, size = args[:0], 0
		return err
	}
	err = each(func(values []record.Value) error {
		for i, value := range values {
			args, size = append(args, w.bind(value, w.types[i])), size+len(value)
		}
		if w.Rows++; len(args) < most*width && size < maxStatementBytes {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

func (w *writer) upsert(rows int) string {
	names := make([]string, len(w.table.Columns))
	for i, c := range w.table.Columns {
		names[i] = w.quote(c.Name)
	}
	tuples, marks := make([]string, rows), make([]string, len(names))
	for row := range tuples {
		for i := range marks {
			marks[i] = w.placeholder(row*len(names) + i + 1)
		}
		tuples[row] = "(" + strings.Join(marks, ", ") + ")"
	}
	return "INSERT INTO " + w.quoteTable(w.table.Name) + " (" + strings.Join(names, ", ") + ") VALUES " + strings.Join(tuples, ", ") + w.onConflict(w.quote(w.table.Key), names)
}

// withoutNUL works on JSON, and steps over escaped backslashes.
var withoutNUL = strings.NewReplacer(`\\`, `\\`, `\u0000`, "\uFFFD")

var inArray = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// bind converts a value for a column that holds it.
func (w *writer) bind(value record.Value, t logical.Type) any {
	if value == "" {
		return nil
	}
	if strings.Contains(string(value), `\u0000`) && !w.limits().holdsNUL {
		if mended := record.Value(withoutNUL.Replace(string(value))); mended != value {
			value = mended
			w.Mended++
		}
	}
	switch {
	case t.List:
		return arrayLiteral(value)
	case t.Kind == logical.JSON:
		return string(value)
	case t.Kind == logical.Timestamp:
		return strings.TrimSuffix(strings.Replace(value.Text(), "T", " ", 1), "Z")
	case t.Kind == logical.Boolean, t.Kind == logical.Integer && (value == "true" || value == "false"):
		return value == "true"
	case t.Kind == logical.Integer:
		if n, err := strconv.ParseInt(string(value), 10, 64); err == nil {
			return n
		}
	case t.Kind == logical.Number:
		if f, err := strconv.ParseFloat(string(value), 64); err == nil {
			return f
		}
	}
	return value.Text()
}

// arrayLiteral spells a list as Postgres reads an array from a parameter.
func arrayLiteral(list record.Value) string {
	var elements []string
	for _, element := range gjson.Parse(string(list)).ForEach {
		if element.Type == gjson.Null {
			elements = append(elements, "NULL")
		} else {
			elements = append(elements, `"`+inArray.Replace(record.Value(element.Raw).Text())+`"`)
		}
	}
	return "{" + strings.Join(elements, ",") + "}"
}
