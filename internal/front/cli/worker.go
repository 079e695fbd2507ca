package cli

import (
	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/run/host"
)

func (a *app) workerCommand() *cobra.Command {
	var slots int
	command := &cobra.Command{
		Use:   "worker",
		Short: "Execute every running batch in the store, until stopped",
		Long: `Execute every running batch in the store, several at once, until stopped.
SIGTERM or Ctrl-C lets calls in flight finish, and leaves the batches running
for the next host. Several hosts may share one store. On Postgres they share each
batch too, from any number of machines.`,
		Args: needs(),
		RunE: func(command *cobra.Command, _ []string) error {
			if slots < 1 {
				return problem.New(problem.Usage, "--slots must be at least 1, not %d", slots)
			}
			if err := a.open(command.Context()); err != nil {
				return err
			}
			if command.Flags().Changed("slots") && !a.svc.Store.IsCluster() {
				a.warn("--slots applies only to a store on Postgres; here each batch's concurrency is the limit")
			}
			h := a.host()
			h.Slots = slots
			a.hostBatches(command.Context(), h, a.logger())
			return nil
		},
	}
	command.Flags().IntVar(&slots, "slots", host.DefaultSlots, "on Postgres, work on at most `N` items at once, over all batches")
	a.registerNoSandbox(command.Flags())
	return command
}
