package extract

import (
	"fmt"
	"strings"
	"testing"
)

// pdfOf has a page for each content stream, and the widgets on the first. PDFium rebuilds the index that it lacks.
func pdfOf(widgets string, pages ...string) []byte {
	const fonts = "/F<</Type/Font/Subtype/Type1/BaseFont/Courier>>/S<</Type/Font/Subtype/Type1/BaseFont/ABCDEF+SymbolMT/ToUnicode 3 0 R>>" +
		"/W<</Type/Font/Subtype/Type1/BaseFont/Wingdings-Regular/ToUnicode 3 0 R>>"
	stream := func(content string) string { return pdfStream("", content) }
	objects := []string{"<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[]>>>>", "", stream("2 beginbfchar <31> <F06D> <41> <F0FE> endbfchar")}
	kids := ""
	for _, page := range pages {
		kids += fmt.Sprintf("%d 0 R ", len(objects)+1)
		objects = append(objects, fmt.Sprintf("<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Resources<</Font<<%s>>>>/Annots[%s]/Contents %d 0 R>>", fonts, widgets, len(objects)+2), stream(page))
		widgets = ""
	}
	objects[1] = fmt.Sprintf("<</Type/Pages/Count %d/Kids[%s]>>", len(pages), kids)
	return pdfFile(objects...)
}

func pdfStream(entries, content string) string {
	return fmt.Sprintf("<<%s/Length %d>>\nstream\n%s\nendstream", entries, len(content), content)
}

func pdfFile(objects ...string) []byte {
	file := []byte("%PDF-1.4\n")
	for i, object := range objects {
		file = fmt.Appendf(file, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return append(file, "trailer\n<</Root 1 0 R>>\n%%EOF\n"...)
}

// typed draws lines as a typewriter would, from (50, 700), with letters 6 wide and lines 14 apart.
func typed(lines ...string) (content string) {
	for i, line := range lines {
		column := 0
		for cell := range strings.SplitSeq(line, "  ") {
			if text := strings.TrimLeft(cell, " "); text != "" {
				content += fmt.Sprintf("BT /F 10 Tf %d %d Td (%s) Tj ET\n", 50+6*(column+len(cell)-len(text)), 700-14*i, text)
			}
			column += len(cell) + 2
		}
	}
	return content
}

func TestPDFCellsStayInTheirColumns(t *testing.T) {
	var r Reader
	defer r.Close()
	for _, c := range []struct {
		name, want string
		pages      []string
	}{
		{"statement", "Date\tDetails\tOut\tIn\tBalance\n1 Jan\tAcme\t100.00\t\t900.00\n2 Jan\tBolt\t\t250.00\t1150.00\n\tCog\t5.00\t\t1145.00\n\f3 Jan\tDyn\t\t1.00\t1146.00\n\nThe Bank\tPage two\n\f", []string{typed(
			"Date    Details   Out      In       Balance",
			"1 Jan   Acme      100.00            900.00",
			"2 Jan   Bolt               250.00   1150.00",
			"        Cog       5.00              1145.00"), typed(
			"3 Jan   Dyn                1.00     1146.00", "", "", "",
			"The Bank                            Page two")}},
		{"figures far from their headers", "Item\tOut\tIn\nAcme\t1.00\nBolt\t\t2.00\nSum\t1.00\t2.00\n\f", []string{typed(
			"Item   Out            In",
			"Acme           1.00",
			"Bolt                          2.00",
			"Sum            1.00           2.00")}},
		{"empty corner", "\t2023\t2024\nEast\t\t5\nWest\t6\n\t\t7\n\f", []string{typed(
			"        2023    2024",
			"East               5",
			"West       6",
			"                   7")}},
		{"no header", "Acme\t1.00\t\t9.00\nBolt\t\t2.00\t11.00\n\f", []string{typed(
			"Acme   1.00          9.00",
			"Bolt          2.00   11.00")}},
		{"wide cells", "Date\tDetails\tOut\tIn\nBrought forward\t\t\t9.00\n1 Jan\tPOS Acme\t1.00\n2 Jan\tBolt\t\t2.00\n\f", []string{typed(
			"Date    Details      Out    In",
			"Brought forward             9.00",
			"1 Jan   POS   Acme   1.00",
			"2 Jan   Bolt                2.00")}},
		{"two tables", "A\tB\tC\n1\t2\t3\n\nName\tFee\nAnn\t4\n\f", []string{typed("A    B    C", "1    2    3", "", "", "Name      Fee", "Ann       4")}},
	} {
		wantText(t, &r, c.name, pdfOf("", c.pages...), c.want)
	}
}

func TestPDFFormattingThatChangesTheMeaning(t *testing.T) {
	var r Reader
	defer r.Close()
	raised := func(text string) string { return " /F 7 Tf 4 Ts (" + text + ") Tj /F 10 Tf 0 Ts " }
	for want, content := range map[string]string{
		"Load 10^6 cells":    "(Load 10) Tj" + raised("6") + "( cells) Tj ET",
		"Fee $500^12. Due":   "(Fee $500) Tj" + raised("12") + "(. Due) Tj ET",
		"^(1)500 on the 1st": raised("1") + "(500 on the 1) Tj" + raised("st") + "ET",
		"H2O":                "(H) Tj /F 7 Tf -2 Ts (2) Tj /F 10 Tf 0 Ts (O) Tj ET",
		"5 µg [x] Yes":       "(5 ) Tj /S 10 Tf (1) Tj /F 10 Tf (g ) Tj /W 10 Tf (A) Tj /F 10 Tf ( Yes) Tj ET",
		"~~Was 900~~750":     "(Was 900750) Tj ET 50 702.5 42 0.5 re f",
		"Linked^1":           "(Linked) Tj" + raised("1") + "ET 86 702.5 4.2 0.5 re f",
		"Underlined":         "(Underlined) Tj ET 50 698.5 60 0.5 re f",
		"On a gridline":      "(On a gridline) Tj ET 20 702.5 400 0.5 re f",
	} {
		wantText(t, &r, "a.pdf", pdfOf("", "BT /F 10 Tf 50 700 Td "+content), want+"\n\f")
	}
}

func TestPDFFormsKeepTheirAnswers(t *testing.T) {
	var r Reader
	defer r.Close()
	widget := func(column, line int, entries string) string {
		x, y := 50+6*column, 698-14*line
		return fmt.Sprintf("<</Type/Annot/Subtype/Widget/Rect[%d %d %d %d]%s>>", x, y, x+10, y+10, entries)
	}
	const group = "/Parent<</FT/Btn/Ff 32768/V/No>>"
	widgets := widget(0, 0, "/FT/Btn/AS/Yes") + widget(0, 1, "/FT/Btn") + widget(8, 2, group+"/AS/Off") + widget(15, 2, group+"/AS/No") +
		widget(6, 3, "/FT/Tx/V(Ann)") + widget(6, 4, "/FT/Tx/Ff 8192/V(secret)") + widget(9, 4, "/FT/Btn/AS/Yes/F 2") + widget(12, 4, "/FT/Btn/Ff 65536")
	wantText(t, &r, "a.pdf", pdfOf(widgets, typed("   I agree", "   Write to me", "Smoker:   Yes    No", "Name:", "PIN:")),
		"[x] I agree\n[ ] Write to me\nSmoker: [ ] Yes\t[x] No\nName: Ann\nPIN:\n\f")
}
