package tool

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/tools/confine"
)

const (
	maxPattern = 2000
	// maxChoices bounds the {a,b} groups of a glob, each of which multiplies the work.
	maxChoices = 6
	// A line longer than maxLine is searched in pieces.
	maxLine = 256 << 10
	// shownAround is how many bytes are shown on each side of a match's start.
	shownAround = 200
)

// matches collects lines until there is no room for more.
type matches struct {
	lines strings.Builder
	full  bool
}

func (m *matches) add(line string) {
	line = strings.ToValidUTF8(line, "\uFFFD")
	if m.full = m.lines.Len()+len(line) > maxOutput; !m.full {
		m.lines.WriteString(line + "\n")
	}
}

// collect visits what is not hidden at or under f, and follows no link.
func collect(ctx context.Context, f file, visit func(*matches, string, fs.DirEntry) error) (string, error) {
	var found matches
	start := filepath.ToSlash(f.name)
	err := fs.WalkDir(f.root.FS(), start, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case found.full:
			return fs.SkipAll
		case err != nil && name == start:
			return err
		case err == nil && !f.view.HidesEntry(name):
			return visit(&found, name, entry)
		case entry.IsDir():
			return fs.SkipDir
		}
		return nil
	})
	switch {
	case err != nil:
		return "", err
	case found.full:
		return found.lines.String() + "[The list is cut here. Narrow the search to see the rest.]", nil
	case found.lines.Len() == 0:
		return "No matches.", nil
	}
	return found.lines.String(), nil
}

func dirGlob(ctx context.Context, env *Env, arguments struct{ Pattern string }) (string, error) {
	base, pattern := doublestar.SplitPattern(path.Clean(arguments.Pattern))
	if len(pattern) > maxPattern || strings.Count(pattern, "{") > maxChoices || !doublestar.ValidatePattern(pattern) {
		return "", errors.New("the pattern is not a valid glob, or is too complex; try one such as src/**/*.go")
	}
	if pattern == "." || pattern == ".." {
		base, pattern = path.Join(base, pattern), "*"
	}
	return inWorkspace(env, base, func(f file) (string, error) {
		start := filepath.ToSlash(f.name)
		return collect(ctx, f, func(found *matches, name string, entry fs.DirEntry) error {
			if name == start {
				return nil
			}
			rel := strings.TrimPrefix(name, start+"/")
			if entry.IsDir() {
				name += "/"
			}
			if doublestar.MatchUnvalidated(pattern, rel) {
				found.add(name)
			}
			if entry.IsDir() && !strings.Contains(pattern, "**") && strings.Count(rel, "/") >= strings.Count(pattern, "/") {
				return fs.SkipDir
			}
			return nil
		})
	})
}

func grep(ctx context.Context, env *Env, arguments struct{ Pattern, Path string }) (string, error) {
	if len(arguments.Pattern) > maxPattern {
		return "", fmt.Errorf("the pattern is longer than %s", text.Count(maxPattern, "byte"))
	}
	pattern, err := regexp.Compile(arguments.Pattern)
	if err != nil {
		return "", err
	}
	reader := bufio.NewReaderSize(nil, maxLine)
	return inWorkspace(env, arguments.Path, func(f file) (string, error) {
		return collect(ctx, f, func(found *matches, name string, entry fs.DirEntry) error {
			if !entry.Type().IsRegular() || confine.HoldsKeys(f.root, filepath.FromSlash(name)) {
				return nil
			}
			// A file that cannot be read has no matches.
			if opened, err := (file{root: f.root, name: name}).open(); err == nil {
				defer opened.Close()
				reader.Reset(interruptible{ctx, opened})
				found.search(name, reader, pattern)
			}
			return ctx.Err()
		})
	})
}

func (m *matches) search(name string, reader *bufio.Reader, pattern *regexp.Regexp) {
	if isBinary(reader) {
		return
	}
	for number := 1; !m.full; {
		line, goesOn, err := reader.ReadLine()
		if err != nil {
			return
		}
		if at := pattern.FindIndex(line); at != nil {
			m.add(fmt.Sprintf("%s:%d:%s", name, number, around(line, at[0])))
		}
		if !goesOn {
			number++
		}
	}
}

func around(line []byte, at int) string {
	before, from := "", 0
	if at > shownAround {
		before, from = "…", runeStart(line, at-shownAround)
	}
	return before + text.Clip(string(line[from:]), 2*shownAround)
}
