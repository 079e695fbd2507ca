package process

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/tools/confine"
)

// searchPath returns the absolute folders of env's PATH. A relative one would
// let a file in the workspace pass for a program.
func searchPath(env []string) []string {
	path := os.Getenv("PATH")
	for _, entry := range env {
		if named(entry, "PATH") {
			_, path, _ = strings.Cut(entry, "=")
		}
	}
	return slices.DeleteFunc(filepath.SplitList(path), func(folder string) bool { return !filepath.IsAbs(folder) })
}

// lookPath finds a program on the PATH that it will itself be given.
func lookPath(name string, env []string) (string, error) {
	if filepath.Base(name) != name {
		return name, nil
	}
	for _, folder := range searchPath(env) {
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
			return path, nil
		}
	}
	if name == "sh" {
		return systemShell(env)
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}

// systemShell finds an sh that is not on PATH. Git for Windows has one, and puts
// only its folder cmd there.
func systemShell(env []string) (string, error) {
	usual := "/bin/sh"
	if runtime.GOOS == "windows" {
		git, err := lookPath("git", env)
		if err != nil {
			return "", errNoShell
		}
		usual = filepath.Join(filepath.Dir(git), "..", "bin", "sh.exe")
	}
	if path, err := exec.LookPath(usual); err == nil {
		return path, nil
	}
	return "", errNoShell
}

var errNoShell = errors.New("there is no sh on this machine; install one, which on Windows comes with Git for Windows")

// CheckShell returns nil if the program "sh" can be found, and otherwise says how to get it.
func CheckShell() error {
	_, err := lookPath("sh", nil)
	return err
}

// CheckProgram says why a program would not be found with these variables. A relative path passes, since it depends on the folder.
func CheckProgram(name string, vars map[string]string) error {
	path, err := lookPath(name, BareEnv(vars))
	if err == nil && filepath.IsAbs(path) {
		_, err = exec.LookPath(path)
	}
	return err
}

// checkBatchFile keeps arguments from becoming commands. Windows runs a batch file
// through cmd.exe, which reads the whole line again by rules that no quoting satisfies.
func checkBatchFile(path string, args []string) error {
	// Windows ignores dots and spaces at the end of a name.
	if kind := strings.ToLower(filepath.Ext(strings.TrimRight(path, ". "))); kind != ".bat" && kind != ".cmd" {
		return nil
	}
	const special = `"%!^&|<>`
	if strings.ContainsAny(strings.Join(args, ""), special+"\r\n") {
		return fmt.Errorf("%s is a batch file, whose arguments may hold no line break and none of %s", path, special)
	}
	return nil
}

func command(c Command) (*exec.Cmd, error) {
	if len(c.Args) == 0 {
		return nil, errors.New("the command is empty")
	}
	path, err := lookPath(c.Args[0], c.Env)
	if err != nil {
		return nil, err
	}
	args := c.Args
	if runtime.GOOS == "windows" {
		if !filepath.IsAbs(path) {
			path = confine.Real(filepath.Join(c.Dir, path))
		}
		// This adds the extension that a name such as ./lint leaves out.
		if path, err = exec.LookPath(path); err != nil {
			return nil, err
		}
		if err := checkBatchFile(path, args[1:]); err != nil {
			return nil, err
		}
		// For a batch file, cmd.exe would look a bare name up again, and first in the workspace.
		args = append([]string{path}, args[1:]...)
	}
	// A nil Env would pass on this process's own.
	return &exec.Cmd{Path: path, Args: args, Dir: c.Dir, Env: append([]string{}, c.Env...)}, nil
}
