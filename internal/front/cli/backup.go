package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/front/terminal"
)

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the store to one file, also while hosts run",
		Long:  "Copy the store, as it is at one moment, to one file, also while hosts run.\nIt holds items' artifacts and the attachments of unfinished batches, but no workspace\nor snapshot of one.",
		Args:  needs("a file to write, such as backup.db"),
		RunE: a.inStore(func(ctx context.Context, args []string) error {
			if err := a.svc.Upkeep.Backup(ctx, args[0]); err != nil {
				return err
			}
			return a.print(map[string]string{"path": args[0]}, func() {
				a.out.Line("Backed up to %s. Bring it back with: %s", terminal.Strong.Of(args[0]), a.command("restore", args[0]))
			})
		}),
	}
}
