package tool

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/tranche/tranche/internal/tools/confine"
)

// file is a place that a model named, which may not exist yet. Its checks give
// clear refusals, and root holds even if a link changes after them.
type file struct {
	root *os.Root
	view confine.View
	// name is relative to root, with links resolved.
	name string
	// writer tells apart the items that share a folder.
	writer string
}

// locate resolves a model's path in the workspace. The caller closes root.
func locate(env *Env, path string) (file, error) {
	root, top, err := openWorkspace(env)
	if err != nil {
		return file{}, err
	}
	named := filepath.FromSlash(path)
	if filepath.IsAbs(named) {
		named = below(confine.Real(named), top)
	}
	f := file{root, confine.NewView(env.Hidden, top), below(confine.Real(filepath.Join(top, named)), top), env.OutputDir}
	switch {
	case named != "" && !filepath.IsLocal(named) || !filepath.IsLocal(f.name):
		err = refuse("%s is outside the folder that this tool may use; give a relative path inside it", path)
	case f.view.Hides(named) || f.view.Hides(f.name):
		err = refuse("%s is hidden from tools", path)
	case confine.HoldsKeys(root, f.name):
		err = refuse("%s holds keys, and is hidden from tools", path)
	default:
		return f, nil
	}
	root.Close()
	return file{}, err
}

// openWorkspace reaches Dir through Root, since a command that may write to Root
// can put a link in Dir's place.
func openWorkspace(env *Env) (root *os.Root, path string, err error) {
	if env.Dir == "" {
		return nil, "", errors.New("this task has no workspace")
	}
	path, outer := confine.Real(env.Dir), confine.Real(cmp.Or(env.Root, env.Dir))
	subdir := below(path, outer)
	if !filepath.IsLocal(subdir) || confine.Hides(env.Hidden, outer, subdir) {
		return nil, "", refuse("the working folder is now a link to a place that tools may not use")
	}
	if root, err = os.OpenRoot(outer); err != nil {
		return nil, "", err
	}
	defer root.Close()
	inner, err := root.OpenRoot(subdir)
	return inner, path, err
}

func below(path, top string) string {
	if rel, err := filepath.Rel(top, path); err == nil {
		return rel
	}
	return path
}

// inWorkspace calls use with the file that path names.
func inWorkspace(env *Env, path string, use func(file) (string, error)) (string, error) {
	f, err := locate(env, path)
	if err != nil {
		return "", err
	}
	defer f.root.Close()
	output, err := use(f)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("%s: %w", path, failed.Err)
	}
	return output, err
}

// open opens a regular file for reading, and does not wait if it is a FIFO.
func (f file) open() (*os.File, error) {
	opened, err := f.root.OpenFile(f.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := opened.Stat()
	if err == nil {
		err = f.regular(info)
	}
	if err != nil {
		opened.Close()
		return nil, err
	}
	return opened, nil
}

func (f file) regular(info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return fmt.Errorf("%s is a folder", f.name)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file", f.name)
	}
	return nil
}

// replace writes the file whole or not at all, and keeps its permissions.
func (f file) replace(content string) error {
	// A root can make a path that is too long for any other program, or a snapshot, to open.
	if _, err := os.Lstat(filepath.Join(f.root.Name(), f.name)); errors.Is(err, syscall.ENAMETOOLONG) {
		return errors.New("the path is too long; choose a shorter one")
	}
	old, err := f.root.Stat(f.name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = f.root.MkdirAll(filepath.Dir(f.name), 0o777)
	case err == nil && old.Mode().Perm()&0o200 == 0:
		err = fmt.Errorf("%s is read-only", f.name)
	case err == nil:
		err = f.regular(old)
	}
	if err != nil {
		return err
	}
	// A call that a crash cut short runs again, and then clears its own draft away.
	sum := sha256.Sum256([]byte(cmp.Or(f.writer, rand.Text()) + "\x00" + f.name))
	name := filepath.Join(filepath.Dir(f.name), fmt.Sprintf(".tranche-%x", sum[:10]))
	_ = f.root.Remove(name) // There is seldom one.
	temp, err := f.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if old != nil {
		err = temp.Chmod(old.Mode().Perm())
	}
	if err == nil {
		_, err = temp.WriteString(content)
	}
	if err = errors.Join(err, temp.Sync(), temp.Close()); err == nil {
		err = f.root.Rename(name, f.name)
	}
	if err != nil {
		_ = f.root.Remove(name)
	}
	return err
}
