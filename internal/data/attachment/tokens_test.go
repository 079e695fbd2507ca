package attachment_test

import (
	"bytes"
	"compress/zlib"
	"encoding/ascii85"
	"fmt"
	"image"
	"image/jpeg"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/data/attachment"
	"github.com/tranche/tranche/model"
)

func measuring() model.Traits {
	return model.Traits{
		Media:       map[string]int64{"image/jpeg": 1 << 20, "application/pdf": 1 << 20},
		ImageTokens: 1700, PixelsPerToken: 750, PageTokens: 20_000, PageImageTokens: 1000, ContextTokens: 100_000,
	}
}

func tokensOf(t *testing.T, data string) int64 {
	t.Helper()
	_, tokens, err := attachment.Inline("a", []byte(data), measuring())
	if err != nil {
		t.Fatal(err)
	}
	return tokens
}

func TestAnImageIsBoundedByItsArea(t *testing.T) {
	for _, size := range [][2]int{{1, 1}, {29, 1500}, {768, 768}, {1000, 1000}, {2000, 1500}} {
		var file bytes.Buffer
		if err := jpeg.Encode(&file, image.NewGray(image.Rect(0, 0, size[0], size[1])), nil); err != nil {
			t.Fatal(err)
		}
		claude := int64(min(1568, ((size[0]+27)/28)*((size[1]+27)/28)))
		if got := tokensOf(t, file.String()); got < claude || got > claude*11/10+120 {
			t.Errorf("%v has %d tokens, and is bounded by %d", size, claude, got)
		}
	}
	if got := tokensOf(t, "\xff\xd8\xff damaged"); got != 1700 {
		t.Errorf("an image of no known size is bounded by %d", got)
	}
}

func deflated(text string) string {
	var packed bytes.Buffer
	writer := zlib.NewWriter(&packed)
	fmt.Fprint(writer, text)
	writer.Close()
	return packed.String()
}

func pdfOf(objects ...string) string {
	file := "%PDF-1.7\n"
	for i, object := range objects {
		file += fmt.Sprintf("%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return file
}

func stream(head, content string) string {
	return "<<" + head + ">>\nstream\n" + content + "\nendstream"
}

func TestAPDFIsBoundedByItsText(t *testing.T) {
	// This shows 9 bytes in 3 strings.
	const shown, text = `BT (a\)(b)) Tj [<00410042> -20 ()] TJ ET`, 12
	const page, flate = "<</Type/Page/Contents 1 0 R>>", "/Filter /FlateDecode"
	encoded := make([]byte, 200)
	encoded = encoded[:ascii85.Encode(encoded, []byte(deflated(shown)))]
	for name, c := range map[string]struct {
		file string
		want int64
	}{
		"plain":           {pdfOf(stream("", shown), page), 1000 + text},
		"deflated":        {pdfOf(stream(flate, deflated(shown)), page), 1000 + text},
		"as text":         {pdfOf(stream("/Filter [/ASCII85Decode /FlateDecode]", string(encoded)+"~>"), page), 1000 + text},
		"shared":          {pdfOf(stream("", shown), page, page), 2 * (1000 + text)},
		"a repeated page": {pdfOf(stream("", shown), page, "<</Type/Pages/Count 3>>"), 3 * (1000 + text)},
		"a list":          {pdfOf("[3 0 R 3 0 R]", page, stream("", shown)), 1000 + 2*text},
		"packed objects":  {pdfOf(stream("", shown), stream("/Type/ObjStm/First 8"+flate, deflated("8 0 9 4 null"+page))), 1000 + text},
		"a scan":          {pdfOf(stream("", "/Im0 Do"), page, stream("/Subtype/Image/Filter/DCTDecode", "(((("), "<</Im0 3 0 R>>"), 1000},
		"forms":           {pdfOf(stream("", "/A Do /A Do"), page, stream("/Subtype/Form", "/B Do /B Do"), stream("/Subtype/Form", shown), "<</A 3 0 R/B 4 0 R>>"), 1000 + 4*text},
		"a field":         {pdfOf(stream("", ""), page, stream("/Subtype/Form", shown)), 1000 + text},
		"a loop":          {pdfOf("[1 0 R]", page), 20_000},
		"another filter":  {pdfOf(stream("/Filter/LZWDecode", shown), page), 20_000},
		"damaged":         {pdfOf(stream(flate, shown), page), 20_000},
		"encrypted":       {pdfOf(stream("", shown), page) + "trailer <</Encrypt 9 0 R>>", 20_000},
		"the context":     {pdfOf(strings.Repeat("?", 900)), 100_000},
	} {
		if got := tokensOf(t, c.file); got != c.want {
			t.Errorf("%s is bounded by %d tokens, want %d", name, got, c.want)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add(pdfOf(stream("", "(a) /A Do"), "<</Type/Page/Contents [1 0 R]/A 3 0 R>>", stream("/Subtype/Form", "<41>"), stream("/Type/ObjStm/First 4", "8 0 null")))
	f.Fuzz(func(t *testing.T, objects string) {
		if _, tokens, err := attachment.Inline("a.pdf", []byte("%PDF-1.7\n"+objects), measuring()); err == nil && tokens < 1000 {
			t.Errorf("%d tokens are less than a page", tokens)
		}
	})
}
