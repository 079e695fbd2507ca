package cli

import (
	"cmp"
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/problem"
)

//go:embed starter
var starter embed.FS

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [FOLDER]",
		Short: "Write a starter job, table and configuration, overwriting nothing",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			folder := cmp.Or(strings.Join(args, ""), ".")
			written, kept := []string{}, []string{}
			for _, name := range []string{"job.yaml", "tickets.csv", "tranche.yaml"} {
				path := filepath.Join(folder, name)
				switch err := writeStarter(path); {
				case errors.Is(err, fs.ErrExist):
					kept = append(kept, path)
				case err != nil:
					return problem.Default(problem.Output, err)
				default:
					written = append(written, path)
				}
			}
			return a.print(map[string]any{"written": written, "kept": kept}, func() {
				for _, path := range written {
					a.out.Line("Wrote %s.", path)
				}
				for _, path := range kept {
					a.out.Line("Left %s as it is.", path)
				}
				a.say.Line("Try it with: %s", a.command("run", "-f", filepath.Join(folder, "job.yaml")))
			})
		},
	}
}

func writeStarter(path string) error {
	content, err := starter.ReadFile("starter/" + filepath.Base(path))
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
