package web

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/control/datasets"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

const maxOptionBytes = 64 << 10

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
	{"skip_invalid", "boolean", "Import bad rows, to fail as items, instead of refusing the file."},
}

// upload is a file on its way in. It goes to disk as it arrives, since options may follow it.
type upload struct {
	folder, name string
	options      url.Values
}

// plainExtension is all that is taken from a caller's name for the file on disk.
var plainExtension = regexp.MustCompile(`(\.[A-Za-z]{1,8}){1,2}$`)

func (u *upload) path() string {
	return filepath.Join(u.folder, "upload"+plainExtension.FindString(u.name))
}

// importUpload returns the options that were given even if the import fails, for a form to show again.
func (s *Server) importUpload(r *http.Request) (*datasets.Dataset, url.Values, error) {
	u := &upload{options: r.URL.Query()}
	if r.ContentLength > s.options.MaxUploadBytes {
		return nil, u.options, &http.MaxBytesError{Limit: s.options.MaxUploadBytes}
	}
	var err error
	if u.folder, err = os.MkdirTemp("", "tranche-upload-"); err != nil {
		return nil, u.options, problem.Default(problem.Store, err)
	}
	defer os.RemoveAll(u.folder)
	if err := u.receive(r); err != nil {
		return nil, u.options, err
	}
	source, err := u.source()
	if err != nil {
		return nil, u.options, err
	}
	d, err := s.svc.Datasets.Import(r.Context(), source)
	if err != nil {
		return nil, u.options, problem.New(problem.CodeOf(err), "%s", strings.ReplaceAll(err.Error(), u.path(), u.name))
	}
	return d, u.options, nil
}

func (u *upload) receive(r *http.Request) error {
	parts, err := r.MultipartReader()
	if errors.Is(err, http.ErrNotMultipart) {
		return u.save(cmp.Or(strings.TrimSpace(u.options.Get("name")), "upload"), r.Body)
	}
	for err == nil {
		err = u.receivePart(parts)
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

func (u *upload) receivePart(parts *multipart.Reader) error {
	part, err := parts.NextPart()
	if err != nil {
		return err
	}
	switch name := part.FormName(); {
	case name == "file" && u.name != "":
		return errors.New("there is more than one file; upload them one at a time")
	case name == "file":
		return u.save(part.FileName(), part)
	case !slices.Contains(namesOf(importOptions), name):
		return fmt.Errorf("unknown field %q; %s", name, text.Suggest(name, append(namesOf(importOptions), "file")))
	}
	value, err := io.ReadAll(http.MaxBytesReader(nil, part, maxOptionBytes))
	u.options.Set(part.FormName(), string(value))
	return err
}

func (u *upload) save(name string, content io.Reader) error {
	u.name = text.Line(name, 200)
	file, err := os.Create(u.path())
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
		Delimiter: in.Get("delimiter"), Encoding: in.word("encoding"), Sheet: in.Get("sheet"), HeaderRow: in.count("header_row", 0), NoHeader: in.flag("no_header"),
	}}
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
