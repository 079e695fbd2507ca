package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// undoneRef has in its log each state that a reset dropped, since an edit that
// the user makes while the batch runs cannot be told from the batch's own.
const undoneRef = "refs/tranche/undone"

// ownChanges is what the user had not committed in a bound folder when a run began.
type ownChanges struct {
	repo checkout
	// These are trees: of the commit, of the index, and of the files.
	head, index, files string
	// ignored are files and folders that stay, whatever becomes of .gitignore.
	ignored map[string]bool
	// err is why they could not be noted, which matters only to a reset.
	err error
	mu  sync.Mutex
}

func noteOwnChanges(ctx context.Context, repo checkout) *ownChanges {
	o := &ownChanges{repo: repo, ignored: map[string]bool{}}
	o.err = o.withSpareIndex(ctx, func(_, spare git) (err error) {
		if o.head, err = spare.headTree(ctx); err != nil {
			return err
		}
		if o.index, err = spare.line(ctx, "write-tree"); err != nil {
			return err
		}
		ignored, err := spare.list(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
		if err != nil {
			return err
		}
		for _, path := range ignored {
			o.ignored[filepath.Clean(path)] = true
		}
		o.files, err = o.capture(ctx, spare)
		return err
	})
	return o
}

// withSpareIndex gives use the repository, and the same with a copy of its index.
func (o *ownChanges) withSpareIndex(ctx context.Context, use func(g, spare git) error) error {
	g, err := o.repo.git.withoutDrivers(ctx)
	if err != nil {
		return err
	}
	temp, err := os.MkdirTemp("", "tranche-index-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	index := filepath.Join(temp, "index")
	if err := copyIndex(o.repo.indexFile(), index); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return use(g, g.with("GIT_INDEX_FILE", index))
}

// capture stages the files that a reset may change, and returns their tree.
func (o *ownChanges) capture(ctx context.Context, spare git) (string, error) {
	hidden := o.repo.hidesNew()
	spared := func(path string, tracked bool) bool {
		for at := filepath.Clean(path); at != "." && !tracked; at = filepath.Dir(at) {
			if o.ignored[at] {
				return true
			}
		}
		return hidden(path, tracked)
	}
	if err := stage(ctx, spare, spared); err != nil {
		return "", err
	}
	// A command may have staged files that are not the batch's to delete.
	added, err := spare.staged(ctx, o.index, "--diff-filter=A")
	if err != nil {
		return "", err
	}
	head, err := spare.headTree(ctx)
	if err != nil {
		return "", err
	}
	uncommitted, err := spare.staged(ctx, head, "--diff-filter=A")
	if err != nil {
		return "", err
	}
	added = slices.DeleteFunc(added, func(path string) bool {
		_, isNew := slices.BinarySearch(uncommitted, path)
		return !isNew || !spared(path, false)
	})
	if err := spare.updateIndex(ctx, added, "--force-remove"); err != nil {
		return "", err
	}
	return spare.line(ctx, "write-tree")
}

// undoTheRest makes the files and the index those of the last commit, with the user's own changes.
func (o *ownChanges) undoTheRest(ctx context.Context) error {
	if o.err != nil {
		return fmt.Errorf("nothing was reset, since your own changes in %s could not be told from the batch's: %w", o.repo.git.dir, o.err)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	files, err := o.overHead(ctx, o.files)
	if err != nil {
		return err
	}
	index, err := o.overHead(ctx, o.index)
	if err != nil {
		return err
	}
	return o.withSpareIndex(ctx, func(g, spare git) error {
		// The first round brings back .gitignore, and the second deletes what the batch had it hide.
		for range 2 {
			now, err := o.capture(ctx, spare)
			if err != nil {
				return err
			}
			if now == files {
				break
			}
			if err := saveUndone(ctx, g, now); err != nil {
				return err
			}
			if err := spare.run(ctx, "read-tree", "--reset", "-u", files); err != nil {
				return err
			}
		}
		if err := g.run(ctx, "read-tree", "--reset", index); err != nil {
			return err
		}
		return g.run(ctx, "update-index", "-q", "--ignore-submodules", "--refresh")
	})
}

// overHead lays the user's changes in a tree over the last commit, except in paths that have been committed since.
func (o *ownChanges) overHead(ctx context.Context, own string) (tree string, err error) {
	err = o.withSpareIndex(ctx, func(_, spare git) error {
		head, err := spare.headTree(ctx)
		if err != nil {
			return err
		}
		committed, err := spare.list(ctx, "diff-tree", "-r", "-z", "--no-renames", o.head, head)
		if err != nil {
			return err
		}
		var entries strings.Builder
		for change := range slices.Chunk(committed, 2) {
			// The two modes and the two hashes. A mode of zeros removes the path.
			about := strings.Fields(change[0])
			fmt.Fprintf(&entries, "%s %s\t%s\x00", about[1], about[3], change[1])
		}
		if err := spare.run(ctx, "read-tree", own); err != nil {
			return err
		}
		if _, err := spare.feed(ctx, entries.String(), "update-index", "--replace", "-z", "--index-info"); err != nil {
			return err
		}
		tree, err = spare.line(ctx, "write-tree")
		return err
	})
	return tree, err
}

func saveUndone(ctx context.Context, g git, tree string) error {
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		g = g.with(role+"_NAME", "tranche").with(role+"_EMAIL", "tranche@localhost")
	}
	head, err := g.commitOf(ctx, "HEAD")
	if err != nil {
		return err
	}
	commit, err := g.commitTree(ctx, tree, "The files before ResetHard", head)
	if err != nil {
		return err
	}
	return g.run(ctx, "update-ref", "--create-reflog", "-m", "tranche: before ResetHard", undoneRef, commit)
}
