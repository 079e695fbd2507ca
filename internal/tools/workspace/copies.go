package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tranche/tranche/internal/tools/confine"
	"github.com/tranche/tranche/internal/tools/process"
)

// keptSuffix names the empty file, beside a copy, that tells it from a crash's.
const keptSuffix = ".kept"

// copies gives each item the source as it was when the pool opened.
type copies struct {
	Options
	objects objects
	base    baseline
}

func openCopies(ctx context.Context, o Options) (Pool, error) {
	if err := clearCopies(o); err != nil {
		return nil, err
	}
	store, err := openObjects(o.snapshotDir())
	if err != nil {
		return nil, err
	}
	root := confine.Real(o.Workspace.SourceRoot)
	view := confine.NewView(slices.Concat(o.Hidden, []string{o.root(), o.home(), o.StateDir}), root)
	files, err := (&folder{root: root, objects: store, skip: view.HidesEntry, borrowed: true}).capture(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot copy %s: %w", root, err)
	}
	turnLinksInward(root, files)
	base, err := store.saveBaseline(files)
	if err := cmp.Or(err, makeIgnored(o.home())); err != nil {
		return nil, err
	}
	return &copies{o, store, base}, nil
}

// turnLinksInward points links that lead into the source at the copy's own
// files, so that writing through one leaves the source alone.
func turnLinksInward(root string, files tree) {
	for path, e := range files {
		if e.Mode.Type() != fs.ModeSymlink {
			continue
		}
		link := filepath.Join(root, filepath.FromSlash(path))
		if !filepath.IsAbs(e.Content) && filepath.IsLocal(filepath.Join(filepath.Dir(path), e.Content)) {
			continue
		}
		if target := confine.Real(link); confine.Contains(root, target) {
			e.Content, _ = filepath.Rel(filepath.Dir(link), target)
			files[path] = e
		}
	}
}

// clearCopies removes the batch's copies that are not kept.
func clearCopies(o Options) error {
	entries, err := os.ReadDir(o.home())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	anyKept := false
	for _, found := range entries {
		path := filepath.Join(o.home(), strings.TrimSuffix(found.Name(), keptSuffix))
		if exists(path) && exists(path+keptSuffix) {
			anyKept = true
		} else if found.Name() != ignoreFile {
			err = errors.Join(err, removeAll(path), removeAll(path+keptSuffix))
		}
	}
	if anyKept || err != nil {
		return err
	}
	return removeHome(o)
}

func (c *copies) Acquire(ctx context.Context, row int64, snapshot string) (*Space, error) {
	base, files, _, err := c.objects.loadSnapshot(snapshot, c.base)
	if err != nil {
		return nil, storeFault(err)
	}
	root := filepath.Join(c.home(), "row-"+strconv.FormatInt(row, 10))
	own := &itemCopy{folder{root: root, objects: c.objects, skip: hideNothing}, base, c.Workspace.KeepCopy}
	if err := cmp.Or(removeAll(root+keptSuffix), own.restore(ctx, files)); err != nil {
		return nil, storeFault(err, removeAll(root))
	}
	// Without a ceiling, git in a copy would act on any checkout that the copy lies in.
	env := map[string]string{"GIT_CEILING_DIRECTORIES": c.home()}
	maps.Copy(env, c.Workspace.Env)
	return &Space{Dir: root, Root: root, Env: env, Private: true, place: own}, nil
}

func (c *copies) Close() error {
	return storeFault(clearCopies(c.Options), removeAll(c.objects.scratch()))
}

type itemCopy struct {
	folder
	base baseline
	keep bool
}

func (c *itemCopy) snapshot(ctx context.Context) (string, error) {
	files, err := c.capture(ctx)
	if err != nil {
		return "", err
	}
	return c.objects.saveSnapshot(c.base, files, gitState{})
}

func (c *itemCopy) changes(ctx context.Context, f format, out io.Writer) error {
	return c.changesSince(ctx, c.base.files, f, out)
}

func (*itemCopy) commit(context.Context, string, process.Secrets) error { return errNoRepository() }

func (*itemCopy) revision(context.Context) (string, error) { return "", errNoRepository() }

func (c *itemCopy) resetHard(ctx context.Context) error { return c.restore(ctx, c.base.files) }

func (c *itemCopy) release(_ context.Context, finished bool) error {
	if finished && c.keep {
		return os.WriteFile(c.root+keptSuffix, nil, 0o600)
	}
	return removeAll(c.root)
}
