package cli

import (
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/problem"
)

func (a *app) completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "completion SHELL",
		Short:     "Print the completion script for bash, zsh, fish or powershell",
		Example:   "  source <(tranche completion bash)",
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		Args:      cobra.MatchAll(needs("a shell: bash, zsh, fish or powershell"), cobra.OnlyValidArgs),
		RunE: func(command *cobra.Command, args []string) error {
			root, script := command.Root(), &strings.Builder{}
			err := map[string]func(io.Writer) error{
				"bash":       func(w io.Writer) error { return root.GenBashCompletionV2(w, true) },
				"zsh":        root.GenZshCompletion,
				"fish":       func(w io.Writer) error { return root.GenFishCompletion(w, true) },
				"powershell": root.GenPowerShellCompletionWithDesc,
			}[args[0]](script)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(map[string]string{"shell": args[0], "script": script.String()})
			}
			_, err = io.WriteString(os.Stdout, script.String())
			return problem.Default(problem.Output, err)
		},
	}
}
