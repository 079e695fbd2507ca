package exports

import (
	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/data/export"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// Options say what an export holds, and in which form.
type Options struct {
	// Format is "" to go by the destination's name.
	Format string
	// Columns choose and order the columns, by name or with * for any text. With none, all are written.
	Columns []string
	// Explode names a list in the answer, each of whose elements gets a line.
	Explode string
	// Table names the table, where the destination is a database.
	Table string
	// Rows chooses and orders the items.
	Rows results.Query

	// asData says that another job will read the rows, and might count twice what overlapping pieces both have.
	asData bool
	// pieces is nil unless the items are pieces that may quote the same text.
	pieces pieceReader
}

// shape applies the options to a table that is to be written in a format.
func (o Options) shape(t export.Table, f export.Format, d *ledger.Dataset, p *pipeline.Pipeline) (_ export.Table, err error) {
	t.Chosen, t.Confidences, t.Choices = o.Columns, p.Confidences(), map[string][]record.Value{}
	for _, field := range p.Answers().Fields {
		if field.Choices != nil && !field.IsList {
			t.Choices[field.Name] = field.Choices
		}
	}
	if o.pieces == nil {
		o.pieces = singly(p)
	} else if o.asData {
		t.Items = withoutOverlap(o.pieces(t.Items))
	}
	if holdsItems := f == export.JSONL && o.Columns == nil || f == export.ParquetReady; !holdsItems || o.Explode != "" {
		t, err = inLines(t, p, o.Explode, d.Format == "folder", o.pieces)
	}
	// These long values are a copy of what the user has elsewhere, and are not what the export is for.
	if f == export.XLSX && (o.Explode != "" || d.Format == "folder" || d.Format == "groups") {
		t = clipInputs(t)
	}
	return t, err
}
