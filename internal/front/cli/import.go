package cli

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/control/datasets"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/text"
)

func (a *app) importCommand() *cobra.Command {
	var flags dataFlags
	command := &cobra.Command{
		Use:   "import DATA",
		Short: "Store a table as an immutable dataset version",
		Long: `Store a table as an immutable dataset version, and show its schema, a sample and
its errors. DATA is a table, a folder, an address, - for standard input, or a JSON
or YAML file that describes a dataset. The same content always gives the same version.`,
		Example: "  tranche import tickets.csv --id-field id\n  tranche import dataset.json",
		Args:    needs("a table, a folder or a dataset file"),
		RunE: func(command *cobra.Command, args []string) error {
			source, err := flags.over(nil, args[0])
			if err == nil {
				err = a.open(command.Context())
			}
			if err != nil {
				return err
			}
			d, err := a.svc.Datasets.Import(command.Context(), datasets.Source{Dataset: *source, SkipInvalid: flags.skipInvalid, Stdin: os.Stdin})
			if err != nil {
				return err
			}
			for _, warning := range d.Warnings {
				a.warn(warning.Text)
			}
			return a.print(d, func() { describeDataset(a.out, d) })
		},
	}
	flags.register(command.Flags())
	return command
}

func describeDataset(s *terminal.Screen, d *datasets.Dataset) {
	const maxColumns, sampleColumns = 60, 8
	s.Field("Version", "%s", terminal.Strong.Of(d.VersionID))
	describeData(s, d)
	if d.IdentityField != "" {
		s.Field("Identity", "%s", d.IdentityField)
	}
	var columns []string
	for _, column := range d.Columns {
		kind := cmp.Or(column.Logical, column.Type)
		if column.Nullable {
			kind += "?"
		}
		columns = append(columns, text.Line(column.Name, 60)+": "+kind)
	}
	s.Field("Schema", "%s", text.List(columns, maxColumns))
	describeRowErrors(s, d.Errors)
	if len(d.Sample) == 0 {
		return
	}
	s.Line("")
	names := d.ColumnNames()[:min(sampleColumns, len(d.Columns))]
	table := s.Table(0, names...)
	for _, row := range d.Sample {
		fields, cells := record.Parse(row), make([]any, len(names))
		for i, name := range names {
			value, _ := fields.Get(name)
			cells[i] = value.Text()
		}
		table.Row(cells...)
	}
	table.Flush()
}
