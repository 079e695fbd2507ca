package exports

import (
	"context"
	"io"
	"iter"

	"github.com/tranche/tranche/internal/data/export"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/confine"
)

// Form is some of a batch's rows, with columns for a person's answers and nothing of the model's.
type Form struct {
	BatchID string
	Rows    int64
	Fields  []string
	Items   iter.Seq2[*job.Item, error]
}

func (s *Service) formTable(ctx context.Context, form Form, f export.Format) (*ledger.Batch, []string, export.Table, error) {
	if f != export.CSV && f != export.XLSX {
		return nil, nil, export.Table{}, problem.New(problem.Usage, "a file to fill in is CSV or xlsx; end its name in .csv or .xlsx")
	}
	b, sources, table, err := s.table(ctx, form.BatchID, export.JSONL, Options{})
	if err != nil {
		return nil, nil, table, err
	}
	table.Rows, table.Items, table.Chosen = form.Rows, form.Items, nil
	for _, column := range table.Columns {
		table.Chosen = append(table.Chosen, column.Name)
	}
	names := export.AddedColumns(table)
	for _, field := range form.Fields {
		if name, declared := names[export.OutputColumn(field)]; declared {
			table.Chosen = append(table.Chosen, name)
		}
	}
	if table.Chosen = append(table.Chosen, names["item_row"], names["item_key"]); f == export.XLSX {
		table = clipInputs(table)
	}
	return b, sources, table, nil
}

// ExportForm writes a form to a file. One there that someone has begun to fill in is kept beside it.
func (s *Service) ExportForm(ctx context.Context, form Form, path string) (*Exported, error) {
	format, err := export.FormatOf(path, "")
	if err != nil {
		return nil, err
	}
	b, sources, table, err := s.formTable(ctx, form, format)
	if err == nil {
		err = s.Protect(ctx, path, sources)
	}
	if err != nil {
		return nil, err
	}
	files, err := export.File(path, format, table, exportsOf(b).hasDigest)
	if err != nil {
		return nil, err
	}
	exported := &Exported{Path: path, Format: format, Rows: form.Rows}
	if files[0].Kept != "" {
		exported.Kept = []string{files[0].Kept}
	}
	return exported, s.Store.RecordExport(ctx, b, confine.Real(path), ledger.Export{Digest: files[0].Digest})
}

// ExportFormTo writes a form to a stream.
func (s *Service) ExportFormTo(ctx context.Context, form Form, format string, w io.Writer) error {
	_, _, table, err := s.formTable(ctx, form, export.Format(format))
	if err != nil {
		return err
	}
	return export.Write(w, export.Format(format), table)
}
