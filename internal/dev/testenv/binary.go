package testenv

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// Binary returns the path of the tranche program, built from this checkout. Test
// packages share one build, which the go command skips when it is up to date.
// TRANCHE_TEST_BINARY names one to use instead.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := buildBinary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var buildBinary = sync.OnceValues(func() (string, error) {
	if named := os.Getenv("TRANCHE_TEST_BINARY"); named != "" {
		return filepath.Abs(named)
	}
	_, source, _, _ := runtime.Caller(0)
	root := filepath.Join(filepath.Dir(source), "..", "..", "..")
	// Reading the sources tells the go command that cached test results depend on them.
	err := filepath.WalkDir(root, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") && path != root {
			return filepath.SkipDir
		}
		if err == nil && !entry.IsDir() {
			_, _ = os.Stat(path)
		}
		return nil
	})
	folder := filepath.Join(os.TempDir(), fmt.Sprintf("tranche-test-%d-%.6x", os.Getuid(), sha256.Sum256([]byte(root))))
	if err == nil {
		err = os.MkdirAll(folder, 0o755)
	}
	lock := flock.New(filepath.Join(folder, "lock"))
	if err == nil {
		err = lock.Lock()
	}
	if err != nil {
		return "", err
	}
	defer lock.Close()
	path := filepath.Join(folder, "tranche")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./cmd/tranche")
	build.Dir, build.Env = root, append(startingEnvironment, "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building tranche: %w\n%s", err, output)
	}
	return path, nil
})

// startingEnvironment is from before any test could change HOME, where the go command keeps its caches.
var startingEnvironment = os.Environ()
