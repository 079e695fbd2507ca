package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/control/review"
	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

func (a *app) auditCommand() *cobra.Command {
	var file review.File
	var rows int
	var output string
	command := &cobra.Command{
		Use:   "audit ID",
		Short: "Measure accuracy and each label's true share, from a sample that you answer blind",
		Long: `Draw a random sample of a batch's rows, and write it with the answers' columns empty.
Fill it in from the top, all at once or some at a time, and give it back with --from.
With no flag, it shows the findings so far.`,
		Example: "  tranche audit tickets --rows 300 -o audit.xlsx\n  tranche audit tickets --from audit.xlsx",
		Args:    needs(batchArgument),
	}
	command.RunE = a.inStore(func(ctx context.Context, args []string) (err error) {
		id, draws := args[0], command.Flags().Changed("rows")
		if draws && rows < 1 {
			return problem.New(problem.Usage, "--rows needs 1 or more; %d give a range of about 5 points either side", review.UsualAuditRows)
		}
		if file.Source != "" {
			err = a.recordAudit(ctx, id, file)
		}
		if err == nil && (draws || output != "") {
			err = a.drawAudit(ctx, id, rows, output)
		}
		if err != nil {
			return err
		}
		findings, err := a.svc.Review.Audit(ctx, id)
		if err != nil {
			return err
		}
		return a.print(findings, func() { describeAudit(a.out, findings) })
	})
	flags := command.Flags()
	flags.IntVar(&rows, "rows", 0, "draw `N` rows; a larger sample includes the smaller (default 300)")
	flags.StringVarP(&output, "output", "o", "", "write the sample to `FILE`, CSV or xlsx")
	registerSheet(flags, &file, "record the answers in this `FILE`")
	return command
}

func (a *app) recordAudit(ctx context.Context, id string, file review.File) error {
	recorded, err := a.svc.Review.AnswerFrom(ctx, id, file)
	if err != nil {
		return err
	}
	for _, warning := range recorded.Warnings {
		a.warnWith(warning)
	}
	a.say.Line("Recorded new answers to %s.", text.Count(recorded.Rows, "row"))
	return nil
}

func (a *app) drawAudit(ctx context.Context, id string, rows int, output string) error {
	if _, err := a.svc.Review.Draw(ctx, id, rows); err != nil || output == "" {
		return err
	}
	exported, err := a.svc.Review.ExportAudit(ctx, id, output)
	if err != nil {
		return err
	}
	for _, kept := range exported.Kept {
		a.warn(fmt.Sprintf("%s held other work, so it is kept as %s", output, nearby(kept)))
	}
	a.say.Line("Wrote %s to %s. Fill in the output columns from the top, and then type:\n  %s",
		text.Count(exported.Rows, "row"), terminal.Strong.Of(output), a.command("audit", id, "--from", output))
	return nil
}

func shareRange(r job.Range) string {
	return fmt.Sprintf("%s (%s to %s)", text.Percent(r.Expected), text.Percent(r.Low), text.Percent(r.High))
}

func describeAudit(s *terminal.Screen, f *review.Findings) {
	s.Field("Audit", "%s of %s answered, drawn at random from %s", text.Number(f.Answered), text.Count(f.Drawn, "row"), text.Number(f.Rows))
	if f.LeftOut > 0 {
		s.Field("Left out", "%s with no answer", text.Count(f.LeftOut, "row"))
	}
	if f.Outdated {
		s.Field("", "%s", terminal.Warning.Of("rows have been run again since the draw, so this is of the answers as they were; draw again with --rows"))
	}
	for _, field := range f.InOrder {
		s.Line("")
		s.Field("Accuracy", "%s: %s at 95%% confidence", field.Name, terminal.Strong.Of(shareRange(field.Accuracy)))
		if field.Skipped > 0 {
			s.Field("", "%s", terminal.Warning.Of("the range allows for any answer to the "+text.Count(field.Skipped, "row")+" that you passed over; answer them to narrow it"))
		}
		if field.MoreRows > 0 {
			s.Field("", "%s would halve the range", text.Count(field.MoreRows, "more row"))
		}
		if len(field.Ranked) == 0 {
			continue
		}
		table := s.Table(0, "LABEL", "MODEL'S SHARE", "TRUE SHARE")
		for _, label := range field.Ranked {
			table.Row(label.Label, text.Percent(label.Model), shareRange(label.Range))
		}
		table.Flush()
	}
}
