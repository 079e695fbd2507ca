package export

import (
	"fmt"

	"github.com/tranche/tranche/internal/text"
)

const (
	relationships = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
	packageSchema = "http://schemas.openxmlformats.org/package/2006/"
	sheetSchema   = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
	contentType   = "application/vnd.openxmlformats-officedocument.spreadsheetml."
)

// The styles of cells, in the order of the style sheet. A quoted or a typed cell stays text when it is edited.
const (
	plainStyle = iota
	headerStyle
	answerHeaderStyle
	quotedStyle
	wrappedStyle
	quotedWrappedStyle
	typedStyle
)

const styleSheet = `<styleSheet xmlns="` + sheetSchema + `">` +
	`<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font><font><b/><sz val="11"/><name val="Calibri"/></font></fonts>` +
	`<fills count="4"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill>` +
	`<fill><patternFill patternType="solid"><fgColor rgb="FFEDEDF0"/></patternFill></fill><fill><patternFill patternType="solid"><fgColor rgb="FFDADCFB"/></patternFill></fill></fills>` +
	`<borders count="1"><border/></borders><cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>` +
	`<cellXfs count="7"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>` +
	`<xf numFmtId="0" fontId="1" fillId="2" borderId="0" xfId="0" applyFont="1" applyFill="1" quotePrefix="1"/>` +
	`<xf numFmtId="0" fontId="1" fillId="3" borderId="0" xfId="0" applyFont="1" applyFill="1" quotePrefix="1"/>` +
	`<xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0" quotePrefix="1"/>` +
	`<xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0" applyAlignment="1"><alignment wrapText="1"/></xf>` +
	`<xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0" applyAlignment="1" quotePrefix="1"><alignment wrapText="1"/></xf>` +
	`<xf numFmtId="49" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/></cellXfs>` +
	`<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`

// styleOf picks the style of a cell of text.
func styleOf(cell string, l *look, header bool) int {
	switch quoted := text.GuardFormula(cell) != cell; {
	case header && l.answer:
		return answerHeaderStyle
	case header:
		return headerStyle
	case quoted && l.wraps(cell):
		return quotedWrappedStyle
	case quoted:
		return quotedStyle
	case l.wraps(cell):
		return wrappedStyle
	case l.typed && l.width < maxWidth:
		return typedStyle
	}
	return plainStyle
}

// workbookParts are the names and contents of all parts but the sheet of results.
func workbookParts(looks []look, rows int64) (parts [][2]string, _ error) {
	var choicesType, choicesEntry, choicesLink string
	if len(withChoices(looks)) > 0 {
		sheet, err := choicesSheet(looks)
		if err != nil {
			return nil, err
		}
		parts = [][2]string{{"xl/worksheets/sheet2.xml", sheet}}
		choicesType = `<Override PartName="/xl/worksheets/sheet2.xml" ContentType="` + contentType + `worksheet+xml"/>`
		choicesEntry = `<sheet name="Choices" sheetId="2" state="hidden" r:id="rId3"/>`
		choicesLink = `<Relationship Id="rId3" Type="` + relationships + `/worksheet" Target="worksheets/sheet2.xml"/>`
	}
	filtered := fmt.Sprintf(`<definedName name="_xlnm._FilterDatabase" localSheetId="0" hidden="1">Results!$A$1:$%s$%d</definedName>`, looks[len(looks)-1].letter, rows+1)
	return append([][2]string{
		{"[Content_Types].xml", `<Types xmlns="` + packageSchema + `content-types">` +
			`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
			`<Default Extension="xml" ContentType="application/xml"/>` +
			`<Override PartName="/xl/workbook.xml" ContentType="` + contentType + `sheet.main+xml"/>` +
			`<Override PartName="/xl/styles.xml" ContentType="` + contentType + `styles+xml"/>` +
			`<Override PartName="/xl/worksheets/sheet1.xml" ContentType="` + contentType + `worksheet+xml"/>` + choicesType + `</Types>`},
		{"_rels/.rels", `<Relationships xmlns="` + packageSchema + `relationships">` +
			`<Relationship Id="rId1" Type="` + relationships + `/officeDocument" Target="xl/workbook.xml"/></Relationships>`},
		{"xl/workbook.xml", `<workbook xmlns="` + sheetSchema + `" xmlns:r="` + relationships + `"><bookViews><workbookView/></bookViews>` +
			`<sheets><sheet name="Results" sheetId="1" r:id="rId1"/>` + choicesEntry + `</sheets><definedNames>` + filtered + `</definedNames></workbook>`},
		{"xl/_rels/workbook.xml.rels", `<Relationships xmlns="` + packageSchema + `relationships">` +
			`<Relationship Id="rId1" Type="` + relationships + `/worksheet" Target="worksheets/sheet1.xml"/>` +
			`<Relationship Id="rId2" Type="` + relationships + `/styles" Target="styles.xml"/>` + choicesLink + `</Relationships>`},
		{"xl/styles.xml", styleSheet},
	}, parts...), nil
}
