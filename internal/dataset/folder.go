package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/tranche/tranche/internal/confine"
	"github.com/tranche/tranche/internal/record"
	"github.com/tranche/tranche/internal/text"
)

// folderReader stages a row for each file under a folder.
type folderReader struct {
	b    *builder
	root *os.Root
	// dir is absolute, with its links resolved.
	dir  string
	view confine.View
	// These list files for the warnings.
	textless, guessed, skipped fileList
}

// fileList counts files and remembers the first few.
type fileList struct {
	count int
	first []string
}

func (l *fileList) note(name string) {
	if l.count++; l.count <= 3 {
		l.first = append(l.first, quote(name))
	}
}

func (l fileList) String() string {
	names := strings.Join(l.first, ", ")
	if l.count > len(l.first) {
		names += ", …"
	}
	return fmt.Sprintf("%s (%s)", text.Count(l.count, "file"), names)
}

func readFolder(b *builder) error {
	root, err := os.OpenRoot(b.opts.Source)
	if err != nil {
		return openError(err)
	}
	defer root.Close()
	r := folderReader{b: b, root: root, dir: confine.Real(b.opts.Source), view: confine.NewView(b.opts.Hidden, b.opts.Source)}
	if b.opts.Encoding != "" {
		if _, err := namedCharset(b.opts.Encoding); err != nil {
			return err
		}
	}
	b.describe("folder", "folder")
	if err := b.columns.declare(1, []string{"path", "name", "text"}); err != nil {
		return err
	}
	if err := filepath.WalkDir(r.dir, r.visit); err != nil {
		return err
	}
	if b.staged.Count == 0 {
		return errors.New("the folder has no files to read")
	}
	if r.textless.count > 0 {
		b.warn("text is null for %v: not text, or in an unknown encoding. Use --attach path to send such files, or --encoding to read them", r.textless)
	}
	if r.guessed.count > 0 {
		b.warn("read %v as Windows-1252, not UTF-8. If that is wrong, pass --encoding", r.guessed)
	}
	if r.skipped.count > 0 {
		b.warn("left out %v: only ordinary files, and links to those inside the folder, are read", r.skipped)
	}
	warnOfUnusedOptions(b)
	return nil
}

// isLitter knows the files that file managers leave in every folder they show.
func isLitter(name string) bool {
	name = strings.ToLower(name)
	return name == ".ds_store" || name == "thumbs.db" || name == "desktop.ini" || strings.HasPrefix(name, "._")
}

func (r *folderReader) visit(absolute string, entry fs.DirEntry, walkErr error) error {
	relative, err := filepath.Rel(r.dir, absolute)
	switch hidden := r.view.HidesEntry(relative) || isLitter(filepath.Base(relative)); {
	case err != nil:
		return err
	case hidden && entry != nil && entry.IsDir():
		return fs.SkipDir
	case hidden:
		return nil
	case walkErr != nil:
		return walkErr
	case entry.IsDir():
		return r.b.ctx.Err()
	}
	name, target := filepath.ToSlash(relative), relative
	if !entry.Type().IsRegular() {
		target, err = filepath.Rel(r.dir, confine.Real(absolute))
		if info, statErr := r.root.Lstat(target); err != nil || statErr != nil || !info.Mode().IsRegular() || r.view.Hides(relative) {
			r.skipped.note(name)
			return nil
		}
	}
	content, fault := r.content(name, target)
	if !utf8.ValidString(name) {
		fault = "its name is not UTF-8; rename it"
	}
	line := r.b.staged.Count + 1
	cells := []cell{{0, record.AppendString(nil, name)}, {1, record.AppendString(nil, path.Base(name))}, {2, []byte(content)}}
	if len(content)+len(cells[0].value)+len(cells[1].value)+len(`{"path":,"name":,"text":}`) > maxRowBytes {
		cells[2].value, fault = []byte(record.Null), "its text is over the limit of 16 MiB for a row; split it or move it out"
	}
	if fault != "" {
		return r.b.reject(line, r.b.columns.appendObject(nil, cells), fmt.Sprintf("file %q: %s", name, fault))
	}
	return r.b.add(line, cells)
}

// content returns a file's text, or null if it has none.
func (r *folderReader) content(name, target string) (value record.Value, fault string) {
	file, err := r.root.Open(target)
	if err != nil {
		return record.Null, openError(err).Error()
	}
	defer file.Close()
	src := &source{ctx: r.b.ctx, file: file}
	if err := src.readHead(); err != nil {
		return record.Null, openError(err).Error()
	}
	set, certain, err := chooseCharset(src.head, r.b.opts.Encoding)
	format, formatErr := binaryFormat(src.head)
	if err != nil || formatErr != nil || format != "" || !set.wide() && bytes.IndexByte(src.head, 0) >= 0 {
		r.textless.note(name)
		return record.Null, ""
	}
	read := func(set charset) ([]byte, error) {
		return io.ReadAll(io.LimitReader(textSource{src, set}.open(), maxRowBytes+1))
	}
	data, err := read(set)
	if errors.Is(err, errUndecodable) && !certain {
		if _, plausible, _ := surveyWindows1252(io.LimitReader(src.open(), maxRowBytes)); plausible {
			r.guessed.note(name)
			data, err = read(windows1252)
		}
	}
	if errors.Is(err, errUndecodable) {
		r.textless.note(name)
		return record.Null, ""
	}
	if err != nil {
		return record.Null, openError(err).Error()
	}
	return record.String(string(data)), ""
}
