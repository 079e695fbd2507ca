package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

func (a *app) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Verify that the store is whole and its books add up",
		Args:  needs(),
		RunE: a.inStore(func(ctx context.Context, _ []string) error {
			faults, err := a.svc.Upkeep.Check(ctx)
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
