package cli

import (
	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/control/upkeep"
	"github.com/tranche/tranche/internal/front/terminal"
)

func (a *app) restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "restore FILE",
		Short: "Replace the store with a backup, keeping what it replaces",
		Long: `Replace the store with a backup, which may have come from SQLite or from Postgres.
What it replaces is kept as a backup of its own, and what project_budget has
counted stays counted. Stop the store's hosts first.`,
		Args: needs("a file that tranche backup wrote"),
		RunE: func(command *cobra.Command, args []string) error {
			location, err := a.storeLocation()
			if err != nil {
				return err
			}
			restored, err := upkeep.Restore(command.Context(), location, args[0])
			if err != nil {
				return err
			}
			if restored.Damaged {
				a.warn("the old store was damaged, so what it spent after this backup is missing from the project's total")
			}
			return a.print(restored, func() {
				a.out.Line("Restored %s.", terminal.Strong.Of(args[0]))
				if restored.Kept != "" {
					a.out.Line("What it replaced is kept in %s.", nearby(restored.Kept))
				}
			})
		},
	}
}
