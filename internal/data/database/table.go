package database

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/data/logical"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

// mark is the comment by which tranche knows its own tables. Databases hold it, so it must never change.
const mark = "Results written by tranche"

// Table is where results go.
type Table struct {
	Location, Name string
	// Key names the one of Columns that identifies a row.
	Key     string
	Columns []Column
}

// alteration is what it takes for a table to hold the results.
type alteration struct {
	statements []string
	creates    bool
	// types are those that the results' columns then have in the table.
	types []logical.Type
	// others names the table's columns that the results lack.
	others []string
}

func refuse(format string, args ...any) error { return problem.New(problem.Usage, format, args...) }

func (s *session) checkNames(t Table) error {
	schema, table := s.splitTable(t.Name)
	names := []string{table}
	for i, c := range t.Columns {
		if slices.ContainsFunc(t.Columns[:i], func(earlier Column) bool { return s.sameName(earlier.Name, c.Name) }) {
			return refuse("%s takes two columns for one name, %q; leave one out with `--columns`", s.name(), c.Name)
		}
		names = append(names, c.Name)
	}
	for _, name := range names {
		if name == "" || strings.Contains(schema+name, "\x00") {
			return refuse("%q cannot be the name of a table or a column", name)
		}
		if most := s.limits().nameBytes; len(name) > most {
			return refuse("the name %q is over %s's limit of %d bytes; shorten it or, if it is a column's, leave it out with `--columns`", text.Clip(name, 100), s.name(), most)
		}
	}
	return nil
}

func (s *session) sameName(a, b string) bool {
	return a == b || s.dialect != (postgres{}) && strings.EqualFold(a, b)
}

// existing returns a table's columns, or none if there is no such table. It refuses one that results may not go to.
func (s *session) existing(ctx context.Context, q querier, t Table) (columns []Column, _ error) {
	query, args := s.describe(s.splitTable(t.Name))
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var comment string
	var keys []string
	for rows.Next() {
		var name, typeName string
		var isKey bool
		if err := rows.Scan(&comment, &name, &typeName, &isKey); err != nil {
			return nil, err
		}
		if columns = append(columns, Column{Name: name, Type: s.typeOf(typeName)}); isKey {
			keys = append(keys, name)
		}
	}
	switch {
	case rows.Err() != nil || columns == nil:
		return nil, rows.Err()
	case !strings.Contains(comment, mark):
		return nil, refuse("table %q exists and tranche did not make it, so it is left alone; give `--output-table` a new name", t.Name)
	case len(keys) != 1 || !s.sameName(keys[0], t.Key):
		return nil, refuse("table %q is keyed by %q, and these rows by %q; give `--output-table` a new name", t.Name, strings.Join(keys, ", "), t.Key)
	}
	return columns, nil
}

func (s *session) alterationFor(ctx context.Context, q querier, t Table) (a alteration, _ error) {
	if err := s.checkNames(t); err != nil {
		return a, err
	}
	existing, err := s.existing(ctx, q, t)
	if err != nil {
		return a, err
	}
	a.creates = existing == nil
	var added []string
	for _, c := range t.Columns {
		declared := s.declare(c.Type, c.Name == t.Key)
		wanted := s.typeOf(declared)
		at := slices.IndexFunc(existing, func(have Column) bool { return s.sameName(have.Name, c.Name) })
		if at < 0 {
			a.types, added = append(a.types, wanted), append(added, s.quote(c.Name)+" "+declared)
			continue
		}
		have := existing[at].Type
		if !c.Empty && !holds(have, wanted) {
			return a, refuse("column %q of table %q has the type %s, and these results have %s; change or drop that column, leave it out with `--columns`, or name another table", c.Name, t.Name, have, c.Type)
		}
		a.types, existing = append(a.types, have), slices.Delete(existing, at, at+1)
	}
	for _, c := range existing {
		a.others = append(a.others, c.Name)
	}
	if a.creates {
		a.statements = s.create(s.quoteTable(t.Name), fmt.Sprintf("%s, PRIMARY KEY (%s)", strings.Join(added, ", "), s.quote(t.Key)))
		return a, nil
	}
	for _, column := range added {
		a.statements = append(a.statements, "ALTER TABLE "+s.quoteTable(t.Name)+" ADD COLUMN "+column)
	}
	return a, nil
}

// holds says whether a column takes values of a type as they are. The database itself refuses a number that is too large.
func holds(have, wanted logical.Type) bool {
	switch {
	case have == wanted, !have.List && slices.Contains([]string{"", logical.String, logical.JSON}, have.Kind):
		return true
	case have.List != wanted.List:
		return false
	case wanted.Kind == logical.Integer:
		return have.Kind == logical.Number || have.Kind == logical.Decimal
	case have.Kind == logical.Decimal && have.Precision == 0:
		return wanted.Kind == logical.Number || wanted.Kind == logical.Decimal
	}
	return have.Kind == logical.Decimal && wanted.Precision > 0 && wanted.Scale <= have.Scale
}
