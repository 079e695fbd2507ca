package process

import (
	"cmp"
	"maps"
	"os"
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
		// Programs there find the system, their settings and their caches through these.
		kept = append(kept, "SystemRoot", "SystemDrive", "windir", "ComSpec", "PATHEXT", "TEMP", "TMP", "USERPROFILE", "HOMEDRIVE", "HOMEPATH",
			"APPDATA", "LOCALAPPDATA", "ProgramData", "ProgramFiles", "ProgramFiles(x86)")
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
