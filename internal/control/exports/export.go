// Package exports takes a batch's results out of the store, to files or a git branch, and overwrites no input.
package exports

import (
	"archive/zip"
	"context"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/tranche/tranche/internal/control/batches"
	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/data/export"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/tools/confine"
)

// Ledger is the part of the store that this package uses.
type Ledger interface {
	Batches(ctx context.Context) ([]*ledger.Batch, error)
	DatasetOf(ctx context.Context, b *ledger.Batch) (*ledger.Dataset, error)
	Folder() string
	Items(ctx context.Context, b *ledger.Batch, f ledger.Filter) iter.Seq2[*ledger.Item, error]
	RecordExport(ctx context.Context, of *ledger.Batch, path string, e ledger.Export) error
	Rows(ctx context.Context, d *ledger.Dataset, after int64) iter.Seq2[job.Row, error]
	StandingCorrections(ctx context.Context, b *ledger.Batch, row int64) ([]*ledger.Correction, error)
	Views(ctx context.Context, b *ledger.Batch, f ledger.Filter) iter.Seq2[*job.Item, error]
}

// Service writes exports.
type Service struct {
	Store   Ledger
	Config  *config.Config
	Batches *batches.Service
	Results *results.Service
}

// Exported says what an export wrote.
type Exported struct {
	Path   string        `json:"path"`
	Format export.Format `json:"format"`
	Rows   int64         `json:"rows"`
	// Kept are the new names of the files that were in the way, and were not untouched exports.
	Kept []string `json:"kept,omitempty"`
	// Table is set if Path is a database.
	Table string `json:"table,omitempty"`
	// Beside is where the results were asked for, if that holds others and was left alone.
	Beside   string   `json:"-"`
	Warnings []string `json:"warnings,omitempty"`
}

// filesOf lists the files that one export writes.
func filesOf(path string, format export.Format) []string {
	if format == export.ParquetReady {
		return []string{path, path + ".schema.json"}
	}
	return []string{path}
}

// DeliveredFiles lists all that Deliver may write for a path.
func DeliveredFiles(path string, format export.Format) []string {
	return slices.Concat(filesOf(path, format), filesOf(export.PartialPath(path), format))
}

// table also returns where the batch's rows were read from, by itself and by the import that came first.
func (s *Service) table(ctx context.Context, id string, f export.Format, o Options) (*ledger.Batch, []string, export.Table, error) {
	b, p, err := s.Batches.Load(ctx, id)
	if err != nil {
		return nil, nil, export.Table{}, err
	}
	d, err := s.Store.DatasetOf(ctx, b)
	if err != nil {
		return nil, nil, export.Table{}, err
	}
	table := export.Table{Columns: d.Columns, Rows: b.Counts.Total, OutputSchema: p.OutputSchema(), Items: s.Store.Views(ctx, b, ledger.Filter{})}
	split := &splitBatch{store: s.Store, batch: b, pipeline: p, sorted: o.Rows.Order == results.ByConfidence}
	if o.Rows != (results.Query{}) {
		if table.Rows, err = s.Results.Count(ctx, id, o.Rows); err == nil {
			table.Items, split.chooses, err = s.Results.Choose(ctx, id, o.Rows)
		}
		if err != nil {
			return nil, nil, table, err
		}
	}
	if p.HasQuotes() && slices.Contains(d.ColumnNames(), job.PieceEndColumn) {
		o.pieces = split.reader(ctx, d)
	}
	table, err = o.shape(table, f, d, p)
	return b, []string{p.Plan.Source, d.Source}, table, err
}

// ExportTo writes a batch's items to w, as JSONL unless a format is named.
func (s *Service) ExportTo(ctx context.Context, id string, o Options, w io.Writer) error {
	if o.Table != "" {
		return errUnwritable("-", o)
	}
	chosen, err := export.FormatOf("-", o.Format)
	if err != nil {
		return err
	}
	_, _, table, err := s.table(ctx, id, chosen, o)
	if err != nil {
		return err
	}
	return export.Write(w, chosen, table)
}

// ExportArchive writes a parquet-ready export, which is two files, to w as a zip archive.
func (s *Service) ExportArchive(ctx context.Context, id string, o Options, w io.Writer) error {
	b, _, table, err := s.table(ctx, id, export.ParquetReady, o)
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "tranche-export-")
	if err != nil {
		return problem.Default(problem.Output, err)
	}
	defer os.RemoveAll(folder)
	if _, err := export.File(filepath.Join(folder, b.ID+".jsonl"), export.ParquetReady, table, nil); err != nil {
		return err
	}
	archive := zip.NewWriter(w)
	if err := archive.AddFS(os.DirFS(folder)); err != nil {
		return problem.Default(problem.Output, err)
	}
	return problem.Default(problem.Output, archive.Close())
}

// Export writes a batch's items to path. A file there that is not an untouched export is kept beside it.
func (s *Service) Export(ctx context.Context, id, path string, o Options) (*Exported, error) {
	return s.exportFile(ctx, id, path, o, false)
}

// Deliver is Export for the end of a run: an unfinished batch leaves other
// results alone, and writes a partial file beside them.
func (s *Service) Deliver(ctx context.Context, id, path string, o Options) (*Exported, error) {
	return s.exportFile(ctx, id, path, o, true)
}

func (s *Service) exportFile(ctx context.Context, id, path string, o Options, keepComplete bool) (*Exported, error) {
	if isAddressed(path, o) {
		return s.exportToAddress(ctx, id, path, o, keepComplete)
	}
	chosen, err := export.FormatOf(path, o.Format)
	if err != nil {
		return nil, err
	}
	b, sources, table, err := s.table(ctx, id, chosen, o)
	if err != nil {
		return nil, err
	}
	known, err := s.knownExports(ctx)
	if err != nil {
		return nil, err
	}
	partial, finished := export.PartialPath(path), b.State == job.Completed
	beside := ""
	if keepComplete && !finished && !known.isReplaceable(path, b) {
		path, beside = partial, path
	}
	for _, written := range filesOf(path, chosen) {
		if err := s.Protect(ctx, written, sources); err != nil {
			return nil, err
		}
	}
	if beside != "" {
		export.MakeLike(path, beside)
	}
	exported := &Exported{Path: path, Format: chosen, Beside: beside}
	table.Items = counting(table.Items, &exported.Rows)
	files, err := export.File(path, chosen, table, known.hasDigest)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		// A store that cannot be written can still be exported. The file is then kept rather than replaced.
		_ = s.Store.RecordExport(ctx, b, confine.Real(file.Path), ledger.Export{Digest: file.Digest, Pilot: isPiloting(b), Narrowed: o.Columns != nil})
		if file.Kept != "" {
			exported.Kept = append(exported.Kept, file.Kept)
		}
	}
	for _, outdated := range filesOf(partial, chosen) {
		if keepComplete && finished && exportsOf(b).hasDigest(export.Digest(outdated)) {
			_ = os.Remove(outdated) // One that stays does no harm.
		}
	}
	return exported, nil
}
