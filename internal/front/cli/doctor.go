package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider"
	"github.com/tranche/tranche/internal/provider/doctor"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/text"
)

// doctorAsksAbove is the cost from which the trials are no longer a few cents.
const doctorAsksAbove = price.Dollar / 4

func (a *app) doctorCommand() *cobra.Command {
	var yes bool
	command := &cobra.Command{
		Use:   "doctor [MODEL]",
		Short: "Try a model with a few small calls, and report what works",
		Long: `Try text, a schema, a tool, an image, streaming, the prompt cache and the output
cap on MODEL, and compare the usage and the price that come back with what tranche
assumes. It costs a few cents, which it states first, and uses no store or budget.
The report holds no key and none of your data, so it can go in a bug report.

Exit status: 0 nothing failed, 1 something that would harm a run did.`,
		Example: "  tranche doctor anthropic/MODEL",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.examine(command.Context(), strings.Join(args, ""), yes)
		},
	}
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask before trying a costly model")
	return command
}

func (a *app) examine(ctx context.Context, name string, yes bool) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	if name = cmp.Or(name, os.Getenv("TRANCHE_MODEL"), cfg.Model); name == "" {
		return problem.New(problem.Usage, "doctor needs a model, as PROVIDER/MODEL or a profile's name; see them, and which keys were found, with: tranche models")
	}
	target, err := provider.NewResolver(cfg)(name)
	if err != nil {
		return err
	}
	estimate, cost := doctor.EstimateFor(target), "at a price that is unknown"
	if estimate.Expected != nil {
		cost = fmt.Sprintf("for about %s and at most %s", price.Rough(estimate.Expected.Dollars()), price.Rough(estimate.Most.Dollars()))
	}
	a.say.Line("Trying %s with %s, %s.", terminal.Strong.Of(target.Traits.Name), text.Count(estimate.Calls, "small call"), cost)
	if !yes && estimate.Expected != nil && *estimate.Expected > doctorAsksAbove {
		if a.canAsk() {
			yes, err = a.confirm(ctx, "Go on?")
		}
		if !yes {
			return cmp.Or(err, problem.New(problem.Usage, "nothing was sent; to try a model that costs this much, add --yes"))
		}
	}
	report, err := doctor.Examine(ctx, target)
	if err != nil {
		return err
	}
	platform := runtime.GOOS + "/" + runtime.GOARCH
	err = a.print(struct {
		Version  string `json:"version"`
		Platform string `json:"platform"`
		*doctor.Report
	}{version(), platform, report}, func() { a.describeExamination(report, platform) })
	if err == nil && report.Failed() {
		return exitStatus(exitFailedItems)
	}
	return err
}

func (a *app) describeExamination(report *doctor.Report, platform string) {
	tones := map[doctor.Status]terminal.Tone{doctor.OK: terminal.Good, doctor.Warning: terminal.Warning, doctor.Failed: terminal.Bad, doctor.Skipped: terminal.Faint}
	a.out.Field("tranche", "%s on %s", version(), platform)
	a.out.Field("model", "%s", strings.TrimSuffix(report.Model+" at "+report.Host, " at "))
	for _, check := range report.Checks {
		a.out.Field(check.Name, "%s %s", tones[check.Status].Of(fmt.Sprintf("%-7s", check.Status)), check.Detail)
	}
	if report.Cost != nil {
		a.out.Field("spent", "%s on %s", report.Cost.String(), text.Count(len(report.Calls), "call"))
	}
}
