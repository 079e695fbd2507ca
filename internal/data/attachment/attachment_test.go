package attachment_test

import (
	"bytes"
	"compress/zlib"
	"crypto/sha256"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/data/attachment"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/model"
)

const png = "\x89PNG\r\n\x1a\n"

func traits() model.Traits {
	return model.Traits{Name: "test/m", Media: map[string]int64{"image/png": 2000, "application/pdf": 1 << 20}, ImageTokens: 700, PageTokens: 1}
}

func folderOf(t *testing.T, files map[string]string) attachment.Folder {
	root := filepath.Join(t.TempDir(), "data")
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return attachment.Folder{Root: root, Hidden: []string{filepath.Join(root, "store")}}
}

func TestReadGoesByContent(t *testing.T) {
	content := png + strings.Repeat("x", 1992)
	folder := folderOf(t, map[string]string{"scans/a.jpg": content})
	for _, path := range []string{"scans/a.jpg", "./scans/../scans/a.jpg", filepath.Join(folder.Root, "scans", "a.jpg")} {
		file, info, err := folder.Read(path, traits())
		if err != nil || file.Name != "a.jpg" || file.MediaType != "image/png" || string(file.Data) != content {
			t.Fatalf("%s is %s, %s: %v", path, file.Name, file.MediaType, err)
		}
		want := attachment.Info{Digest: sha256.Sum256([]byte(content)), Size: 2000, MaxTokens: 700}
		if inspected, _ := folder.Inspect(path, traits()); info != want || inspected != want {
			t.Errorf("got %+v and %+v", info, inspected)
		}
	}
}

func TestRefusals(t *testing.T) {
	folder := folderOf(t, map[string]string{
		"../outside.png": png, ".git/a.png": png, ".env.png": png, "store/a.png": png,
		"big.png": png + strings.Repeat("x", 1993), "text.png": "words", "empty.png": "", "a.gif": "GIF89a",
	})
	outside := filepath.Join(filepath.Dir(folder.Root), "outside.png")
	cases := map[string]string{
		"../outside.png": "outside the dataset's folder", outside: "outside the dataset's folder",
		".git/a.png": "never sent", ".env.png": "never sent", "store/a.png": "never sent",
		"missing.png": "no such file", ".": "not a regular file", "big.png": "2,001 bytes",
		"text.png": "text/plain", "empty.png": "it is empty", "a.gif": "takes application/pdf, image/png",
		"https://example.com/a.png": "is not fetched",
	}
	if os.Symlink(outside, filepath.Join(folder.Root, "out.png")) == nil && os.Symlink("store/a.png", filepath.Join(folder.Root, "in.png")) == nil {
		cases["out.png"], cases["in.png"] = "outside the dataset's folder", "never sent"
	}
	for path, want := range cases {
		if _, _, err := folder.Read(path, traits()); problem.CodeOf(err) != problem.InvalidData || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", path, err, want)
		}
	}
	if _, err := folder.Inspect("a.gif", model.Traits{Name: "blind"}); err == nil || !strings.Contains(err.Error(), "blind takes no attachments") {
		t.Errorf("got %v", err)
	}
}

func TestPaths(t *testing.T) {
	for cell, want := range map[record.Value][]string{
		`"a b.png"`: {"a b.png"}, `["a",null,"b"]`: {"a", "b"}, `"[\"a\", \"b\"]"`: {"a", "b"}, `"[1] scan.png"`: {"[1] scan.png"}, `null`: nil, `" "`: nil,
	} {
		if got, err := (attachment.Folder{}).Paths(cell); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gave %q: %v", cell, got, err)
		}
	}
	for _, cell := range []record.Value{`7`, `{"path":"a"}`, `[["a"]]`} {
		if _, err := (attachment.Folder{}).Paths(cell); problem.CodeOf(err) != problem.InvalidData {
			t.Errorf("%s gave %v", cell, err)
		}
	}
}

func TestPagesAreNeverUndercounted(t *testing.T) {
	const page, tree = "3 0 obj <</Type /Page>> endobj\n", "2 0 obj <</Type/Pages/Count 3/Kids[3 0 R 4 0 R 5 0 R]>> endobj\n"
	var packed bytes.Buffer
	writer := zlib.NewWriter(&packed)
	if _, err := writer.Write([]byte(strings.Repeat("<</Type/Page>>", 40))); err != nil || writer.Close() != nil {
		t.Fatal(err)
	}
	stream := "9 0 obj <</Type/ObjStm>> stream\r\n"
	for name, c := range map[string]struct {
		objects string
		pages   int64
	}{
		"plain":           {tree + page + page + page + "7 0 obj <</Type/Outlines/Count 99>> endobj", 3},
		"a repeated page": {tree + page, 3},
		"compressed":      {stream + packed.String() + "endstream endobj", 40},
		"encrypted":       {page + stream + strings.Repeat("?", 30_000), 3000},
		"unknown":         {strings.Repeat("?", 790), 101},
	} {
		info, err := folderOf(t, map[string]string{"a": "\n%PDF-1.7\n" + c.objects}).Inspect("a", traits())
		if err != nil || info.MaxTokens != c.pages {
			t.Errorf("%s has %d pages: %v", name, info.MaxTokens, err)
		}
	}
}

func FuzzPages(f *testing.F) {
	f.Add("/Type /Pages /Count 2 /Kids [1 0 R 2 0 R] endobj /Type /Page endobj /ObjStm stream\nx\x9c\x03\x00\x00\x00\x00\x01")
	f.Fuzz(func(t *testing.T, objects string) {
		if _, tokens, err := attachment.Inline("a.pdf", []byte("%PDF-1.7\n"+objects), traits()); err == nil && tokens < int64(traits().PageTokens) {
			t.Errorf("%d tokens are less than a page", tokens)
		}
	})
}
