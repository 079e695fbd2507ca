package workspace

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Write names one command or tool call of a row, by how many entries the row had when it began.
type Write struct{ Row, Entries int64 }

const copyPrefix = "before-"

func (e *Edits) copyOf(w Write) string {
	return filepath.Join(e.editsDir(), fmt.Sprintf("%s%d-%d", copyPrefix, w.Row, w.Entries))
}

// cutWrites is the part of a run in which writes that never ended were under way. It is empty if there were none.
func (e *Edits) cutWrites(run period) (cut period) {
	entries, _ := os.ReadDir(e.editsDir()) // There is none before the first run.
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), copyPrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && run.holds(info.ModTime()) && !cut.holds(info.ModTime()) {
			cut = period{info.ModTime(), run.To}
		}
	}
	return cut
}

// Keep copies a file that is about to be written, for Undo.
func (e *Edits) Keep(w Write, path string) error {
	source := filepath.Join(e.Dir, path)
	if !isReadable(source) {
		return nil // There is nothing to go back to.
	}
	return e.keep(w, source)
}

func (e *Edits) keep(w Write, source string) error {
	// A copy that a crash cut short must not be taken for the file.
	partial := e.copyOf(w) + ".partial"
	if err := copyContent(source, partial); err != nil {
		return storeFault(err)
	}
	return storeFault(os.Rename(partial, e.copyOf(w)))
}

// TakeCopy makes a batch's copy for a write that was cut short, if it has one, that of a write of this batch.
func (e *Edits) TakeCopy(w Write, from *Edits, theirs Write) error {
	if !isRegular(from.copyOf(theirs)) {
		return nil
	}
	return e.keep(w, from.copyOf(theirs))
}

// Drop removes the copy once the outcome of its write is stored, and notes if that changed the file.
func (e *Edits) Drop(w Write, path string) error {
	kept := e.copyOf(w)
	defer os.Remove(kept)
	if !isRegular(kept) {
		return nil
	}
	now := e.Digest(path)
	if fileDigest(kept) == now {
		return nil
	}
	// An agent's step goes on after each of its writes.
	edit, _ := e.Get(path)
	edit.Digest = now
	return errors.Join(e.save(lastWriteRecord(w.Row), w), e.save(path, edit), e.noteContent(path, now))
}

func lastWriteRecord(row int64) string { return fmt.Sprint("/row ", row) }

// IsMade says whether this write or a later one has changed the row's file, as a store that was restored from a backup does not know.
func (e *Edits) IsMade(w Write) bool {
	var last Write
	return e.load(lastWriteRecord(w.Row), &last) && last.Entries >= w.Entries
}

// Undone is what came of a write that was cut short.
type Undone struct {
	// Saved holds what the file did before it was set back.
	Saved string
	// Kept, if set, is the copy of a file that was left alone, since someone else may have changed it since.
	Kept string
}

// Undo sets a file back to its copy, if a write that was cut short has changed it and nothing else has.
func (e *Edits) Undo(w Write, path string) (u Undone, err error) {
	kept, file := e.copyOf(w), filepath.Join(e.Dir, path)
	if !isRegular(kept) {
		return u, nil
	}
	edit, _ := e.Get(path)
	before, now, left := fileDigest(kept), fileDigest(file), edit.Digest
	if edit.Busy {
		left = edit.Later
	}
	switch {
	case now == before || left == before:
		return u, nil
	case now != left || now == "":
		return Undone{Kept: kept}, nil
	}
	folder, err := os.MkdirTemp(e.editsDir(), "undone-")
	if u.Saved = filepath.Join(folder, filepath.Base(file)); err == nil {
		err = copyContent(file, u.Saved)
	}
	if err == nil {
		err = copyContent(kept, file)
	}
	if err != nil {
		return Undone{}, storeFault(err)
	}
	return u, e.Put(path, Edit{Row: w.Row, Digest: before})
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func isReadable(path string) bool {
	if !isRegular(path) {
		return false
	}
	file, err := os.Open(path)
	return err == nil && file.Close() == nil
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
