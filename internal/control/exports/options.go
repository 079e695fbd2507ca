package exports

import "github.com/tranche/tranche/internal/data/export"

// Options say what an export holds, and in which form.
type Options struct {
	// Format is "" to go by the destination's name.
	Format string
	// Columns choose and order the columns, by name or with * for any text. With none, all are written.
	Columns []string
}

// shape applies the options to a table.
func (o Options) shape(t export.Table) export.Table {
	t.Chosen = o.Columns
	return t
}
