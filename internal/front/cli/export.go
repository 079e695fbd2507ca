package cli

import (
	"bufio"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/control/exports"
	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

func (a *app) exportCommand() *cobra.Command {
	var options exports.Options
	command := &cobra.Command{
		Use:     "export ID PATH",
		Short:   "Write every row with its result, also while the batch runs",
		Long:    "Write every row with its result, in input order, also while the batch runs.\nThe file is replaced whole or not at all. One that is not an untouched export\nis kept as NAME.kept.EXT. PATH - is standard output. PATH may also be s3://, or\na database with --output-table.",
		Example: "  tranche export tickets labelled.xlsx\n  tranche export tickets - --format csv\n  tranche export tickets \"$DATABASE_URL\" --output-table ticket_labels",
		Args:    needs(batchArgument, "a file to write, such as results.csv, or - for standard output"),
		RunE: a.inStore(func(ctx context.Context, args []string) error {
			if args[1] == "-" && a.json {
				return a.exportAsArray(ctx, args[0], options)
			}
			if args[1] == "-" {
				return a.exportToStdout(ctx, args[0], options)
			}
			exported, err := a.svc.Exports.Export(ctx, args[0], args[1], options)
			if err != nil {
				return err
			}
			a.warnOfExport(args[0], exported)
			return a.print(exported, func() {
				a.say.Line("Wrote %s to %s.", text.Count(exported.Rows, "row"), placeOf(exported))
			})
		}),
	}
	registerExport(command.Flags(), &options)
	registerWhere(command.Flags(), &options.Rows)
	return command
}

func placeOf(exported *exports.Exported) terminal.Span {
	if exported.Table != "" {
		return terminal.Strong.Of("table " + exported.Table + " of " + exported.Path)
	}
	return terminal.Strong.Of(exported.Path)
}

func (a *app) warnOfExport(id string, exported *exports.Exported) {
	for _, warning := range exported.Warnings {
		a.warn(warning)
	}
	if exported.Beside != "" {
		a.warn(exported.Beside + " holds other results and this batch is unfinished, so it was left alone")
	}
	for _, kept := range exported.Kept {
		a.warn(exported.Path + " had been edited, or was not an export from this store, so it is kept as " + nearby(kept))
		if isSheet := exported.Format == "csv" || exported.Format == "xlsx"; isSheet && a.events == nil && !strings.Contains(kept, "://") {
			a.alert.Line("To record its edits as corrections:\n  %s", a.command("correct", id, "--from", nearby(kept)))
		}
	}
}

func (a *app) exportToStdout(ctx context.Context, id string, options exports.Options) error {
	if binary := strings.ToLower(options.Format); (binary == "xlsx" || binary == "parquet") && terminal.IsTerminal(os.Stdout) {
		return problem.New(problem.Usage, "%s is not text; write it to a file or a pipe", binary)
	}
	out := bufio.NewWriterSize(jsonOutput(), 64<<10)
	if err := a.svc.Exports.ExportTo(ctx, id, options, out); err != nil {
		return err
	}
	a.printed = true
	return problem.Default(problem.Output, out.Flush())
}

// exportAsArray keeps the promise of --json, that standard output is one value.
func (a *app) exportAsArray(ctx context.Context, id string, options exports.Options) error {
	if options.Columns != nil {
		return problem.New(problem.Usage, "--json prints whole items; for chosen columns as JSON Lines, leave it out")
	}
	if format := options.Format; format != "" && !strings.EqualFold(format, "jsonl") {
		return problem.New(problem.Usage, "--json and --format %s both say what standard output holds; give one of them", format)
	}
	items, err := a.svc.Results.Items(ctx, id, options.Rows)
	if err != nil {
		return err
	}
	return printArray(a, items)
}
