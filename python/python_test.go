// Package python holds the Python package, and runs its tests with the others.
package python

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tranche/tranche/internal/dev/testenv"
)

func TestTheInstalledWheel(t *testing.T) {
	// Looking at the sources makes a cached result depend on them.
	testenv.Binary(t)
	_ = filepath.WalkDir(".", func(path string, _ fs.DirEntry, _ error) error {
		_, err := os.Stat(path)
		return err
	})
	tests, _ := filepath.Abs("tests")
	pytest := exec.Command(testenv.PythonWithWheel(t), "-m", "pytest", "-q", "-p", "no:cacheprovider", tests)
	pytest.Dir = t.TempDir()
	if output, err := pytest.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
