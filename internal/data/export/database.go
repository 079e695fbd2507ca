package export

import (
	"context"
	"io"
	"slices"

	"github.com/tranche/tranche/internal/data/database"
	"github.com/tranche/tranche/internal/data/logical"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
)

// CheckDatabase finds out, before any work is paid for, whether ToDatabase could write a table that has no items yet.
func CheckDatabase(ctx context.Context, to database.Table, t Table) error {
	t = withKey(t, to.Key)
	columns, err := newLayout(t).written(t)
	if err != nil {
		return err
	}
	to.Columns = databaseColumns(columns, to.Key)
	for i, c := range columns {
		// What a source declares may not hold, and a column of nulls has no type. Other types are known by now.
		onlyNulls := slices.ContainsFunc(t.Columns, func(in job.Column) bool { return in.Name == c.name && in.MaxBytes <= int64(len(record.Null)) })
		to.Columns[i].Empty = t.Rows == 0 || c.declared == "" || onlyNulls
	}
	return database.Check(ctx, to)
}

// ToDatabase inserts or updates a row for each item. The items are set aside
// first, so that the transaction is short and their types are known.
func ToDatabase(ctx context.Context, to database.Table, t Table, tempDir string) (written *database.Written, _ error) {
	err := writeFlat(io.Discard, withKey(t, to.Key), tempDir, func(_ io.Writer, f *flat) (err error) {
		to.Columns = databaseColumns(f.columns, to.Key)
		written, err = database.Write(ctx, to, func(take func([]record.Value) error) error {
			return f.each(func(_ int64, values []record.Value) error { return take(values) })
		})
		return err
	})
	return written, err
}

// withKey has the key written, whether or not it was chosen.
func withKey(t Table, key string) Table {
	if t.Chosen != nil && !slices.ContainsFunc(t.Chosen, func(pattern string) bool { return matching(pattern, []string{key}) != nil }) {
		t.Chosen = append([]string{key}, t.Chosen...)
	}
	return t
}

func databaseColumns(columns []*column, key string) []database.Column {
	described := make([]database.Column, len(columns))
	for i, c := range columns {
		if described[i] = (database.Column{Name: c.name, Type: c.typed(), Empty: !c.hasValues()}); described[i].Type.Kind == logical.JSON &&
			(c.name == key || c.fromInput && !c.nested && c.source.Kind != logical.JSON) {
			// 7 and "7" are one identity, and text among numbers is not to gain quotes.
			described[i].Type.Kind = logical.String
		}
	}
	return described
}
