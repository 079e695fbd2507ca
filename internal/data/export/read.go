package export

import (
	"io"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
)

// Read hands over a table as a flat format would hold it: its columns, and then each row, where null is "".
func Read(t Table, tempDir string, header func([]job.Column) error, row func([]record.Value) error) error {
	return writeFlat(io.Discard, t, tempDir, func(_ io.Writer, f *flat) error {
		columns := make([]job.Column, len(f.columns))
		for i, c := range f.columns {
			if at := slices.IndexFunc(t.Columns, func(input job.Column) bool { return c.fromInput && input.Name == c.name }); at >= 0 {
				columns[i] = t.Columns[at]
			}
			columns[i].Name = c.name
		}
		if err := header(columns); err != nil {
			return err
		}
		return f.each(func(_ int64, values []record.Value) error { return row(values) })
	})
}

// IsItemColumn knows the columns that follow the input and the output, also with the suffix that sets them apart from the input's.
func IsItemColumn(name string) bool {
	name = strings.TrimRight(name, "_0123456789")
	return strings.HasPrefix(name, "item_") && slices.ContainsFunc(itemFields, func(f itemField) bool { return f.name == name })
}
