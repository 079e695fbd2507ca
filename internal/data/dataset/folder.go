package dataset

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/tools/confine"
)

// folderReader stages a row for each file under a folder.
type folderReader struct {
	b    *builder
	root *os.Root
	// dir is absolute, with its links resolved.
	dir     string
	view    confine.View
	ignores *ignores
	charset charset
	// These list files for the warnings.
	textless fileList
	omitted  [omissions]fileList
}

func readFolder(b *builder) error {
	root, err := os.OpenRoot(b.opts.Source)
	if err != nil {
		return openError(err)
	}
	defer root.Close()
	dir := confine.Real(b.opts.Source)
	r := folderReader{b: b, root: root, dir: dir, view: confine.NewView(b.opts.Hidden, dir), ignores: newIgnores(b.ctx, dir)}
	if r.charset, err = namedCharset(b.opts.Encoding); err != nil {
		return err
	}
	b.describe("folder", "folder")
	if err := b.columns.declare(1, []string{"path", "name", "text"}); err != nil {
		return err
	}
	if err = filepath.WalkDir(r.dir, r.visit); err == nil && b.staged.Count == 0 {
		// A rule such as data/* that leaves no file keeps a dataset out of git, and says nothing about one file in it.
		clear(r.ignores.rules)
		r.ignores.skipCatchAll, r.omitted = true, [omissions]fileList{}
		err = filepath.WalkDir(r.dir, r.visit)
	}
	if err != nil {
		return err
	}
	if b.staged.Count == 0 {
		err := errors.New("the folder has no files to read")
		for _, omitted := range r.leftOut() {
			err = problem.Errorf("%w\n  %s", err, omitted)
		}
		return err
	}
	if names := b.opts.PromptNames; r.textless.files > 0 && (len(names) == 0 || slices.Contains(names, "text")) {
		b.warn("%v cannot be read as %s text, and will fail at a step that uses {text} and attaches nothing; pass `--attach path` or `--encoding`", r.textless, r.charset.name)
	}
	b.staged.Warnings = append(b.staged.Warnings, r.leftOut()...)
	warnOfUnusedOptions(b)
	return nil
}

func (r *folderReader) visit(absolute string, entry fs.DirEntry, walkErr error) error {
	relative, err := filepath.Rel(r.dir, absolute)
	if err != nil || entry == nil {
		return errors.Join(err, walkErr)
	}
	name, why := filepath.ToSlash(relative), r.omits(relative, entry.IsDir())
	switch {
	case why != included:
	case walkErr != nil:
		return walkErr
	case entry.IsDir():
		return r.b.ctx.Err()
	default:
		if why, err = r.take(name, entry); why == included {
			return err
		}
	}
	if r.omitted[why].note(name, entry.IsDir()); entry.IsDir() {
		return fs.SkipDir
	}
	return nil
}

// take stages a file, unless what it holds or leads to is a reason to leave it out.
func (r *folderReader) take(name string, entry fs.DirEntry) (_ omission, err error) {
	target := filepath.FromSlash(name)
	if !entry.Type().IsRegular() {
		if target, err = filepath.Rel(r.dir, confine.Real(filepath.Join(r.dir, target))); err != nil || !r.mayFollow(target) {
			return irregular, nil
		}
	}
	if confine.HoldsKeys(r.root, target) {
		return ofKeys, nil
	}
	content, err := r.content(target)
	fault := ""
	switch {
	case errors.Is(err, errExport), r.isKeptExport(target):
		return exported, nil
	case !utf8.ValidString(name):
		fault = "its name is not UTF-8; rename it"
	case err != nil:
		fault = openError(err).Error()
	case content == record.Null:
		r.textless.note(name, false)
	}
	line := r.b.staged.Count + 1
	cells := []cell{{0, record.AppendString(nil, name)}, {1, record.AppendString(nil, path.Base(name))}, {2, []byte(content)}}
	if len(content)+len(cells[0].value)+len(cells[1].value)+len(`{"path":,"name":,"text":}`) > maxRowBytes {
		cells[2].value, fault = []byte(record.Null), "its text is over the limit of 16 MiB for a row; split it or move it out"
	}
	if fault != "" {
		return included, r.b.reject(line, r.b.columns.appendObject(nil, cells), fmt.Sprintf("file %q: %s", name, fault))
	}
	return included, r.b.add(line, cells)
}

var errExport = errors.New("the file is an export")

// content returns a file's text, or null if it has none.
func (r *folderReader) content(target string) (record.Value, error) {
	file, err := r.root.Open(target)
	if err != nil {
		return record.Null, err
	}
	src := &source{ctx: r.b.ctx, tempDir: r.b.opts.TempDir, file: file, owned: []io.Closer{file}}
	defer src.close()
	if err := src.readHead(); err != nil {
		return record.Null, err
	}
	if isExport(src) {
		return record.Null, errExport
	}
	t := asText(src, r.charset)
	if format, err := binaryFormat(src.head); err != nil || format != "" || strings.Contains(t.head(), "\x00") {
		return record.Null, nil
	}
	data, err := io.ReadAll(io.LimitReader(t.open(), maxRowBytes+1))
	switch {
	case errors.Is(err, encoding.ErrInvalidUTF8):
		return record.Null, nil
	case err != nil:
		return record.Null, err
	}
	return record.String(string(data)), nil
}
