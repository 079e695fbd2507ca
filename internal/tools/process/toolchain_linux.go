package process

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/tools/confine"
)

const (
	// systemPaths leaves out most of /etc and /usr/src, where keys and projects live.
	systemPaths = `/bin /sbin /lib* /usr/*bin /usr/lib* /usr/include /usr/share /usr/*-linux-* /nix/store
		/usr/local/*bin /usr/local/lib* /usr/local/include /usr/local/share /usr/local/go
		/etc/alternatives /etc/ld.so.* /etc/ld-musl-* /etc/passwd /etc/group /etc/nsswitch.conf /etc/hosts /etc/localtime
		/etc/os-release /etc/mime.types /etc/ssl/certs /etc/ssl/openssl.cnf /etc/fonts /etc/java* /etc/python* /etc/perl /etc/R`
	// besidePrograms is what a toolchain keeps next to its bin folder. Its other
	// files, such as ~/.cargo/credentials.toml, stay out of sight.
	besidePrograms = "bin lib lib64 libexec include pyvenv.cfg version versions installs plugins pyenv.d rbenv.d"
)

// toolchains returns the existing paths that programs need in order to run.
func toolchains(env []string) []string {
	var paths []string
	for pattern := range strings.FieldsSeq(systemPaths) {
		matches, _ := filepath.Glob(pattern)
		paths = append(paths, matches...)
	}
	for _, folder := range searchPath(env) {
		prefix, name := filepath.Split(filepath.Clean(folder))
		if name != "bin" && name != "sbin" && name != "shims" {
			continue
		}
		paths = append(paths, filepath.Clean(folder))
		if goRoot := exists(filepath.Join(prefix, "pkg", "tool")); goRoot {
			paths = append(paths, filepath.Clean(prefix))
		}
		for sibling := range strings.FieldsSeq(besidePrograms) {
			paths = append(paths, filepath.Join(prefix, sibling))
		}
	}
	return outermost(slices.DeleteFunc(paths, func(path string) bool { return !exists(path) }))
}

// toolchainHomes returns, by the variable that names each, the folders that
// toolchains would look for in the real home.
func toolchainHomes() map[string]string {
	home, _ := os.UserHomeDir()
	homes := map[string]string{}
	for variable, usual := range map[string]string{"GOMODCACHE": "go/pkg/mod", "RUSTUP_HOME": ".rustup"} {
		if folder := cmp.Or(os.Getenv(variable), filepath.Join(home, usual)); filepath.IsAbs(folder) && exists(folder) {
			homes[variable] = folder
		}
	}
	return homes
}

// outermost drops the paths that lie under another.
func outermost(paths []string) []string {
	var kept []string
	for _, path := range slices.Sorted(slices.Values(paths)) {
		if !slices.ContainsFunc(kept, func(folder string) bool { return confine.Contains(folder, path) }) {
			kept = append(kept, path)
		}
	}
	return kept
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
