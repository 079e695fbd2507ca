// Package testenv finds what some tests need beyond Go. Without it they skip,
// except in CI, where they fail.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Lacks skips the test for the reason given, or fails it under .ci/run.
func Lacks(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("TRANCHE_TEST_ALL") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Lacks(t, "needs "+name+" on PATH")
	}
	return path
}

// Named returns the path that a variable gives for something outside the repository.
func Named(t testing.TB, variable, what string) string {
	t.Helper()
	path := os.Getenv(variable)
	if path == "" {
		Lacks(t, "needs "+variable+" to name "+what)
	}
	return path
}

// Data returns the path of an outside test file, which is kept out of the
// repository, in the folder that TRANCHE_TEST_DATA names.
func Data(t testing.TB, name string) string {
	t.Helper()
	folder := os.Getenv("TRANCHE_TEST_DATA")
	path := filepath.Join(folder, filepath.FromSlash(name))
	if _, err := os.Stat(path); folder == "" || err != nil {
		Lacks(t, "needs "+name+" in the folder named by TRANCHE_TEST_DATA")
	}
	return path
}
