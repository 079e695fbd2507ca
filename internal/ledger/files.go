package ledger

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/problem"
)

// chunkBytes keeps a large file from holding the write lock, or much memory.
const chunkBytes = 1 << 20

var upsertFiles = upsert("files", 2, "item", "name", "data")

// Owner is whose a stored file is. It goes when its batch is deleted.
type Owner int64

// StoreOwner owns the files that belong to no batch.
const StoreOwner Owner = 0

// Owner is the item of a row, or with row 0 the batch itself.
func (b *Batch) Owner(row int64) Owner { return Owner(pack(b.Number, row)) }

// A file is a head, which is written last and names the version of its chunks.
// Names are in hexadecimal, so that any text can be one and all databases sort them alike.
func headName(name string) string { return "h" + hex.EncodeToString([]byte(name)) }

func chunkName(version string, n int) string { return fmt.Sprintf("c%s%08d", version, n) }

// NewOrderedID returns 30 hexadecimal digits that are unique, and sort by the time given.
func NewOrderedID(at time.Time) string { return OrderOf(at) + NewUID() }

// OrderOf is how the ordered ids of a time begin.
func OrderOf(at time.Time) string { return fmt.Sprintf("%014x", at.UnixMicro()) }

type fileHead struct {
	Version string `json:"version"`
	Size    int64  `json:"size"`
}

func (s *session) fileHead(owner Owner, name string) (head fileHead, found bool) {
	var data []byte
	found = s.row("SELECT data FROM files WHERE item = $1 AND name = $2", int64(owner), headName(name))(&data)
	s.decode(data, &head)
	return head, found
}

func (s *session) dropChunks(owner Owner, version string) {
	s.exec("DELETE FROM files WHERE item = $1 AND name BETWEEN $2 AND $3", int64(owner), chunkName(version, 0), chunkName(version, 99999999))
}

// PutFile stores a file in place of any with the same name, whole or not at all, and returns its size.
func (s *Store) PutFile(ctx context.Context, owner Owner, name string, content io.Reader) (int64, error) {
	head := fileHead{Version: NewOrderedID(time.Now())}
	for n := 0; ; n++ {
		chunk, err := io.ReadAll(io.LimitReader(content, chunkBytes))
		last := len(chunk) < chunkBytes
		head.Size += int64(len(chunk))
		if err == nil {
			err = s.write(ctx, func(t *session) error {
				t.insert(upsertFiles, int64(owner), chunkName(head.Version, n), chunk)
				if !last {
					return nil
				}
				if old, found := t.fileHead(owner, name); found && old.Version != head.Version {
					t.dropChunks(owner, old.Version)
				}
				t.insert(upsertFiles, int64(owner), headName(name), t.encode(head))
				return nil
			})
		}
		if err != nil && n > 0 {
			err = errors.Join(err, s.write(context.WithoutCancel(ctx), func(t *session) error {
				t.dropChunks(owner, head.Version)
				return nil
			}))
		}
		if err != nil || last {
			return head.Size, err
		}
	}
}

// CopyFile writes a stored file to w.
func (s *Store) CopyFile(ctx context.Context, owner Owner, name string, w io.Writer) error {
	return s.read(ctx, func(r *session) error {
		head, found := r.fileHead(owner, name)
		for n := 0; found && int64(n)*chunkBytes < head.Size; n++ {
			var chunk []byte
			found = r.row("SELECT data FROM files WHERE item = $1 AND name = $2", int64(owner), chunkName(head.Version, n))(&chunk)
			if _, err := w.Write(chunk); err != nil {
				return problem.Default(problem.Output, err)
			}
		}
		if !found {
			return problem.New(problem.NotFound, "the store has no file %q", name)
		}
		return nil
	})
}

// FileNames lists, in order, an owner's files whose names start with prefix.
func (s *Store) FileNames(ctx context.Context, owner Owner, prefix string) (names []string, err error) {
	err = s.read(ctx, func(r *session) error {
		for scan := range r.rows("SELECT name FROM files WHERE item = $1 AND name BETWEEN $2 AND $3 ORDER BY name", int64(owner), headName(prefix), headName(prefix)+"g") {
			var head string
			scan(&head)
			name, err := hex.DecodeString(strings.TrimPrefix(head, "h"))
			if err != nil {
				return errDamaged
			}
			names = append(names, string(name))
		}
		return nil
	})
	return names, err
}

// DeleteFile removes a stored file, if it is there.
func (s *Store) DeleteFile(ctx context.Context, owner Owner, name string) error {
	return s.write(ctx, func(t *session) error {
		if head, found := t.fileHead(owner, name); found {
			t.dropChunks(owner, head.Version)
			t.exec("DELETE FROM files WHERE item = $1 AND name = $2", int64(owner), headName(name))
		}
		return nil
	})
}

// DropUnfinishedFiles frees the chunks of files that were begun before a time and
// never finished, because their process was killed.
func (s *Store) DropUnfinishedFiles(ctx context.Context, owner Owner, before time.Time) error {
	unfinished := map[string]bool{}
	err := s.read(ctx, func(r *session) error {
		first := chunkName("", 0)[1:]
		for scan := range r.rows("SELECT name FROM files WHERE item = $1 AND name BETWEEN 'c' AND $2 AND name LIKE $3", int64(owner), "c"+OrderOf(before), "c%"+first) {
			var name string
			scan(&name)
			unfinished[strings.TrimSuffix(name[1:], first)] = true
		}
		// Heads are read second, so that a file which has been finished meanwhile is kept.
		for scan := range r.rows("SELECT data FROM files WHERE item = $1 AND name BETWEEN 'h' AND 'hg'", int64(owner)) {
			var data []byte
			var head fileHead
			scan(&data)
			r.decode(data, &head)
			delete(unfinished, head.Version)
		}
		return nil
	})
	if err != nil || len(unfinished) == 0 {
		return err
	}
	return s.write(ctx, func(t *session) error {
		for version := range unfinished {
			t.dropChunks(owner, version)
		}
		return nil
	})
}
