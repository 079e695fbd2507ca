package extract

import (
	"errors"
	"testing"
)

func TestNoEncodingIsGuessed(t *testing.T) {
	const czech, inWindows1250 = "řeč", "\xf8e\xe8"
	for name, content := range map[string]string{"a.html": "<p>" + inWindows1250, "a.eml": "Content-Type: text/plain\r\n\r\n" + inWindows1250} {
		if got, err := read(t, &Reader{}, name, []byte(content)); !errors.Is(err, errUndeclared) {
			t.Errorf("%s gives %q and %v", name, got, err)
		}
		wantText(t, &Reader{Encoding: "windows-1250"}, name, []byte(content), czech)
	}
	wantText(t, &Reader{}, "a.html", []byte("<meta charset=windows-1250><p>"+inWindows1250), czech)
	wantText(t, &Reader{}, "a.html", []byte("<meta charset=windows-1252><p>caf\xe9"), "café")
	for _, name := range []string{"chunk.dat", "chunk.html"} {
		if got, err := read(t, &Reader{}, "a.docx", withChunk(name, inWindows1250)); !errors.Is(err, errAltChunk) {
			t.Errorf("%s gives %q and %v", name, got, err)
		}
	}
}
