package extract

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tranche/tranche/internal/dev/fake"
)

func read(t testing.TB, r *Reader, name string, content []byte) (string, error) {
	t.Helper()
	return r.Text(t.Context(), FormatOf(name, content), io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))))
}

func sample(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// The report has two columns, a table and five scripts. LibreOffice wrote both files from report.fodt.
func TestAReportReadsAsItWasTyped(t *testing.T) {
	var r Reader
	defer r.Close()
	_, body, _ := strings.Cut(string(sample(t, "report.fodt")), "<office:body>")
	typed := strings.Fields(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(body, " "))
	for _, name := range []string{"report.pdf", "report.docx"} {
		got, err := read(t, &r, name, sample(t, name))
		words := slices.DeleteFunc(strings.Fields(got), func(word string) bool { return slices.Contains([]string{"#", "1.", "(a)", "2."}, word) })
		if err != nil || !slices.Equal(words, typed) {
			t.Errorf("%s gives %v and:\n%s", name, err, got)
		}
		for _, part := range []string{"\nLamp oil\t40\t12.50\nTarred rope in coils of two hundred metres, for mooring\t3\t310.00\n", "\n(a) Late fees double.\n2. Berths"} {
			if !strings.Contains(got, part) {
				t.Errorf("%s lacks %q", name, part)
			}
		}
	}
}

const letter = "From: Ann <ann@example.com>\r\nSubject: =?utf-8?q?Caf=C3=A9?=\r\nContent-Type: text/html; charset=iso-8859-1\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n<p>Un caf=E9, merci.</p>\r\n"

func TestOtherDocuments(t *testing.T) {
	var r Reader
	defer r.Close()
	for _, c := range []struct {
		name    string
		content []byte
		parts   []string
	}{
		{"slides.pptx", sample(t, "slides.pptx"), []string{"# The year in review\n\nTraffic rose by a tenth.\nДвижение выросло.\n\nNotes: Thank the pilots.\n\f# Fees\n\nBerth\tFee\nNorth\t90\n\f"}},
		{"page.HTM", []byte(`<style>p{}</style><h1>Fees</h1><script>hidden()</script><table><tr><th>Berth<td>A &amp; B</table>`), []string{"# Fees\n\nBerth\tA & B"}},
		{"letter.eml", []byte(letter), []string{"Subject: Café", "Un café, merci."}},
	} {
		got, err := read(t, &r, c.name, c.content)
		if err != nil || strings.Contains(got, "hidden") || slices.ContainsFunc(c.parts, func(part string) bool { return !strings.Contains(got, part) }) {
			t.Errorf("%s gives %q and %v", c.name, got, err)
		}
	}
}

// docxWith is the report with another body.
func docxWith(t testing.TB, body []byte) []byte {
	report := sample(t, "report.docx")
	parts, _ := zip.NewReader(bytes.NewReader(report), int64(len(report)))
	var file bytes.Buffer
	packed := zip.NewWriter(&file)
	for _, part := range parts.File {
		if part.Name != "word/document.xml" {
			_ = packed.Copy(part)
		}
	}
	part, _ := packed.Create("word/document.xml")
	_, _ = part.Write(body)
	_ = packed.Close()
	return file.Bytes()
}

func TestADocumentWithNoTextSaysWhy(t *testing.T) {
	var r Reader
	defer r.Close()
	for _, c := range []struct {
		name, cause string
		content     []byte
	}{
		{"locked.pdf", "encrypted", sample(t, "locked.pdf")}, {"cut.pdf", "damaged", sample(t, "report.pdf")[:900]}, {"cut.docx", "damaged", sample(t, "report.docx")[:900]},
		{"scan.pdf", "scanned", fake.PDF("Typed words on the first page", fake.ScannedPage)},
		{"long.pdf", "too large", fake.PDF(slices.Repeat([]string{"x"}, maxPages+1)...)}, {"bomb.docx", "too large", docxWith(t, bytes.Repeat([]byte(" "), maxUnpackedBytes+1))},
	} {
		_, err := read(t, &r, c.name, c.content)
		if why, ok := errors.AsType[Unreadable](err); !ok || !strings.HasPrefix(string(why), c.cause) {
			t.Errorf("%s gives %v, want %s", c.name, err, c.cause)
		}
	}
}

func TestAnUnchangedFileIsNotExtractedTwice(t *testing.T) {
	r := Reader{CacheDir: t.TempDir()}
	defer r.Close()
	if _, err := read(t, &r, "a.docx", sample(t, "report.docx")); err != nil {
		t.Fatal(err)
	}
	_ = filepath.WalkDir(r.CacheDir, func(path string, entry fs.DirEntry, _ error) error {
		if kept, err := os.ReadFile(path); err == nil && !entry.IsDir() {
			return os.WriteFile(path, bytes.ReplaceAll(kept, []byte("Harbour"), []byte("Kept on")), 0o600)
		}
		return nil
	})
	if again, err := read(t, &r, "renamed.docx", sample(t, "report.docx")); err != nil || !strings.HasPrefix(again, "# Kept on report") {
		t.Errorf("the second reading gives %.30q and %v", again, err)
	}
}

func FuzzText(f *testing.F) {
	var r Reader
	f.Cleanup(r.Close)
	f.Add(uint8(0), fake.PDF("Some words"))
	f.Add(uint8(1), []byte(`<w:document xmlns:w="w"><w:body><w:p><w:pPr><w:numPr><w:ilvl w:val="1"/><w:numId w:val="1"/></w:numPr></w:pPr><w:r><w:t>a</w:t></w:r></w:p><w:tbl><w:tr><w:tc><w:tcPr><w:gridSpan w:val="2"/></w:tcPr></w:tc></w:tr></w:tbl></w:body></w:document>`))
	f.Add(uint8(2), sample(f, "slides.pptx"))
	f.Add(uint8(3), []byte(`<ol start=3><li>a<table><tr><td colspan=2>b</table></ol>`))
	f.Add(uint8(4), []byte(letter))
	f.Fuzz(func(t *testing.T, kind uint8, content []byte) {
		name := []string{"a.pdf", "a.docx", "a.pptx", "a.html", "a.eml"}[kind%5]
		if name == "a.docx" {
			// A changed zip fails its checksum, and would never reach the parser.
			content = docxWith(t, content)
		}
		got, err := read(t, &r, name, content)
		if _, blamed := errors.AsType[Unreadable](err); err != nil && !blamed || err == nil && !utf8.ValidString(got) {
			t.Errorf("%s gives %q and %v", name, got, err)
		}
	})
}
