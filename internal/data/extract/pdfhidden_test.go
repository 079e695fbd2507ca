package extract

import (
	"strings"
	"testing"
)

// layeredPDF has one page, with entries of its own, that can draw the group /G and use the layers /On and /Off.
func layeredPDF(entries, content, group string) []byte {
	const resources = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Courier>>>>/XObject<</G 5 0 R>>" +
		"/Properties<</On 6 0 R/Off 7 0 R/Unless<</Type/OCMD/OCGs[6 0 R]/P/AllOff>>>>/ExtGState<</Half<</ca 0.5>>/Multiply<</BM/Multiply>>>>>>"
	return pdfFile("<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[]>>/OCProperties<</OCGs[6 0 R 7 0 R]/D<</OFF[7 0 R]>>>>>>",
		"<</Type/Pages/Count 1/Kids[3 0 R]/MediaBox[0 0 595 842]>>", "<</Type/Page/Parent 2 0 R/Contents 4 0 R"+resources+entries+">>",
		pdfStream("", content), pdfStream("/Subtype/Form/BBox[0 0 595 842]"+resources, group), "<</Type/OCG/Name(On)>>", "<</Type/OCG/Name(Off)>>")
}

func TestPDFTextIsLeftOutOnlyIfItIsSurelyUnseen(t *testing.T) {
	var r Reader
	defer r.Close()
	const (
		cover   = " 48 682 60 13 re f "
		picture = " q 595 0 0 842 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID EE> EI Q "
		field   = "/Annots[<</Subtype/Widget/FT/Tx/F 36/Rect[0 0 595 842]/AP<</N 5 0 R>>>>]"
	)
	first, second := typed("Fee"), typed("", "is 900")
	both, ocr := first+second, "3 Tr "+first+second
	on := func(layer, content string) string { return "/OC /" + layer + " BDC " + content + " EMC " }
	for _, c := range []struct{ name, entries, content, group, want string }{
		{name: "layers", content: on("On", first) + on("Off", second), want: "Fee"},
		{name: "tagged layer", content: first + on("Off", "/P <</MCID 0>> BDC "+second+" EMC"), want: "Fee"},
		{name: "layer's rule", content: first + on("Unless", second), want: "Fee"},
		{name: "group on a layer", content: first + on("Off", "/G Do"), group: second, want: "Fee"},
		{name: "layer in a group", content: "/G Do", group: first + on("Off", second), want: "Fee"},
		{name: "turned layers", entries: "/Rotate 90/CropBox[20 30 500 800]", content: on("On", first) + on("Off", second), want: "Fee"},
		{name: "same on two layers", content: on("Off", first) + on("On", first), want: "Fee"},
		{name: "unknown layer", content: on("None", both), want: "Fee is 900"},
		{name: "OCR", content: picture + ocr, want: "Fee is 900"},
		{name: "OCR on a layer", content: picture + on("Off", both), want: "Fee is 900"},
		{name: "OCR under its picture", content: both + "1 g" + cover + picture, want: "Fee is 900"},
		{name: "highlighted OCR", content: picture + ocr + "/Half gs" + cover, want: "Fee is 900"},
		{name: "redacted OCR", content: picture + ocr + cover, want: "Fee"},
		{name: "white", content: "1 g " + both, want: "Fee is 900"},

		{name: "cropped", entries: "/CropBox[0 697 595 842]", content: both, want: "Fee"},
		{name: "half cropped", entries: "/CropBox[0 690 595 842]", content: both, want: "Fee is 900"},
		{name: "cropped at the side", entries: "/CropBox[64 0 595 842]", content: both, want: "Fee 900"},
		{name: "top of a form", entries: field, content: "1 0 0 1 0 125 cm " + both, want: "Fee is 900"},

		{name: "covered", content: both + cover, want: "Fee"},
		{name: "covered in colour", content: both + "0.1 0.7 0.3 0.2 k" + cover, want: "Fee"},
		{name: "covered and turned", entries: "/Rotate 270/CropBox[20 30 500 800]", content: both + cover, want: "Fee"},
		{name: "covered in a group", content: "0.5 0 0 0.5 90 20 cm /G Do", group: both + cover, want: "Fee"},
		{name: "covered word", content: both + "67 682 40 13 re f", want: "Fee is"},
		{name: "covered letters", content: both + "74 682 40 13 re f", want: "Fee is 9"},
		{name: "corrected", content: both + "1 g" + cover + "0 g " + typed("", "is 750"), want: "Fee is 750"},
		{name: "written again", content: both + "1 g" + cover + "0 g " + second, want: "Fee is 900"},
		{name: "word written again", content: both + "1 g 67 682 40 13 re f 0 g " + second, want: "Fee is 900"},
		{name: "half covered", content: both + "48 682 60 6 re f", want: "Fee is 900"},
		{name: "on a box", content: first + cover + second, want: "Fee is 900"},
		{name: "translucent", content: both + "/Half gs" + cover, want: "Fee is 900"},
		{name: "translucent group", content: both + "/Half gs /G Do", group: cover, want: "Fee is 900"},
		{name: "highlighted", content: both + "/Multiply gs 1 1 0 rg" + cover, want: "Fee is 900"},
		{name: "framed", content: both + "48 682 60 13 re S", want: "Fee is 900"},
		{name: "clipped box", content: both + "100 682 9 9 re W n 1 g" + cover, want: "Fee is 900"},
		{name: "box on a layer", content: both + on("Off", cover), want: "Fee is 900"},
		{name: "box for the printer", entries: field, content: both, group: cover, want: "Fee is 900"},
	} {
		got, err := read(t, &r, "a.pdf", layeredPDF(c.entries, c.content, c.group))
		if err != nil || strings.Join(strings.Fields(got), " ") != c.want {
			t.Errorf("%s gives %v and %q, want %q", c.name, err, got, c.want)
		}
	}
}

func TestAPDFPageWithNothingToSeeKeepsItsNumber(t *testing.T) {
	var r Reader
	defer r.Close()
	wantText(t, &r, "a.pdf", pdfOf("", typed("One"), typed("Two")+"40 690 99 30 re f", typed("Three")), "One\n\f\n\fThree\n\f")
}
