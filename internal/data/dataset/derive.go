package dataset

import (
	"context"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
)

// A derivation makes the rows of a new builder from those that are staged.
type derivation func(b *builder, parent *Staged, opts Options) error

// derive groups or splits the rows of a source, which have been chosen as they were read. It takes over the parent.
func derive(ctx context.Context, name string, parent *Staged, opts Options) (*Staged, error) {
	var rows derivation
	switch {
	case opts.GroupBy != "":
		rows = groupRows // which also splits, since a whole group may be too large for a row
	case opts.Split > 0:
		rows = splitRows
	default:
		return parent, nil
	}
	defer parent.Close()
	return stage(ctx, name, Options{SkipInvalid: opts.SkipInvalid, TempDir: opts.TempDir}, func(b *builder) error {
		b.describe(parent.Format, parent.Detected)
		b.staged.Warnings = parent.Warnings
		return rows(b, parent, opts)
	})
}

// addRecord takes a row by its fields' names.
func (b *builder) addRecord(line int64, fields record.Record) error {
	cells := make([]cell, len(fields))
	for i, field := range fields {
		at, err := b.columns.find(line, field.Name)
		if err != nil {
			return err
		}
		cells[i] = cell{at, []byte(field.Value)}
	}
	return b.add(line, cells)
}

// carryInvalid keeps a bad row of the parent as it is.
func (b *builder) carryInvalid(row job.Row) error {
	return b.reject(row.Line, row.Data, row.Invalid[len(invalidText(row.Line, "")):])
}

// inherit declares columns of the parent, and then new ones.
func (b *builder) inherit(columns []job.Column, added ...string) error {
	for _, c := range columns {
		at, err := b.columns.find(1, c.Name)
		if err != nil {
			return err
		}
		b.columns.list[at].Logical = c.Logical
	}
	for _, name := range added {
		if _, err := b.columns.find(1, name); err != nil {
			return err
		}
	}
	return nil
}

func columnNames(columns []job.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}
