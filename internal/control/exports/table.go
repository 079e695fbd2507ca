package exports

import (
	"context"
	"os"

	"github.com/tranche/tranche/internal/address"
	"github.com/tranche/tranche/internal/data/database"
	"github.com/tranche/tranche/internal/data/export"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/text"
)

// tableFormat is the format of an export to a database.
const tableFormat export.Format = "table"

func (s *Service) tableFor(d *ledger.Dataset, location string, o Options) (database.Table, error) {
	to, usage := database.Table{Location: location, Name: o.Table, Key: d.IdentityField}, ""
	switch {
	case o.Table == "":
		usage = "name the table for the results with `--output-table NAME`"
	case o.Format != "":
		usage = "a table has no format; leave out `--format`"
	case o.Explode != "":
		usage = "a table has one line for each row, and `--explode` makes several; leave it out, or write a file"
	case d.IdentityField == "":
		usage = "a table is keyed by the column that identifies each row, and these rows have none; name it with `--id-field COLUMN` when they are read. Pieces and groups have none, so write those to a file"
	case address.File(location) != "":
		return to, s.protectStore(address.File(location))
	default:
		return to, nil
	}
	return to, problem.New(problem.Usage, "%s", usage)
}

func (s *Service) checkTable(ctx context.Context, d *ledger.Dataset, p *pipeline.Pipeline, location string, o Options) error {
	to, err := s.tableFor(d, location, o)
	if err != nil {
		return err
	}
	table, err := o.shape(export.Table{Columns: d.Columns, Rows: d.Rows, OutputSchema: p.OutputSchema()}, tableFormat, d, p)
	if err != nil {
		return err
	}
	if file := address.File(location); file != "" {
		if _, err := os.Stat(file); err != nil {
			// Trying it there would leave an empty file behind.
			if err := export.Check(file, tableFormat, 0); err != nil {
				return err
			}
			to.Location = database.InMemory
		}
	}
	return writeError(location, export.CheckDatabase(ctx, to, table))
}

func (s *Service) exportTable(ctx context.Context, id, location string, o Options) (*Exported, error) {
	b, _, table, err := s.table(ctx, id, tableFormat, o)
	if err != nil {
		return nil, err
	}
	d, err := s.Store.DatasetOf(ctx, b)
	if err != nil {
		return nil, err
	}
	to, err := s.tableFor(d, location, o)
	if err != nil {
		return nil, err
	}
	items, invalid := table.Items, int64(0)
	table.Items = func(yield func(*job.Item, error) bool) {
		for item, err := range items {
			switch {
			case err == nil && (item.ID == nil || item.Error != nil && item.Error.Code == job.InvalidRow):
				invalid++ // Its identity may be another row's.
			case err == nil && !isFinished(item):
			case !yield(item, err):
				return
			}
		}
	}
	written, err := export.ToDatabase(ctx, to, table, s.Store.Folder())
	if err != nil {
		return nil, writeError(location, err)
	}
	exported := &Exported{Path: address.Printable(location), Table: o.Table, Format: tableFormat, Rows: written.Rows}
	if unfinished := table.Rows - written.Rows - invalid; unfinished > 0 {
		exported.warn("left out %s; the table keeps any earlier answers to them", text.Count(unfinished, "unfinished row"))
	}
	if invalid > 0 {
		exported.warn("left out %s", text.Count(invalid, "invalid row"))
	}
	if written.Mended > 0 {
		exported.warn("the database cannot hold the character NUL, so U+FFFD stands for it in %s", text.Count(written.Mended, "value"))
	}
	if written.Others != nil && written.Rows > 0 {
		exported.warn("these results lack some of the table's columns, which keep their old values: %s", text.Printable(text.List(written.Others, 10)))
	}
	return exported, nil
}

func isFinished(item *job.Item) bool {
	return item.State == job.ItemSucceeded || item.State == job.ItemFailed || item.State == job.ItemSkipped || item.Reviewed && item.Output != nil
}
