package ledger

import (
	"context"
	"maps"
	"slices"
	"strings"
)

// maxExports bounds the notes of one batch, which are saved with its every commit.
const maxExports = 32

// Export is what a batch knows of a file that it wrote.
type Export struct {
	Digest string
	// Pilot says that the file holds a pilot's results.
	Pilot bool
	// Narrowed says that it has only some columns. That is kept for the batch, and not for the file.
	Narrowed bool
}

const pilotMark = " pilot"

// Exported returns the batch's exports by their paths.
func (b *Batch) Exported() map[string]Export {
	exports := map[string]Export{}
	for path, note := range b.Exports {
		digest, pilot := strings.CutSuffix(note, pilotMark)
		exports[path] = Export{Digest: digest, Pilot: pilot}
	}
	return exports
}

// RecordExport notes that the batch wrote the file at path.
func (s *Store) RecordExport(ctx context.Context, of *Batch, path string, e Export) error {
	_, err := s.change(ctx, of, func(_ *session, _ *project, b *Batch) error {
		if b.ExportedNarrowly = b.ExportedNarrowly || e.Narrowed; b.Exports == nil {
			b.Exports = map[string]string{}
		}
		if delete(b.Exports, path); len(b.Exports) >= maxExports {
			// Names that hold a date or a number sort oldest first.
			delete(b.Exports, slices.Min(slices.Collect(maps.Keys(b.Exports))))
		}
		if b.Exports[path] = e.Digest; e.Pilot {
			b.Exports[path] += pilotMark
		}
		return nil
	})
	return err
}

// NoteUsed records that a run has taken the results of a completed batch.
func (s *Store) NoteUsed(ctx context.Context, of *Batch) error {
	_, err := s.change(ctx, of, func(t *session, _ *project, b *Batch) error {
		b.UsedAt = t.now
		return nil
	})
	return err
}
