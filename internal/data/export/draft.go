package export

import (
	"cmp"
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// draft is an export being written. It is locked while its writer lives, which
// tells it from one that a killed writer left behind.
type draft struct {
	file *os.File
	lock *flock.Flock
}

// Windows refuses to remove an open file, which serves as the lock there.
const locksDrafts = runtime.GOOS != "windows"

func newDraft(dir, prefix, target string) (*draft, error) {
	mode := fs.FileMode(0o666)
	existing, statErr := os.Stat(target)
	if statErr == nil {
		mode = existing.Mode().Perm()
	}
	file, err := os.OpenFile(filepath.Join(dir, prefix+rand.Text()+".tmp"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, err
	}
	d := &draft{file, lockOn(file.Name())}
	// Some file systems have neither locks nor modes, and the export is good without.
	if locksDrafts {
		_, _ = d.lock.TryLock()
	}
	if statErr == nil {
		_ = file.Chmod(mode) // undoes the umask
	}
	return d, nil
}

func lockOn(path string) *flock.Flock { return flock.New(path, flock.SetFlag(os.O_RDONLY)) }

// finish puts the draft's content on disk.
func (d *draft) finish() error { return cause(cmp.Or(d.file.Sync(), d.file.Close())) }

// publish makes the finished draft the target, durably.
func (d *draft) publish(target string) error {
	if err := os.Rename(d.file.Name(), target); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(target)); err == nil {
		_ = dir.Sync() // not every system can sync a folder
		dir.Close()
	}
	return nil
}

// discard removes the draft unless it was published.
func (d *draft) discard() {
	d.file.Close()
	os.Remove(d.file.Name())
	d.lock.Close()
}

// clearDrafts removes the drafts that no living writer holds.
func clearDrafts(dir, prefix string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		// An empty draft may be so new that its writer has not locked it yet.
		if info, err := entry.Info(); err != nil || info.Size() == 0 && time.Since(info.ModTime()) < 50*time.Millisecond {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		lock := lockOn(path)
		if !locksDrafts {
			os.Remove(path)
		} else if free, _ := lock.TryLock(); free {
			os.Remove(path)
			lock.Close()
		}
	}
}
