package process

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Systems refuse to start a program whose environment is larger than these.
const (
	maxVariable  = 128<<10 - 1
	maxVariables = 512 << 10
)

// BareEnv is a cleared environment: PATH, the home and temporary folders, the
// locale, the time zone, and extra.
func BareEnv(extra map[string]string) []string {
	kept := []string{"PATH", "HOME", "TMPDIR", "LANG", "LC_ALL", "LC_CTYPE", "TZ"}
	if runtime.GOOS == "windows" {
		kept = append(kept, "SystemRoot", "ComSpec", "PATHEXT", "USERPROFILE", "TEMP", "TMP")
	}
	return withExtra(slices.DeleteFunc(os.Environ(), func(entry string) bool { return !named(entry, kept...) }), extra)
}

// EnvWithout is this process's environment less the named variables, plus extra.
func EnvWithout(secrets []string, extra map[string]string) []string {
	return withExtra(slices.DeleteFunc(os.Environ(), func(entry string) bool { return named(entry, secrets...) }), extra)
}

// withExtra leaves unset the variables that no program could be started with:
// those that hold a NUL, and the longest when there is no room for all.
func withExtra(env []string, extra map[string]string) []string {
	names := slices.SortedFunc(maps.Keys(extra), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(extra[a]), len(extra[b])), cmp.Compare(a, b))
	})
	env = slices.DeleteFunc(env, func(entry string) bool { return named(entry, names...) })
	room := maxVariables
	for _, name := range names {
		entry := name + "=" + extra[name]
		if name == "" || strings.Contains(name, "=") || strings.Contains(entry, "\x00") || len(entry) > min(room, maxVariable) {
			continue
		}
		env, room = append(env, entry), room-len(entry)
	}
	return env
}

func named(entry string, names ...string) bool {
	own, _, _ := strings.Cut(entry, "=")
	return slices.ContainsFunc(names, func(name string) bool {
		return name == own || runtime.GOOS == "windows" && strings.EqualFold(name, own)
	})
}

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
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}
