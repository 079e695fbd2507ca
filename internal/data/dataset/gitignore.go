package dataset

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tranche/tranche/internal/spec/document"
)

// ignoreRule is a line of a .gitignore file.
type ignoreRule struct {
	// glob matches paths below the folder of the file.
	glob              string
	negated, onlyDirs bool
}

// ignores tells what git would leave out of a folder. It reads the rules itself, since
// the folder may be in no repository, and doublestar does the matching.
type ignores struct {
	// dir is the dataset's folder, and top its repository's, or dir again.
	dir, top string
	global   []ignoreRule
	rules    map[string][]ignoreRule
	// skipCatchAll drops the rules that match every file in dir.
	skipCatchAll bool
}

func newIgnores(ctx context.Context, dir string) *ignores {
	g := &ignores{dir: dir, top: dir, rules: map[string][]ignoreRule{}}
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			g.top, g.global = at, readIgnoreFile(globalIgnoreFile(ctx, at))
			break
		}
	}
	return g
}

func globalIgnoreFile(ctx context.Context, repository string) string {
	if named, err := exec.CommandContext(ctx, "git", "-C", repository, "config", "--path", "core.excludesFile").Output(); err == nil {
		return document.Resolve(repository, strings.TrimSpace(string(named)))
	}
	home, _ := os.UserHomeDir()
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git", "ignore")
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
	if folder == g.top {
		rules = slices.Concat(g.global, rules)
	}
	if g.skipCatchAll && len(folder) <= len(g.dir) {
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
