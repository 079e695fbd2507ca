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

	"github.com/xuri/excelize/v2"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/text"
)

// The sheet is written here, not by excelize, which cuts long cells
// without a word, and builds the archive in memory.

const (
	relationships = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
	packageSchema = "http://schemas.openxmlformats.org/package/2006/"
	sheetSchema   = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
	contentType   = "application/vnd.openxmlformats-officedocument.spreadsheetml."
)

// workbookParts are the names and contents of all parts but the sheet.
var workbookParts = [][2]string{
	{"[Content_Types].xml", `<Types xmlns="` + packageSchema + `content-types">` +
		`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
		`<Default Extension="xml" ContentType="application/xml"/>` +
		`<Override PartName="/xl/workbook.xml" ContentType="` + contentType + `sheet.main+xml"/>` +
		`<Override PartName="/xl/styles.xml" ContentType="` + contentType + `styles+xml"/>` +
		`<Override PartName="/xl/worksheets/sheet1.xml" ContentType="` + contentType + `worksheet+xml"/></Types>`},
	{"_rels/.rels", `<Relationships xmlns="` + packageSchema + `relationships">` +
		`<Relationship Id="rId1" Type="` + relationships + `/officeDocument" Target="xl/workbook.xml"/></Relationships>`},
	{"xl/workbook.xml", `<workbook xmlns="` + sheetSchema + `" xmlns:r="` + relationships + `"><bookViews><workbookView/></bookViews>` +
		`<sheets><sheet name="Results" sheetId="1" r:id="rId1"/></sheets></workbook>`},
	{"xl/_rels/workbook.xml.rels", `<Relationships xmlns="` + packageSchema + `relationships">` +
		`<Relationship Id="rId1" Type="` + relationships + `/worksheet" Target="worksheets/sheet1.xml"/>` +
		`<Relationship Id="rId2" Type="` + relationships + `/styles" Target="styles.xml"/></Relationships>`},
	{"xl/styles.xml", `<styleSheet xmlns="` + sheetSchema + `">` +
		`<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font><font><b/><sz val="11"/><name val="Calibri"/></font></fonts>` +
		`<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>` +
		`<borders count="1"><border/></borders><cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>` +
		`<cellXfs count="3"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>` +
		`<xf numFmtId="0" fontId="1" fillId="0" borderId="0" xfId="0" applyFont="1" quotePrefix="1"/>` +
		`<xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0" quotePrefix="1"/></cellXfs>` +
		`<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`},
}

// These attributes pick from the styles above. A quoted cell stays text when it is edited.
const (
	headerStyle = ` s="1"`
	quotedStyle = ` s="2"`
)

// escapeLookalike matches text that a reader would take for an escaped character.
var escapeLookalike = regexp.MustCompile(`^_x[0-9A-Fa-f]{4}`)

func writeXLSX(w io.Writer, f *flat) error {
	if err := checkRows(XLSX, f.rows); err != nil {
		return err
	}
	if err := checkColumns(len(f.columns)); err != nil {
		return err
	}
	archive := zip.NewWriter(w)
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
	for _, part := range workbookParts {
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
		err = writeSheet(bufio.NewWriterSize(out, 64<<10), f)
	}
	if err != nil {
		return err
	}
	return archive.Close()
}

func writeSheet(out *bufio.Writer, f *flat) error {
	letters := make([]string, len(f.columns))
	for i := range f.columns {
		letters[i], _ = excelize.ColumnNumberToName(i + 1) // the count was checked
	}
	row := fmt.Appendf(nil, `%s<worksheet xmlns="%s"><dimension ref="A1:%s%d"/><sheetViews><sheetView workbookViewId="0">`+
		`<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews><sheetData>`,
		xml.Header, sheetSchema, letters[len(letters)-1], f.rows+1)
	writeRow := func(number int64, values []record.Value) (err error) {
		line := strconv.FormatInt(number+1, 10)
		row = append(append(append(row, `<row r="`...), line...), `">`...)
		for i, value := range values {
			if value == "" {
				continue
			}
			row = append(append(append(append(row, `<c r="`...), letters[i]...), line...), '"')
			if row, err = appendCell(row, value, number == 0); err != nil {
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
	if _, err := out.WriteString("</sheetData></worksheet>"); err != nil {
		return err
	}
	return out.Flush()
}

// appendCell appends the rest of a cell's element. It never writes a formula.
func appendCell(out []byte, value record.Value, header bool) ([]byte, error) {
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
	if header {
		out = append(out, headerStyle...)
	} else if text.GuardFormula(cell) != cell {
		out = append(out, quotedStyle...)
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
