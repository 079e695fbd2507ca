package testenv

import (
	"os"
	"testing"
)

// MemoryFolder is t.TempDir in a place where a sync costs nothing, if the system has one.
func MemoryFolder(t testing.TB) string {
	folder, err := os.MkdirTemp("/dev/shm", "tranche-test-")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	return folder
}
