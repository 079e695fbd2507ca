package exports

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/tranche/tranche/internal/address"
	"github.com/tranche/tranche/internal/data/export"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/tools/confine"
)

// CheckExport finds out, before any call, whether a job's results could be
// written to path without overwriting any of the inputs.
func (s *Service) CheckExport(ctx context.Context, d *ledger.Dataset, p *pipeline.Pipeline, path string, o Options, inputs ...string) error {
	if isAddressed(path, o) {
		return s.checkAddress(ctx, d, p, path, o)
	}
	if err := s.CheckOutput(ctx, path, o.Format, d.Rows, inputs...); err != nil {
		return err
	}
	chosen, err := export.FormatOf(path, o.Format)
	if err != nil {
		return err
	}
	return s.checkInput(ctx, d, p, chosen, o)
}

func (s *Service) checkInput(ctx context.Context, d *ledger.Dataset, p *pipeline.Pipeline, chosen export.Format, o Options) error {
	table, err := o.shape(export.Table{Columns: d.Columns, OutputSchema: p.OutputSchema()}, chosen, d, p)
	if err != nil {
		return err
	}
	return export.CheckInput(chosen, table, s.Store.Rows(ctx, d, 0), d.InvalidRows > 0)
}

// CheckOutput is the part of CheckExport that is about the path.
func (s *Service) CheckOutput(ctx context.Context, path, format string, rows int64, inputs ...string) error {
	chosen, err := export.FormatOf(path, format)
	if err != nil || path == "-" {
		return err
	}
	for _, written := range DeliveredFiles(path, chosen) {
		if err := s.Protect(ctx, written, inputs); err != nil {
			return err
		}
	}
	return export.Check(path, chosen, rows)
}

func (s *Service) protectStore(path string) error {
	if folder := s.Store.Folder(); folder != "" && filepath.Dir(confine.Real(path)) == confine.Real(folder) && ledger.IsOwnFile(filepath.Base(path)) {
		return problem.New(problem.Usage, "%s is part of the store; name another file", path)
	}
	return nil
}

// Protect refuses to write over the store, the configuration or one of the inputs.
func (s *Service) Protect(ctx context.Context, path string, inputs []string) error {
	if err := s.protectStore(path); err != nil {
		return err
	}
	output, err := os.Stat(path)
	if err != nil || !output.Mode().IsRegular() {
		return nil
	}
	for _, input := range append(inputs, s.Config.Files...) {
		if info, err := os.Stat(address.File(input)); err == nil && os.SameFile(info, output) {
			return problem.New(problem.Usage, "%s is an input, and is never overwritten; name another file", path)
		}
	}
	if !isInside(inputs, path) {
		return nil
	}
	// A dataset's folder may hold results, but any other file in it is a row.
	if known, err := s.knownExports(ctx); err != nil || known.hasPath(path) || known.hasDigest(export.Digest(path)) {
		return err
	}
	return problem.New(problem.Usage, "%s is in the dataset's folder, whose files are never overwritten; name another file", path)
}

func isInside(folders []string, path string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		info, err := os.Stat(folder)
		return err == nil && info.IsDir() && confine.Contains(confine.Real(folder), confine.Real(path))
	})
}

// knownExports are the files that batches have written, whatever has become of them since.
type knownExports []knownExport

type knownExport struct {
	path string
	ledger.Export
}

func (s *Service) knownExports(ctx context.Context) (knownExports, error) {
	batches, err := s.Store.Batches(ctx)
	return exportsOf(batches...), err
}

func exportsOf(batches ...*ledger.Batch) (known knownExports) {
	for _, b := range batches {
		for path, e := range b.Exported() {
			known = append(known, knownExport{path, e})
		}
	}
	return known
}

// hasDigest knows an untouched export by its content, so also after it has been moved.
func (k knownExports) hasDigest(digest string) bool {
	return digest != "" && slices.ContainsFunc(k, func(e knownExport) bool { return e.Digest == digest })
}

func (k knownExports) hasPath(path string) bool {
	path = confine.Real(path)
	return slices.ContainsFunc(k, func(e knownExport) bool { return e.path == path })
}

// isReplaceable reports whether an unfinished batch may take the place of the file at
// path: its own results or, for a pilot, those of another pilot.
func (k knownExports) isReplaceable(path string, b *ledger.Batch) bool {
	if !export.HoldsData(path) {
		return true
	}
	digest := export.Digest(path)
	if own := exportsOf(b).hasDigest(digest); own || !isPiloting(b) {
		return own
	}
	pilots := slices.DeleteFunc(slices.Clone(k), func(e knownExport) bool { return !e.Pilot })
	// One that has been edited is known only by its path, and will be kept.
	return pilots.hasDigest(digest) || pilots.hasPath(path) && !k.hasDigest(digest)
}

func isPiloting(b *ledger.Batch) bool { return b.Pilot != nil && b.State != job.Completed }
