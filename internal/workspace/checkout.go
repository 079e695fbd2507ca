package workspace

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/confine"
)

// checkout is a folder that git tracks: a worktree, or a bound folder in a
// repository. It uses plumbing, because "git add" and "git commit" start git in
// nested repositories, whose configuration an agent can write.
type checkout struct {
	// git runs in the folder, with the repository named outright.
	git    git
	gitDir string
	hidden []string
	// scratch is where temporary folders go; "" is the system's.
	scratch string
}

func newCheckout(folder, top, gitDir string) checkout {
	return checkout{git: git{dir: folder}.with("GIT_DIR", gitDir).with("GIT_WORK_TREE", top), gitDir: gitDir}
}

func (c checkout) indexFile() string { return filepath.Join(c.gitDir, "index") }

// hides judges a path from git, which is never beyond a link.
func (c checkout) hides() func(string) bool { return hider(c.hidden, c.git.dir) }

func hider(hidden []string, root string) func(path string) bool {
	view := confine.NewView(hidden, root)
	return func(path string) bool {
		for at := filepath.FromSlash(path); at != "."; at = filepath.Dir(at) {
			if view.HidesEntry(at) {
				return true
			}
		}
		return false
	}
}

func hideNothing(string) bool { return false }

// stage brings the index up to date with every file that is not ignored or skipped.
func stage(ctx context.Context, g git, skip func(string) bool) error {
	changes, err := g.list(ctx, "diff-files", "-z", "--name-status", "--relative", "--no-renames", "--ignore-submodules=dirty")
	if err != nil {
		return err
	}
	var gone, present []string
	for change := range slices.Chunk(changes, 2) {
		if change[0] == "D" {
			gone = append(gone, change[1])
		} else {
			present = append(present, change[1])
		}
	}
	update := func(paths []string, flags ...string) error {
		if paths = slices.DeleteFunc(paths, skip); len(paths) == 0 {
			return nil
		}
		_, err := g.feed(ctx, strings.Join(paths, "\x00")+"\x00", slices.Concat([]string{"update-index"}, flags, []string{"-z", "--stdin"})...)
		return err
	}
	if err := update(gone, "--force-remove"); err != nil {
		return err
	}
	untracked, err := g.list(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	return update(append(present, untracked...), "--add", "--remove", "--replace")
}

// compare writes how the files differ from a commit, or from nothing. It stages
// them in an index and an object folder of its own, so the repository stays as it is.
func (c checkout) compare(ctx context.Context, from string, f format, hide bool, out io.Writer) error {
	g, err := c.git.withoutDrivers(ctx)
	if err != nil {
		return err
	}
	common, err := g.commonDir(ctx)
	if err != nil {
		return err
	}
	temp, err := os.MkdirTemp(c.scratch, "tranche-diff-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	index := filepath.Join(temp, "index")
	if err := copyIndex(c.indexFile(), index); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	g = g.with("GIT_INDEX_FILE", index).with("GIT_OBJECT_DIRECTORY", temp).
		with("GIT_ALTERNATE_OBJECT_DIRECTORIES", quotePath(filepath.Join(common, "objects")))
	if from == "" {
		if from, err = g.line(ctx, "mktree"); err != nil {
			return err
		}
	}
	skip, paths := hideNothing, []string{"."}
	if hide {
		skip, paths = c.hides(), c.visiblePaths()
	}
	if err := stage(ctx, g, skip); err != nil {
		return err
	}
	args := slices.Concat([]string{"diff-index", "--cached", "--relative"}, f.flags(), []string{from, "--"}, paths)
	return g.stream(ctx, strings.NewReader(""), out, args...)
}

// visiblePaths leaves out the hidden files that are staged or committed already.
func (c checkout) visiblePaths() []string {
	paths := []string{".", ":(exclude,glob,icase)**/.env*", ":(exclude,glob,icase)**/.env*/**"}
	for _, path := range c.hidden {
		if rel, err := filepath.Rel(c.git.dir, confine.Real(path)); err == nil && rel != "." && filepath.IsLocal(rel) {
			paths = append(paths, ":(exclude,literal)"+filepath.ToSlash(rel))
		}
	}
	return paths
}

// copyIndex keeps the file's time, by which git knows which entries to distrust.
func copyIndex(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	return cmp.Or(copyFile(from, to, 0o644), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// commit stages what is not skipped, and moves ref to a commit of it on top of HEAD.
func (c checkout) commit(ctx context.Context, ref, message string, skip func(string) bool) error {
	g, err := c.git.withoutDrivers(ctx)
	if err != nil {
		return err
	}
	if err := stage(ctx, g, skip); err != nil {
		return err
	}
	tree, err := g.line(ctx, "write-tree")
	if err != nil {
		return err
	}
	commit, err := g.commitOf(ctx, "HEAD")
	if err != nil {
		return err
	}
	if before, _ := g.line(ctx, "rev-parse", "--verify", "--quiet", "HEAD^{tree}"); before != tree {
		if commit, err = g.commitTree(ctx, tree, message, commit); err != nil {
			return err
		}
	}
	return g.run(ctx, "update-ref", "-m", "tranche: commit", ref, commit)
}

// resetHard also deletes the new files that are not ignored or skipped.
func (c checkout) resetHard(ctx context.Context, skip func(string) bool) error {
	g, err := c.git.withoutDrivers(ctx)
	if err != nil {
		return err
	}
	// The first reset brings back .gitignore; the second deletes what was staged.
	if err := g.run(ctx, "reset", "--hard", "--quiet"); err != nil {
		return err
	}
	if err := stage(ctx, g, skip); err != nil {
		return err
	}
	return g.run(ctx, "reset", "--hard", "--quiet")
}

func (c checkout) revision(ctx context.Context) (string, error) {
	return c.git.line(ctx, "rev-parse", "--verify", "HEAD")
}
