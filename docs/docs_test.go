// Package docs holds the manual to the program: it runs each page's commands,
// loads its example files, compiles its Go and follows its links.
package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	// A block is a file if the paragraph above it ends in the file's name and a colon.
	fenced    = regexp.MustCompile("(?ms)(?:`([\\w.-]+\\.\\w+)`:\n\n)?^```(\\w*)\n(.*?)^```$")
	codeSpan  = regexp.MustCompile("`([^`\n]*)`")
	link      = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug = regexp.MustCompile(`[^\pL\pN _-]`)
)

func pages() []string {
	own, _ := filepath.Glob("*/*.md")
	return append(own, "tutorial.md", "glossary.md", "../CHANGELOG.md", "../README.md", "../CONTRIBUTING.md", "../examples/README.md")
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}

type block struct{ file, language, text string }

func blocks(markdown string) (found []block) {
	for _, match := range fenced.FindAllStringSubmatch(markdown, -1) {
		found = append(found, block{match[1], match[2], match[3]})
	}
	return found
}

// prose is a page without its fenced blocks.
func prose(t *testing.T, page string) string { return fenced.ReplaceAllString(read(t, page), "") }

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages() {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), "code"), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil || match[2] != "" && !hasHeading(prose(t, target), match[2]) {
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
