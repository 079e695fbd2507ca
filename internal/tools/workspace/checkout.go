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

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/tools/confine"
	"github.com/tranche/tranche/internal/tools/process"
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

// A filter picks paths from git, which are never beyond a link. Tracked says that the index has the path.
type filter func(path string, tracked bool) bool

func skipNothing(string, bool) bool { return false }

func hideNothing(string) bool { return false }

// hides picks what is kept from models.
func (c checkout) hides() filter {
	hidden := hider(c.hidden, c.git.dir)
	return func(path string, _ bool) bool { return hidden(path) }
}

// hidesNew picks the files of keys, and tranche's own, that are not tracked.
func (c checkout) hidesNew() filter {
	hidden := hider(c.hidden, c.git.dir)
	return func(path string, tracked bool) bool { return !tracked && hidden(path) }
}

func hider(hidden []string, dir string) func(path string) bool {
	view := confine.NewView(hidden, dir)
	return func(path string) bool {
		path = filepath.FromSlash(path)
		for at := filepath.Clean(path); at != "."; at = filepath.Dir(at) {
			if view.HidesEntry(at) {
				return true
			}
		}
		if confine.HasLikelyKeyName(path) {
			return true
		}
		root, err := os.OpenRoot(dir)
		if err != nil {
			return false
		}
		defer root.Close()
		return confine.HoldsKeys(root, path)
	}
}

// stage brings the index up to date with every file that is not ignored or skipped.
func stage(ctx context.Context, g git, skip filter) error {
	changes, err := g.list(ctx, "diff-files", "-z", "--name-status", "--relative", "--no-renames", "--ignore-submodules=dirty")
	if err != nil {
		return err
	}
	var gone, present []string
	for change := range slices.Chunk(changes, 2) {
		switch {
		case skip(change[1], true):
		case change[0] == "D":
			gone = append(gone, change[1])
		default:
			present = append(present, change[1])
		}
	}
	if err := g.updateIndex(ctx, gone, "--force-remove"); err != nil {
		return err
	}
	untracked, err := g.list(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	untracked = slices.DeleteFunc(untracked, func(path string) bool { return skip(path, false) })
	return g.updateIndex(ctx, append(present, untracked...), "--add", "--remove", "--replace")
}

func (g git) updateIndex(ctx context.Context, paths []string, flags ...string) error {
	if len(paths) == 0 {
		return nil
	}
	_, err := g.feed(ctx, strings.Join(paths, "\x00")+"\x00", slices.Concat([]string{"update-index"}, flags, []string{"-z", "--stdin"})...)
	return err
}

// staged lists the paths in which the index differs from a tree.
func (g git) staged(ctx context.Context, tree string, flags ...string) ([]string, error) {
	return g.list(ctx, slices.Concat([]string{"diff-index", "--cached", "--relative", "--no-renames", "--name-only", "-z"}, flags, []string{tree, "--"})...)
}

// headTree is the empty tree before the first commit.
func (g git) headTree(ctx context.Context) (string, error) {
	tree, err := g.line(ctx, "rev-parse", "--verify", "--quiet", "HEAD^{tree}")
	if saidNo(err) {
		return g.line(ctx, "mktree")
	}
	return tree, err
}

// compare writes how the files differ from a commit, or from nothing. It stages
// them in an index and an object folder of its own, so the repository stays as it is.
func (c checkout) compare(ctx context.Context, from string, f format, skip filter, out io.Writer) error {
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
	if err := stage(ctx, g, skip); err != nil {
		return err
	}
	// Hidden files may be staged or committed already.
	changed, err := g.staged(ctx, from)
	if err != nil {
		return err
	}
	args := slices.Concat([]string{"diff-index", "--cached", "--relative"}, f.flags(), []string{from, "--", "."})
	for _, path := range changed {
		if skip(path, true) {
			args = append(args, ":(exclude,literal)"+path)
		}
	}
	return g.stream(ctx, strings.NewReader(""), out, args...)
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
// It adds no file that is skipped, even if a command has staged it.
func (c checkout) commit(ctx context.Context, ref, message string, skip filter, secrets process.Secrets) error {
	g, err := c.git.withoutDrivers(ctx)
	if err != nil {
		return err
	}
	leftOut := func(path string, tracked bool) bool { return skip(path, tracked) && !confine.IsSample(path) }
	before, err := g.headTree(ctx)
	if err != nil {
		return err
	}
	if err := c.refuseSecrets(ctx, before, leftOut, secrets); err != nil {
		return err
	}
	if err := stage(ctx, g, leftOut); err != nil {
		return err
	}
	added, err := g.staged(ctx, before, "--diff-filter=A")
	if err != nil {
		return err
	}
	added = slices.DeleteFunc(added, func(path string) bool { return !leftOut(path, false) })
	if err := g.updateIndex(ctx, added, "--force-remove"); err != nil {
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
	if before != tree || commit == "" {
		if commit, err = g.commitTree(ctx, tree, message, commit); err != nil {
			return err
		}
	}
	return g.run(ctx, "update-ref", "-m", "tranche: commit", ref, commit)
}

// refuseSecrets looks before anything is staged, so that no key gets into the repository's objects.
func (c checkout) refuseSecrets(ctx context.Context, from string, skip filter, secrets process.Secrets) error {
	if len(secrets) == 0 {
		return nil
	}
	var patch strings.Builder
	err := c.compare(ctx, from, addedText, skip, &patch)
	file := ""
	for line := range strings.Lines(patch.String()) {
		if name, isHeader := strings.CutPrefix(line, "+++ b/"); isHeader {
			file = strings.TrimSpace(name)
		} else if line[0] == '+' && secrets.Mask(line) != line {
			return problem.New(problem.Usage, "nothing was committed, because %s holds a key from pass_env; remove the key, or have git ignore the file", secrets.Mask(file))
		}
	}
	return err
}

// resetHard also deletes the new files that are not ignored.
func (c checkout) resetHard(ctx context.Context) error {
	g, err := c.git.withoutDrivers(ctx)
	if err != nil {
		return err
	}
	// The first reset brings back .gitignore; the second deletes what was staged.
	if err := g.run(ctx, "reset", "--hard", "--quiet"); err != nil {
		return err
	}
	if err := stage(ctx, g, skipNothing); err != nil {
		return err
	}
	return g.run(ctx, "reset", "--hard", "--quiet")
}

func (c checkout) revision(ctx context.Context) (string, error) {
	return c.git.line(ctx, "rev-parse", "--verify", "HEAD")
}
