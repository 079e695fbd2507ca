package service

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/tranche/tranche/internal/confine"
	"github.com/tranche/tranche/internal/export"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
)

// CheckOutput finds out, before any call, whether results could be written to
// path without overwriting any of the inputs.
func (s *Service) CheckOutput(ctx context.Context, path, format string, rows int64, inputs ...string) error {
	chosen, err := export.FormatOf(path, format)
	if err != nil || path == "-" {
		return err
	}
	for _, written := range deliveredFiles(path, chosen) {
		if err := s.protect(ctx, written, inputs); err != nil {
			return err
		}
	}
	return export.Check(path, chosen, rows)
}

// protect refuses to write over the store, the configuration or one of the inputs.
func (s *Service) protect(ctx context.Context, path string, inputs []string) error {
	if folder := s.Store.Folder(); folder != "" && filepath.Dir(confine.Real(path)) == confine.Real(folder) && ledger.IsOwnFile(filepath.Base(path)) {
		return problem.New(problem.Usage, "%s is part of the store; name another file", path)
	}
	output, err := os.Stat(path)
	if err != nil || !output.Mode().IsRegular() {
		return nil
	}
	for _, input := range append(inputs, s.Config.Files...) {
		if info, err := os.Stat(input); err == nil && os.SameFile(info, output) {
			return problem.New(problem.Usage, "%s is an input, and is never overwritten; name another file", path)
		}
	}
	if !liesIn(inputs, path) {
		return nil
	}
	// A dataset's folder may hold results, but any other file in it is a row.
	batches, err := s.Store.Batches(ctx)
	if err != nil || slices.ContainsFunc(batches, func(b *ledger.Batch) bool { return claims(b, path) }) {
		return err
	}
	return problem.New(problem.Usage, "%s is in the dataset's folder, whose files are never overwritten; name another file", path)
}

func liesIn(folders []string, path string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		info, err := os.Stat(folder)
		return err == nil && info.IsDir() && confine.Contains(confine.Real(folder), confine.Real(path))
	})
}

// claims says whether a batch has been exported to path, whatever has become of the file since.
func claims(b *ledger.Batch, path string) bool {
	_, noted := b.Exports[confine.Real(path)]
	return noted
}

// stamp tells one version of a file from another. It is "" if there is no such file.
func stamp(path string) string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	return fmt.Sprint(info.Size(), " ", info.ModTime().UnixNano())
}

func wrote(b *ledger.Batch, path string) bool {
	now := stamp(path)
	return now != "" && b.Exports[confine.Real(path)] == now
}
