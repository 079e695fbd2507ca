package workspace

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
)

// An edited file is known by its content, wherever it has been moved to.

// contentList is the file that has a line for each path which the batch has edited to this digest.
func (e *Edits) contentList(digest string) string {
	return filepath.Join(e.editsDir(), "content-"+digest)
}

func (e *Edits) noteContent(path, digest string) error {
	if digest == "" {
		return nil
	}
	list, err := os.OpenFile(e.contentList(digest), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return storeFault(err)
	}
	return storeFault(json.NewEncoder(list).Encode(path), list.Close())
}

// TakeContent notes a file as edited if another batch has edited one to its digest.
func (e *Edits) TakeContent(from *Edits, path, digest string) error {
	if !isRegular(from.contentList(digest)) {
		return nil
	}
	return e.noteContent(path, digest)
}

// Moved returns the record of a file that the batch edited to this digest, and that is no longer in its place.
// Of several, it is the one whose path ends most like the present one.
func (e *Edits) Moved(path, digest string) (edit Edit, found bool) {
	gone := e.goneWith(digest)
	if len(gone) == 0 {
		return edit, false
	}
	return e.Get(slices.MaxFunc(gone, func(a, b string) int { return cmp.Compare(sharedEnd(a, path), sharedEnd(b, path)) }))
}

func (e *Edits) goneWith(digest string) (gone []string) {
	if known, found := e.gone.Load(digest); found {
		return known.([]string)
	}
	list, err := os.ReadFile(e.contentList(digest))
	if err != nil {
		return nil
	}
	for line := range bytes.Lines(list) {
		var path string
		if json.Unmarshal(line, &path) != nil {
			continue // A crash has cut it short.
		}
		if edit, _ := e.Get(path); edit.Left(digest) && e.Digest(path) != digest {
			gone = append(gone, path)
		}
	}
	e.gone.Store(digest, gone)
	return gone
}

func sharedEnd(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
