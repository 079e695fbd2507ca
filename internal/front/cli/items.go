package cli

import (
	"context"
	"fmt"
	"iter"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/spec/job"
)

const (
	terminalPage = 50
	shortKey     = 12
)

func (a *app) itemsCommand() *cobra.Command {
	var query results.Query
	command := &cobra.Command{
		Use:     "items ID",
		Short:   "List a batch's items with their results",
		Example: "  tranche items tickets --state failed\n  tranche items tickets --where 'output.label == \"bug\" and confidence < 0.8'\n  tranche items tickets --limit 100 --after 200 --json",
		Args:    needs(batchArgument),
	}
	command.RunE = a.inStore(func(ctx context.Context, args []string) error {
		if !a.json && a.out.IsTerminal() && !command.Flags().Changed("limit") {
			query.Limit = terminalPage
		}
		items, err := a.svc.Results.Items(ctx, args[0], query)
		if err != nil {
			return err
		}
		if a.json {
			return printArray(a, items)
		}
		return a.printItems(items, query.Limit)
	})
	flags := command.Flags()
	registerWhere(flags, &query)
	flags.StringVar((*string)(&query.State), "state", "", "only items in `STATE`: pending, running, waiting, succeeded, failed, cancelled or skipped")
	flags.StringVar(&query.ErrorCode, "error-code", "", "only items that failed with `CODE`")
	flags.StringVar(&query.Search, "search", "", "only items whose input, output or error holds `TEXT`")
	flags.IntVar(&query.Limit, "limit", 0, "at most `N` items; 0 for all (default: 50 on a terminal, else all)")
	flags.Int64Var(&query.After, "after", 0, "start after this `ROW`")
	return command
}

func registerWhere(flags *pflag.FlagSet, query *results.Query) {
	flags.StringVar(&query.Where, "where", "", "only items for which `EXPR` holds, over input, output, state, error, confidence and corrected")
	flags.StringVar(&query.Order, "order", "", "put items in the order of `KEY`: row (default), or confidence for the least sure first")
}

func (a *app) printItems(items iter.Seq2[*job.Item, error], limit int) error {
	table := a.out.Table(4, "ROW", "KEY", "STATE", "ATTEMPTS", "INPUT", "RESULT")
	listed, last := 0, int64(0)
	for item, err := range items {
		if err != nil {
			return err
		}
		listed, last = listed+1, item.Row
		table.Row(fmt.Sprint(item.Row), item.Key[:shortKey], toneOf(item.State), fmt.Sprint(item.Attempts), brief(item.Input), resultOf(item))
	}
	if listed == 0 {
		a.say.Line("No item matches.")
		return nil
	}
	table.Flush()
	if listed == limit {
		a.say.Line("For the next page, add: --after %d", last)
	}
	return nil
}
