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
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/tools/confine"
)

// folderReader stages a row for each file under a folder.
type folderReader struct {
	b    *builder
	root *os.Root
	// dir is absolute, with its links resolved.
	dir       string
	view      confine.View
	ignores   *ignores
	charset   charset
	documents documents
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
	r.documents.CacheDir, r.documents.Encoding = b.opts.TextCache, b.opts.Encoding
	defer r.documents.Close()
	b.describe("folder", "folder")
	if err := b.columns.declare(1, []string{"path", "name", "text"}); err != nil {
		return err
	}
	if err := declareForWhere(b); err != nil {
		return err
	}
	if err = filepath.WalkDir(r.dir, r.visit); err == nil && b.offered() == 0 {
		// A rule such as data/* that leaves no file keeps a dataset out of git, and says nothing about one file in it.
		clear(r.ignores.rules)
		r.ignores.skipCatchAll, r.omitted = true, [omissions]fileList{}
		err = filepath.WalkDir(r.dir, r.visit)
	}
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	if b.offered() == 0 {
		err := errors.New("the folder has no files to read")
		if b.opts.Include != nil {
			err = problem.Errorf("no file in the folder matches `--include GLOB`, which is %s", text.List(b.opts.Include, 5))
		}
		for _, omitted := range r.leftOut() {
			err = problem.Errorf("%w\n  %s", err, omitted)
		}
		return err
	}
	if names := b.opts.PromptNames; r.textless.files > 0 && (len(names) == 0 || slices.Contains(names, "text")) {
		b.warn("%v cannot be read as %s text, and will fail at a step that uses {text} and attaches nothing; pass `--attach path` or `--encoding`", r.textless, r.charset.name)
	}
	r.documents.warn(b)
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
	case !isIncluded(r.b.opts.Include, name):
		return nil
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
	content, err := r.content(name, target)
	fields := append(record.Record{{Name: "path", Value: record.String(name)}, {Name: "name", Value: record.String(path.Base(name))}}, content...)
	fault := ""
	switch {
	case errors.Is(err, errExport), r.isKeptExport(target):
		return exported, nil
	case r.b.ctx.Err() != nil:
		return included, r.b.ctx.Err()
	case !utf8.ValidString(name):
		fault = "its name is not UTF-8; rename it"
	case err != nil:
		fault = openError(err).Error()
	case len(content) == 1 && content[0].Value == record.Null:
		r.textless.note(name, false)
	}
	line := r.b.offered() + 1
	if len(fields[0].Value)+len(fields[1].Value)+len(fields[2].Value)+len(`{"path":,"name":,"text":}`) > maxRowBytes {
		fields[2].Value, fault = record.Null, "its text is over the limit of 16 MiB for a row; split it or move it out"
	}
	if fault != "" {
		return included, r.b.reject(line, fields.JSON(), fmt.Sprintf("file %q: %s", name, fault))
	}
	return included, r.b.addRecord(line, fields)
}

var errExport = errors.New("the file is an export")

// open starts to read a file, unless it is an export.
func (r *folderReader) open(target string) (*source, error) {
	file, err := r.root.Open(target)
	if err != nil {
		return nil, err
	}
	src := &source{ctx: r.b.ctx, tempDir: r.b.opts.TempDir, file: file, owned: []io.Closer{file}}
	if err = src.readHead(); err == nil && (r.b.opts.Exports[filepath.Join(r.dir, target)] || isExport(src)) {
		err = errExport
	}
	if err != nil {
		src.close()
		return nil, err
	}
	return src, nil
}

// content returns the fields of a file's row from its text on, which is null if it has none.
func (r *folderReader) content(name, target string) (record.Record, error) {
	plain := record.Record{{Name: "text", Value: record.Null}}
	src, err := r.open(target)
	if err != nil {
		return plain, err
	}
	defer src.close()
	fields, err := r.document(name, src)
	switch {
	case err != nil:
	case fields != nil:
		return fields, nil
	default:
		plain[0].Value, err = r.plainText(src)
	}
	return plain, err
}

func (r *folderReader) plainText(src *source) (record.Value, error) {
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
