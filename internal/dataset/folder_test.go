package dataset

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/job"
)

func folderOf(t *testing.T, files map[string]string) Options {
	dir := t.TempDir()
	for name, content := range files {
		writeFile(t, dir, name, content)
	}
	return with(job.Dataset{Source: dir})
}

func TestFolder(t *testing.T) {
	opts := folderOf(t, map[string]string{
		"b.md": "one\r\ntwo\n", "a/wide.txt": encoded(t, utf16LE.encoding, byteOrderMark+"é"), "empty": "", "old.txt": "cr\xeape",
		".env.local": "x", "a/.git/config": "x", "store/ledger": "x", ".DS_Store": "x", "._b.md": "\x00\x05", "a/Desktop.ini": "x",
	})
	opts.Hidden = []string{filepath.Join(opts.Source, "store")}
	example{opts: opts, warning: `1 file ("old.txt") as Windows-1252`, rows: lines(
		`{"path":"a/wide.txt","name":"wide.txt","text":"é"}`,
		`{"path":"b.md","name":"b.md","text":"one\r\ntwo\n"}`,
		`{"path":"empty","name":"empty","text":""}`,
		`{"path":"old.txt","name":"old.txt","text":"crêpe"}`,
	)}.check(t)

	example{opts: folderOf(t, map[string]string{"a.png": "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR", "b.pdf": "%PDF-1.4"}), warning: "text is null for 2 files",
		rows: lines(`{"path":"a.png","name":"a.png","text":null}`, `{"path":"b.pdf","name":"b.pdf","text":null}`)}.check(t)
	example{opts: folderOf(t, map[string]string{".env": "x"}), refusal: []string{"no files"}}.check(t)
	example{opts: folderOf(t, map[string]string{"big": strings.Repeat("x", maxRowBytes)}), refusal: []string{`file "big"`, "16 MiB"}}.check(t)
}

func TestFolderFollowsOnlyLinksThatStayInView(t *testing.T) {
	opts := folderOf(t, map[string]string{"real": "seen", ".env": "unseen"})
	outside := writeFile(t, t.TempDir(), "outside", "unseen")
	for name, target := range map[string]string{"alias": "real", "env": ".env", "loop": ".", "out": outside, "void": "missing"} {
		if err := os.Symlink(target, filepath.Join(opts.Source, name)); err != nil {
			t.Skip("links cannot be made here:", err)
		}
	}
	example{opts: opts, warning: "left out 4 files",
		rows: lines(`{"path":"alias","name":"alias","text":"seen"}`, `{"path":"real","name":"real","text":"seen"}`)}.check(t)
}
