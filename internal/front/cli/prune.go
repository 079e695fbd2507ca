package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/control/upkeep"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

func (a *app) pruneCommand() *cobra.Command {
	var keep upkeep.Retention
	var olderThan string
	var yes bool
	command := &cobra.Command{
		Use:   "prune --keep N | --older-than AGE",
		Short: "Delete each job's older batches, and free their space",
		Long: `Delete each job's older batches that have ended, and the dataset versions that no
batch uses. A job's newest completed batch always stays, since the next run reuses
its answers. So do batches in which someone made corrections, and the spending.`,
		Example: "  tranche prune --keep 3\n  tranche prune --older-than 30d --yes --quiet",
		Args:    needs(),
	}
	command.RunE = a.inStore(func(ctx context.Context, _ []string) error {
		var valid bool
		switch keep.Age, valid = job.ParseSpan(olderThan); {
		case command.Flags().Changed("keep") && keep.Keep < 1:
			return problem.New(problem.Usage, "--keep needs 1 or more, since the next run reuses the newest batch's answers")
		case keep.Keep == 0 && olderThan == "":
			return problem.New(problem.Usage, "say what to keep, with --keep 3 or --older-than 30d")
		case olderThan != "" && (!valid || keep.Age <= 0):
			return problem.New(problem.Usage, "--older-than needs a span such as 30d or 12h, not %q", olderThan)
		}
		pruning, err := a.svc.Upkeep.PlanPrune(ctx, keep)
		if err != nil {
			return err
		}
		what := fmt.Sprintf("%s and %s", text.Count(len(pruning.Batches), "batch"), text.Count(len(pruning.Datasets), "dataset version"))
		if len(pruning.Batches)+len(pruning.Datasets) > 0 && !yes {
			if len(pruning.Batches) > 0 {
				a.alert.Field("Batches", "%s", text.List(pruning.Batches, 20))
			}
			if err := a.confirmDeleting(ctx, what); err != nil {
				return err
			}
		}
		if err := a.svc.Upkeep.Prune(ctx, pruning); err != nil {
			return err
		}
		return a.print(pruning, func() {
			if a.say.Line("Deleted %s.", what); len(pruning.Reviewed) > 0 {
				a.say.Line("Kept for their corrections: %s", text.List(pruning.Reviewed, 20))
			}
		})
	})
	flags := command.Flags()
	flags.IntVar(&keep.Keep, "keep", 0, "keep each job's newest `N` completed batches")
	flags.StringVar(&olderThan, "older-than", "", "keep all that is newer than `AGE`, such as 30d")
	flags.BoolVarP(&yes, "yes", "y", false, "do not ask first")
	a.registerQuiet(flags)
	return command
}
