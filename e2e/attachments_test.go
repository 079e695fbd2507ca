//go:build linux

package e2e

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/png"
	"os"
	"testing"
)

// picture writes a PNG and returns it as it is sent.
func (u *user) picture(name string, side int) string {
	var encoded bytes.Buffer
	u.must(png.Encode(&encoded, image.NewGray(image.Rect(0, 0, side, side))))
	u.write(name, encoded.String())
	return "data:image/png;base64," + base64.StdEncoding.EncodeToString(encoded.Bytes())
}

func TestAttachmentsAreSentAndTheirBytesIdentifyTheBatch(t *testing.T) {
	u := begin(t)
	const pdf = "%PDF-1.4\n1 0 obj<</Type/Page>>endobj\ntrailer<<>>\n%%EOF\n"
	first := u.picture("data/scans/a.png", 8)
	u.write("data/scans/b.pdf", pdf)
	u.write("data/rows.csv", "file\nscans/a.png\nscans/b.pdf\n")
	line := []string{"run", "data/rows.csv", "-p", "Describe this.", "--attach", "file", "-c", "1"}
	u.run(0, line...)
	contains(u, u.provider.requests()[0].Raw, first)
	contains(u, u.provider.last().Raw, base64.StdEncoding.EncodeToString([]byte(pdf)))

	edited := u.picture("data/scans/a.png", 9)
	u.json(0, line...).has(fields{"counts.reused": 1, "usage.model_calls": 1})
	contains(u, u.provider.last().Raw, edited)
}

func TestAFolderOfScansIsADataset(t *testing.T) {
	u := begin(t)
	scan := u.picture("scans/a.png", 1024)
	line := []string{"run", "scans", "-p", "Read {name}.", "--attach", "path", "--max-output-tokens", "10"}
	u.json(3, append(line, "--budget", "700tokens")...).has(fields{"pause_reason.code": "budget"}) // The picture alone may take more.
	u.run(0, append(line, "--budget", "100000tokens")...)
	contains(u, u.provider.last().Raw, scan)
	u.sent(1)
}

func TestAttachmentsStayUnderTheDatasetsFolder(t *testing.T) {
	u := begin(t)
	u.picture("private.png", 8)
	u.picture("data/.env.png", 8)
	u.picture("data/good.png", 9)
	u.write("data/notes.png", "This is text.")
	u.must(os.Symlink("../private.png", u.path("data/link.png")))
	line := []string{"run", "data/rows.csv", "-p", "Describe this.", "--attach", "file"}
	for _, path := range []string{"../private.png", u.path("private.png"), "link.png", ".env.png", "notes.png", "missing.png"} {
		u.write("data/rows.csv", "file\ngood.png\n"+path+"\n")
		u.run(2, line...).says(path, "line 3")
	}
	u.sent(0)
	u.lines(u.run(1, append(line, "--skip-invalid")...).stdout.String()).has(fields{"0.state": "succeeded", "1.error.code": "invalid_row"})
}

func TestAnOversizedAttachmentIsRefusedBeforeAnyCall(t *testing.T) {
	u := begin(t)
	u.picture("scans/a.png", 8)
	u.must(os.Truncate(u.path("scans/a.png"), 2<<30))
	u.capped(`tranche run scans -p 'Read this.' --attach path`).wait(2).says("a.png", "at most")
	u.sent(0)
}
