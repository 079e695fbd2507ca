// Package export writes a batch's items, in input order, in the formats that
// people and their tools read.
package export

import (
	"bufio"
	"encoding/json"
	"io"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// Format is a kind of export.
type Format string

// The formats.
const (
	JSONL   Format = "jsonl"
	CSV     Format = "csv"
	XLSX    Format = "xlsx"
	Parquet Format = "parquet"
	// ParquetReady is JSONL, with a schema in a file beside it.
	ParquetReady Format = "parquet-ready"
)

// Formats lists the names of the formats.
func Formats() []string {
	return []string{string(JSONL), string(CSV), string(XLSX), string(Parquet), string(ParquetReady)}
}

// FormatOf returns the format named, or if that is "", the one that path stands for.
func FormatOf(path, named string) (Format, error) {
	if named != "" {
		if name := strings.ToLower(named); slices.Contains(Formats(), name) {
			return Format(name), nil
		}
		return "", problem.New(problem.Usage, "unknown export format %q; %s", named, text.Suggest(named, Formats()))
	}
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case path == "-" || extension == ".ndjson" || extension == "" && isStream(path):
		return JSONL, nil
	case slices.Contains([]string{".jsonl", ".csv", ".xlsx", ".parquet"}, extension):
		return Format(extension[1:]), nil
	}
	return "", problem.New(problem.Usage, "cannot tell the format of %s from its name; end it in .jsonl, .csv, .xlsx or .parquet, or pass `--format`", path)
}

// Table is what is exported.
type Table struct {
	// Columns are the input's. With none, they are taken from the items.
	Columns []job.Column
	Rows    int64
	// OutputSchema is the JSON Schema of the output, or nil if it has none.
	OutputSchema json.RawMessage
	// Confidences names the fields that are known to have one. Others get a column as they are met.
	Confidences []string
	// Chosen, if set, names the only columns to write, in order. A * stands for any text.
	Chosen []string
	// Choices lists, by field, the values that a workbook offers in a drop-down.
	Choices map[string][]record.Value
	// ClipsInput says that the items' input has been cut to fit a workbook.
	ClipsInput bool
	// Items are in input order. Each needs to last only until the next.
	Items iter.Seq2[*job.Item, error]
}

// Write exports a table to w. For ParquetReady it writes the JSONL alone.
func Write(w io.Writer, f Format, t Table) error {
	return problem.Default(problem.Output, write(w, f, t, ""))
}

// write keeps what it must set aside in tempDir.
func write(w io.Writer, f Format, t Table, tempDir string) error {
	if err := CheckRows(f, t.Rows); err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, 256<<10)
	var err error
	switch f {
	case JSONL, ParquetReady:
		if t.Chosen != nil {
			err = writeFlat(out, t, tempDir, writeObjects)
		} else {
			err = writeJSONL(out, t)
		}
	case CSV:
		err = writeFlat(out, t, tempDir, writeCSV)
	case XLSX:
		err = writeFlat(out, t, tempDir, func(w io.Writer, f *flat) error { return writeXLSX(w, f, t) })
	case Parquet:
		err = writeFlat(out, t, tempDir, writeParquet)
	default:
		err = problem.New(problem.Usage, "unknown export format %q", f)
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

// PartialPath returns where an unfinished batch is exported instead of path.
func PartialPath(path string) string { return withInfix(path, ".partial") }

func withInfix(path, infix string) string {
	extension := filepath.Ext(path)
	return strings.TrimSuffix(path, extension) + infix + extension
}
