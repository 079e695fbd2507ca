package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/tools/confine"
)

// readDirectory reads a folder as one table in parts, or else as a row for each file.
func readDirectory(b *builder, named string) error {
	if named == "folder" {
		return readFolder(b)
	}
	dir := confine.Real(b.opts.Source)
	names, err := listParts(dir, b.opts.Hidden, named == "")
	if err != nil {
		return openError(err)
	}
	// Files of JSON Lines have a text, and may be meant as documents.
	if format := partsFormat(names, named, "parquet"); format != "" {
		return readParts(b, names, format, func(part *builder, name string) error {
			part.opts.Source = filepath.Join(dir, name)
			return readFile(part, named)
		})
	}
	if partsFormat(names, "", "jsonl") != "" {
		b.warn("each file is one row; to read their lines as one table, pass `--input-format jsonl`")
	}
	return readFolder(b)
}

// listParts names the files under a folder that are not empty. With guessing set, it stops at the first that is no table.
func listParts(dir string, hidden []string, guessing bool) (names []string, _ error) {
	view := confine.NewView(hidden, dir)
	err := filepath.WalkDir(dir, func(absolute string, entry fs.DirEntry, err error) error {
		relative, _ := filepath.Rel(dir, absolute) // Both are absolute.
		switch {
		case err != nil && guessing:
			names = nil
			return fs.SkipAll
		case err != nil || relative == ".":
			return err
		case entry.IsDir() && (view.HidesEntry(relative) || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case entry.IsDir() || view.HidesEntry(relative):
			return nil
		}
		name := filepath.ToSlash(relative)
		if info, err := entry.Info(); err != nil || info.Size() > 0 {
			names = append(names, name)
		}
		if guessing && !isSidecar(name) && formatByName(name) == "" {
			return fs.SkipAll
		}
		return nil
	})
	return names, err
}

// isSidecar knows what Spark and its like leave beside their parts, such as _SUCCESS and .crc files.
func isSidecar(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return strings.HasPrefix(part, ".") || strings.HasPrefix(part, "_") && !strings.Contains(part, "=")
	})
}

func formatByName(name string) string {
	switch extension := strings.ToLower(path.Ext(name)); extension {
	case ".parquet", ".xlsx":
		return extension[1:]
	}
	return textFormatOf(name)
}

// partsFormat is the format that was named, or else the one of those that all the files have, or "".
func partsFormat(names []string, named string, guessable ...string) string {
	if named == "folder" {
		return ""
	}
	names = slices.DeleteFunc(slices.Clone(names), isSidecar)
	for _, format := range guessable {
		if named == "" && len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return formatByName(name) != format }) {
			return format
		}
	}
	return named
}

// readParts stages the rows of several files, in the order of their names, as one table.
func readParts(b *builder, names []string, format string, read func(part *builder, name string) error) error {
	parts, err := choosePartsOf(b, names, format)
	if err != nil {
		return err
	}
	b.describe(format, text.Count(len(parts), "part")+" of "+format)
	for _, name := range parts {
		opts := Options{PromptNames: b.opts.PromptNames, SkipInvalid: b.opts.SkipInvalid, TempDir: b.opts.TempDir, Dataset: job.Dataset{
			Source: name, Format: b.opts.Format, Delimiter: b.opts.Delimiter, Encoding: b.opts.Encoding, Sheet: b.opts.Sheet, HeaderRow: b.opts.HeaderRow, NoHeader: b.opts.NoHeader,
		}}
		part, err := stage(b.ctx, name, opts, func(part *builder) error { return read(part, name) })
		if err != nil {
			// As it stands, the error would be given the name of the whole.
			return problem.New(problem.CodeOf(err), "%s", problem.MessageOf(err))
		}
		err = b.takePart(name, part)
		if err = cmp.Or(err, part.Close()); err != nil {
			return err
		}
	}
	return nil
}

func choosePartsOf(b *builder, names []string, format string) (parts []string, _ error) {
	isJSON := func(format string) bool { return format == "json" || format == "jsonl" }
	var others []string
	for _, name := range slices.Sorted(slices.Values(names)) {
		switch own := formatByName(name); {
		case strings.HasPrefix(name, "_delta_log/"):
			return nil, errors.New("it is a Delta table, whose files also hold rows that were deleted; export it as plain Parquet")
		case isSidecar(name):
		case own == format || isJSON(own) && isJSON(format) || path.Ext(strings.TrimSuffix(name, ".gz")) == "":
			parts = append(parts, name)
		default:
			others = append(others, name)
		}
	}
	if parts == nil {
		return nil, problem.Errorf("it holds no %s file; leave out `--input-format` to make a row of each file", format)
	}
	if others != nil {
		b.warn("left out %s of another format: %s", text.Count(len(others), "file"), text.Printable(text.List(others, 5)))
	}
	return parts, nil
}

// takePart adds a part's rows, and numbers them on from those before.
func (b *builder) takePart(name string, part *Staged) error {
	const maxWarnings = 10
	for _, warning := range part.Warnings {
		if len(b.staged.Warnings) < maxWarnings {
			b.warn("%s: %s", text.Printable(name), warning)
		}
	}
	for _, c := range part.Columns {
		known := len(b.columns.list)
		at, err := b.columns.find(1, c.Name)
		if err != nil {
			return err
		}
		if own := b.columns.list[at]; at == known {
			own.Logical = c.Logical
		} else if own.Logical != c.Logical {
			own.Logical = ""
		}
	}
	partition := partitionOf(name)
	for row, err := range part.Rows() {
		if err == nil {
			err = b.takePartRow(name, row, partition)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) takePartRow(name string, row job.Row, partition record.Record) error {
	line := b.offered() + 1
	if row.Invalid != "" {
		return b.reject(line, row.Data, fmt.Sprintf("in %s, %s", name, row.Invalid))
	}
	fields := record.Parse(row.Data)
	for _, field := range partition {
		if _, has := fields.Get(field.Name); !has {
			fields = append(fields, field)
		}
	}
	cells := make([]cell, len(fields))
	for i, field := range fields {
		column, err := b.columns.find(line, field.Name)
		if err != nil {
			return err
		}
		cells[i] = cell{column, []byte(field.Value)}
	}
	slices.SortFunc(cells, func(a, b cell) int { return cmp.Compare(a.column, b.column) })
	return b.add(line, cells)
}

// partitionOf reads the columns that a partitioned table keeps in its folders' names, as in day=2025-01-31/.
func partitionOf(name string) (fields record.Record) {
	for folder := range strings.SplitSeq(path.Dir(name), "/") {
		column, value, found := strings.Cut(folder, "=")
		if plain, err := url.PathUnescape(value); err == nil {
			value = plain
		}
		switch {
		case !found || column == "":
		case value == "__HIVE_DEFAULT_PARTITION__":
			fields.Set(column, record.Null)
		default:
			fields.Set(column, record.String(value))
		}
	}
	return fields
}
