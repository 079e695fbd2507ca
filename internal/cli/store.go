package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/service"
	"github.com/tranche/tranche/internal/terminal"
	"github.com/tranche/tranche/internal/text"
)

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the store to one file, also while hosts run",
		Long:  "Copy the store, as it is at one moment, to one file, also while hosts run.\nIt holds items' artifacts and the attachments of unfinished batches, but no workspace\nor snapshot of one.",
		Args:  needs("a file to write, such as backup.db"),
		RunE: a.inStore(func(ctx context.Context, args []string) error {
			if err := a.svc.Backup(ctx, args[0]); err != nil {
				return err
			}
			return a.print(map[string]string{"path": args[0]}, func() {
				a.out.Line("Backed up to %s. Bring it back with: %s", terminal.Strong.Of(args[0]), a.command("restore", args[0]))
			})
		}),
	}
}

func (a *app) restoreCommand() *cobra.Command {
	command := &cobra.Command{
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
			restored, err := service.Restore(command.Context(), location, args[0])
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
	// Nothing is lost, so nothing is asked. Scripts that say yes to delete may say it here too.
	command.Flags().BoolP("yes", "y", false, "")
	command.Flags().Lookup("yes").Hidden = true
	return command
}

func (a *app) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Verify that the store is whole and its books add up",
		Args:  needs(),
		RunE: a.inStore(func(ctx context.Context, _ []string) error {
			faults, err := a.svc.Check(ctx)
			if err != nil {
				return err
			}
			if len(faults) > 0 {
				message := "the store has " + text.Count(len(faults), "fault") + "; bring back a backup with: tranche restore FILE"
				for _, fault := range faults {
					message += "\n  " + fault
				}
				return problem.New(problem.Store, "%s", message)
			}
			return a.print(map[string]any{"ok": true}, func() { a.out.Line("The store %s is %s.", a.svc.Store.Name(), terminal.Good.Of("sound")) })
		}),
	}
}

func (a *app) deleteCommand() *cobra.Command {
	var yes, keepDataset bool
	command := &cobra.Command{
		Use:   "delete ID",
		Short: "Delete a batch or a dataset version, and free its space",
		Long: `Delete a batch with its results, and its dataset version unless another batch uses
it; or delete a version that no batch uses. Exports, run folders and branches
stay, and so does what project_budget has counted.`,
		Args: needs("the id of a batch or of a dataset version"),
		RunE: a.inStore(func(ctx context.Context, args []string) error {
			if !yes {
				if err := a.confirmDelete(ctx, args[0]); err != nil {
					return err
				}
			}
			deleted, err := a.svc.Delete(ctx, args[0], keepDataset)
			if err != nil {
				return err
			}
			return a.print(deleted, func() {
				if deleted.BatchID != "" {
					a.out.Line("Deleted batch %s.", deleted.BatchID)
				}
				if deleted.DatasetVersionID != "" {
					a.out.Line("Deleted dataset version %s.", deleted.DatasetVersionID)
				}
			})
		}),
	}
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	command.Flags().BoolVar(&keepDataset, "keep-dataset", false, "keep the batch's dataset version")
	return command
}

func (a *app) confirmDelete(ctx context.Context, id string) error {
	what := "dataset version " + id
	b, err := a.svc.Batch(ctx, id)
	if err == nil {
		what = fmt.Sprintf("batch %s and its %s", id, text.Count(b.Counts.Succeeded, "result"))
	} else if service.IsDatasetID(id) {
		_, err = a.svc.Dataset(ctx, id)
	}
	if err != nil {
		return err
	}
	if !a.canAsk() {
		return problem.New(problem.Usage, "nothing was deleted; to delete %s for good, add --yes", what)
	}
	agreed, err := a.confirm(ctx, "Delete "+what+" for good?")
	if err == nil && !agreed {
		return problem.New(problem.Usage, "nothing was deleted")
	}
	return err
}
