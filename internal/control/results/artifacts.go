package results

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/tools/artifact"
)

// Artifact writes one of an item's files to w, from the store or else from disk.
// name is an element of the item's Artifacts, or its path within the item's folder.
func (s *Service) Artifact(ctx context.Context, batchID string, row int64, name string, w io.Writer) error {
	b, err := s.Store.Batch(ctx, batchID)
	if err != nil {
		return err
	}
	item, err := s.Store.Item(ctx, b, row)
	if err != nil {
		return err
	}
	folder := artifact.Folder(b.RunFolder).Run(row)
	name = folder.Name(name)
	if !slices.ContainsFunc(item.Position.Artifacts, func(path string) bool { return folder.Name(path) == name }) {
		return problem.New(problem.NotFound, "row %d of batch %s has no artifact %q", row, b.ID, name)
	}
	stored, err := s.Store.FileNames(ctx, b.Owner(row), name)
	if err != nil {
		return err
	}
	if slices.Contains(stored, name) {
		return s.Store.CopyFile(ctx, b.Owner(row), name, w)
	}
	file, err := folder.Open(name)
	if errors.Is(err, os.ErrNotExist) {
		return problem.New(problem.NotFound, "the artifact %s is no longer there", folder.Path(name))
	}
	if err == nil {
		defer file.Close()
		_, err = io.Copy(w, file)
	}
	return problem.Default(problem.Output, err)
}
