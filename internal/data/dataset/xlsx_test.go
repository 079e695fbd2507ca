package dataset

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"maps"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/spec/job"
)

// bookOf returns a workbook with a sheet, S1, S2 and so on, for each list of rows
// in XML. The parts given are added or take the place of others.
func bookOf(parts map[string]string, sheets ...string) string {
	link := func(id, kind, target string) string {
		return fmt.Sprintf(`<Relationship Id="%s" Type="x/%s" Target="%s"/>`, id, kind, target)
	}
	all := map[string]string{"_rels/.rels": link("w", "officeDocument", "xl/workbook.xml")}
	links, list := link("a", "styles", "styles.xml")+link("b", "sharedStrings", "/xl/strings.xml"), ""
	for i, rows := range sheets {
		name := fmt.Sprint("S", i+1)
		all["xl/"+name+".xml"] = "<worksheet><sheetData>" + rows + "</sheetData></worksheet>"
		links += link(name, "worksheet", name+".xml")
		list += fmt.Sprintf(`<sheet name="%s" r:id="%[1]s"/>`, name)
	}
	all["xl/_rels/workbook.xml.rels"], all["xl/workbook.xml"] = links, "<workbook>"+list+"</workbook>"
	maps.Copy(all, parts)
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for name, content := range all {
		w, _ := archive.Create(name) // a buffer takes everything
		_, _ = io.WriteString(w, content)
	}
	archive.Close()
	return out.String()
}

// rowOf returns a row whose cells are text, unless they are XML already.
func rowOf(cells ...string) string {
	row := "<row>"
	for _, cell := range cells {
		if !strings.HasPrefix(cell, "<") {
			cell = `<c t="inlineStr"><is><t>` + cell + "</t></is></c>"
		}
		row += cell
	}
	return row + "</row>"
}

func TestXLSXNumbers(t *testing.T) {
	for _, c := range [][3]string{
		{"General", "42", "42"},
		{"General", "1234567890123456789", "1234567890123456789"},
		{"General", "0.30000000000000004", "0.3"},
		{"General", "1.5E-3", "0.0015"},
		{"0%", "0.25", "0.25"},
		{"#,##0.00 USD", "1250.5", "1250.5"},
		{"0.0 &quot;days&quot;;[Red]0.0", "3.5", "3.5"},
		{"00000", "2134", "02134"},
		{`000\-0000`, "5550142", "555-0142"},
		{"dd/mm/yyyy", "45351", "2024-02-29"},
		{"[$-409]mmm yy;@", "45351", "2024-02-29"},
		{"yyyy-mm-dd", "59", "1900-02-28"},
		{"yyyy-mm-dd", "61", "1900-03-01"},
		{"yyyy-mm-dd", "45351.5", "2024-02-29T12:00:00"},
		{"d/m/yy h:mm", "45351.999999999", "2024-03-01T00:00:00"},
		{"h:mm AM/PM", "0.75", "18:00:00"},
		{"mm:ss.00", "0.000017361111", "00:00:01.5"},
		{"[h]:mm", "1.5", "36:00:00"},
	} {
		t.Run(c[0], func(t *testing.T) {
			styles := `<s><numFmts><numFmt numFmtId="164" formatCode="` + c[0] + `"/></numFmts><cellXfs><xf/><xf numFmtId="164"/></cellXfs></s>`
			book := bookOf(map[string]string{"xl/styles.xml": styles}, rowOf("v")+rowOf(`<c s="1"><v>`+c[1]+"</v></c>"))
			example{opts: piped(book, Options{}), rows: `{"v":"` + c[2] + `"}`}.check(t)
		})
	}
}

func TestXLSX(t *testing.T) {
	table := rowOf("sku", "note") + rowOf("k1", "bent") + rowOf("k2", "wet")
	cover := rowOf("About") + rowOf("Made in May")
	one := func(parts map[string]string, cell string) string { return bookOf(parts, rowOf("v")+rowOf(cell)) }
	workbook := func(content string) map[string]string { return map[string]string{"xl/workbook.xml": content} }
	whole := bookOf(nil, table)
	merged := bookOf(nil, rowOf("shop", "note")+rowOf("N", "a")+rowOf("", "b")+rowOf("", "c")+`<mergeCell ref="A2:A3"/>`)
	runExamples(t, "t.xlsx", []example{
		{name: "plain", content: whole, rows: twoRows, detected: `sheet "S1"`},
		{name: "title", content: bookOf(nil, rowOf("Returns")+rowOf()+table), rows: twoRows, warning: "title row"},
		{name: "gaps", content: bookOf(nil, `<row r="3"><c r="B3" t="str"><v>a</v></c><c r="AA3" t="str"><v>b</v></c></row><row r="9"><c r="AA9"><v>1</v></c></row>`), rows: `{"a":"","b":"1"}`},
		{name: "shared runs", content: one(map[string]string{"xl/strings.xml": "<sst><si/><si><r><t>a </t></r><r><t>b_x000D__x005F_x0041_</t></r><rPh><t>guide</t></rPh></si></sst>"}, `<c t="s"><v>1</v></c>`), rows: `{"v":"a b\r_x0041_"}`},
		{name: "boolean", content: one(nil, `<c t="b"><v>0</v></c>`), rows: `{"v":"FALSE"}`},
		{name: "1904", content: one(map[string]string{"xl/styles.xml": `<cellXfs><xf numFmtId="14"/></cellXfs>`, "xl/workbook.xml": `<workbookPr date1904="1"/><sheet name="S1" r:id="S1"/>`}, "<c><v>366</v></c>"), rows: `{"v":"1905-01-01"}`},
		{name: "formula", content: one(nil, "<c><f>1+1</f><v>2</v></c>"), rows: `{"v":"2"}`},
		{name: "formula never worked out", content: one(nil, `<c r="A2"><f>1+1</f><v/></c>`), refusal: []string{"line 2", "A2", "no saved result"}},
		{name: "error cell", content: one(nil, `<c t="e"><v>#REF!</v></c>`), rows: `{"v":""}`, warning: "1 error cell (line 2)"},
		{name: "an error's name as text", content: one(nil, "#REF!"), rows: `{"v":"#REF!"}`},
		{name: "hidden row", content: bookOf(nil, rowOf("v")+`<row hidden="1"><c><v>1</v></c></row>`), rows: `{"v":"1"}`, warning: "hidden or filtered"},
		{name: "no header", content: bookOf(nil, rowOf("a")+rowOf("b", "c")), opts: with(job.Dataset{NoHeader: true}), rows: lines(`{"column_1":"a","column_2":""}`, `{"column_1":"b","column_2":"c"}`)},
		{name: "merged down", content: merged, rows: lines(`{"shop":"N","note":"a"}`, `{"shop":"N","note":"b"}`, `{"shop":"","note":"c"}`)},
		{name: "merged, with a limit", content: bookOf(nil, rowOf("shop", "note")+rowOf("N", "a")+strings.Repeat(rowOf("", "b"), 200)+`<mergeCell ref="A2:A202"/>`),
			opts: with(job.Dataset{Limit: 2}), rows: lines(`{"shop":"N","note":"a"}`, `{"shop":"N","note":"b"}`)},
		{name: "merged into tall rows", content: bookOf(nil, rowOf("sku", "note")+rowOf("k1", "bent")+rowOf()+rowOf("k2", "wet")+`<mergeCell ref="A2:A3"/><mergeCell ref="B2:B3"/>`), rows: twoRows},
		{name: "merged across", content: bookOf(nil, table+rowOf("Unsorted")+`<mergeCell ref="A4:B4"/>`), rows: lines(twoRows, `{"sku":"Unsorted","note":""}`)},
		{name: "merged in the header", content: bookOf(nil, rowOf("sku", "Remarks")+rowOf("", "note")+rowOf("k1", "bent")+rowOf("k2", "wet")+`<mergeCell ref="A1:A2"/>`),
			opts: with(job.Dataset{HeaderRow: 2}), rows: twoRows},
		{name: "first sheet with data", content: bookOf(nil, "", table, cover), rows: twoRows, warning: `pass --sheet to read "S3"`},
		{name: "header row after an empty sheet", content: bookOf(nil, "", rowOf("a", "b")+table), opts: with(job.Dataset{HeaderRow: 2}), rows: twoRows},
		{name: "sheet that the prompt needs", content: bookOf(nil, cover, table), opts: naming("note"), rows: twoRows, warning: `pass --sheet to read "S1"`},
		{name: "sheet by name", content: bookOf(nil, cover, table), opts: with(job.Dataset{Sheet: "s2"}), rows: twoRows},
		{name: "sheet by number", content: bookOf(nil, cover, table), opts: with(job.Dataset{Sheet: "2"}), rows: twoRows},
		{name: "hidden sheet", content: bookOf(workbook(`<sheet name="S1" r:id="S1" state="hidden"/><sheet name="S2" r:id="S2"/>`), cover, table), rows: twoRows},
		{name: "no such sheet", content: whole, opts: with(job.Dataset{Sheet: "Summary"}), refusal: []string{`no sheet "Summary"`, "S1"}},
		{name: "sheets that share a part", content: bookOf(workbook(`<sheet name="S1" r:id="S1"/><sheet name="S2" r:id="S1"/>`), table), refusal: []string{"damaged"}},
		{name: "missing string", content: one(nil, `<c t="s"><v>5</v></c>`), refusal: []string{"damaged"}},
		{name: "sheet cut", content: bookOf(map[string]string{"xl/S1.xml": "<worksheet><sheetData>" + table}, ""), refusal: []string{"truncated"}},
		{name: "archive cut", content: whole[:len(whole)/2], refusal: []string{"truncated"}},
		{name: "another kind of zip", content: bookOf(map[string]string{"_rels/.rels": ""}), refusal: []string{"not an xlsx workbook"}},
	})
}
