package cli

import "github.com/spf13/cobra"

func (a *app) listCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List batches, newest first",
		Args:  needs(),
		RunE: func(command *cobra.Command, _ []string) error {
			if there, err := a.openIfThere(command.Context()); err != nil || !there {
				return a.nothingThere(err, "batches", "run", "--help")
			}
			batches, err := a.svc.Batches.List(command.Context())
			if err != nil || len(batches) == 0 {
				return a.nothingThere(err, "batches", "run", "--help")
			}
			return a.print(batches, func() {
				table := a.out.Table(6, "ID", "STATE", "ROWS", "SUCCEEDED", "FAILED", "COST", "CHANGED", "TITLE", "PROMPT")
				for _, b := range batches {
					cost := "unknown"
					if b.Usage.CostUSD != nil {
						cost = b.Usage.CostUSD.String()
					}
					table.Row(b.ID, stateOf(b), count(a.out, b.Counts.Total), count(a.out, b.Counts.Succeeded), count(a.out, b.Counts.Failed), cost, age(a.out, b.UpdatedAt), b.Title, b.Prompt)
				}
				table.Flush()
			})
		},
	}
}
