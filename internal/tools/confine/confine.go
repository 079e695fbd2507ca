// Package confine decides which files are kept from models: version control,
// files of keys, and tranche's own folders.
package confine

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// maxLinks is more links than any system follows in one path.
const maxLinks = 64

const separator = string(filepath.Separator)

// Hides reports whether root/rel is, or lies under, a .git or an IsKeyName entry
// below root or one of the absolute paths in hidden, by its name or through a link.
// The file need not exist. A hidden path that contains root itself is ignored.
func Hides(hidden []string, root, rel string) bool {
	return NewView(hidden, root).Hides(rel)
}

// View is one folder less what is hidden in it. It saves a walk from resolving
// the same paths for every file.
type View struct {
	root string
	// hidden are folded.
	hidden []string
}

// NewView takes the arguments of Hides that stay the same from file to file.
func NewView(hidden []string, root string) View {
	view := View{root: Real(root)}
	for _, path := range hidden {
		if path == "" {
			continue
		}
		if path = fold(Real(path)); !Contains(path, fold(view.root)) {
			view.hidden = append(view.hidden, path)
		}
	}
	return view
}

// Hides is the function Hides for a path relative to the view's root.
func (v View) Hides(rel string) bool {
	rel = filepath.FromSlash(rel)
	if hasSecretName(rel) {
		return true
	}
	// Join would cancel "link/..", which the system resolves from the link's target.
	target := resolve(v.root+separator+rel, new(maxLinks))
	below, err := filepath.Rel(v.root, target)
	return err == nil && hasSecretName(below) || v.listed(target)
}

// HidesEntry is Hides for a walk that follows no link and has already passed
// the entry's parents. It judges a link by its own name, and does no I/O.
func (v View) HidesEntry(rel string) bool {
	return secretName(filepath.Base(rel)) || v.listed(filepath.Join(v.root, rel))
}

func (v View) listed(path string) bool {
	path = fold(path)
	return slices.ContainsFunc(v.hidden, func(hidden string) bool { return Contains(hidden, path) })
}

// fold gives one spelling to the names that some file system takes for the same.
// Linux has those too, in folders that a container or WSL gets from its host.
func fold(path string) string { return strings.ToLower(strings.ToUpper(norm.NFD.String(path))) }

// Contains reports whether path is folder or lies under it. Both must be clean.
func Contains(folder, path string) bool {
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		folder, path = fold(folder), fold(path)
	}
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(folder, separator))
	return ok && (rest == "" || strings.HasPrefix(rest, separator))
}

// Overlap reports whether either path is the other, or lies under it.
func Overlap(a, b string) bool {
	a, b = Real(a), Real(b)
	return Contains(a, b) || Contains(b, a)
}

// Real makes path absolute and resolves its links, even if its end is missing.
func Real(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return resolve(path, new(maxLinks))
}

// resolve follows at most *links dangling links in all, so that loops end.
func resolve(path string, links *int) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	parent, name := filepath.Split(strings.TrimRight(path, separator))
	if parent == "" || name == "" {
		return filepath.Clean(path)
	}
	parent = resolve(parent, links)
	path = filepath.Join(parent, name)
	// Writing to a dangling link creates its target.
	target, err := os.Readlink(path)
	if err != nil || *links == 0 {
		return path
	}
	if !filepath.IsAbs(target) {
		target = parent + separator + target
	}
	*links--
	return resolve(target, links)
}

func hasSecretName(rel string) bool {
	return slices.ContainsFunc(strings.Split(rel, separator), secretName)
}

func secretName(name string) bool { return plainName(name) == ".git" || IsKeyName(name) }
