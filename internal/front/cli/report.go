package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/text"
)

func (a *app) reportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "report ID",
		Short: "Report a batch's labels, failures by cause, tokens, latency and cost",
		Args:  needs(batchArgument),
		RunE: a.inStore(func(ctx context.Context, args []string) error {
			report, err := a.svc.Results.Report(ctx, args[0])
			if err != nil {
				return err
			}
			return a.print(report, func() { a.describeReport(a.out, report) })
		}),
	}
}

func (a *app) describeReport(s *terminal.Screen, r *results.Report) {
	describeBatch(s, r.Batch)
	if len(r.Calls) > 0 {
		var calls []string
		for _, state := range slices.Sorted(maps.Keys(r.Calls)) {
			calls = append(calls, text.Number(r.Calls[state])+" "+string(state))
		}
		s.Field("Calls", "%s", strings.Join(calls, ", "))
	}
	if len(r.ByModel) > 1 {
		for _, name := range slices.Sorted(maps.Keys(r.ByModel)) {
			s.Field("", "%s: %s", name, usageOf(r.ByModel[name]))
		}
	}
	if r.Usage.ModelCalls > 0 {
		saving := ""
		if saved := r.CacheSavingUSD; saved != nil && *saved > 0 {
			saving = ", which saved " + saved.String()
		} else if saved != nil && *saved < 0 {
			saving = "; writing it has cost " + (-*saved).String() + " more than that saved"
		}
		s.Field("Cache", "%s of input tokens were read from the prompt cache%s", text.Percent(r.CacheShare), saving)
		s.Field("Latency", "median %s, p95 %s, p99 %s, longest %s", text.Duration(r.Latency.Median), text.Duration(r.Latency.P95),
			text.Duration(r.Latency.P99), text.Duration(r.Latency.Max))
	}
	s.Field("Project", "%s", usageOf(r.Project))
	if r.ProjectUnpriced > 0 && r.Project.CostUSD != nil {
		s.Field("", "the cost leaves out %s with no known price", text.Count(r.ProjectUnpriced, "call"))
	}
	if !r.ProjectBudget.IsZero() {
		s.Field("", "against a project_budget of %s", r.ProjectBudget)
	}
	describeFailures(s, r.Failures, func(code string) terminal.Span { return a.command("retry", r.ID, "--error-code", code) })
	describeLabels(s, r.Labels)
	describeFindings(s, r.GuessAudit)
}

func describeLabels(s *terminal.Screen, counts *results.LabelCounts) {
	if counts.Reviewed > 0 {
		s.Field("Reviewed", "%s, of which %s corrected", text.Count(counts.Reviewed, "row"), text.Number(counts.Corrected))
	}
	for _, field := range counts.InOrder {
		s.Line("")
		table := s.Table(1, "ROWS", strings.ToUpper(field.Name))
		for _, label := range field.Ranked {
			table.Row(count(s, label.Rows), label.Label)
		}
		table.Flush()
	}
}
