package dataset

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
)

// exportStart matches a JSONL export, and the schema file of a parquet-ready one.
var exportStart = regexp.MustCompile(`^\{("row":\d+,"item_key":"|\s*"format": "parquet-ready",)`)

// isExportHeader knows tranche's own columns, also after someone has deleted most of them, and those of an audit.
func isExportHeader(names []string) bool {
	return slices.Contains(names, "item_state") && (slices.Contains(names, "item_key") || slices.Contains(names, "item_error_code")) ||
		slices.Contains(names, "item_row") && slices.Contains(names, "item_key")
}

// isExport reports whether tranche wrote a file, though it may have been edited or moved since.
func isExport(src *source) bool {
	switch format, _ := binaryFormat(src.head); format {
	case "xlsx":
		return isExportedWorkbook(src)
	case "parquet":
		return isExportedParquet(src)
	}
	head := strings.TrimPrefix(string(src.head), byteOrderMark)
	first := head[:indexLineEnd(head)]
	return exportStart.MatchString(head) || isExportHeader(strings.FieldsFunc(first, func(r rune) bool { return strings.ContainsRune(",;\t\"", r) }))
}

var keptName = regexp.MustCompile(`\.kept(?:\.\d+)?(\.\w+)?$`)

// isKeptExport knows by its name a file that an export moved aside, whatever is left of its columns.
func (r *folderReader) isKeptExport(relative string) bool {
	successor := keptName.ReplaceAllString(relative, "$1")
	if successor == relative {
		return false
	}
	if r.view.HidesEntry(successor) {
		return true
	}
	info, err := r.root.Stat(successor)
	if err == nil && info.Mode().IsRegular() {
		var src *source
		if src, err = r.open(successor); err == nil {
			src.close()
		}
	}
	return errors.Is(err, errExport)
}

func isExportedWorkbook(src *source) bool {
	w, err := openWorkbook(src)
	if err != nil {
		return false
	}
	return slices.ContainsFunc(w.sheets, func(s sheet) bool {
		for row := range (&sheetReader{workbook: w, sheet: s}).rows {
			return isExportHeader(row.cells)
		}
		return false
	})
}

func isExportedParquet(src *source) (is bool) {
	defer func() { _ = recover() }() // The library panics on some damaged files, which are no exports.
	content, err := src.whole()
	if err != nil {
		return false
	}
	file, err := parquet.OpenFile(content, content.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	return err == nil && isExportHeader(slices.Concat(file.Schema().Columns()...))
}
