package dataset

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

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
	if err := chosen.read(b, chosenTop); err != nil {
		return err
	}
	if b.offered() == 0 && len(others) > 0 {
		return problem.Errorf("sheet %s has no rows under its header; pass `--sheet` to read %s", quote(chosen.name), text.List(others, 10))
	}
	b.describe("xlsx", "xlsx, sheet "+quote(chosen.name))
	if len(others) > 0 {
		b.warn("read only the sheet %s; pass `--sheet` to read %s instead", quote(chosen.name), text.List(others, 10))
	}
	chosen.warn(b)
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
	merges                 merges
	// listed says that a pass has reached the end of the sheet, and so has seen its merged ranges.
	listed bool
}

// read stages the sheet's rows, and does so again if it turns out to have merged cells.
func (s *sheetReader) read(b *builder, t top) error {
	if err := readTable(b, table{top: t, rows: s.rows, sparse: true}); err != nil {
		return err
	}
	if hidden, errorCells := s.hiddenRows, s.errorCells; !s.listed {
		// A limit on rows has cut the pass short.
		for _, err := range s.rows {
			if err = cmp.Or(err, b.ctx.Err()); err != nil {
				return err
			}
		}
		s.hiddenRows, s.errorCells = hidden, errorCells
	}
	if s.merges.byTop == nil {
		return nil
	}
	if err := b.restart(); err != nil {
		return err
	}
	return readTable(b, table{top: findHeader(s.rows, hintsOf(b.opts)), rows: s.rows, sparse: true})
}

func (s *sheetReader) warn(b *builder) {
	if s.hiddenRows.count > 0 {
		b.warn("the sheet has %s, read like the others; to leave rows out, delete them or pass `--where`", s.hiddenRows.of("hidden or filtered row"))
	}
	if s.errorCells.count > 0 {
		b.warn("the sheet has %s such as #N/A, read as empty", s.errorCells.of("error cell"))
	}
}

// rows yields the sheet's rows from the top. A row's cells last until the next.
func (s *sheetReader) rows(yield func(gridRow, error) bool) {
	s.hiddenRows, s.errorCells, s.merges.open = tally{}, tally{}, map[int]merge{}
	var row gridRow
	err := s.eachElement(s.part, func(r *partReader, e xml.StartElement) error {
		switch e.Name.Local {
		case "mergeCell":
			if !s.listed {
				s.merges.add(attribute(e, "ref"))
			}
		case "row":
			if err := s.readRow(r, e, &row); err != nil {
				return err
			}
			if s.merges.fill(&row); !yield(row, nil) {
				return errEnoughRows
			}
		}
		return nil
	})
	if s.listed = s.listed || err == nil; errors.Is(err, errElementTooLong) {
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
			row.set(at, content)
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
		row.hadErrors = true
		return "", nil
	case "d":
		return strings.TrimSuffix(value, "T00:00:00"), nil
	case "", "n":
		return s.numberText(value, attribute(start, "s")), nil
	}
	return unescapeCell(value), nil
}
