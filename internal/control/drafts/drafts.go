// Package drafts keeps what people have typed in the pages: jobs that are no batch yet, and forms that were refused.
package drafts

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
)

// Ledger is the part of the store that this package uses.
type Ledger interface {
	CopyFile(ctx context.Context, owner ledger.Owner, name string, w io.Writer) error
	DeleteFile(ctx context.Context, owner ledger.Owner, name string) error
	FileNames(ctx context.Context, owner ledger.Owner, prefix string) (names []string, err error)
	PutFile(ctx context.Context, owner ledger.Owner, name string, content io.Reader) (int64, error)
}

// Shelf keeps values of one kind, as JSON.
type Shelf[T any] struct {
	Store Ledger
	// Kind is what one is called.
	Kind string
}

var validID = regexp.MustCompile(`^[0-9a-f]{30}$`)

// NewID returns an id that sorts after earlier ones.
func NewID() string { return ledger.NewOrderedID(time.Now()) }

// IsID says whether NewID could have made an id.
func IsID(id string) bool { return validID.MatchString(id) }

func (s Shelf[T]) folder() string { return "pages/" + s.Kind + "/" }

func (s Shelf[T]) missing() error {
	return problem.New(problem.NotFound, "there is no such %s; it may have been deleted", s.Kind)
}

// Put stores a value in place of any with its id.
func (s Shelf[T]) Put(ctx context.Context, id string, value *T) error {
	if !IsID(id) {
		return s.missing()
	}
	data, err := json.Marshal(value)
	if err == nil {
		_, err = s.Store.PutFile(ctx, ledger.StoreOwner, s.folder()+id, bytes.NewReader(data))
	}
	return err
}

// Get finds a value.
func (s Shelf[T]) Get(ctx context.Context, id string) (*T, error) {
	var data bytes.Buffer
	if err := s.Store.CopyFile(ctx, ledger.StoreOwner, s.folder()+id, &data); problem.CodeOf(err) == problem.NotFound {
		return nil, s.missing()
	} else if err != nil {
		return nil, err
	}
	value := new(T)
	return value, json.Unmarshal(data.Bytes(), value)
}

// IDs lists the values, newest first.
func (s Shelf[T]) IDs(ctx context.Context) ([]string, error) {
	ids, err := s.Store.FileNames(ctx, ledger.StoreOwner, s.folder())
	for i, name := range ids {
		ids[i] = strings.TrimPrefix(name, s.folder())
	}
	slices.Reverse(ids)
	return ids, err
}

// Delete removes a value, if it is there.
func (s Shelf[T]) Delete(ctx context.Context, id string) error {
	return s.Store.DeleteFile(ctx, ledger.StoreOwner, s.folder()+id)
}

// Expire removes the values whose ids were made before a time.
func (s Shelf[T]) Expire(ctx context.Context, before time.Time) error {
	ids, err := s.IDs(ctx)
	for _, id := range ids {
		if err == nil && id < ledger.OrderOf(before) {
			err = s.Delete(ctx, id)
		}
	}
	return err
}
