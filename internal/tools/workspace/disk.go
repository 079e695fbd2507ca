package workspace

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// syncFolder does nothing where folders cannot be synced: on Windows, and on some shared file systems.
func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := folder.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// copyFile replaces to, and never writes through a link there.
func copyFile(from, to string, mode fs.FileMode) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	_ = os.Remove(to) // If it stays, creating it fails.
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return cmp.Or(err, target.Chmod(mode), target.Close())
}

// removeAll is os.RemoveAll for read-only folders too, such as Go's module cache.
func removeAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}

func removeMatching(folder, prefix, suffix string) error {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, found := range entries {
		if strings.HasPrefix(found.Name(), prefix) && strings.HasSuffix(found.Name(), suffix) {
			err = errors.Join(err, removeAll(filepath.Join(folder, found.Name())))
		}
	}
	return err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

const ignoreFile = ".gitignore"

// makeIgnored makes a folder that stays out of the status of any checkout around it.
func makeIgnored(folder string) error {
	return cmp.Or(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, ignoreFile), []byte("*\n"), 0o600))
}
