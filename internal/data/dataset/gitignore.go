package dataset

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// ignoreRule is a line of a .gitignore file.
type ignoreRule struct {
	// glob matches paths below the folder of the file.
	glob              string
	negated, onlyDirs bool
}

// ignores tells what git would leave out of a folder, whether or not it is in a repository.
type ignores struct {
	// dir is the dataset's folder, and top its repository's, or dir again.
	dir, top string
	rules    map[string][]ignoreRule
}

func newIgnores(dir string) *ignores {
	g := &ignores{dir: dir, top: dir, rules: map[string][]ignoreRule{}}
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			g.top = at
			break
		}
	}
	return g
}

// has judges a path in the folder by itself, and not by the folders that it lies in.
func (g *ignores) has(absolute string, isDir bool) bool {
	// The nearest file decides, and in it the last line.
	for folder := filepath.Dir(absolute); len(folder) >= len(g.top); folder = filepath.Dir(folder) {
		below := slashedRel(folder, absolute)
		for _, rule := range slices.Backward(g.rulesIn(folder)) {
			if (isDir || !rule.onlyDirs) && doublestar.MatchUnvalidated(rule.glob, below) {
				return !rule.negated
			}
		}
		if folder == g.top {
			break
		}
	}
	return false
}

func (g *ignores) rulesIn(folder string) []ignoreRule {
	rules, known := g.rules[folder]
	if known {
		return rules
	}
	rules = slices.Concat(readIgnoreFile(filepath.Join(folder, ".git", "info", "exclude")), readIgnoreFile(filepath.Join(folder, ".gitignore")))
	if len(folder) <= len(g.dir) {
		// A rule such as data/* keeps a dataset out of git, and says nothing about one file in it.
		anyFile := path.Join(slashedRel(folder, g.dir), "\x00")
		rules = slices.DeleteFunc(rules, func(rule ignoreRule) bool { return !rule.onlyDirs && doublestar.MatchUnvalidated(rule.glob, anyFile) })
	}
	g.rules[folder] = rules
	return rules
}

func slashedRel(folder, below string) string {
	rel, _ := filepath.Rel(folder, below) // Both are absolute.
	return filepath.ToSlash(rel)
}

func readIgnoreFile(name string) (rules []ignoreRule) {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, _ := os.ReadFile(name) // Git too goes on without a file that it cannot read.
	for line := range strings.Lines(strings.TrimPrefix(string(content), byteOrderMark)) {
		glob := strings.TrimRight(line, " \r\n")
		if strings.HasSuffix(glob, `\`) {
			glob += " "
		}
		if glob == "" || glob[0] == '#' {
			continue
		}
		var rule ignoreRule
		glob, rule.negated = strings.CutPrefix(glob, "!")
		if glob, rule.onlyDirs = strings.CutSuffix(glob, "/"); !strings.Contains(glob, "/") {
			glob = "**/" + glob
		} else if strings.HasSuffix(glob, "/**") {
			glob += "/*" // What is in the folder, and not the folder itself.
		}
		if rule.glob = strings.NewReplacer("{", `\{`, "}", `\}`).Replace(strings.TrimPrefix(glob, "/")); doublestar.ValidatePattern(rule.glob) {
			rules = append(rules, rule)
		}
	}
	return rules
}
