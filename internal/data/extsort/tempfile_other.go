//go:build !windows

package extsort

import (
	"errors"
	"os"
)

// TempFile creates a file in dir that vanishes when it is closed or the process
// is killed. An empty dir means the system's.
func TempFile(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "tranche-*.tmp")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
