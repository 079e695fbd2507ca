package export

import (
	"archive/zip"
	"bufio"
	"compress/flate"
	"encoding/xml"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/text"
)

// The sheet is written here, not by excelize, which cuts long cells
// without a word, and builds the archive in memory.

// escapeLookalike matches text that a reader would take for an escaped character.
var escapeLookalike = regexp.MustCompile(`^_x[0-9A-Fa-f]{4}`)

func writeXLSX(w io.Writer, f *flat, t Table) error {
	if err := CheckRows(XLSX, f.rows); err != nil {
		return err
	}
	if err := checkColumns(len(f.columns)); err != nil {
		return err
	}
	looks, err := looksOf(f, t)
	if err != nil {
		return err
	}
	parts, err := workbookParts(looks, f.rows)
	if err != nil {
		return err
	}
	archive := zip.NewWriter(w)
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
	for _, part := range parts {
		out, err := archive.Create(part[0])
		if err == nil {
			_, err = io.WriteString(out, xml.Header+part[1])
		}
		if err != nil {
			return err
		}
	}
	out, err := archive.Create("xl/worksheets/sheet1.xml")
	if err == nil {
		err = writeSheet(bufio.NewWriterSize(out, 64<<10), f, looks)
	}
	if err != nil {
		return err
	}
	return archive.Close()
}

func writeSheet(out *bufio.Writer, f *flat, looks []look) error {
	extent := fmt.Sprintf("A1:%s%d", looks[len(looks)-1].letter, f.rows+1)
	row := fmt.Appendf(nil, `%s<worksheet xmlns="%s"><sheetPr><outlinePr summaryRight="0"/></sheetPr><dimension ref="%s"/><sheetViews><sheetView tabSelected="1" workbookViewId="0">`+
		`<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews><sheetFormatPr defaultRowHeight="15" outlineLevelCol="1"/>%s<sheetData>`,
		xml.Header, sheetSchema, extent, appendColumns(nil, looks))
	writeRow := func(number int64, values []record.Value) (err error) {
		line := strconv.FormatInt(number+1, 10)
		row = append(append(append(row, `<row r="`...), line...), `">`...)
		for i, value := range values {
			if value == "" {
				continue
			}
			row = append(append(append(append(row, `<c r="`...), looks[i].letter...), line...), '"')
			if row, err = appendCell(row, value, &looks[i], number == 0); err != nil {
				return fmt.Errorf("row %d, column %q: %w", number, text.Clip(f.columns[i].name, 60), err)
			}
		}
		_, err = out.Write(append(row, "</row>"...))
		row = row[:0]
		return err
	}
	if err := writeRow(0, f.header()); err != nil {
		return err
	}
	if err := f.each(writeRow); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(out, `</sheetData><autoFilter ref="%s"/>%s</worksheet>`, extent, appendDropDowns(nil, looks, f.rows)); err != nil {
		return err
	}
	return out.Flush()
}

// appendCell appends the rest of a cell's element. It never writes a formula.
func appendCell(out []byte, value record.Value, l *look, header bool) ([]byte, error) {
	switch {
	case value == "true":
		return append(out, ` t="b"><v>1</v></c>`...), nil
	case value == "false":
		return append(out, ` t="b"><v>0</v></c>`...), nil
	case fitsSpreadsheet(string(value)):
		return append(append(append(out, "><v>"...), value...), "</v></c>"...), nil
	}
	cell := strings.ToValidUTF8(value.Text(), "\uFFFD")
	if err := checkCell(cell); err != nil {
		return nil, err
	}
	if style := styleOf(cell, l, header); style != plainStyle {
		out = append(strconv.AppendInt(append(out, ` s="`...), int64(style), 10), '"')
	}
	return append(appendCellText(append(out, ` t="inlineStr"><is><t xml:space="preserve">`...), cell), "</t></is></c>"...), nil
}

// fitsSpreadsheet reports whether a value is a number within a spreadsheet's 15 digits.
func fitsSpreadsheet(value string) bool {
	if value[0] != '-' && (value[0] < '0' || value[0] > '9') {
		return false
	}
	if short, _ := isShortDecimal(value); short {
		return true
	}
	digits, power := significand(value)
	return len(digits)+max(power, 0) <= 15 && power > -300
}

// appendCellText escapes for XML, and as _xHHHH_ what XML cannot hold.
func appendCellText(out []byte, cell string) []byte {
	from := 0
	for at, r := range cell {
		var escape string
		switch {
		case r == '<':
			escape = "&lt;"
		case r == '>':
			escape = "&gt;"
		case r == '&':
			escape = "&amp;"
		case r == '\r':
			escape = "&#13;"
		case r < ' ' && r != '\n' && r != '\t', r == 0xFFFE, r == 0xFFFF, r == '_' && escapeLookalike.MatchString(cell[at:min(len(cell), at+6)]):
			escape = fmt.Sprintf("_x%04X_", r)
		default:
			continue
		}
		out = append(append(out, cell[from:at]...), escape...)
		from = at + len(string(r))
	}
	return append(out, cell[from:]...)
}
