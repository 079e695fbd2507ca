package process

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/tranche/tranche/internal/tools/confine"
)

// bubblewrap gives the program namespaces of its own. It stays in the session
// that supervise makes, which has no terminal, so one signal ends all of it.
func bubblewrap(cmd *exec.Cmd, l layout) (cleanUp func(), err error) {
	bwrap, err := lookPath("bwrap", nil)
	if err != nil {
		return nil, err
	}
	const home = "/run/home"
	args := []string{"bwrap", "--unshare-all", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev",
		"--tmpfs", "/tmp", "--tmpfs", home, "--setenv", "HOME", home, "--setenv", "TMPDIR", "/tmp"}
	for _, path := range l.Readable {
		args = append(args, "--ro-bind", path, path)
	}
	for _, path := range l.pinned() {
		args = append(args, "--bind", path, path)
	}
	for _, m := range l.masks {
		if m.folder {
			args = append(args, "--tmpfs", m.path, "--remount-ro", m.path)
		} else {
			args = append(args, "--ro-bind", os.DevNull, m.path)
		}
	}
	args = append(args, "--remount-ro", "/", "--chdir", cmp.Or(cmd.Dir, "/tmp"), "--", cmd.Path)
	cmd.Path, cmd.Args = bwrap, append(args, cmd.Args[1:]...)
	return func() {}, nil
}

// pinned returns the workspace and the folders that lead to a mask, parents
// first. As mount points they cannot be renamed, which would move a hidden
// path to where the next command does not mask it.
func (l layout) pinned() []string {
	if l.Workspace == "" {
		return nil
	}
	folders := []string{l.Workspace}
	for _, m := range l.masks {
		for at := filepath.Dir(m.path); at != l.Workspace && confine.Contains(l.Workspace, at); at = filepath.Dir(at) {
			folders = append(folders, at)
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}
