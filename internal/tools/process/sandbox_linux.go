package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/tools/confine"
)

// layout is what one sandboxed program may see.
type layout struct {
	Workspace string
	Readable  []string
	// masks are the hidden entries inside those.
	masks []mask
}

type mask struct {
	path   string
	folder bool
}

// An enclosure rewrites a command so that it starts inside the layout.
type enclosure func(*exec.Cmd, layout) (cleanUp func(), err error)

var workingEnclosure = sync.OnceValues(func() (enclosure, error) {
	noBubblewrap := try(bubblewrap)
	if noBubblewrap == nil {
		return bubblewrap, nil
	}
	noLandlock := try(landlocked)
	if noLandlock == nil {
		return landlocked, nil
	}
	return nil, fmt.Errorf("bubblewrap: %w; Landlock: %w. Install bubblewrap (apt install bubblewrap) and allow it user namespaces",
		noBubblewrap, noLandlock)
})

func probeSandbox() error {
	_, err := workingEnclosure()
	return err
}

func try(enclose enclosure) error {
	cmd := &exec.Cmd{Path: "/bin/sh", Args: []string{"sh", "-c", ":"}, Env: BareEnv(nil)}
	cleanUp, err := enclose(cmd, layout{Readable: toolchains(cmd.Env)})
	if err != nil {
		return err
	}
	defer cleanUp()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	output := NewExcerpt(1000)
	code, err := supervise(ctx, cmd, strings.NewReader(""), output, nil)
	if err == nil && code != 0 {
		return errors.New(text.Line(output.String(), 300))
	}
	return err
}

func (s *Sandbox) enclose(cmd *exec.Cmd) (cleanUp func(), err error) {
	enclose, err := workingEnclosure()
	if err != nil {
		return nil, CheckSandbox()
	}
	return enclose(cmd, s.layOut(cmd))
}

// layOut also points the command at its real folder and at the toolchains' caches.
func (s *Sandbox) layOut(cmd *exec.Cmd) layout {
	l := layout{Readable: toolchains(cmd.Env)}
	if filepath.IsAbs(cmd.Path) {
		l.Readable = append(l.Readable, cmd.Path)
	}
	for variable, folder := range toolchainHomes() {
		l.Readable = append(l.Readable, folder)
		cmd.Env = slices.Insert(cmd.Env, 0, variable+"="+folder)
	}
	if s.Writable != "" {
		l.Workspace = confine.Real(s.Writable)
		l.masks = masksIn(l.Workspace, s.Hidden)
		cmd.Dir = confine.Real(cmp.Or(cmd.Dir, s.Writable))
		l.Readable = slices.DeleteFunc(l.Readable, func(path string) bool { return confine.Contains(l.Workspace, path) })
	}
	l.Readable = outermost(l.Readable)
	for _, path := range s.Hidden {
		path = confine.Real(path)
		shown := slices.ContainsFunc(l.Readable, func(folder string) bool { return confine.Contains(folder, path) })
		if info, err := os.Stat(path); shown && err == nil && !confine.Contains(path, l.Workspace) {
			l.masks = append(l.masks, mask{path, info.IsDir()})
		}
	}
	return l
}

// masksIn also masks sockets, which lead outside, and folders that cannot be
// listed, since the program could make them readable again.
func masksIn(workspace string, hidden []string) []mask {
	var masks []mask
	view := confine.NewView(hidden, workspace)
	_ = filepath.WalkDir(workspace, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) || entry == nil || entry.Type() == fs.ModeSymlink {
			return nil
		}
		rel, _ := filepath.Rel(workspace, path)
		if err == nil && entry.Type() != fs.ModeSocket && !view.HidesEntry(rel) {
			return nil
		}
		masks = append(masks, mask{path, entry.IsDir()})
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return masks
}
