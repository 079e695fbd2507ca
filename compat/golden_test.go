// Package compat holds one promise: a program that follows a release's user docs keeps
// working, and stored data opens. It records names and types, and no wording.
//
// After adding to any of them, record the addition with:
//
//	go test ./compat -update
package compat

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
)

var update = flag.Bool("update", false, "record additions in the golden files")

// keeps fails if anything in a golden file is gone, or if anything new is not in it yet.
// Updating only ever adds, so that no removal slips through.
func keeps(t *testing.T, name string, present []string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	golden, err := os.ReadFile(path)
	if err != nil && !*update {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(golden), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range without(promised, present) {
		// A name that was recorded without a type may have any.
		if name != "json.txt" || !slices.ContainsFunc(present, func(typed string) bool { return strings.HasPrefix(typed, line+" ") }) {
			t.Errorf("this has been released, and must stay: %s", line)
		}
	}
	added := without(present, promised)
	if !*update {
		for _, line := range added {
			t.Errorf("if this is to be kept for good, record it with -update: %s", line)
		}
		return
	}
	all := slices.Sorted(slices.Values(append(promised, added...)))
	if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}

// without returns, once each, the lines that are not among the others.
func without(lines, others []string) []string {
	lines = slices.Compact(slices.Sorted(slices.Values(lines)))
	return slices.DeleteFunc(lines, func(line string) bool { return slices.Contains(others, line) })
}

// environment has no key, and no configuration but the folder's.
func environment(folder string) []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + folder, "AppData=" + folder}
}

// tranche runs the program in a folder, and returns its standard output.
func tranche(t *testing.T, folder string, status int, args ...string) []byte {
	t.Helper()
	command := exec.Command(testenv.Binary(t), args...)
	command.Dir, command.Env = folder, environment(folder)
	var complaints bytes.Buffer
	command.Stderr = &complaints
	output, err := command.Output()
	if command.ProcessState == nil || command.ProcessState.ExitCode() != status {
		t.Fatalf("tranche %s: %v, want status %d\n%s", strings.Join(args, " "), err, status, &complaints)
	}
	return output
}
