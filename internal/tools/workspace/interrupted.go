package workspace

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Write names one command or tool call of a row, by how many entries the row had when it began.
type Write struct{ Row, Entries int64 }

func (e *Edits) copyOf(w Write) string {
	return filepath.Join(e.editsDir(), fmt.Sprintf("before-%d-%d", w.Row, w.Entries))
}

// Keep copies a file that is about to be written, for Undo.
func (e *Edits) Keep(w Write, path string) error {
	source := filepath.Join(e.Dir, path)
	if e.Digest(path) == "" {
		return nil // There is nothing to go back to.
	}
	// A copy that a crash cut short must not be taken for the file.
	partial := e.copyOf(w) + ".partial"
	if err := copyContent(source, partial); err != nil {
		return storeFault(err)
	}
	return storeFault(os.Rename(partial, e.copyOf(w)))
}

// Drop removes the copy once the outcome of its write is stored, and notes if that changed the file.
func (e *Edits) Drop(w Write, path string) error {
	kept := e.copyOf(w)
	defer os.Remove(kept)
	if !isRegular(kept) || rawDigest(kept) == rawDigest(filepath.Join(e.Dir, path)) {
		return nil
	}
	return e.save(lastWriteRecord(w.Row), w)
}

func lastWriteRecord(row int64) string { return fmt.Sprint("/row ", row) }

// IsMade says whether this write or a later one has changed the row's file, as a store that was restored from a backup does not know.
func (e *Edits) IsMade(w Write) bool {
	var last Write
	return e.load(lastWriteRecord(w.Row), &last) && last.Entries >= w.Entries
}

// Undo sets a file back to its copy, if a write that was cut short has left one and the two differ. The
// file may also have been edited by hand since, so what it held is saved, in the file that is returned.
func (e *Edits) Undo(w Write, path string) (saved string, err error) {
	kept, file := e.copyOf(w), filepath.Join(e.Dir, path)
	if !isRegular(kept) || rawDigest(kept) == rawDigest(file) {
		return "", nil
	}
	if isRegular(file) {
		folder, err := os.MkdirTemp(e.editsDir(), "undone-")
		if saved = filepath.Join(folder, filepath.Base(file)); err == nil {
			err = copyContent(file, saved)
		}
		if err != nil {
			return "", storeFault(err)
		}
	}
	return saved, storeFault(os.MkdirAll(filepath.Dir(file), 0o777), copyContent(kept, file))
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func rawDigest(path string) string {
	if !isRegular(path) {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	return digestOf(file)
}

// copyContent writes in place, so that a file which exists keeps its permissions and links.
func copyContent(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, info.Mode().Perm()|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Sync(), out.Close())
}
