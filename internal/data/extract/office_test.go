package extract

import (
	"archive/zip"
	"bytes"
	"fmt"
	"strings"
	"testing"
)

// part is one that the document or the slide links to. Its name is also the id of the link.
type part struct{ name, kind, content string }

func relationships(parts ...part) string {
	links := ""
	for _, p := range parts {
		links += fmt.Sprintf(`<Relationship Id=%q Type="x/%s" Target="/%[1]s"/>`, p.name, p.kind)
	}
	return "<Relationships>" + links + "</Relationships>"
}

func zipOf(parts ...part) []byte {
	var file bytes.Buffer
	packed := zip.NewWriter(&file)
	for _, p := range append(parts, part{name: "_rels/.rels", content: relationships(part{name: "main.xml", kind: "officeDocument"})}) {
		into, _ := packed.Create(p.name)
		_, _ = into.Write([]byte(p.content))
	}
	_ = packed.Close()
	return file.Bytes()
}

func docxOf(body string, parts ...part) []byte {
	types := `<Types><Default Extension="html" ContentType="text/html"/><Default Extension="rtf" ContentType="application/rtf"/>` +
		`<Default Extension="mht" ContentType="message/rfc822"/><Override PartName="/chunk.dat" ContentType="text/plain"/></Types>`
	return zipOf(append(parts, part{name: "main.xml", content: "<document>" + body + "</document>"},
		part{name: "_rels/main.xml.rels", content: relationships(parts...)}, part{name: "[Content_Types].xml", content: types})...)
}

func pptxOf(slide string, parts ...part) []byte {
	return zipOf(append(parts, part{name: "main.xml", content: `<presentation><sldId id="slide.xml"/></presentation>`},
		part{name: "_rels/main.xml.rels", content: relationships(part{name: "slide.xml", kind: "slide"})},
		part{name: "slide.xml", content: "<sld>" + slide + "</sld>"}, part{name: "_rels/slide.xml.rels", content: relationships(parts...)})...)
}

func textRun(text string, properties ...string) string {
	return "<r><rPr>" + strings.Join(properties, "") + "</rPr><t>" + text + "</t></r>"
}

func wantText(t *testing.T, r *Reader, name string, content []byte, want string) {
	t.Helper()
	if got, err := read(t, r, name, content); err != nil || got != want {
		t.Errorf("%s gives %v and\n%q, want\n%q", name, err, got, want)
	}
}

func TestDocxFormattingThatChangesTheMeaning(t *testing.T) {
	const up, down = `<vertAlign val="superscript"/>`, `<vertAlign val="subscript"/>`
	styles := part{"styles.xml", "styles", `<styles><style styleId="Up"><rPr>` + up + `</rPr></style><style styleId="Mark"><basedOn val="Up"/></style>` +
		`<style styleId="Gone"><basedOn val="Gone"/><rPr><strike/></rPr></style></styles>`}
	field := func(data, shown string) string {
		return `<r><fldChar fldCharType="begin"><ffData>` + data + `</ffData></fldChar></r>` + shown + `<r><fldChar fldCharType="end"/></r>`
	}
	const list = `<listEntry val="Sales"/><listEntry val="Legal"/></ddList>`
	for _, c := range []struct{ want, paragraph string }{
		{"10^6 cells", textRun("10") + textRun("6", up) + textRun(" cells")},
		{"10^-12", textRun("10") + textRun("-", up) + textRun("12", up)},
		{"$500^1.", textRun("$500") + textRun("1", `<rStyle val="Mark"/>`) + textRun(".")},
		{"1st H2O 101_2", textRun("1") + textRun("s", up) + textRun("t", up) + textRun(" H") + textRun("2", down) + textRun("O 101") + textRun("2", down)},
		{"~~900~~750", textRun("9", "<strike/>") + textRun("00", "<dstrike/>") + textRun("750", `<strike val="0"/>`)},
		{"~~Old fee~~ stays", `<pPr><pStyle val="Gone"/></pPr>` + textRun("Old fee ") + textRun("stays", `<strike val="false"/>`)},
		{"200", `<pPr><rPr><strike/></rPr></pPr><del>` + textRun("100") + `</del>` + textRun("200", `<rPrChange><rPr><strike/></rPr></rPrChange>`)},
		{"5 µg ≤ 7 µg", textRun("5 ") + `<r><sym font="Symbol" char="F06D"/><t>g </t><sym font="Symbol" char="F0A3"/></r>` + textRun(" 7 m", `<rFonts ascii="Symbol"/>`) + textRun("g")},
		{"Ωω±≥∑⎭", textRun("Ww\uF0B1³\uF0E5\uF0FE", `<rFonts ascii="Symbol"/>`)},
		{"[x] Yes [ ] No ✓\uFFFD", `<r><sym font="Wingdings" char="F0FE"/><t> Yes </t><sym font="Wingdings 2" char="00A3"/><t> No </t></r>` + textRun("üM", `<rFonts ascii="Wingdings"/>`)},
		{"[ ] Yes [x] No [x] [ ]", field(`<checkBox><default val="0"/></checkBox>`, "") + textRun("Yes") + field(`<checkBox><default val="0"/><checked/></checkBox>`, "") + textRun("No") +
			field(`<checkBox><default val="1"/></checkBox>`, "") + field(`<checkBox><default val="1"/><checked val="0"/></checkBox>`, "")},
		{"Legal Sales Ann", field(`<ddList><result val="1"/>`+list, "") + field(`<ddList>`+list, textRun("Sales")) + field(`<textInput><default val="Name"/></textInput>`, textRun("Ann"))},
	} {
		wantText(t, &Reader{}, "a.docx", docxOf("<p>"+c.paragraph+"</p>", styles), c.want)
	}
}

func TestEquationsReadOnOneLine(t *testing.T) {
	in := func(name string, content ...string) string {
		return "<" + name + ">" + strings.Join(content, "") + "</" + name + ">"
	}
	arg := func(name, text string) string { return in(name, textRun(text)) }
	half := in("f", arg("num", "1"), arg("den", "2"))
	for want, equation := range map[string]string{
		"1/2":           half,
		"3 1/2 x":       textRun("3") + half + textRun("x"),
		"(a+b)/(2c)":    in("f", arg("num", "a+b"), arg("den", "2c")),
		"2 10^6 5":      textRun("2") + in("sSup", arg("e", "10"), arg("sup", "6")) + textRun("5"),
		"√(x+1)":        in("rad", "<deg/>", arg("e", "x+1")),
		"2[1, 2; 3, 4]": textRun("2") + in("d", `<dPr><begChr val="["/><endChr val="]"/></dPr>`, in("e", in("m", in("mr", arg("e", "1"), arg("e", "2")), in("mr", arg("e", "3"), arg("e", "4"))))),
		"∑_(i=1)^n i":   in("nary", `<naryPr><chr val="∑"/></naryPr>`, arg("sub", "i=1"), arg("sup", "n"), arg("e", "i")),
		"12":            textRun("1") + in("del", textRun("9")) + textRun("2"),
	} {
		paragraph := in("p", textRun("Take 4"), in("oMath", equation), textRun("."))
		wantText(t, &Reader{}, "a.docx", docxOf(paragraph), "Take 4 "+want+".")
		wantText(t, &Reader{}, "a.pptx", pptxOf(paragraph), "Take 4 "+want+".\n\f")
	}
}

func TestSlideFormattingThatChangesTheMeaning(t *testing.T) {
	wantText(t, &Reader{}, "a.pptx", pptxOf(`<sp><p><r><t>10</t></r><r><rPr baseline="30000"/><t>6</t></r><r><rPr strike="sngStrike"/><t> 900</t></r>`+
		`<r><rPr baseline="0" strike="noStrike"><sym typeface="Symbol"/></rPr><t>750 &#xF06D;g</t></r></p></sp>`), "10^6 ~~900~~750 µg\n\f")
}

func TestADocxRowThatStartsLateKeepsItsColumns(t *testing.T) {
	cell := "<tc><p>" + textRun("5") + "</p></tc>"
	wantText(t, &Reader{}, "a.docx", docxOf(`<tbl><tr>`+cell+cell+`</tr><tr><trPr><gridBefore val="1"/></trPr>`+cell+`</tr></tbl>`), "5\t5\n\t5")
}

func TestChartsReadAsTables(t *testing.T) {
	cache := func(name, format string, cells ...string) string {
		points := ""
		for i, cell := range cells {
			if cell != "" {
				points += fmt.Sprintf(`<pt idx="%d"> <v>%s</v> </pt>`, i, cell)
			}
		}
		return fmt.Sprintf("<%s><f>Sheet1!A1</f><formatCode>%s</formatCode>%s</%[1]s>", name, format, points)
	}
	ser := func(name string, caches ...string) string {
		return "<ser><tx><pt><v>" + name + "</v></pt></tx>" + strings.Join(caches, "") + "</ser>"
	}
	regions := cache("cat", "", "East", "West")
	for want, content := range map[string]string{
		"Sales\n\n\tRevenue\tShare\nEast\t4.4\nWest\t21\t7%": "<title><p>" + textRun("Sales") + "</p></title>" +
			ser("Revenue", regions, cache("val", `[Red]0.0"m"`, "4.4000000000000004", "21")) + ser("Share", regions, cache("val", "0%", "", "0.07")),
		"\tA\n2024-01-01\t2\n\n\tB\n3\t4": ser("A", cache("xVal", "m/d/yy", "45292"), cache("yVal", "General", "2")) + ser("B", cache("xVal", "General", "3"), cache("yVal", "General", "4")),
		"\tCash\nStart\t5":                `<data id="0"><strDim><lvl><pt idx="0">Start</pt></lvl></strDim><numDim><lvl><pt idx="0">5</pt></lvl></numDim></data><series><tx><v>Cash</v></tx><dataId val="0"/></series>`,
	} {
		chart := part{"chart.xml", "chart", "<chartSpace>" + content + "</chartSpace>"}
		wantText(t, &Reader{}, "a.pptx", pptxOf(`<graphicFrame><chart id="chart.xml"/></graphicFrame>`, chart), want+"\n\f")
		wantText(t, &Reader{}, "a.docx", docxOf(`<p><r><chart id="chart.xml"/></r></p>`, chart), want)
	}
}

func TestSmartArtIsRead(t *testing.T) {
	data := part{"data.xml", "diagramData", "<dataModel><pt><t><p>" + textRun("Plan") + "</p></t></pt><pt><t><p>" + textRun("Build") + "</p></t></pt></dataModel>"}
	wantText(t, &Reader{}, "a.pptx", pptxOf(`<graphicFrame><relIds dm="data.xml"/></graphicFrame>`, data), "Plan\nBuild\n\f")
}

func withChunk(name, content string) []byte {
	return docxOf("<p>"+textRun("Before")+`</p><altChunk id="`+name+`"/><p>`+textRun("After")+"</p>", part{name, "aFChunk", content})
}

func TestAnAltChunkIsReadInItsPlace(t *testing.T) {
	for name, content := range map[string]string{
		"chunk.html": "<p>Café</p>", "chunk.dat": "\xff\xfeC\x00a\x00f\x00\xe9\x00",
		"chunk.mht": "Content-Type: multipart/related; boundary=b\r\n\r\n--b\r\nContent-Type: text/html\r\n\r\n<p>Café</p>\r\n--b--\r\n",
	} {
		wantText(t, &Reader{}, "a.docx", withChunk(name, content), "Before\n\nCafé\n\nAfter")
	}
}

func TestAnOfficeFileThatWouldLoseItsContentFails(t *testing.T) {
	const picture = "<p><r><blip/></r></p>"
	page := "<p>" + textRun("Page 1") + "</p>"
	for _, c := range []struct {
		name, cause string
		content     []byte
	}{
		{"rtf.docx", "unsupported", withChunk("chunk.rtf", `{\rtf1 Terms}`)},
		{"footer.docx", "without text", docxOf(picture, part{"footer.xml", "footer", page})},
		{"header.docx", "without text", docxOf(picture, part{"header.xml", "header", page})},
		{"footer.pptx", "without text", pptxOf(picture + `<sp><ph type="ftr"/>` + page + "</sp>")},
		{"equation.docx", "too large", docxOf("<oMath>" + strings.Repeat("<e/>", maxEquationSize) + "</oMath>")},
		{"chart.docx", "too large", docxOf(`<chart id="c.xml"/>`, part{"c.xml", "chart", "<c>" + strings.Repeat("<ser/>", 2*maxChartSeries) + "</c>"})},
	} {
		if got, err := read(t, &Reader{}, c.name, c.content); err == nil || !strings.HasPrefix(err.Error(), c.cause) {
			t.Errorf("%s gives %q and %v, want %s", c.name, got, err, c.cause)
		}
	}
}

func TestDocxTextThatAStyleHides(t *testing.T) {
	styles := part{"styles.xml", "styles", `<styles><style styleId="Hid"><rPr><vanish/></rPr></style><style styleId="Note"><basedOn val="Hid"/></style>` +
		`<style styleId="Shown"><basedOn val="Hid"/><rPr><vanish val="0"/></rPr></style></styles>`}
	const hidden, note = `<pPr><pStyle val="Hid"/></pPr>`, `<rStyle val="Note"/>`
	textBox := func(paragraph string) string { return "<r><drawing><p>" + paragraph + "</p></drawing></r>" }
	for _, paragraph := range []string{
		textRun("x", note) + textRun("x", "<vanish/>") + textRun("Fee"),
		textRun("Fee", `<rStyle val="Shown"/>`),
		hidden + textRun("x") + textRun("Fee", `<vanish val="0"/>`),
		hidden + textRun("Fee", note),
		hidden + textBox(textRun("x")) + "</p><p>" + textRun("Fee"),
		textBox(hidden+textRun("x")) + textRun("Fee"),
		"<pPr><rPr>" + note + "</rPr></pPr>" + textRun("Fee"),
	} {
		wantText(t, &Reader{}, "a.docx", docxOf("<p>"+paragraph+"</p>", styles), "Fee")
	}
}

func TestHiddenShapesAreLeftOut(t *testing.T) {
	shape := func(kind, hidden, content string) string {
		return fmt.Sprintf(`<%s><nvPr><cNvPr hidden=%q/></nvPr>%s</%[1]s>`, kind, hidden, content)
	}
	x := "<p>" + textRun("x") + "</p>"
	slide := shape("sp", "1", x) + shape("grpSp", "true", shape("grpSp", "0", "")+shape("sp", "0", x)) + shape("graphicFrame", "1", "<tbl><tr><tc>"+x+"</tc></tr></tbl>") +
		shape("cxnSp", "1", "") + shape("sp", "0", "<p>"+textRun("Fee")+"</p>")
	wantText(t, &Reader{}, "a.pptx", pptxOf(slide), "Fee\n\f")
}

func TestAHiddenSlideIsAnEmptyPage(t *testing.T) {
	notes := part{"notes.xml", "notesSlide", "<notes>" + textRun("Smile") + "</notes>"}
	one, two := part{"1.xml", "slide", `<sld show="0">` + textRun("x") + "</sld>"}, part{"2.xml", "slide", `<sld show="1">` + textRun("Fee") + "</sld>"}
	wantText(t, &Reader{}, "a.pptx", zipOf(one, two, notes,
		part{name: "main.xml", content: `<presentation><sldId id="1.xml"/><sldId id="2.xml"/></presentation>`}, part{name: "_rels/main.xml.rels", content: relationships(one, two)},
		part{name: "_rels/1.xml.rels", content: relationships(notes)}, part{name: "_rels/2.xml.rels", content: relationships(notes)}), "\n\fFee\n\nNotes: Smile\n\f")
}
