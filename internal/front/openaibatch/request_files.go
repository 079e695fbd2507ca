package openaibatch

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

// A file of requests is two stored files: its content, and then the note that makes it exist.
const (
	contentPrefix = "requests/content/"
	notePrefix    = "requests/note/"
	// abandonedAfter is longer than any upload takes.
	abandonedAfter = 24 * time.Hour
)

// RequestFile is a file that was uploaded for OpenAI's Batch API, or one of a batch's results.
type RequestFile struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Bytes     int64     `json:"bytes"`
	CreatedAt time.Time `json:"created_at"`
	// ExpiresAt is zero for a file that is kept until it is deleted.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// Expired says whether the file's time is up.
func (f *RequestFile) Expired() bool { return !f.ExpiresAt.IsZero() && time.Now().After(f.ExpiresAt) }

func requestFileID(at time.Time) string { return "file-" + ledger.NewOrderedID(at) }

// NoRequestFile is the error for a file that does not exist, or no longer does.
func NoRequestFile(id string) error {
	return problem.New(problem.NotFound, "there is no file %q", text.Clip(id, 100))
}

// PutRequestFile streams content into the store. Then describe, which may read on
// in the same upload, names the file or refuses it.
func (s *Orders) PutRequestFile(ctx context.Context, content io.Reader, describe func(*RequestFile) error) (*RequestFile, error) {
	now := time.Now().UTC()
	file := &RequestFile{ID: requestFileID(now), CreatedAt: now}
	var err error
	if file.Bytes, err = s.Store.PutFile(ctx, ledger.StoreOwner, contentPrefix+file.ID, content); err != nil {
		return nil, err
	}
	if err = describe(file); err == nil {
		err = s.putNote(ctx, ledger.StoreOwner, notePrefix+file.ID, file)
	}
	if err != nil {
		return nil, errors.Join(err, s.DeleteRequestFile(context.WithoutCancel(ctx), file.ID))
	}
	return file, nil
}

// RequestFile finds an uploaded file.
func (s *Orders) RequestFile(ctx context.Context, id string) (*RequestFile, error) {
	file := &RequestFile{}
	found, err := s.readNote(ctx, ledger.StoreOwner, notePrefix+id, file)
	if err == nil && (!found || file.Expired()) {
		err = NoRequestFile(id)
	}
	return file, err
}

// RequestFileIDs lists the uploaded files, oldest first. Some may have expired.
func (s *Orders) RequestFileIDs(ctx context.Context) ([]string, error) {
	return s.namesUnder(ctx, notePrefix)
}

// CopyRequestFile writes an uploaded file to w.
func (s *Orders) CopyRequestFile(ctx context.Context, id string, w io.Writer) error {
	return s.Store.CopyFile(ctx, ledger.StoreOwner, contentPrefix+id, w)
}

// DeleteRequestFile removes an uploaded file. Batches that were made from it keep their rows.
func (s *Orders) DeleteRequestFile(ctx context.Context, id string) error {
	if err := s.Store.DeleteFile(ctx, ledger.StoreOwner, notePrefix+id); err != nil {
		return err
	}
	return s.Store.DeleteFile(ctx, ledger.StoreOwner, contentPrefix+id)
}

// SweepRequestFiles frees the space of uploads that have expired by now, or that a crash cut short.
func (s *Orders) SweepRequestFiles(ctx context.Context, now time.Time) error {
	ids, err := s.namesUnder(ctx, contentPrefix)
	if err != nil {
		return err
	}
	longAgo := now.Add(-abandonedAfter)
	for _, id := range ids {
		file := &RequestFile{}
		found, err := s.readNote(ctx, ledger.StoreOwner, notePrefix+id, file)
		if err == nil && (!found && id < requestFileID(longAgo) || !file.ExpiresAt.IsZero() && now.After(file.ExpiresAt)) {
			err = s.DeleteRequestFile(ctx, id)
		}
		if err != nil {
			return err
		}
	}
	return s.Store.DropUnfinishedFiles(ctx, ledger.StoreOwner, longAgo)
}
