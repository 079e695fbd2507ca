package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) datasetsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "datasets",
		Short: "List dataset versions",
		Args:  needs(),
		RunE: func(command *cobra.Command, _ []string) error {
			if there, err := a.openIfThere(command.Context()); err != nil || !there {
				return a.nothingThere(err, "datasets", "import", "DATA")
			}
			all, err := a.svc.Datasets.List(command.Context())
			if err != nil || len(all) == 0 {
				return a.nothingThere(err, "datasets", "import", "DATA")
			}
			return a.print(all, func() {
				table := a.out.Table(1, "VERSION", "DATASET", "NAME", "ROWS", "COLUMNS", "IMPORTED")
				for _, d := range all {
					table.Row(d.VersionID, d.DatasetID, d.Name, count(a.out, d.Rows), strings.Join(d.ColumnNames(), ", "), age(a.out, d.CreatedAt))
				}
				table.Flush()
			})
		},
	}
}
