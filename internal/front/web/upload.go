package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/control/datasets"
	"github.com/tranche/tranche/internal/control/drafts"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

const (
	maxOptionBytes = 64 << 10
	// uploadLifetime is how long a page's upload waits to be read another way.
	uploadLifetime = time.Hour
	// nameFile holds an upload's name, and filesFolder its files if there are several.
	nameFile, filesFolder = "name", "files"
)

// importOptions are taken from an upload's query or from the parts of its form.
var importOptions = []parameter{
	{"name", "string", "The dataset's name. For a bare body it stands for the file's, whose extension helps to tell the format."},
	{"dataset_id", "string", "An id that the versions of one dataset share."},
	{"format", "string", "csv, tsv, jsonl, json, xlsx or parquet. It is detected if left out."},
	{"identity_field", "string", "The column whose value names each row."},
	{"schema_override", "string", "Types for text columns, as in: priority: integer, resolved: boolean"},
	{"delimiter", "string", "The character between cells."},
	{"encoding", "string", "The encoding of a text file that is not UTF-8, such as windows-1252."},
	{"sheet", "string", "The sheet of a workbook."},
	{"header_row", "integer", "The row that holds the column names, from 1."},
	{"no_header", "boolean", "The first row is data, and the columns are column_1, column_2 and so on."},
	{"all_rows", "boolean", "Every row under the header is data, also totals, units and repeated headers."},
	{"skip_invalid", "boolean", "Import bad rows, to fail as items, instead of refusing the file."},
	{"include", "string", "Of a zip or several files, only those that match a pattern such as *.pdf."},
	{"where", "string", "A condition that chooses rows."},
	{"group_by", "string", "Make a row for each value of this column."},
	{"split", "integer", "Cut long texts into pieces of this many tokens."},
	{"split_overlap", "integer", "How many tokens of a piece repeat the one before."},
	{"split_column", "string", "The column to cut, where there are several."},
}

// upload is a file, or several, on the way in. It goes to disk as it arrives, since options may follow it.
type upload struct {
	folder, name string
	options      url.Values
	known        []parameter
	// room is how many more bytes its zip files may unpack to, and files counts those of its folder.
	room  int64
	files int
}

// plainExtension is all that is taken from a caller's name for a single file on disk.
var plainExtension = regexp.MustCompile(`(\.[A-Za-z]{1,8}){1,2}$`)

func (u *upload) path() string {
	if info, err := os.Stat(filepath.Join(u.folder, filesFolder)); err == nil {
		return filepath.Join(u.folder, info.Name())
	}
	return filepath.Join(u.folder, "upload"+plainExtension.FindString(u.name))
}

func (u *upload) discard() { _ = os.RemoveAll(u.folder) } // What is left expires.

func (s *Server) uploadsFolder() string {
	if folder := s.svc.Store.Folder(); folder != "" {
		return filepath.Join(folder, "uploads")
	}
	return filepath.Join(os.TempDir(), fmt.Sprint("tranche-uploads-", os.Getuid()))
}

func (s *Server) expireUploads(before time.Time) {
	entries, _ := os.ReadDir(s.uploadsFolder()) // There may be none yet.
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.ModTime().Before(before) {
			(&upload{folder: filepath.Join(s.uploadsFolder(), entry.Name())}).discard()
		}
	}
}

func (s *Server) keptUpload(id string, form url.Values) (*upload, error) {
	u := &upload{folder: filepath.Join(s.uploadsFolder(), id), options: url.Values{}}
	name, err := []byte(nil), fs.ErrNotExist
	if drafts.IsID(id) {
		name, err = os.ReadFile(filepath.Join(u.folder, nameFile))
	}
	if err != nil {
		return nil, problem.New(problem.NotFound, "an upload is kept for an hour, and this one is gone; choose the file again")
	}
	for _, option := range namesOf(importOptions) {
		u.options[option] = form[option]
	}
	u.name = string(name)
	return u, problem.Default(problem.Store, os.Chtimes(u.folder, time.Time{}, time.Now()))
}

// receive saves a request's files. The caller discards them, or leaves them to expire.
func (s *Server) receive(r *http.Request, known []parameter) (*upload, error) {
	if r.ContentLength > s.options.MaxUploadBytes {
		return nil, &http.MaxBytesError{Limit: s.options.MaxUploadBytes}
	}
	u := &upload{folder: filepath.Join(s.uploadsFolder(), drafts.NewID()), options: r.URL.Query(), known: known, room: maxUnpacking * s.options.MaxUploadBytes}
	if err := os.MkdirAll(u.folder, 0o700); err != nil {
		return nil, problem.Default(problem.Store, err)
	}
	err := u.read(r)
	if err == nil {
		err = u.settle()
	}
	if err == nil {
		err = problem.Default(problem.Store, os.WriteFile(filepath.Join(u.folder, nameFile), []byte(u.name), 0o600))
	}
	if err != nil {
		u.discard()
	}
	return u, err
}

func (s *Server) importUpload(ctx context.Context, u *upload) (*datasets.Dataset, error) {
	source, err := u.source()
	if err != nil {
		return nil, err
	}
	d, err := s.svc.Datasets.Import(ctx, source)
	return d, u.explain(err)
}

// explain names the upload as its sender knows it.
func (u *upload) explain(err error) error {
	if err == nil {
		return nil
	}
	m := problem.MessageOf(err)
	m.Text = strings.ReplaceAll(m.Text, u.path(), u.name)
	return problem.New(problem.CodeOf(err), "%s", m)
}

func (u *upload) read(r *http.Request) error {
	parts, err := r.MultipartReader()
	if errors.Is(err, http.ErrNotMultipart) {
		return u.add(cmp.Or(strings.TrimSpace(u.options.Get("name")), "upload"), r.Body)
	}
	for err == nil {
		err = u.readPart(parts)
	}
	switch {
	// Only a bare EOF is the form's proper end. One that is wrapped means that it was cut off.
	case err != io.EOF: //nolint:errorlint // See above.
		return problem.Default(problem.Usage, err)
	case u.name == "":
		return problem.New(problem.Usage, `there is no file; choose one, or send it in the form's field "file"`)
	}
	return nil
}

func (u *upload) readPart(parts *multipart.Reader) error {
	part, err := parts.NextPart()
	if err != nil {
		return err
	}
	switch name := part.FormName(); {
	case name == "file" && part.FileName() == "":
		return nil
	case name == "file":
		return u.add(part.FileName(), part)
	case !slices.Contains(namesOf(u.known), name):
		return fmt.Errorf("unknown field %q; %s", name, text.Suggest(name, append(namesOf(u.known), "file")))
	}
	value, err := io.ReadAll(http.MaxBytesReader(nil, part, maxOptionBytes))
	u.options.Set(part.FormName(), string(value))
	return err
}

// add saves a file. A second one makes a folder of both.
func (u *upload) add(name string, content io.Reader) error {
	name = text.Line(name, 200)
	if u.name == "" {
		u.name = name
		return saveAs(u.path(), content)
	}
	if u.files == 0 {
		if err := u.becomeFolder(); err != nil {
			return err
		}
	}
	err := u.addToFolder(name, content)
	u.name = text.Count(u.files, "file")
	return err
}

func saveAs(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return problem.Default(problem.Store, err)
	}
	_, err = io.Copy(file, content)
	if _, ofDisk := errors.AsType[*os.PathError](err); err != nil && !ofDisk {
		err = problem.New(problem.Usage, "the upload was cut off: %w", err)
	}
	return problem.Default(problem.Store, errors.Join(err, file.Close()))
}

func (u *upload) source() (datasets.Source, error) {
	in := reader{Values: u.options}
	source := datasets.Source{Uploaded: true, SkipInvalid: in.flag("skip_invalid"), Dataset: job.Dataset{
		Source: u.path(), Name: cmp.Or(in.word("name"), u.name), DatasetID: in.word("dataset_id"), Format: in.word("format"), IdentityField: in.word("identity_field"),
		Delimiter: in.Get("delimiter"), Encoding: in.word("encoding"), Sheet: in.Get("sheet"), HeaderRow: in.count("header_row", 0), NoHeader: in.flag("no_header"), AllRows: in.flag("all_rows"),
		Where: in.word("where"), GroupBy: in.word("group_by"), Split: in.count("split", 0), SplitOverlap: in.count("split_overlap", 0), SplitColumn: in.word("split_column"),
	}}
	if pattern := in.word("include"); pattern != "" {
		source.Include = []string{pattern}
	}
	for pair := range strings.FieldsFuncSeq(in.word("schema_override"), func(r rune) bool { return r == ',' }) {
		colon := strings.LastIndex(pair, ":")
		if colon < 0 {
			return source, problem.New(problem.Usage, "schema_override: %q has no type; write it as in: priority: integer, resolved: boolean", pair)
		}
		if source.SchemaOverride == nil {
			source.SchemaOverride = map[string]string{}
		}
		source.SchemaOverride[strings.TrimSpace(pair[:colon])] = strings.TrimSpace(pair[colon+1:])
	}
	return source, in.err
}
