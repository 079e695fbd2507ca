package artifact

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Between machines, a file is known by its name: its path within its item's folder, with slashes.

// LastFile is the name of the file that differs each time that an item ends. It
// is copied last, so that a folder which has it is whole.
const LastFile = recordFolder + "/" + metadataFile

// InOrder puts LastFile at the end of names.
func InOrder(names []string) []string {
	if at := slices.Index(names, LastFile); at >= 0 {
		return append(slices.Delete(names, at, at+1), LastFile)
	}
	return names
}

// Path is where the folder has the file of a name.
func (r *Run) Path(name string) string { return filepath.Join(r.path, filepath.FromSlash(name)) }

// Name undoes Path, also for a path of another operating system.
func (r *Run) Name(path string) string {
	slashed := strings.NewReplacer(`\`, "/").Replace
	if strings.HasPrefix(string(r.batch), "/") {
		slashed = filepath.ToSlash
	}
	return strings.TrimPrefix(slashed(path), slashed(r.path)+"/")
}

// stamp tells whether a file has changed.
type stamp struct {
	hash [sha256.Size]byte
	// info is nil unless any later write must change it.
	info fs.FileInfo
}

// isSettled says whether the file system's clock has ticked since a file was written.
func isSettled(info fs.FileInfo) bool {
	tick := 20 * time.Millisecond
	if info.ModTime().Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	return time.Since(info.ModTime()) > tick
}

// Changed returns, by name, the files that differ from when it or Put last saw
// them, and nil for those that are gone. Unless all is set, it takes only the patch of
// the record, and does not read a file whose size and time are as they were.
func (r *Run) Changed(all bool) (map[string][]byte, error) {
	changed := map[string][]byte{}
	for name := range r.seen {
		if _, err := os.Lstat(r.Path(name)); errors.Is(err, fs.ErrNotExist) {
			changed[name] = nil
			delete(r.seen, name)
		}
	}
	for _, path := range r.Files() {
		name := r.Name(path)
		if !all && strings.HasPrefix(name, recordFolder+"/") && path != r.record(patchFile) {
			continue
		}
		info, err := os.Lstat(path)
		if err != nil {
			return nil, explain(err)
		}
		if was := r.seen[name].info; !all && was != nil && was.Size() == info.Size() && was.ModTime().Equal(info.ModTime()) {
			continue
		}
		if !isSettled(info) {
			info = nil
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, explain(err)
		}
		if r.see(name, data, info) {
			changed[name] = data
		}
	}
	return changed, nil
}

func (r *Run) see(name string, data []byte, info fs.FileInfo) (changed bool) {
	was, now := r.seen[name].hash, sha256.Sum256(data)
	if r.seen == nil {
		r.seen = map[string]stamp{}
	}
	r.seen[name] = stamp{now, info}
	return was != now
}

// Put writes a file that another machine made.
func (r *Run) Put(name string, data []byte) error {
	if !filepath.IsLocal(filepath.FromSlash(name)) {
		return explain(fmt.Errorf("%q is not a name that a file can have here", name))
	}
	r.see(name, data, nil)
	return errors.Join(r.batch.Create(), writeFile(r.Path(name), data))
}

// Has says whether the folder has a file with just this content.
func (r *Run) Has(name string, data []byte) bool {
	there, err := os.ReadFile(r.Path(name))
	return err == nil && bytes.Equal(there, data)
}

// Open opens a file, though not through a link that leads out of the folder.
func (r *Run) Open(name string) (*os.File, error) {
	return os.OpenInRoot(r.path, filepath.FromSlash(name))
}

// Remove deletes the folder.
func (r *Run) Remove() error { return explain(os.RemoveAll(r.path)) }

// HasFetched says whether any of the folder's files is known to have a stored copy.
func (r *Run) HasFetched() bool { return r.seen != nil }
