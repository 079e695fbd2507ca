package workspace

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// clockTick is the coarsest that file systems keep times. A file written
	// twice within it can look unchanged.
	clockTick = 2 * time.Second
	// parallelFiles lets the file system join the syncs of small files.
	parallelFiles = 16
)

// entry is a file, a folder or a link.
type entry struct {
	Mode fs.FileMode
	// Content is a file's object or a link's target.
	Content  string
	Modified int64
}

func (e entry) same(other entry) bool { return e.Mode == other.Mode && e.Content == other.Content }

// tree is all that is in a folder, by relative path with slashes.
type tree map[string]entry

// stamp tells that a file is unchanged without reading it.
type stamp struct{ size, modified, changed int64 }

type stamped struct {
	stamp   stamp
	content string
}

// folder moves trees between a folder on disk and the objects.
type folder struct {
	root    string
	objects objects
	skip    func(path string) bool
	// borrowed marks the user's source, whose modes may not be changed to read it.
	borrowed bool
	// known has the files whose content was in the objects at the last capture.
	known map[string]stamped
}

// walk follows no link. It visits a folder before listing it. A path that is too
// long for the system to open goes to overlong instead.
func (f *folder) walk(ctx context.Context, overlong func(full string) error, visit func(path string, info fs.FileInfo) error) error {
	return filepath.WalkDir(f.root, func(full string, found fs.DirEntry, err error) error {
		if full == f.root {
			return err
		}
		path, _ := filepath.Rel(f.root, full)
		if path = filepath.ToSlash(path); f.skip(path) {
			return skipEntry(found.IsDir())
		}
		var info fs.FileInfo
		if err == nil {
			info, err = found.Info()
		}
		if errors.Is(err, syscall.ENAMETOOLONG) {
			return cmp.Or(overlong(full), skipEntry(found.IsDir()))
		}
		if err == nil {
			err = visit(path, info)
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		return cmp.Or(ctx.Err(), err)
	})
}

func skipEntry(isFolder bool) error {
	if isFolder {
		return fs.SkipDir
	}
	return nil
}

func (f *folder) full(path string) string { return filepath.Join(f.root, filepath.FromSlash(path)) }

func stampOf(info fs.FileInfo) stamp {
	return stamp{info.Size(), info.ModTime().UnixNano(), changeTime(info).UnixNano()}
}

func (f *folder) describe(path string, info fs.FileInfo, identify func(io.ReadSeeker) (string, error)) (e entry, err error) {
	e.Mode = info.Mode() & (fs.ModeType | fs.ModePerm)
	if e.Mode.Type() == fs.ModeSymlink {
		e.Mode = fs.ModeSymlink
		e.Content, err = os.Readlink(f.full(path))
	}
	if !e.Mode.IsRegular() {
		return e, err
	}
	e.Modified = info.ModTime().UnixNano()
	if known, ok := f.known[path]; ok && known.stamp == stampOf(info) {
		e.Content = known.content
		return e, nil
	}
	file, err := os.Open(f.full(path))
	if err != nil {
		return e, err
	}
	defer file.Close()
	e.Content, err = identify(file)
	return e, err
}

// capture stores the folder's files. It leaves out sockets, pipes, devices and overlong paths.
func (f *folder) capture(ctx context.Context) (tree, error) {
	if !f.borrowed {
		if err := f.mendRoot(); err != nil {
			return nil, err
		}
	}
	var mu sync.Mutex
	files, known := tree{}, map[string]stamped{}
	settled := time.Now().Add(-clockTick)
	group, walking := errgroup.WithContext(ctx)
	group.SetLimit(parallelFiles)
	var unlocked []string
	defer func() {
		for _, path := range slices.Backward(unlocked) {
			_ = os.Chmod(f.full(path), files[path].Mode.Perm()) // The snapshot has the right mode regardless.
		}
	}()
	err := f.walk(walking, func(string) error { return nil }, func(path string, info fs.FileInfo) error {
		if info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			return nil
		}
		if !f.borrowed && unlock(f.full(path), info.Mode()) {
			unlocked = append(unlocked, path)
		}
		group.Go(func() error {
			e, err := f.describe(path, info, f.objects.put)
			if _, gone := errors.AsType[*fs.PathError](err); gone && !exists(f.full(path)) {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			if files[path] = e; e.Mode.IsRegular() && changeTime(info).Before(settled) {
				known[path] = stamped{stampOf(info), e.Content}
			}
			return err
		})
		return nil
	})
	if err := cmp.Or(group.Wait(), err); err != nil {
		return nil, err
	}
	f.known = known
	return files, nil
}

// unlock lets the owner read what a command made unreadable, and says if it had to.
func unlock(path string, mode fs.FileMode) bool {
	needed := fs.FileMode(0o400)
	if mode.IsDir() {
		needed = 0o500
	}
	return mode.Type() != fs.ModeSymlink && mode&needed != needed && os.Chmod(path, mode.Perm()|needed) == nil
}

// mendRoot makes the root a folder that can be used, though a command has deleted, replaced or locked it.
func (f *folder) mendRoot() error {
	if info, err := os.Lstat(f.root); err == nil && info.IsDir() {
		return os.Chmod(f.root, 0o755)
	}
	return cmp.Or(removeAll(f.root), os.Mkdir(f.root, 0o755))
}

// restore makes the folder hold exactly the tree, and leaves alone the files
// that are right already.
func (f *folder) restore(ctx context.Context, want tree) error {
	if err := f.mendRoot(); err != nil {
		return err
	}
	right, err := f.prune(ctx, want)
	if err != nil {
		return err
	}
	paths := slices.Sorted(maps.Keys(want))
	for _, path := range paths {
		if isRight, existed := right[path]; !isRight {
			if err := cmp.Or(ctx.Err(), f.create(path, want[path], existed)); err != nil {
				return err
			}
		}
	}
	// Folders get their modes last, since some are read-only.
	for _, path := range slices.Backward(paths) {
		if e := want[path]; e.Mode.IsDir() {
			if err := os.Chmod(f.full(path), e.Mode.Perm()); err != nil {
				return err
			}
		}
	}
	return nil
}

// prune deletes what is not as wanted, and says of each path it met whether it stays.
func (f *folder) prune(ctx context.Context, want tree) (right map[string]bool, err error) {
	right = map[string]bool{}
	hash := func(content io.ReadSeeker) (string, error) { return hashOf(content) }
	return right, f.walk(ctx, removeAll, func(path string, info fs.FileInfo) error {
		wanted, ok := want[path]
		if ok && wanted.Mode.IsDir() && info.IsDir() {
			right[path] = true
			return os.Chmod(f.full(path), 0o700)
		}
		if ok {
			found, err := f.describe(path, info, hash)
			if right[path] = err == nil && found.same(wanted); right[path] {
				return nil
			}
		}
		return cmp.Or(removeAll(f.full(path)), skipEntry(info.IsDir()))
	})
}

func (f *folder) create(path string, e entry, replaces bool) error {
	switch full := f.full(path); e.Mode.Type() {
	case fs.ModeDir:
		return os.Mkdir(full, 0o700)
	case fs.ModeSymlink:
		return os.Symlink(e.Content, full)
	default:
		// A build cache would take a changed file with an older time for unchanged.
		if err := copyFile(f.objects.path(e.Content), full, e.Mode); err != nil || replaces {
			return err
		}
		return os.Chtimes(full, time.Time{}, time.Unix(0, e.Modified))
	}
}
