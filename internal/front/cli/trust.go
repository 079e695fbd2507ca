package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/spec/config"
)

func (a *app) trustCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "trust [FILE]",
		Short: "Let ./tranche.yaml name remote addresses, commands and approvals",
		Long: `A tranche.yaml that is merely found in the present folder may have come with
someone else's files. It can name a remote address or store, a command or an
approval only once you have read it and typed this. Any change withdraws the trust.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			granted, err := config.Trust(cmp.Or(strings.Join(args, ""), a.configFile))
			if err != nil {
				return err
			}
			return a.print(map[string]any{"trusted": true, "granted": append([]string{}, granted...)}, func() {
				a.out.Line("The file is trusted until it changes.")
				for _, power := range granted {
					a.out.Line("  %s", power)
				}
			})
		},
	}
}
