package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/job"
	"github.com/tranche/tranche/internal/service"
	"github.com/tranche/tranche/internal/terminal"
	"github.com/tranche/tranche/internal/text"
)

func (a *app) dryRunCommand() *cobra.Command {
	return a.preflightCommand("dry-run JOB", "Check a job file and show its prompts, permissions and forecast", a.printDryRun)
}

func (a *app) createCommand() *cobra.Command {
	return a.preflightCommand("create JOB", "Check a job file and store its batch, ready to start", a.create)
}

func (a *app) preflightCommand(use, short string, then func(context.Context, *service.Preflight) error) *cobra.Command {
	var flags jobFlags
	command := &cobra.Command{
		Use:   use,
		Short: short,
		Long:  short + ". No model is called, and no key is needed.",
		Args:  needs("a job file; write one with: tranche init"),
		RunE: func(command *cobra.Command, args []string) error {
			flags.file = args[0]
			cfg, err := a.config()
			if err != nil {
				return err
			}
			request, err := flags.request(cfg, "")
			if err == nil {
				err = a.open(command.Context())
			}
			if err != nil {
				return err
			}
			p, err := a.svc.Preflight(command.Context(), request)
			if err != nil {
				return err
			}
			return then(command.Context(), p)
		},
	}
	flags.registerModel(command.Flags())
	flags.data.registerSkip(command.Flags())
	a.registerNoSandbox(command.Flags())
	return command
}

func (a *app) printDryRun(ctx context.Context, p *service.Preflight) error {
	if err := a.svc.CheckKeys(ctx, p); err != nil {
		p.Warnings = append(p.Warnings, err.Error())
	}
	if a.json {
		a.warnOf(p)
		return a.printJSON(p)
	}
	a.describePreflight(a.out, p, len(p.SamplePrompts))
	a.say.Line("Nothing was sent.")
	return nil
}

func (a *app) create(ctx context.Context, p *service.Preflight) error {
	a.describePreflight(a.say, p, 1)
	b, err := a.svc.Create(ctx, p)
	if err != nil {
		return err
	}
	if p.Existing != nil {
		a.warn("this batch exists already, and was left as it is")
	}
	if b.State == job.Ready {
		defer a.say.Line("Start it with: %s", a.command("start", b.ID))
	}
	return a.print(b, func() { a.printState(b) })
}

func (a *app) warnOf(p *service.Preflight) {
	for _, warning := range p.Warnings {
		a.warn(warning)
	}
}

// describePreflight shows what a job will do, with this many sample prompts.
func (a *app) describePreflight(s *terminal.Screen, p *service.Preflight, samples int) {
	if b := p.Existing; b != nil && b.State != job.Ready {
		s.Field("Batch", "%s, %s with %s of %s done", terminal.Strong.Of(b.ID), stateOf(b), text.Number(b.Counts.Succeeded+b.Counts.Failed), text.Count(b.Counts.Total, "row"))
	} else {
		s.Field("Batch", "%s", terminal.Strong.Of(p.BatchID))
	}
	s.Field("Data", "%s: %s (%s)", p.Dataset.Name, text.Count(p.Rows, "row"), p.Dataset.Detected)
	for _, m := range p.Models {
		s.Field("Model", "%s", describeModel(m))
	}
	describeDelivery(s, p)
	describePrompts(s, p, samples)
	describePermissions(s, p.Permissions)
	if p.Reuse.Reused > 0 && (p.Existing == nil || p.Existing.State == job.Ready) {
		s.Field("Reuse", "%s will reuse earlier answers, and %s will be paid for", text.Count(p.Reuse.Reused, "row"), text.Number(p.Reuse.Paid))
	}
	if len(p.Models) > 0 {
		describeForecast(s, p.Forecast)
	}
	if budget := p.Settings.GlobalBudget; !budget.IsZero() {
		s.Field("Budget", "%s: %s", budget, fitOf(p.BudgetFit.Global))
	}
	if budget := p.Settings.ItemBudget; !budget.IsZero() {
		s.Field("Item budget", "%s: %s", budget, fitOf(p.BudgetFit.Item))
	}
	describeRowErrors(s, p.Errors)
	a.warnOf(p)
}

func fitOf(fits bool) terminal.Span {
	if fits {
		return terminal.Good.Of("the forecast fits")
	}
	return terminal.Warning.Of("the forecast does not fit")
}

func describeModel(m service.Model) terminal.Span {
	name := m.Name
	if m.Profile != m.Name {
		name = m.Profile + " = " + m.Name
	}
	switch {
	case m.Demo:
		return terminal.Warning.Of(m.Profile + ": an offline stand-in; its answers are placeholders, not a model's")
	case m.Price == nil:
		return terminal.Plain.Of(name + " at " + m.Address + " (price unknown)")
	}
	return terminal.Plain.Of(fmt.Sprintf("%s at %s (%s in, %s out for a million tokens)", name, m.Address, m.Price.Input, m.Price.Output))
}

func describePrompts(s *terminal.Screen, p *service.Preflight, samples int) {
	most, lastSystem := 300, ""
	if samples > 1 {
		most = 2000
	}
	for _, sample := range p.SamplePrompts[:min(samples, len(p.SamplePrompts))] {
		if samples > 1 && sample.System != lastSystem {
			lastSystem = sample.System
			s.Field("System", "%s", text.Clip(sample.System, most))
		}
		shown, label := text.Clip(sample.Prompt, most), fmt.Sprint("Row ", sample.Row)
		if samples == 1 {
			shown, label = text.Line(sample.Prompt, most), "Prompt"
		}
		if sample.Step != "prompt" {
			shown = "[" + sample.Step + "] " + shown
		}
		if sample.Attachments != nil {
			shown += "\n+ " + strings.Join(sample.Attachments, ", ")
		}
		s.Field(label, "%s", shown)
	}
}

func describePermissions(s *terminal.Screen, p service.Permissions) {
	if p.Workspace != "" {
		s.Field("Workspace", "%s", p.Workspace)
	}
	label := "Tools"
	for _, tool := range p.Tools {
		tone, name := terminal.Plain, tool.Tool
		if !tool.Approved {
			tone = terminal.Warning
		}
		if tool.Step != "prompt" {
			name = "[" + tool.Step + "] " + name
		}
		s.Field(label, "%s: %s", name, tone.Of(tool.Scope))
		label = ""
	}
	if p.CrossRowMemory {
		s.Field("Memory", "shared by all items")
	}
	label = "Commands"
	for _, command := range p.Commands {
		where := "as you, without keys"
		if command.Sandbox {
			where = "in the sandbox"
		}
		s.Field(label, "[%s] %s %s", command.Step, text.Line(command.Run, 200), terminal.Faint.Of("("+where+")"))
		label = ""
	}
}

func describeRowErrors(s *terminal.Screen, faults []job.RowError) {
	const most = 10
	label := "Bad rows"
	for _, fault := range faults[:min(most, len(faults))] {
		s.Field(label, "%s %s", terminal.Bad.Of(fmt.Sprintf("line %d:", fault.Line)), fault.Message)
		label = ""
	}
	if len(faults) > most {
		s.Field("", "and more")
	}
}
