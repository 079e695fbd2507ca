package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/text"
)

func (a *app) mergeCommand() *cobra.Command {
	var into string
	command := &cobra.Command{
		Use:   "merge ID --into BRANCH",
		Short: "Merge the branches of succeeded items, in row order",
		Long: `Create BRANCH from the batch's initial revision, and merge the branch of each
succeeded item into it, in row order. Your checkout is not touched. Branches
that conflict are left out and listed, and the exit status is then 1. It can be typed again.`,
		Args: cobra.MatchAll(needs(batchArgument), func(*cobra.Command, []string) error {
			if into == "" {
				return errors.New("merge needs --into BRANCH, the branch to create")
			}
			return nil
		}),
		RunE: a.inStore(func(ctx context.Context, args []string) error {
			result, err := a.svc.Exports.Merge(ctx, args[0], into)
			if err != nil {
				return err
			}
			for _, branch := range result.Missing {
				a.warn("branch " + branch + " has been deleted, and was left out")
			}
			if len(result.Empty) > 0 {
				a.warn(text.Count(len(result.Empty), "item") + " committed nothing. Changes that no commit step saved are in changes.patch, in each item's run folder")
			}
			err = a.print(result, func() {
				a.out.Line("Branch %s has the work of %s.", terminal.Strong.Of(result.Into), text.Count(len(result.Merged), "item"))
				for _, conflict := range result.Conflicts {
					a.out.Line("%s row %d, branch %s: %s", terminal.Bad.Of("conflict:"), conflict.Row, conflict.Branch, text.List(conflict.Files, 10))
				}
			})
			if err == nil && len(result.Conflicts) > 0 {
				a.say.Line("Those were left out. Merge them by hand, with git merge on %s.", result.Into)
				return exitStatus(exitFailedItems)
			}
			return err
		}),
	}
	command.Flags().StringVar(&into, "into", "", "the `BRANCH` to create or add to")
	return command
}
