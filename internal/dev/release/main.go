// Release writes what an archive holds besides the program: manual pages,
// completions, and the licences of the code that is linked in.
//
//	go run ./internal/dev/release FOLDER
package main

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra/doc"

	"github.com/tranche/tranche/internal/front/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: go run ./internal/dev/release FOLDER")
	}
	if err := errors.Join(writeManuals(os.Args[1]), writeLicences(os.Args[1])); err != nil {
		log.Fatal(err)
	}
}

func writeManuals(folder string) error {
	man, completions := filepath.Join(folder, "man"), filepath.Join(folder, "completions")
	if err := errors.Join(os.MkdirAll(man, 0o755), os.MkdirAll(completions, 0o755)); err != nil {
		return err
	}
	root := cli.Commands()
	root.DisableAutoGenTag = true
	return errors.Join(
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "tranche", Manual: "tranche manual"}, man),
		root.GenBashCompletionFileV2(filepath.Join(completions, "tranche.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "_tranche")),
		root.GenFishCompletionFile(filepath.Join(completions, "tranche.fish"), true),
		root.GenPowerShellCompletionFileWithDesc(filepath.Join(completions, "tranche.ps1")),
	)
}

var licenceName = regexp.MustCompile(`(?i)^(.*[-_])?(licen[cs]e|copying|notice|patents)([-_.][^.]*)?(\.md|\.txt)?$`)

func writeLicences(folder string) error {
	sources, err := linkedModules()
	if err != nil {
		return err
	}
	var all bytes.Buffer
	for _, source := range sources {
		name, dir, _ := strings.Cut(source, "\t")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		entries = slices.DeleteFunc(entries, func(entry os.DirEntry) bool {
			return entry.IsDir() || !licenceName.MatchString(entry.Name()) || strings.HasSuffix(entry.Name(), ".go")
		})
		if len(entries) == 0 {
			return fmt.Errorf("%s has no licence file", name)
		}
		for _, entry := range entries {
			text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return err
			}
			fmt.Fprintf(&all, "======== %s: %s\n\n%s\n\n", name, entry.Name(), bytes.TrimSpace(text))
		}
	}
	return os.WriteFile(filepath.Join(folder, "THIRD_PARTY_LICENSES"), all.Bytes(), 0o644)
}

// linkedModules lists a name and a folder, separated by a tab, for all that any system's build holds.
func linkedModules() ([]string, error) {
	goRoot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, err
	}
	sources := []string{"Go\t" + strings.TrimSpace(string(goRoot)), "genai-prices\tinternal/provider/price/catalog"}
	for _, system := range []string{"linux", "darwin", "windows"} {
		list := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}", "./cmd/tranche")
		list.Env, list.Stderr = append(os.Environ(), "GOOS="+system, "CGO_ENABLED=0"), os.Stderr
		listed, err := list.Output()
		if err != nil {
			return nil, err
		}
		sources = append(sources, strings.FieldsFunc(string(listed), func(r rune) bool { return r == '\n' })...)
	}
	slices.Sort(sources)
	return slices.Compact(sources), nil
}
