package tool

import (
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/tools/process"
)

func TestFileToolsStayInTheWorkspace(t *testing.T) {
	b := fileBench(t)
	b.write("sub/inside", "inside")
	b.write("../outside/file", "outside")
	b.write("../work-beside/file", "outside")
	b.link("absolute", b.path("../outside/file"))
	b.link("folder", "../outside")
	b.link("chain", "absolute")
	b.link("dangling", "../outside/made")
	b.link("alias", "sub/inside")
	for _, path := range []string{
		"../outside/file", "sub/../../outside/file", b.path("../outside/file"), b.path("../work-beside/file"),
		"absolute", "chain", "folder/file", "folder/new/made", "dangling",
	} {
		const words = "is outside"
		b.refuses("read_file", args{"path": path}, words)
		b.refuses("file_metadata", args{"path": path}, words)
		b.refuses("grep", args{"pattern": ".", "path": path}, words)
		b.refuses("dir_glob", args{"pattern": path + "/*"}, words)
		b.refuses("write_file", args{"path": path, "content": "x"}, words)
		b.refuses("edit_file", args{"path": path, "old": "outside", "new": "x"}, words)
	}
	b.refuses("dir_glob", args{"pattern": ".."}, "is outside")
	b.gives("grep", args{"pattern": "side"}, "sub/inside:1:inside\n")
	b.gives("dir_glob", args{"pattern": "*/*"}, "sub/inside\n")
	b.holds("../outside/file", "outside")
	b.lacks("../outside/made")
	b.lacks("../outside/new")
	for _, path := range []string{"alias", "sub/../sub/inside", b.path("sub/inside")} {
		b.gives("read_file", args{"path": path}, "inside")
	}
}

func TestAWorkingFolderThatBecameALinkIsRefused(t *testing.T) {
	b := fileBench(t)
	b.write("../outside/file", "outside")
	b.write(".git/file", "hidden")
	b.write("app/file", "inside")
	b.link("out", "../outside")
	b.link("hidden", ".git")
	top := *b.env
	*b.env = Env{Root: top.Dir, Dir: b.path("app")}
	b.gives("read_file", args{"path": "file"}, "inside")
	for _, name := range []string{"../out", "../hidden"} {
		b.env.Dir = b.path(name)
		b.refuses("read_file", args{"path": "file"}, "working folder")
	}
}

func TestHiddenFilesAreNeitherReadNorListedNorWritten(t *testing.T) {
	b := fileBench(t)
	b.env.Hidden = []string{b.path("store"), b.path("tranche.yaml")}
	hidden := []string{".env", "sub/.env.local", ".git/config", "store/db", "tranche.yaml"}
	for _, path := range hidden {
		b.write(path, "secret")
	}
	b.link("alias", ".env")
	for _, path := range append(hidden, "alias", "sub/.GIT/hooks/new", "sub/../.env") {
		b.refuses("read_file", args{"path": path}, "hidden")
		b.refuses("write_file", args{"path": path, "content": "x"}, "hidden")
	}
	b.gives("grep", args{"pattern": "secret"}, "No matches.")
	b.gives("dir_glob", args{"pattern": "**"}, "alias\nsub/\n")
}

func TestPagesJoinUpToTheWholeFile(t *testing.T) {
	note := regexp.MustCompile(`(?:\[Lines .*|\n\[Line .*) offset (\d+)(?: and skip_bytes (\d+))?\.\]$`)
	for name, content := range map[string]string{
		"lines":     strings.Repeat("a line of text\r\n", 3000),
		"one line":  strings.Repeat("é世", 9000),
		"mixed":     "short\n" + strings.Repeat("x", 2*maxOutput) + "\n\nend",
		"just fits": strings.Repeat("x", maxOutput),
		"just over": strings.Repeat("x", maxOutput) + "\n",
	} {
		b := fileBench(t)
		b.write("file", content)
		var joined string
		for request := (args{"path": "file"}); len(joined) <= len(content); {
			page := b.call("read_file", request).Text
			next := note.FindStringSubmatch(page)
			if next == nil {
				joined += page
				break
			}
			joined += strings.TrimSuffix(page, next[0])
			request["offset"], _ = strconv.Atoi(next[1])
			request["skip_bytes"], _ = strconv.Atoi(next[2])
		}
		if joined != content {
			t.Errorf("%s: the pages have %d bytes, and the file %d", name, len(joined), len(content))
		}
	}
}

func TestReadFile(t *testing.T) {
	b := fileBench(t)
	b.write("three", "1\n2\n3\n")
	b.write("sub/binary", "a\x00b")
	b.write("latin", "caf\xe9")
	b.write("empty", "")
	b.link("loop", "loop")
	ok(t, exec.Command(testenv.Program(t, "mkfifo"), b.path("pipe")).Run())
	b.gives("read_file", args{"path": "three", "offset": 2, "limit": 1}, "2\n[Lines 2 to 2 are shown. The file goes on: read again with offset 3.]")
	b.gives("read_file", args{"path": "three", "offset": nil}, "1\n2\n3\n")
	b.gives("read_file", args{"path": "latin"}, "caf\uFFFD")
	b.gives("read_file", args{"path": "empty"}, "(no output)")
	b.fails("read_file", args{"path": "three", "offset": 9}, "ends before")
	for path, words := range map[string]string{
		"sub/binary": "not a UTF-8 text file", "sub": "is a folder", "": "is a folder", "pipe": "not a regular file",
		"absent": "Error: absent: no such file", "loop": "loop: ", "a\x00b": "invalid argument",
	} {
		b.fails("read_file", args{"path": path}, words)
	}
	b.gives("grep", args{"pattern": "a"}, "latin:1:caf\uFFFD\n")
	if got := b.call("file_metadata", args{"path": "three"}).Text; !strings.Contains(got, `"bytes":6`) || !strings.Contains(got, `"type":"file"`) {
		t.Errorf("the metadata is %s", got)
	}
}

func TestSearches(t *testing.T) {
	b := fileBench(t)
	b.write("top.go", "package top\r\nfunc Old()\r\n")
	b.write("src/deep/a.go", "old")
	b.write("src/b.txt", strings.Repeat("x", 1000)+"needle")
	for pattern, want := range map[string]string{
		"*": "src/\ntop.go\n", ".": "src/\ntop.go\n", "**/*.go": "src/deep/a.go\ntop.go\n", "./src/*.{txt,md}": "src/b.txt\n",
		"src/deep/a.go": "src/deep/a.go\n", "*.rs": "No matches.", "{src/deep,other}/*": "src/deep/a.go\n",
	} {
		b.gives("dir_glob", args{"pattern": pattern}, want)
	}
	b.fails("dir_glob", args{"pattern": "[a"}, "not a valid glob")
	b.gives("grep", args{"pattern": "(?i)old"}, "src/deep/a.go:1:old\ntop.go:2:func Old()\n")
	b.gives("grep", args{"pattern": "top$", "path": "top.go"}, "top.go:1:package top\n")
	b.gives("grep", args{"pattern": "needle", "path": "src"}, "src/b.txt:1:…"+strings.Repeat("x", shownAround)+"needle\n")
	b.fails("grep", args{"pattern": "("}, "missing closing")
	b.write("many", strings.Repeat("hit\n", 9000))
	if got := b.call("grep", args{"pattern": "hit"}).Text; !strings.HasSuffix(got, "Narrow the search to see the rest.]") || strings.Contains(got, "bytes cut") {
		t.Errorf("a long list ends with %q", got[len(got)-100:])
	}
}

func TestWritesAndEdits(t *testing.T) {
	b := fileBench(t)
	b.gives("write_file", args{"path": "new/run.sh", "content": "aaa b\r\nc\r\n"}, "Wrote 10 bytes to new/run.sh.")
	ok(t, os.Chmod(b.path("new/run.sh"), 0o750))
	for old, words := range map[string]string{"aa": "more than once", "z": "does not occur", "": "old is empty"} {
		b.fails("edit_file", args{"path": "new/run.sh", "old": old, "new": "x"}, words)
	}
	b.gives("edit_file", args{"path": "new/run.sh", "old": "b\nc", "new": "$1\n</think>"}, "Edited new/run.sh.")
	b.holds("new/run.sh", "aaa $1\r\n</think>\r\n")
	if info, err := os.Stat(b.path("new/run.sh")); err != nil || info.Mode() != 0o750 {
		t.Errorf("the edited file is %v (%v)", info, err)
	}
	b.fails("write_file", args{"path": "new", "content": ""}, "is a folder")
	ok(t, os.Chmod(b.path("new/run.sh"), 0o444))
	b.fails("write_file", args{"path": "new/run.sh", "content": ""}, "read-only")
	b.gives("dir_glob", args{"pattern": "**"}, "new/\nnew/run.sh\n")
}

func TestSaveOutput(t *testing.T) {
	b := fileBench(t)
	b.gives("save_output", args{"path": "a/report.md", "content": "x"}, "Wrote 1 byte to a/report.md.")
	b.holds("../outputs/a/report.md", "x")
	b.refuses("save_output", args{"path": "../work/made", "content": "x"}, "is outside")
	b.refuses("save_output", args{"path": "./Answer.md", "content": "x"}, "final answer")
	b.lacks("made")
}

func TestAPathThatNoProgramCouldOpenIsNotWritten(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has room for this path")
	}
	b, folder := fileBench(t), strings.Repeat("n", 200)
	b.fails("write_file", args{"path": strings.Repeat(folder+"/", 25) + "a", "content": ""}, "too long")
	b.lacks(folder)
}

func TestFilesOfKeysAreNeitherReadNorReplaced(t *testing.T) {
	b := fileBench(t)
	const key = "-----BEGIN EC PRIVATE KEY-----\nsecret"
	b.link("alias", "deploy")
	for path, content := range map[string]string{"prod.env": "secret", ".aws/credentials": "secret", "tls/server.pem": "secret", "deploy": key} {
		b.write(path, content)
		b.refuses("read_file", args{"path": path}, "hidden from tools")
		b.refuses("write_file", args{"path": path, "content": "x"}, "hidden from tools")
	}
	b.refuses("read_file", args{"path": "alias"}, "hidden from tools")
	b.write("keys_test.go", "const key = `"+key+"`")
	b.gives("grep", args{"pattern": "secret"}, "keys_test.go:2:secret`\n")
}

func TestAPassedKeyIsMaskedInResults(t *testing.T) {
	t.Setenv("MY_TOKEN", "very-secret")
	b := fileBench(t)
	b.env.Secrets = process.SecretsOf([]string{"MY_TOKEN"}, nil)
	b.write("log", "key=very-secret")
	b.gives("read_file", args{"path": "log"}, "key=[$MY_TOKEN]")
}
