// Package docs holds the manual to the program.
package docs

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/testenv"
)

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	command    = regexp.MustCompile(`(?m)^(?:\w+=\S+ )*(tranche (?:[^\n'"|&>#]|'[^']*'|"[^"]*")*)`)
	link       = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug  = regexp.MustCompile(`[^\pL\pN _-]`)
)

func pages() []string {
	own, _ := filepath.Glob("*.md")
	examples, _ := filepath.Glob("../examples/*/*.md")
	return append(append(own, examples...), "../README.md", "../CONTRIBUTING.md")
}

func read(t *testing.T, page string) string {
	t.Helper()
	content, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}

func blocks(t *testing.T, page string) (scripts []string) {
	for _, block := range shellBlock.FindAllStringSubmatch(read(t, page), -1) {
		scripts = append(scripts, strings.ReplaceAll(block[1], "\\\n", " "))
	}
	return scripts
}

// shell runs a script in a folder, with tranche on its path and no key.
func shell(t *testing.T, folder, script string) {
	t.Helper()
	run := exec.Command(testenv.Program(t, "sh"), "-e", "-c", script)
	run.Dir, run.Env = folder, []string{"PATH=" + filepath.Dir(testenv.Binary(t)) + string(os.PathListSeparator) + os.Getenv("PATH"), "HOME=" + folder}
	if output, err := run.CombinedOutput(); err != nil {
		t.Errorf("%s\n%v\n%s", script, err, output)
	}
}

func TestTheFirstCommandNeedsNoSetUp(t *testing.T) {
	folder := t.TempDir()
	if err := os.CopyFS(filepath.Join(folder, "examples"), os.DirFS("../examples")); err != nil {
		t.Fatal(err)
	}
	shell(t, folder, strings.Replace(blocks(t, "../README.md")[0], "go run ./cmd/tranche", "tranche", 1))
	if got := strings.Count(read(t, filepath.Join(folder, "labelled.csv")), ",succeeded,"); got != 12 {
		t.Errorf("%d rows succeeded", got)
	}
}

// The other pages' commands need a key, a server or the reader's own files.
func TestGuidesWorkInAnEmptyFolder(t *testing.T) {
	for _, page := range []string{"commands.md", "supervising.md", "budgets.md", "agents.md", "paying-less.md"} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			shell(t, t.TempDir(), strings.Join(blocks(t, page), ""))
		})
	}
}

func TestEveryCommandAndFlagExists(t *testing.T) {
	folder := t.TempDir()
	for _, page := range pages() {
		for _, line := range command.FindAllStringSubmatch(strings.Join(blocks(t, page), ""), -1) {
			// Flags are read, and unknown ones refused, before help is shown.
			shell(t, folder, line[1]+" --help")
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages() {
		for _, match := range link.FindAllStringSubmatch(regexp.MustCompile("(?s)```.*?```|`[^`\n]*`").ReplaceAllString(read(t, page), "code"), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil || match[2] != "" && !hasHeading(read(t, target), match[2]) {
				t.Errorf("%s has a broken link: %s", page, match[0])
			}
		}
	}
}

func hasHeading(content, slug string) bool {
	for _, match := range heading.FindAllStringSubmatch(content, -1) {
		if strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-") == slug {
			return true
		}
	}
	return false
}
