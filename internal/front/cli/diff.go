package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/text"
)

func (a *app) diffCommand() *cobra.Command {
	var flags labelFlags
	var query results.DiffQuery
	command := &cobra.Command{
		Use:     "diff ID ID",
		Short:   "Show what changed from one batch to another, and in which rows",
		Long:    "Show how two batches' definitions differ, and list the rows whose answers do.\nIt compares the models' own answers, without corrections.",
		Example: "  tranche diff first second --gold category",
		Args:    needs(batchArgument, "the id of a second batch"),
	}
	command.RunE = a.inStore(func(ctx context.Context, ids []string) error {
		if query.Field, query.Gold = flags.field, flags.gold; !a.json && !command.Flags().Changed("limit") {
			query.Limit = terminalPage
		}
		diff, err := a.svc.Results.Diff(ctx, ids[0], ids[1], query)
		if err != nil {
			return err
		}
		return a.print(diff, func() { describeDiff(a.out, diff) })
	})
	flags.register(command)
	command.Flags().IntVar(&query.Limit, "limit", 0, "list up to `N` rows; 0 for all (default: 50, or all with --json)")
	command.Flags().Int64Var(&query.After, "after", 0, "start after this `ROW`")
	return command
}

func describeDiff(s *terminal.Screen, d *results.Diff) {
	for _, difference := range d.Definition {
		before, after := text.Contrast(record.Value(difference.Before).Text(), record.Value(difference.After).Text())
		s.Line("%s", terminal.Strong.Of(difference.Field))
		s.Line("  - %s%s%s", before.Lead, terminal.Bad.Of(text.Clip(before.Changed, 2000)), before.Rest)
		s.Line("  + %s%s%s", after.Lead, terminal.Good.Of(text.Clip(after.Changed, 2000)), after.Rest)
	}
	if len(d.Definition) == 0 {
		s.Line("Their definitions are the same.")
	}
	s.Line("")
	s.Field("Changed", "%s of the %s that both have finished", text.Number(d.Changed), text.Count(d.Compared, "row"))
	if d.Gold != "" {
		s.Field("By "+d.Gold, "%s became right, and %s wrong", text.Number(d.Fixed), text.Number(d.Broken))
	}
	for _, name := range slices.Sorted(maps.Keys(d.ByField)) {
		if d.Field == "" {
			s.Field("", "%s in %s", name, text.Count(d.ByField[name], "row"))
		}
	}
	for _, move := range d.Moves[:min(len(d.Moves), shownConfusions)] {
		s.Field("", "%s from %s to %s", text.Number(move.Count), move.Before, move.After)
	}
	if len(d.Rows) == 0 {
		return
	}
	s.Line("")
	header := []string{"ROW", "BEFORE", "AFTER", "INPUT"}
	if d.Gold != "" {
		header = slices.Insert(header, 3, "GOLD")
	}
	table := s.Table(1, header...)
	for _, row := range d.Rows {
		cells := []any{fmt.Sprint(row.Row), brief(row.Before), brief(row.After), brief(row.Input)}
		if d.Gold != "" {
			cells = slices.Insert(cells, 3, any(map[string]terminal.Tone{"fixed": terminal.Good, "broken": terminal.Bad}[row.Outcome].Of(record.Value(row.Gold).Text())))
		}
		table.Row(cells...)
	}
	if table.Flush(); d.Next > 0 {
		s.Line("%s", terminal.Faint.Of(fmt.Sprint("For the next page, add: --after ", d.Next)))
	}
}
