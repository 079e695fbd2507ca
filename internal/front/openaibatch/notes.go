package openaibatch

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
)

// putNote keeps a small value in the store, as a file of JSON.
func (s *Orders) putNote(ctx context.Context, owner ledger.Owner, name string, note any) error {
	encoded, err := json.Marshal(note)
	if err == nil {
		_, err = s.Store.PutFile(ctx, owner, name, bytes.NewReader(encoded))
	}
	return err
}

// readNote reports whether there is such a note.
func (s *Orders) readNote(ctx context.Context, owner ledger.Owner, name string, note any) (bool, error) {
	var encoded bytes.Buffer
	err := s.Store.CopyFile(ctx, owner, name, &encoded)
	if problem.CodeOf(err) == problem.NotFound {
		return false, nil
	}
	if err == nil {
		err = json.Unmarshal(encoded.Bytes(), note)
	}
	return err == nil, problem.Default(problem.Store, err)
}

// namesUnder lists in order the store's own files whose names have a prefix, without it.
func (s *Orders) namesUnder(ctx context.Context, prefix string) ([]string, error) {
	names, err := s.Store.FileNames(ctx, ledger.StoreOwner, prefix)
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, prefix)
	}
	return names, err
}
