package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/text"
)

const shownConfusions = 10

const chosenRows = "People chose the rows that they corrected, so this is not the accuracy of the whole batch. An audit measures that."

// labelFlags say what to compare.
type labelFlags struct{ field, gold string }

func (f *labelFlags) register(command *cobra.Command) {
	command.Flags().StringVar(&f.field, "field", "", "the `FIELD` of the answers to judge, if they have more than one")
	command.Flags().StringVar(&f.gold, "gold", "", "the `COLUMN` that holds the right answers, or the word corrections")
}

func (a *app) scoreCommand() *cobra.Command {
	var flags labelFlags
	var limit int
	command := &cobra.Command{
		Use:   "score ID --field F --gold COLUMN",
		Short: "Measure a batch's accuracy against a column of right answers",
		Long: `Give accuracy with a 95% interval, each label's precision and recall, the commonest
confusions and the rows that disagree. Letter case and spaces around a value are ignored.
Failed rows count as wrong; rows that were skipped, have not run or have no gold
value are left out.`,
		Example: "  tranche score tickets --field label --gold category",
		Args:    needs(batchArgument),
	}
	command.RunE = a.inStore(func(ctx context.Context, args []string) error {
		if !a.json && !command.Flags().Changed("limit") {
			limit = 20
		}
		score, err := a.svc.Results.Score(ctx, args[0], flags.field, flags.gold, limit)
		if err != nil {
			return err
		}
		return a.print(score, func() { describeScore(a.out, score) })
	})
	flags.register(command)
	command.Flags().IntVar(&limit, "limit", 1000, "list up to `N` rows that disagree; without --json the default is 20")
	return command
}

func percent(share *float64) string {
	if share == nil {
		return "-"
	}
	return text.Percent(*share)
}

func describeAccuracy(a *results.Accuracy) string {
	if a == nil || a.Total == 0 {
		return "-"
	}
	return fmt.Sprintf("%s (%s to %s)", percent(&a.Accuracy), percent(&a.Low), percent(&a.High))
}

func describeScore(s *terminal.Screen, score *results.Score) {
	if score.Total == 0 {
		s.Field("Accuracy", "unknown: no finished row has a gold value")
	} else {
		s.Field("Accuracy", "%s at 95%% confidence: %s of %s right", terminal.Strong.Of(describeAccuracy(&score.Accuracy)), text.Number(score.Correct), text.Number(score.Total))
	}
	if score.Chosen {
		s.Field("", "%s", chosenRows)
	}
	if score.Failed > 0 {
		s.Field("Failed", "%s, counted as wrong", text.Count(score.Failed, "row"))
	}
	if score.Skipped+score.NotRun+score.NoGold > 0 {
		s.Field("Left out", "%s not yet run, %s skipped, %s with no gold value", text.Count(score.NotRun, "row"), text.Number(score.Skipped), text.Number(score.NoGold))
	}
	if score.Total == 0 {
		return
	}
	s.Line("")
	table := s.Table(0, "LABEL", "ROWS", "ANSWERED", "PRECISION", "RECALL")
	for _, label := range score.Labels {
		table.Row(label.Label, count(s, label.Support), count(s, label.Predicted), percent(label.Precision), percent(label.Recall))
	}
	table.Flush()
	if len(score.Confusions) == 0 {
		return
	}
	s.Line("")
	table = s.Table(1, "TIMES", "GOLD", "MISTAKEN FOR")
	for _, confusion := range score.Confusions[:min(shownConfusions, len(score.Confusions))] {
		table.Row(count(s, confusion.Count), confusion.Gold, confusion.Predicted)
	}
	table.Flush()
	s.Line("")
	table = s.Table(1, "ROW", "GOLD", "ANSWER", "INPUT")
	for _, row := range score.Disagreements {
		table.Row(fmt.Sprint(row.Row), row.Gold, row.Predicted, brief(row.Input))
	}
	table.Flush()
	if more := score.Total - score.Correct - int64(len(score.Disagreements)); more > 0 {
		s.Line("%s", terminal.Faint.Of("and "+text.Number(more)+" more; raise --limit to see them"))
	}
}
