package dataset

import (
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

var errEnoughRows = errors.New("no more rows are wanted")

func readXLSX(b *builder, src *source) error {
	w, err := openWorkbook(src)
	if err != nil {
		return err
	}
	b.sourceSize = w.size
	sheets, err := w.candidates(b.opts.Sheet)
	if err != nil {
		return err
	}
	chosen, chosenTop, others := w.chooseSheet(sheets, hintsOf(b.opts))
	if chosen == nil {
		return nil
	}
	if err := readTable(b, table{top: chosenTop, rows: chosen.rows, sparse: true}); err != nil {
		return err
	}
	if b.offered() == 0 && len(others) > 0 {
		return problem.Errorf("sheet %s has no rows under its header; pass `--sheet` to read %s", quote(chosen.name), text.List(others, 10))
	}
	b.describe("xlsx", "xlsx, sheet "+quote(chosen.name))
	if len(others) > 0 {
		b.warn("read only the sheet %s; pass `--sheet` to read %s instead", quote(chosen.name), text.List(others, 10))
	}
	chosen.warn(b, chosenTop.header().line)
	return nil
}

// chooseSheet takes the first of the sheets whose header has the most of the names
// wanted, and lists the others that are not empty.
func (w *workbook) chooseSheet(sheets []sheet, hints headerHints) (chosen *sheetReader, chosenTop top, others []string) {
	for _, s := range sheets {
		r := &sheetReader{workbook: w, sheet: s}
		t := findHeader(r.rows, hints)
		if len(t.sample) == 0 && t.err == nil {
			continue
		}
		if chosen == nil || hints.matches(t.header()) > hints.matches(chosenTop.header()) {
			chosen, chosenTop = r, t
		}
		others = append(others, quote(s.name))
	}
	return chosen, chosenTop, slices.DeleteFunc(others, func(name string) bool { return name == quote(chosen.name) })
}

// candidates returns the sheet wanted, by name or number, or else those that are visible.
func (w *workbook) candidates(wanted string) ([]sheet, error) {
	var names []string
	var visible []sheet
	for _, s := range w.sheets {
		if names = append(names, s.name); !s.hidden {
			visible = append(visible, s)
		}
	}
	if wanted == "" {
		return visible, nil
	}
	if name, ok := record.FindName(names, wanted); ok {
		return w.sheets[slices.Index(names, name):][:1], nil
	}
	if number, err := strconv.Atoi(wanted); err == nil && number >= 1 && number <= len(visible) {
		return visible[number-1 : number], nil
	}
	return nil, fmt.Errorf("there is no sheet %q; %s", wanted, text.Printable(text.Suggest(wanted, names)))
}

// sheetReader reads one sheet, and notes what deserves a warning.
type sheetReader struct {
	*workbook
	sheet
	hiddenRows, errorCells tally
	// lowestMerge is the merged range that reaches furthest down, to mergeEnd.
	lowestMerge string
	mergeEnd    int64
}

func (s *sheetReader) warn(b *builder, headerLine int64) {
	if s.hiddenRows.count > 0 {
		b.warn("the sheet has %s, read like the others; delete rows to leave them out", s.hiddenRows.of("hidden or filtered row"))
	}
	if s.errorCells.count > 0 {
		b.warn("the sheet has %s, read as text such as #N/A", s.errorCells.of("error cell"))
	}
	if s.lowestMerge != "" && s.mergeEnd >= headerLine {
		b.warn("the table has merged cells, such as %s; only the first cell of each has the value", text.Line(s.lowestMerge, 30))
	}
}

// rows yields the sheet's rows from the top. A row's cells last until the next.
func (s *sheetReader) rows(yield func(gridRow, error) bool) {
	s.hiddenRows, s.errorCells = tally{}, tally{}
	var row gridRow
	err := s.eachElement(s.part, func(r *partReader, e xml.StartElement) error {
		switch e.Name.Local {
		case "mergeCell":
			_, last, _ := strings.Cut(attribute(e, "ref"), ":")
			if _, line, err := excelize.SplitCellName(last); err == nil && int64(line) > s.mergeEnd {
				s.lowestMerge, s.mergeEnd = attribute(e, "ref"), int64(line)
			}
		case "row":
			if err := s.readRow(r, e, &row); err != nil {
				return err
			}
			if !yield(row, nil) {
				return errEnoughRows
			}
		}
		return nil
	})
	if errors.Is(err, errElementTooLong) {
		err = errRowTooLong(row.line)
	}
	if err != nil && !errors.Is(err, errEnoughRows) {
		yield(gridRow{}, err)
	}
}

// readRow replaces row with the one that follows it.
func (s *sheetReader) readRow(r *partReader, start xml.StartElement, row *gridRow) error {
	line, err := strconv.ParseInt(attribute(start, "r"), 10, 32)
	if err != nil {
		line = row.line + 1
	}
	if line <= row.line {
		return damagedWorkbook(fmt.Errorf("row %d comes after row %d", line, row.line))
	}
	*row = gridRow{line: line, cells: row.cells[:0]}
	size, at := 0, -1
	err = r.children(func(e xml.StartElement) error {
		if e.Name.Local != "c" {
			return nil
		}
		if at = columnOf(attribute(e, "r"), at+1); at >= maxColumns {
			return errTooManyColumns(line)
		}
		content, err := s.readCell(r, e, row)
		if size += len(content); size > maxRowBytes {
			return errRowTooLong(line)
		}
		if content != "" {
			row.cells = append(row.cells, make([]string, max(0, at+1-len(row.cells)))...)
			row.cells[at] = content
		}
		return err
	})
	if isTrue(attribute(start, "hidden")) && row.extent() > 0 {
		s.hiddenRows.note(line)
	}
	return err
}

// columnOf returns the position that a reference such as AB12 names, or else next.
func columnOf(reference string, next int) int {
	number := 0
	for _, letter := range strings.ToUpper(strings.TrimRight(reference, "0123456789")) {
		if letter >= 'A' && letter <= 'Z' {
			number = min(number*26+int(letter-'A')+1, maxColumns+1)
		}
	}
	if number == 0 {
		return next
	}
	return number - 1
}

func (s *sheetReader) readCell(r *partReader, start xml.StartElement, row *gridRow) (string, error) {
	var value string
	var formula, stored, inline bool
	err := r.children(func(e xml.StartElement) (err error) {
		switch e.Name.Local {
		case "f":
			formula = true
			_, err = r.text()
		case "v":
			stored = true
			value, err = r.text()
		case "is":
			inline = true
			value, err = r.richText()
		}
		return err
	})
	kind := attribute(start, "t")
	if formula && !inline && (!stored || value == "" && kind != "str") {
		row.fault = fmt.Sprintf("the formula in cell %s has no saved result; open the workbook in a spreadsheet and save it again", text.Line(attribute(start, "r"), 20))
	}
	if err != nil || value == "" || inline {
		return value, err
	}
	switch kind {
	case "s":
		return s.shared.get(value)
	case "b":
		return strings.ToUpper(strconv.FormatBool(isTrue(value))), nil
	case "e":
		s.errorCells.note(row.line)
		return value, nil
	case "d":
		return strings.TrimSuffix(value, "T00:00:00"), nil
	case "", "n":
		return s.numberText(value, attribute(start, "s")), nil
	}
	return unescapeCell(value), nil
}
