package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tranche/tranche/internal/control/review"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

// correct is the command that records what a person says of answers.
type correct struct {
	*app
	file   review.File
	edit   review.Edit
	values []string
	undo   int64
	bring  string
}

func (a *app) correctCommand() *cobra.Command {
	c := &correct{app: a}
	command := &cobra.Command{
		Use:   "correct ID",
		Short: "Record corrections, from an edited export or for one row",
		Long: `Record corrections, from an edited export or for one row. They lie over the model's
answers, which stay on record, and follow their rows into the job's next batch.
With no flag, it lists the changes so far.`,
		Example: "  tranche correct tickets --from labelled.xlsx\n  tranche correct tickets --row 12 --set label=bug\n  tranche correct tickets --undo",
		Args:    needs(batchArgument),
	}
	command.RunE = a.inStore(func(ctx context.Context, args []string) error { return c.do(ctx, args[0], command.Flags()) })
	flags := command.Flags()
	registerSheet(flags, &c.file, "read the answers that were changed in this CSV or xlsx export, `FILE`")
	flags.StringVar(&c.file.ExportOf, "export-of", "", "the `ID` of the batch that the file came from, if it no longer says")
	flags.Int64Var(&c.edit.Row, "row", 0, "correct the row with the number `N`")
	flags.StringVar(&c.edit.ID, "id", "", "correct the row whose identity is `VALUE`")
	flags.StringVar(&c.edit.Key, "item-key", "", "correct the row whose key starts with `KEY`")
	flags.StringArrayVar(&c.values, "set", nil, "give the row this `FIELD=VALUE` (repeatable)")
	flags.BoolVar(&c.edit.Accept, "accept", false, "note that the row's answer is right")
	flags.BoolVar(&c.edit.Reset, "reset", false, "return the row to the model's answer")
	flags.StringVar(&c.bring, "corrections", "", "bring those of batch `ID`, for the rows that are unchanged")
	flags.Int64Var(&c.undo, "undo", 0, "take back the last change or, as --undo=N, change `N`")
	flags.Lookup("undo").NoOptDefVal = "0"
	command.MarkFlagsMutuallyExclusive("from", "row", "id", "item-key", "corrections", "undo")
	return command
}

// registerSheet adds the flags that name a file which a person has filled in.
func registerSheet(flags *pflag.FlagSet, file *review.File, usage string) {
	flags.StringVar(&file.Source, "from", "", usage)
	flags.StringVar(&file.Sheet, "sheet", "", "the workbook's sheet, by `NAME` or number")
	flags.StringVar(&file.Encoding, "encoding", "", "the text's `ENCODING`, such as windows-1252 (default: UTF-8)")
	flags.StringVar(&file.Delimiter, "delimiter", "", "the `CHARACTER` between cells (default: detected)")
	flags.IntVar(&file.HeaderRow, "header-row", 0, "the header is on row `N` (default: detected)")
}

func (c *correct) do(ctx context.Context, id string, flags *pflag.FlagSet) (err error) {
	recorded := &review.Recorded{Warnings: []problem.Message{}}
	switch namesRow, says := c.edit.Row != 0 || c.edit.ID+c.edit.Key != "", c.values != nil || c.edit.Accept || c.edit.Reset; {
	case namesRow != says:
		return problem.New(problem.Usage, "name a row and say what holds for it, as in: --row 12 --set label=bug")
	case namesRow:
		c.edit.Typed = map[string]string{}
		for _, pair := range c.values {
			name, value, found := strings.Cut(pair, "=")
			if c.edit.Typed[name] = value; !found {
				return problem.New(problem.Usage, "--set takes FIELD=VALUE, as in label=bug; an answer with no fields is called output")
			}
		}
		recorded.Change, err = c.svc.Review.Correct(ctx, id, []review.Edit{c.edit})
	case c.file.Source != "":
		recorded, err = c.svc.Review.CorrectFrom(ctx, id, c.file)
	case c.bring != "":
		recorded, err = c.svc.Review.Bring(ctx, id, c.bring)
	case flags.Changed("undo"):
		recorded.Change, err = c.svc.Review.Undo(ctx, id, c.undo)
	default:
		return c.list(ctx, id)
	}
	if err != nil {
		return err
	}
	for _, warning := range recorded.Warnings {
		c.warnWith(warning)
	}
	return c.print(recorded, func() {
		switch {
		case recorded.Rows == 0:
			c.out.Line("No answer had changed, so nothing was recorded.")
		case recorded.Undoes > 0:
			c.out.Line("Took back change %d, in %s.", recorded.Undoes, text.Count(recorded.Rows, "row"))
		default:
			c.out.Line("Recorded %s as change %d. To take it back: %s", text.Count(recorded.Rows, "row"), recorded.Number, c.command("correct", id, "--undo"))
		}
	})
}

func (c *correct) list(ctx context.Context, id string) error {
	changes, err := c.svc.Review.Changes(ctx, id)
	if err != nil {
		return err
	}
	return c.print(changes, func() {
		if len(changes) == 0 {
			c.say.Line("Batch %s has no corrections. Edit an export, and then type: %s", id, c.command("correct", id, "--from", "FILE"))
			return
		}
		table := c.out.Table(4, "CHANGE", "WHEN", "ROWS", "KIND", "FROM")
		for _, change := range changes {
			source := change.Source
			if change.Undoes > 0 {
				source = fmt.Sprint("change ", change.Undoes)
			}
			table.Row(fmt.Sprint(change.Number), when(c.out, change.At), count(c.out, change.Rows), string(change.Kind), source)
		}
		table.Flush()
	})
}
