package dataset

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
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
		"b.md": "one\r\ntwo\n", "a/wide.txt": encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "é"), "empty": "", "old.txt": "cr\xeape",
		".env.local": "x", "a/.git/config": "x", "store/ledger": "x", ".DS_Store": "x", "._b.md": "\x00\x05", "a/Desktop.ini": "x",
	})
	opts.Hidden = []string{filepath.Join(opts.Source, "store")}
	example{opts: opts, warning: `1 file ("old.txt") cannot be read as UTF-8`, rows: lines(
		`{"path":"a/wide.txt","name":"wide.txt","text":"é"}`,
		`{"path":"b.md","name":"b.md","text":"one\r\ntwo\n"}`,
		`{"path":"empty","name":"empty","text":""}`,
		`{"path":"old.txt","name":"old.txt","text":null}`,
	)}.check(t)

	example{opts: folderOf(t, map[string]string{"a.png": "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR", "b.zip": "PK\x03\x04\x00"}), warning: "2 files",
		rows: lines(`{"path":"a.png","name":"a.png","text":null}`, `{"path":"b.zip","name":"b.zip","text":null}`)}.check(t)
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

func TestFolderLeavesOutWhatIsNotMeantToBeSent(t *testing.T) {
	const key = "-----BEGIN OPENSSH PRIVATE KEY-----\nabc\n"
	opts := folderOf(t, map[string]string{
		"notes.txt": "x", "manual.md": "A key starts with\n" + key, "a/keep.log": "x", "b/build": "x",
		"token.json":  `{"token": "x", "refresh_token": "1//0abcdefghijklmnopqrstuvwxyz"}`,
		".ssh/config": "x", "prod.env": "x", "a/server.KEY": "x", "deploy": key, "account.json": `{"type":"service_account","private_key": "-----BEGIN PRIVATE`,
		".notes/a": "x", ".gitignore": "# built\r\n*.log\r\n/private.txt \r\nbuild/\r\n", "a/.gitignore": "!keep.log", "a/run.log": "x", "private.txt": "x", "a/build/out": "x",
		"old.csv": byteOrderMark + "text;item_state;item_key\n", "old.jsonl": `{"row":1,"item_key":"ab"}`,
	})
	staged, _ := mustStage(t, opts)
	got, warnings := pathsIn(t, opts), lines(textsOf(staged.Warnings)...)
	if want := "a/keep.log b/build manual.md notes.txt"; got != want {
		t.Errorf("read %s, want %s", got, want)
	}
	for _, want := range []string{`5 files and 1 folder (".ssh/", "a/server.KEY", "account.json", …): of keys`, "4 files and 2 folders", "--hidden", `2 files ("old.csv", "old.jsonl"): exported`} {
		if !strings.Contains(warnings, want) {
			t.Errorf("the warnings lack %s:\n%s", want, warnings)
		}
	}
	opts.TakeHidden = true
	if got := pathsIn(t, opts); got != ".gitignore .notes/a a/.gitignore a/build/out a/keep.log a/run.log b/build manual.md notes.txt private.txt" {
		t.Errorf("with hidden files, read %s", got)
	}

	// The repository's rules hold in a folder of it, except those that ignore the whole folder.
	opts = folderOf(t, map[string]string{".git/info/exclude": "mine", ".gitignore": "data/\ndata/*\n*.bak", "data/a": "x", "data/a.bak": "x", "data/mine": "x"})
	opts.Source = filepath.Join(opts.Source, "data")
	if got := pathsIn(t, opts); got != "a" {
		t.Errorf("in a repository, read %s", got)
	}
}

func pathsIn(t *testing.T, opts Options) string {
	_, rows := mustStage(t, opts)
	var found []string
	for _, row := range rows {
		found = append(found, record.Parse(row.Data)[0].Value.Text())
	}
	return strings.Join(found, " ")
}

func TestAnAllowListInGitignoreHolds(t *testing.T) {
	for rules, want := range map[string]string{
		"*\n!*/\n!*.md": "a.md sub/b.md", "/*\n!/*.md": "a.md", "*\n!a.md\n!.gitignore": "a.md", "*\n!.gitignore\n*.cfg": "a.md sub/b.md",
	} {
		if got := pathsIn(t, folderOf(t, map[string]string{".gitignore": rules, "a.md": "x", "a.cfg": "x", "sub/b.md": "x", "sub/b.cfg": "x"})); got != want {
			t.Errorf("with %q, read %s, want %s", rules, got, want)
		}
	}
}

func TestGitsGlobalIgnoreFileHoldsInARepository(t *testing.T) {
	testenv.Program(t, "git")
	home, files := t.TempDir(), map[string]string{".gitignore": "!b.log", "a.log": "x", "b.log": "x", "c.cfg": "x"}
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(home, ".gitconfig"))
	writeFile(t, home, ".config/git/ignore", "*.log")
	reads := func(want string) {
		t.Helper()
		if got := pathsIn(t, folderOf(t, files)); got != want {
			t.Errorf("read %s, want %s", got, want)
		}
	}
	reads("a.log b.log c.cfg")
	files[".git/HEAD"] = ""
	reads("b.log c.cfg")
	writeFile(t, home, "own", "*.cfg")
	writeFile(t, home, ".gitconfig", "[core]\nexcludesFile = ~/own")
	reads("a.log b.log")
}

func TestAKeptExportIsLeftOutThoughItsColumnsAreGone(t *testing.T) {
	opts := folderOf(t, map[string]string{
		"o.csv": "text,item_state,item_key\n", "o.kept.csv": "text\n", "o.kept.2.csv": "text\n", "mine.txt": "x", "mine.kept.txt": "x",
	})
	if got := pathsIn(t, opts); got != "mine.kept.txt mine.txt" {
		t.Errorf("read %s", got)
	}
}

func textsOf(messages []problem.Message) (texts []string) {
	for _, m := range messages {
		texts = append(texts, m.Text)
	}
	return texts
}
