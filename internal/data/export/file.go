package export

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tranche/tranche/internal/data/extsort"
	"github.com/tranche/tranche/internal/problem"
)

const schemaSuffix = ".schema.json"

// File exports a table to path, making its folder if need be. A file is replaced
// whole or not at all, and is kept under another name unless it is empty or
// replaceable. A device or a pipe is written to directly. For "-", call Write.
func File(path string, f Format, t Table, replaceable Replaceable) (files []Written, err error) {
	if err := Check(path, f, t.Rows); err != nil {
		return nil, err
	}
	if isStream(path) {
		return nil, outputError(path, writeStream(path, f, t))
	}
	main, err := replace(path, replaceable, func(w io.Writer) error {
		if f != ParquetReady {
			return write(w, f, t, filepath.Dir(followLinks(path)))
		}
		described, err := writeDescribed(w, t)
		if err != nil {
			return err
		}
		beside, err := replace(path+schemaSuffix, replaceable, described.writeTo)
		files = append(files, beside)
		return err
	})
	if err != nil {
		return nil, outputError(path, err)
	}
	return append(files, main), nil
}

// MakeLike makes an empty file with another's permissions, which an export to it then keeps.
func MakeLike(path, other string) {
	if info, err := os.Stat(other); err == nil {
		// If it exists or cannot be made, the export deals with that.
		if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm()|0o200); err == nil {
			file.Close()
		}
	}
}

// Check finds out, before any work is paid for, whether File could write this
// many rows to path.
func Check(path string, f Format, rows int64) error {
	if f == ParquetReady && (path == "-" || isStream(path)) {
		return problem.New(problem.Usage, "parquet-ready writes a schema beside its file, so it needs a file's name, not %s", path)
	}
	if err := CheckRows(f, rows); err != nil || path == "-" || isStream(path) {
		return err
	}
	if f == ParquetReady {
		if err := checkPath(path + schemaSuffix); err != nil {
			return outputError(path+schemaSuffix, err)
		}
	}
	return outputError(path, checkPath(path))
}

func checkPath(path string) error {
	target := followLinks(path)
	switch info, err := os.Stat(target); {
	case path == "" || os.IsPathSeparator(path[len(path)-1]) || err == nil && info.IsDir():
		return errors.New("it is a folder; name a file")
	case err == nil:
		// A rename would get round the file's own permissions.
		file, err := os.OpenFile(target, os.O_WRONLY, 0)
		if err != nil {
			return fmt.Errorf("%w; close any program that has it open, or choose another name", cause(err))
		}
		file.Close()
	case !errors.Is(err, fs.ErrNotExist):
		return cause(err)
	}
	dir := filepath.Dir(target)
	probe, err := extsort.TempFile(dir)
	for errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir) // The missing folders will be made in this one.
		probe, err = extsort.TempFile(dir)
	}
	if err != nil {
		return fmt.Errorf("no file can be made in %s: %w; choose another folder", dir, cause(err))
	}
	return probe.Close()
}

// cause drops the name of a temporary file from an error.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func outputError(path string, err error) error {
	if err == nil || problem.CodeOf(err) != "" {
		return err
	}
	return problem.New(problem.Output, "cannot write %s: %w", path, err)
}

// isStream reports whether path is a device, a pipe, or one of the process's
// own streams, which a shell may have pointed at a file.
func isStream(path string) bool {
	if path == "/dev/stdout" || path == "/dev/stderr" || filepath.Dir(path) == "/dev/fd" {
		return true
	}
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && !info.Mode().IsRegular()
}

func writeStream(path string, f Format, t Table) error {
	if path == "/dev/stdout" { // opening it anew fails for a socket
		return write(os.Stdout, f, t, "")
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return cause(err)
	}
	return errors.Join(write(file, f, t, ""), file.Close())
}

// followLinks returns the file that path leads to, even one that is yet to be made.
func followLinks(path string) string {
	const maxLinks = 40
	for range maxLinks {
		dir, name := filepath.Split(path)
		if resolved, err := filepath.EvalSymlinks(dir); err == nil && dir != "" {
			path = filepath.Join(resolved, name)
		}
		next, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(next) {
			next = filepath.Dir(path) + string(filepath.Separator) + next
		}
		path = next
	}
	return path
}

// replace fills a draft beside the file that path leads to, and renames it into place.
func replace(path string, replaceable Replaceable, fill func(io.Writer) error) (w Written, err error) {
	target := followLinks(path)
	dir := filepath.Dir(target)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return w, cause(err)
	}
	prefix := draftPrefix(target)
	clearDrafts(dir, prefix)
	draft, err := newDraft(dir, prefix, target)
	if err != nil {
		return w, cause(err)
	}
	defer draft.discard()
	sum := sha256.New()
	if err := fill(io.MultiWriter(draft.file, sum)); err != nil {
		return w, err
	}
	if err := draft.finish(); err != nil {
		return w, err
	}
	if w = (Written{Path: path, Digest: digestOf(sum)}); replaceable.mustKeep(target, w.Digest) {
		if w.Kept, err = keep(target); err != nil {
			return w, err
		}
	}
	if err = draft.publish(target); err != nil && w.Kept != "" {
		err = fmt.Errorf("%w; what it held is in %s", err, w.Kept)
	}
	return w, err
}

// draftPrefix hashes the name, which may already be as long as a name can be.
func draftPrefix(target string) string {
	return fmt.Sprintf(".tranche-%.6x-", sha256.Sum256([]byte(filepath.Base(target))))
}
