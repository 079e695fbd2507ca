package workspace

import (
	"context"
	"io"
	"strings"
	"sync"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/tools/process"
)

// maxListing bounds Diff and Status, which end up in prompts.
const maxListing = 8 << 20

// Space is one item's workspace, from Acquire until Release. It is safe for
// concurrent use.
type Space struct {
	// Dir is where tools run: Root, or its working_subdir.
	Dir  string
	Root string
	Env  map[string]string
	// Private is set for a copy or a worktree.
	Private bool
	// Branch is set for a worktree.
	Branch string
	// Secrets are masked in diffs and patches, and kept out of commits.
	Secrets process.Secrets

	mu sync.Mutex
	// place is nil once released.
	place place
}

// A place is what differs between a bound folder, a copy and a worktree.
type place interface {
	snapshot(ctx context.Context) (string, error)
	changes(ctx context.Context, f format, out io.Writer) error
	commit(ctx context.Context, message string, secrets process.Secrets) error
	resetHard(ctx context.Context) error
	revision(ctx context.Context) (string, error)
	release(ctx context.Context, finished bool) error
}

// format is a way to write changes. Those that no model reads include the
// hidden files that the item made in a copy or a worktree.
type format int

const (
	textPatch format = iota
	binaryPatch
	nameList
	fullNameList
	// addedText shows binary files as text too.
	addedText
)

func (f format) forModels() bool { return f == textPatch || f == nameList }

func (f format) sinceLastCommit() bool { return f == nameList || f == fullNameList }

func (f format) flags() []string {
	flag := [...]string{textPatch: "--patch", binaryPatch: "--binary", nameList: "--name-status", fullNameList: "--name-status", addedText: "--text"}[f]
	flags := []string{flag, "--no-ext-diff", "--no-textconv", "--no-renames", "--ignore-submodules=dirty"}
	if f == addedText {
		flags = append(flags, "--unified=0")
	}
	return flags
}

func errNoRepository() error {
	return problem.New(problem.Usage, "this workspace is not the top folder of a git repository; give the batch a repo")
}

func (s *Space) use(action func(place) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.place == nil {
		return problem.New(problem.Usage, "the workspace %s is no longer this item's", s.Root)
	}
	return storeFault(action(s.place))
}

// Snapshot durably saves every file, and a worktree's head and index, for
// Acquire to restore until Forget. It returns "" for a bound folder.
func (s *Space) Snapshot(ctx context.Context) (id string, err error) {
	err = s.use(func(p place) error {
		id, err = p.snapshot(ctx)
		return err
	})
	return id, err
}

// Restore sets a worktree back to a snapshot. It does nothing to any other workspace.
func (s *Space) Restore(ctx context.Context, snapshot string) error {
	return s.use(func(p place) error {
		tree, ok := p.(*worktree)
		if !ok {
			return nil
		}
		if err := tree.detach(ctx); err != nil {
			return err
		}
		return tree.prepare(ctx, tree.branch, snapshot)
	})
}

// Diff is a patch of all changes since the clean start, committed or not, less
// hidden and ignored files. It is "" for a bound folder outside any repository.
func (s *Space) Diff(ctx context.Context) (string, error) { return s.listing(ctx, textPatch) }

// Status lists what is not committed, as lines of A, M, D or T, a tab and a path.
// In a copy, that is every change.
func (s *Space) Status(ctx context.Context) (string, error) { return s.listing(ctx, nameList) }

func (s *Space) listing(ctx context.Context, f format) (string, error) {
	out := process.NewExcerpt(maxListing)
	err := s.use(func(p place) error { return p.changes(ctx, f, out) })
	return s.Secrets.Mask(out.String()), err
}

// Patch is Diff byte for byte and with binary files, for "git apply".
func (s *Space) Patch(ctx context.Context) ([]byte, error) {
	var out strings.Builder
	err := s.use(func(p place) error { return p.changes(ctx, binaryPatch, &out) })
	return []byte(s.Secrets.Mask(out.String())), err
}

// HasUncommitted is whether Status would list anything, or leave out a hidden file that has changed.
func (s *Space) HasUncommitted(ctx context.Context) (bool, error) {
	names, err := s.listing(ctx, fullNameList)
	return names != "", err
}

// Commit commits every change but new files of keys. Having none is no error, but adding one of Secrets is.
func (s *Space) Commit(ctx context.Context, message string) error {
	return s.use(func(p place) error { return p.commit(ctx, message, s.Secrets) })
}

// ResetHard drops all that Status lists, new files included. In a bound folder
// it spares what was there when the pool opened, and saves what it drops.
func (s *Space) ResetHard(ctx context.Context) error {
	return s.use(func(p place) error { return p.resetHard(ctx) })
}

// Revision is the hash of the commit that is checked out.
func (s *Space) Revision(ctx context.Context) (commit string, err error) {
	err = s.use(func(p place) error {
		commit, err = p.revision(ctx)
		return err
	})
	return commit, err
}

// Release frees the worktree or deletes the copy, unless the item is finished
// and keep_copy is set. It does so even if ctx has ended, and only once.
func (s *Space) Release(ctx context.Context, finished bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.place
	if held == nil {
		return nil
	}
	s.place = nil
	return storeFault(held.release(context.WithoutCancel(ctx), finished))
}
