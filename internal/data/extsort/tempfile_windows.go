package extsort

import (
	"cmp"
	"crypto/rand"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// TempFile creates a file in dir that vanishes when it is closed or the process
// is killed. An empty dir means the system's.
func TempFile(dir string) (*os.File, error) {
	path := filepath.Join(cmp.Or(dir, os.TempDir()), "tranche-"+rand.Text()+".tmp")
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}
