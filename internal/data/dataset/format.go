package dataset

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/address"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

var (
	// jsonStart tells JSON from a header such as [id],[text].
	jsonStart   = regexp.MustCompile(`^\s*(\{\s*["}]|\[\s*([{\["\]]|[-0-9.]+\s*,|$))`)
	markupStart = regexp.MustCompile(`(?i)^\s*<(\?xml|!doctype|html|table)\b`)
)

// readSource picks the reader for a source and runs it.
func readSource(b *builder) error {
	named, err := namedFormat(b.opts.Format)
	if err != nil {
		return err
	}
	if b.opts.Query+b.opts.Table != "" && !address.IsDatabase(b.opts.Source) {
		return problem.New(problem.Usage, "`--query` and `--table` read a database, named as postgres://, mysql:// or sqlite:FILE; to choose a file's rows, pass `--where`")
	}
	if b.opts.Version != nil {
		return readVersion(b)
	}
	if b.opts.BatchID() != "" {
		return readBatch(b)
	}
	if address.Is(b.opts.Source) {
		return readAddress(b, named)
	}
	if info, err := os.Stat(b.opts.Source); b.opts.Source != "-" && err == nil && info.IsDir() {
		return readDirectory(b, named)
	}
	return readFile(b, named)
}

func readFile(b *builder, named string) error {
	src, err := openSource(b.ctx, b.opts)
	if err != nil {
		return err
	}
	defer src.close()
	format, err := binaryFormat(src.head)
	switch {
	case err != nil:
	case named == "folder":
		err = errors.New("it is a file, but the format is given as folder")
	case format == "xlsx":
		err = readXLSX(b, src)
	case format == "parquet":
		err = readParquet(b, src)
	case named == "xlsx" || named == "parquet":
		err = fmt.Errorf("it is not in the %s format; leave the format out to have it detected", named)
	default:
		err = decodeText(b, src, func(t textSource) error { return readText(b, t, named) })
	}
	if err != nil {
		return err
	}
	if src.gzipped {
		b.staged.Detected += ", gzipped"
	}
	warnOfUnusedOptions(b)
	return nil
}

func namedFormat(name string) (string, error) {
	formats := []string{"csv", "tsv", "jsonl", "json", "xlsx", "parquet", "folder"}
	if name = strings.ToLower(name); name == "ndjson" {
		return "jsonl", nil
	}
	if name != "" && !slices.Contains(formats, name) {
		return "", problem.New(problem.Usage, "unknown format %q; %s", name, text.Suggest(name, formats))
	}
	return name, nil
}

// textFormatOf returns the text format that a file's name stands for, or "".
func textFormatOf(path string) string {
	switch extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz")); extension {
	case ".csv", ".tsv", ".jsonl", ".json":
		return extension[1:]
	case ".tab":
		return "tsv"
	case ".ndjson":
		return "jsonl"
	}
	return ""
}

// binaryFormat knows a file by its first bytes, whatever it is called. It
// returns "" for what may be text.
func binaryFormat(head []byte) (string, error) {
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	switch {
	case starts("PK\x03\x04"):
		return "xlsx", nil
	case starts("PAR1") && bytes.IndexByte(head, 0) >= 0:
		return "parquet", nil
	case starts("\xd0\xcf\x11\xe0"):
		return "", errors.New("it is an old .xls workbook, or one locked with a password; save it as .xlsx without a password, or as CSV")
	case starts("SQLite format 3\x00"):
		return "", problem.Errorf("it is a SQLite database; write sqlite: before its name, and pass `--table NAME` or `--query`")
	case starts("%PDF-"):
		return "", errors.New("it is a PDF, not a table; put it in a folder and use the folder as the data")
	case starts("\x28\xb5\x2f\xfd"), starts("\xfd7zXZ"), starts("7z\xbc\xaf"), starts("\x1f\x8b"),
		starts("BZh") && bytes.Contains(head[:min(10, len(head))], []byte("1AY&SY")):
		return "", errors.New("it is compressed with something other than one layer of gzip; unpack it first")
	}
	return "", nil
}

func readText(b *builder, t textSource, named string) error {
	head := t.head()
	format := cmp.Or(named, textFormatOf(b.opts.Source))
	switch {
	case strings.HasPrefix(head, "```"):
		return errorAt(1, "the data is wrapped in a Markdown code fence; remove the first and the last line")
	case format == "json" || format == "jsonl":
		return readJSON(b, t, format)
	case named == "" && markupStart.MatchString(head):
		return errors.New("it holds HTML or XML, not a table; open it in a spreadsheet and save it as .xlsx or CSV")
	case named == "" && b.opts.Delimiter == "" && jsonStart.MatchString(head):
		return readJSON(b, t, "")
	}
	return readDelimited(b, t, format)
}

func warnOfUnusedOptions(b *builder) {
	format := b.staged.Format
	delimited := format == "csv" || format == "tsv"
	for _, option := range []struct {
		flag        string
		given, used bool
	}{
		{"--delimiter", b.opts.Delimiter != "", delimited},
		{"--encoding", b.opts.Encoding != "", format != "xlsx" && format != "parquet" && format != "database"},
		{"--sheet", b.opts.Sheet != "", format == "xlsx"},
		{"--header-row", b.opts.HeaderRow != 0, delimited || format == "xlsx"},
		{"--no-header", b.opts.NoHeader, delimited || format == "xlsx"},
		{"--all-rows", b.opts.AllRows, delimited || format == "xlsx"},
		{"--hidden", b.opts.TakeHidden, format == "folder"},
		{"--include", b.opts.Include != nil, format == "folder"},
		{"--markup", b.opts.Markup != "", format == "folder"},
	} {
		if option.given && !option.used {
			b.warn("`"+option.flag+"` has no effect on %s data", format)
		}
	}
}
