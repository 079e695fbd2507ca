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
	module, err := goCommand(startingFolder, "env", "GOMOD")
	if err != nil {
		return "", err
	}
	root := filepath.Dir(strings.TrimSpace(module))
	// A stat makes cached test results depend on a file. A walk of the tree would add the docs and other tests.
	sources, err := goCommand(root, "list", "-deps", "-f", sourcesFormat, "./cmd/tranche")
	for _, path := range append(strings.Split(sources, "\n"), filepath.Join(root, "go.mod")) {
		_, _ = os.Stat(path)
	}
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
	_, err = goCommand(root, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./cmd/tranche")
	return path, err
})

// sourcesFormat lists the files of this module's packages, and their folders, which change when a file is added.
const sourcesFormat = `{{if and .Module .Module.Main}}{{println .Dir}}{{range .GoFiles}}{{$.Dir}}/{{println .}}{{end}}{{range .EmbedFiles}}{{$.Dir}}/{{println .}}{{end}}{{end}}`

func goCommand(root string, args ...string) (string, error) {
	command := exec.Command("go", args...)
	command.Dir, command.Env = root, append(startingEnvironment, "CGO_ENABLED=0")
	output, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, output)
	}
	return string(output), nil
}

// startingEnvironment is from before any test could change HOME, where the go command keeps its caches.
var startingEnvironment = os.Environ()

// startingFolder is the tested package's, from before any test could leave it.
var startingFolder, _ = os.Getwd()
