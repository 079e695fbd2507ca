package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tranche/tranche/internal/data/logical"
)

// Column is one of a query or of a table. Its Type is zero if the database does not say.
type Column struct {
	Name string
	Type logical.Type
	// Empty says of a column to write that it has only nulls, which fit any type.
	Empty bool
}

// Rows streams the result of a query, from a read-only transaction.
type Rows struct {
	// Server names the kind of database.
	Server  string
	Columns []Column
	// Ordered says that the query has an ORDER BY.
	Ordered bool
	// NotFinite and Binary say that the present row has such values, for which null and base64 text stand.
	NotFinite, Binary bool

	session *session
	cancel  context.CancelFunc
	rows    *sql.Rows
	// typeNames are the database's own.
	typeNames       []string
	values, targets []any
	arrays          *pgtype.Map
}

// Read runs a query, or else reads a whole table. The caller closes the result.
func Read(ctx context.Context, location, query, table string) (_ *Rows, err error) {
	r := &Rows{}
	if r.session, err = connect(ctx, location, false); err != nil {
		return nil, err
	}
	if r.Server = r.session.name(); table != "" {
		query = "SELECT * FROM " + r.session.quoteTable(table)
	}
	ctx, r.cancel = context.WithCancel(ctx)
	if query, r.Ordered, err = examine(r.session.dialect, query); err == nil {
		if err = r.start(ctx, query); err != nil {
			err = fmt.Errorf("the query failed: %w", explain(err))
		}
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Rows) start(ctx context.Context, query string) error {
	tx, err := r.session.begin(ctx, false) // It is rolled back when the context ends.
	if err != nil {
		return err
	}
	if r.rows, err = tx.QueryContext(ctx, query); err != nil {
		return err
	}
	types, err := r.rows.ColumnTypes()
	if err != nil {
		return err
	}
	if len(types) == 0 {
		return errors.New("it returns no columns; give a SELECT")
	}
	r.values = make([]any, len(types))
	for i, t := range types {
		name := strings.ToUpper(t.DatabaseTypeName())
		r.typeNames, r.targets = append(r.typeNames, name), append(r.targets, &r.values[i])
		if precision, scale, ok := t.DecimalSize(); ok && (name == "NUMERIC" || name == "DECIMAL") {
			name = fmt.Sprintf("%s(%d,%d)", name, precision, scale)
		}
		r.Columns = append(r.Columns, Column{Name: t.Name(), Type: r.session.typeOf(name)})
	}
	isDated := func(name string) bool { return name == "DATE" || name == "DATETIME" || name == "TIMESTAMP" }
	if r.session.dialect == (sqlite{}) && slices.ContainsFunc(r.typeNames, isDated) {
		_ = r.rows.Close() // No row has been read.
		r.rows, err = tx.QueryContext(ctx, withoutDeclaredTypes(query, len(types)))
	}
	return err
}

// Next moves to the next row, and reports whether there is one.
func (r *Rows) Next() (bool, error) {
	if r.NotFinite, r.Binary = false, false; !r.rows.Next() {
		return false, explain(r.rows.Err())
	}
	return true, explain(r.rows.Scan(r.targets...))
}

// Close ends the transaction, without waiting for rows that were not read.
func (r *Rows) Close() {
	r.cancel()
	r.session.close()
}
