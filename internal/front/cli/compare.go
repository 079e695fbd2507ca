package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/text"
)

func (a *app) compareCommand() *cobra.Command {
	var flags labelFlags
	command := &cobra.Command{
		Use:   "compare ID ID...",
		Short: "Set batches or pilots over the same data side by side",
		Long: `Set batches or pilots over the same data side by side: how often they agree, their
accuracy if there is a gold column, their cost, the cost of all rows with no answer
reused, and their speed. Agreement and accuracy are over the rows that all of them have finished.`,
		Example: "  tranche compare small medium large --field label --gold category",
		RunE: a.inStore(func(ctx context.Context, ids []string) error {
			comparison, err := a.svc.Results.Compare(ctx, ids, flags.field, flags.gold)
			if err != nil {
				return err
			}
			return a.print(comparison, func() { describeComparison(a.out, comparison) })
		}),
	}
	flags.register(command)
	return command
}

func describeComparison(s *terminal.Screen, c *results.Comparison) {
	table := s.Table(1, "BATCH", "MODEL", "DONE", "ACCURACY", "COST", "ALL ROWS", "A ROW", "PROMPT")
	for _, b := range c.Batches {
		cost, projected := "unknown", "unknown"
		if b.CostUSD != nil {
			cost = price.Rough(b.CostUSD.Dollars())
		}
		if b.ProjectedCostUSD != nil {
			projected = price.Rough(b.ProjectedCostUSD.Expected)
		}
		table.Row(b.BatchID, strings.Join(b.Models, ", "), count(s, b.Counts.Succeeded+b.Counts.Failed), describeAccuracy(b.Score), cost, projected, text.Duration(b.SecondsPerRow), b.Prompt)
	}
	table.Flush()
	s.Line("")
	if c.Rows == 0 {
		s.Line("No row has been finished by all of them. Pilots of the same size run the same rows.")
		return
	}
	s.Line("On the %s that all have finished:", text.Count(c.Rows, "row"))
	for _, pair := range c.Pairs {
		s.Line("  %s and %s agree on %s%s", pair.A, pair.B, percent(pair.Agreement), verdictOf(pair))
	}
	if c.Chosen {
		s.Line("%s", chosenRows)
	}
	if c.Gold != "" && c.Scored == 0 {
		s.Line("None of them has a value in %s, so no row was scored.", c.Gold)
	}
	for _, b := range c.Batches {
		if b.Counts.Reused > 0 {
			s.Line("%s reused %s, so its cost so far understates a fresh run's.", b.BatchID, text.Count(b.Counts.Reused, "answer"))
		}
	}
}

func verdictOf(pair *results.Pair) terminal.Span {
	better, wins, losses := pair.A, pair.OnlyA, pair.OnlyB
	if losses > wins {
		better, wins, losses = pair.B, losses, wins
	}
	switch {
	case pair.PValue == nil:
		return terminal.Span{}
	case pair.TooSmallToTell:
		return terminal.Warning.Of(fmt.Sprintf("; the difference in accuracy is too small to tell (%s to %s)", text.Count(pair.OnlyA, "row"), text.Number(pair.OnlyB)))
	}
	return terminal.Good.Of(fmt.Sprintf("; %s is more accurate (%s to %s, p = %.2g)", better, text.Count(wins, "row"), text.Number(losses), *pair.PValue))
}
