package ledger

import (
	"context"
	"slices"
)

// KeepFiles stores small files by name, all or none. Those with nil content are removed.
func (s *Store) KeepFiles(ctx context.Context, owner Owner, files map[string][]byte) error {
	return s.write(ctx, func(t *session) error {
		t.keepFiles(owner, files)
		return nil
	})
}

// KeepFiles is the store's, for the journal's item, unless that is no longer this host's.
func (j *Journal) KeepFiles(ctx context.Context, files map[string][]byte) error {
	held := false
	err := j.store.write(ctx, func(t *session) error {
		if held = t.holds(j.lease); held {
			t.keepFiles(j.batch.Owner(j.Item.Number), files)
		}
		return nil
	})
	if err == nil && !held {
		return ErrFenced
	}
	return err
}

func (s *session) keepFiles(owner Owner, files map[string][]byte) {
	var rows []any
	for name, data := range files {
		if old, found := s.fileHead(owner, name); found {
			s.dropChunks(owner, old.Version)
			s.exec("DELETE FROM files WHERE item = $1 AND name = $2", int64(owner), headName(name))
		}
		if data == nil {
			continue
		}
		head := fileHead{Version: NewOrderedID(s.now), Size: int64(len(data))}
		rows = append(rows, int64(owner), headName(name), s.encode(head))
		for n, chunk := range slices.Collect(slices.Chunk(data, chunkBytes)) {
			rows = append(rows, int64(owner), chunkName(head.Version, n), chunk)
		}
	}
	s.insert(upsertFiles, rows...)
}

// NoteAttached records that the store holds all the files that a batch's rows attach.
func (s *Store) NoteAttached(ctx context.Context, of *Batch) (*Batch, error) {
	return s.change(ctx, of, func(_ *session, _ *project, b *Batch) error {
		b.Attached = true
		return nil
	})
}

// IsAtHome says whether this is the machine on which the batch was created.
func (b *Batch) IsAtHome() bool { return b.Home == Machine() }
