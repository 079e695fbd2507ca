package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/control/datasets"
	"github.com/tranche/tranche/internal/control/upkeep"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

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
			deleted, err := a.delete(ctx, args[0], keepDataset)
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

func (a *app) delete(ctx context.Context, id string, keepDataset bool) (*upkeep.Deleted, error) {
	if datasets.IsID(id) {
		return a.svc.Upkeep.DeleteDataset(ctx, id)
	}
	return a.svc.Upkeep.DeleteBatch(ctx, id, keepDataset)
}

// whatGoes describes what deleting an id would remove.
func (a *app) whatGoes(ctx context.Context, id string) (string, error) {
	switch {
	case datasets.IsID(id):
		_, err := a.svc.Datasets.Get(ctx, id)
		return "dataset version " + id, err
	case a.svc.Upkeep.IsRefusedOrder(ctx, id):
		return "batch " + id, nil
	}
	b, err := a.svc.Batches.Get(ctx, id)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("batch %s and its %s", id, text.Count(b.Counts.Succeeded, "result")), nil
}

func (a *app) confirmDelete(ctx context.Context, id string) error {
	what, err := a.whatGoes(ctx, id)
	if err != nil {
		return err
	}
	return a.confirmDeleting(ctx, what)
}

func (a *app) confirmDeleting(ctx context.Context, what string) error {
	if !a.canAsk() {
		return problem.New(problem.Usage, "nothing was deleted; to delete %s for good, add --yes", what)
	}
	agreed, err := a.confirm(ctx, "Delete "+what+" for good?")
	if err == nil && !agreed {
		return problem.New(problem.Usage, "nothing was deleted")
	}
	return err
}
