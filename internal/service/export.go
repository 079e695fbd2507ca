package service

import (
	"archive/zip"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/tranche/tranche/internal/confine"
	"github.com/tranche/tranche/internal/export"
	"github.com/tranche/tranche/internal/job"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
)

// Exported says what an export wrote.
type Exported struct {
	Path   string        `json:"path"`
	Format export.Format `json:"format"`
	Rows   int64         `json:"rows"`
}

// filesOf lists the files that one export writes.
func filesOf(path string, format export.Format) []string {
	if format == export.ParquetReady {
		return []string{path, path + ".schema.json"}
	}
	return []string{path}
}

// deliveredFiles lists all that Deliver may write for a path.
func deliveredFiles(path string, format export.Format) []string {
	return slices.Concat(filesOf(path, format), filesOf(export.PartialPath(path), format))
}

// table also returns where the batch's rows were read from, by itself and by the import that came first.
func (s *Service) table(ctx context.Context, id string) (*ledger.Batch, []string, export.Table, error) {
	b, p, err := s.load(ctx, id)
	if err != nil {
		return nil, nil, export.Table{}, err
	}
	d, err := s.Store.DatasetOf(ctx, b)
	if err != nil {
		return nil, nil, export.Table{}, err
	}
	return b, []string{p.Plan.Source, d.Source}, export.Table{Columns: d.Columns, Rows: b.Counts.Total, OutputSchema: p.OutputSchema(), Items: s.Store.Views(ctx, b, ledger.Filter{})}, nil
}

// ExportTo writes a batch's items to w, as JSONL unless a format is named.
func (s *Service) ExportTo(ctx context.Context, id, format string, w io.Writer) error {
	chosen, err := export.FormatOf("-", format)
	if err != nil {
		return err
	}
	_, _, table, err := s.table(ctx, id)
	if err != nil {
		return err
	}
	return export.Write(w, chosen, table)
}

// ExportArchive writes a parquet-ready export, which is two files, to w as a zip archive.
func (s *Service) ExportArchive(ctx context.Context, id string, w io.Writer) error {
	b, _, table, err := s.table(ctx, id)
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "tranche-export-")
	if err != nil {
		return problem.Default(problem.Output, err)
	}
	defer os.RemoveAll(folder)
	if err := export.File(filepath.Join(folder, b.ID+".jsonl"), export.ParquetReady, table); err != nil {
		return err
	}
	archive := zip.NewWriter(w)
	if err := archive.AddFS(os.DirFS(folder)); err != nil {
		return problem.Default(problem.Output, err)
	}
	return problem.Default(problem.Output, archive.Close())
}

// Export replaces the file at path with a batch's items.
func (s *Service) Export(ctx context.Context, id, path, format string) (*Exported, error) {
	return s.exportFile(ctx, id, path, format, false)
}

// Deliver is Export for the end of a run: an unfinished batch leaves a file
// that it did not write alone, and writes a partial one beside it.
func (s *Service) Deliver(ctx context.Context, id, path, format string) (*Exported, error) {
	return s.exportFile(ctx, id, path, format, true)
}

func (s *Service) exportFile(ctx context.Context, id, path, format string, careful bool) (*Exported, error) {
	chosen, err := export.FormatOf(path, format)
	if err != nil {
		return nil, err
	}
	b, sources, table, err := s.table(ctx, id)
	if err != nil {
		return nil, err
	}
	partial, finished := export.PartialPath(path), b.State == job.Completed
	if careful && !finished && stamp(path) != "" && !wrote(b, path) {
		path = partial
	}
	for _, written := range filesOf(path, chosen) {
		if err = s.protect(ctx, written, sources); err == nil && liesIn(sources, written) && !claims(b, written) {
			err = s.Store.NoteExport(ctx, b, confine.Real(written), "")
		}
		if err != nil {
			return nil, err
		}
	}
	if err := export.File(path, chosen, table); err != nil {
		return nil, err
	}
	if careful && finished && wrote(b, partial) {
		for _, outdated := range filesOf(partial, chosen) {
			_ = os.Remove(outdated) // One that stays does no harm.
		}
	}
	if now := stamp(path); now != "" && (!finished || b.Counts.Failed > 0) {
		err = s.Store.NoteExport(ctx, b, confine.Real(path), now)
	}
	return &Exported{Path: path, Format: chosen, Rows: b.Counts.Total}, err
}
