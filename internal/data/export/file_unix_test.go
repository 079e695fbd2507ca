//go:build unix

package export

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestLinksAndModesAreKept(t *testing.T) {
	path, link := oldFile(t), filepath.Join(t.TempDir(), "link.csv")
	if err := errors.Join(os.Chmod(path, 0o660), os.Symlink(path, link), overwrite(link, CSV, sample())); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o660 || contentOf(t, path) != written(t, CSV, sample()) {
		t.Errorf("the link's target is %v: %v", info, err)
	}
	if target, _ := os.Readlink(link); target != path {
		t.Error("the link was replaced")
	}
}

func TestAPipeIsWrittenToDirectly(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := unix.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	pipe, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()
	if err := overwrite(path, CSV, sample()); err != nil { // it fits the pipe's buffer
		t.Fatal(err)
	}
	if got, err := io.ReadAll(pipe); err != nil || string(got) != written(t, CSV, sample()) {
		t.Errorf("read %q: %v", got, err)
	}
}
