package testenv

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// PythonWithWheel builds the wheel, and installs it with the tools of its tests in a new environment
// outside the checkout. It returns that environment's Python.
func PythonWithWheel(t testing.TB) string {
	t.Helper()
	system, folder := Program(t, "python3"), t.TempDir()
	if runtime.GOOS != "linux" {
		t.Skip("the Python tests look at processes as Linux shows them")
	}
	run := func(program string, args ...string) error {
		command := exec.Command(program, args...)
		command.Dir, command.Env = folder, startingEnvironment
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("%v: %w\n%s", command.Args, err, output)
		}
		return nil
	}
	python := filepath.Join(folder, "bin", "python")
	pip := func(args ...string) error {
		return run(python, append([]string{"-m", "pip", "-q", "--disable-pip-version-check"}, args...)...)
	}
	if err := run(system, "-c", "import sys, venv; assert sys.version_info >= (3, 11); venv.create('.', with_pip=True)"); err != nil {
		Lacks(t, "needs Python 3.11 or later, with venv: "+err.Error())
	}
	if err := pip("download", "--retries", "1", "--no-deps", "hatchling"); err != nil {
		Lacks(t, "needs pip to reach its index: "+err.Error())
	}
	module, err := goCommand(startingFolder, "env", "GOMOD")
	if err == nil {
		err = pip("wheel", "--no-deps", filepath.Join(filepath.Dir(strings.TrimSpace(module)), "python"))
	}
	if err != nil {
		t.Fatal(err)
	}
	wheels, _ := filepath.Glob(filepath.Join(folder, "tranche_llm-*.whl"))
	if err := pip("install", "--no-compile", strings.Join(wheels, "")+"[test]"); err != nil {
		t.Fatal(err)
	}
	return python
}
