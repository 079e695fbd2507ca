package cli

import (
	"fmt"
	"strings"

	"github.com/tranche/tranche/internal/control/datasets"
	"github.com/tranche/tranche/internal/control/preflight"
	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

func (a *app) warnOf(p *preflight.Preflight) {
	for _, warning := range p.Warnings {
		a.warnWith(warning)
	}
}

// describePreflight shows what a job will do, with this many sample prompts.
func (a *app) describePreflight(s *terminal.Screen, p *preflight.Preflight, samples int) {
	if b := p.Existing; b != nil && b.State != job.Ready {
		s.Field("Batch", "%s, %s with %s of %s done", terminal.Strong.Of(b.ID), stateOf(b), text.Number(b.Counts.Finished()), text.Count(b.Counts.Total, "row"))
	} else {
		s.Field("Batch", "%s", terminal.Strong.Of(p.BatchID))
	}
	describeData(s, p.Dataset)
	for _, m := range p.Models {
		s.Field("Model", "%s", describeModel(m))
	}
	describePromise(s, p)
	describeDelivery(s, p)
	describePrompts(s, p, samples)
	describeFields(s, p.Fields)
	describePermissions(s, p.Permissions)
	if p.Skipped > 0 {
		s.Field("Skipped", "%s with nothing to ask, or no step to run", text.Count(p.Skipped, "row"))
	}
	if p.Existing == nil || p.Existing.State == job.Ready {
		describeReuse(s, p.Reuse)
		describeDuplicates(s, p)
	}
	if inherits := p.Inherits(); inherits != "" {
		s.Field("Failures", "%s without %s", inherits, terminal.Strong.Of("--retry-failed"))
	}
	if in := p.Corrections; in != nil {
		s.Field("Corrections", "those of %s come along from %s", text.Count(in.Rows, "row"), text.List(in.From, 5))
	}
	if in := p.Offered; in != nil {
		s.Field("Tip", "batch %s has corrections for %s; to bring them, add %s", in.From[0], text.Count(in.Rows, "row"), terminal.Strong.Of("--corrections "+in.From[0]))
	}
	describePack(s, p.Pack)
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

func describeReuse(s *terminal.Screen, r preflight.Reuse) {
	switch {
	case r.Partly > 0:
		s.Field("Reuse", "%s will reuse some earlier answers and pay for the other steps; %s will reuse all, and %s none",
			text.Count(r.Partly, "row"), text.Number(r.Reused), text.Number(r.Paid-r.Partly))
	case r.Reused > 0:
		s.Field("Reuse", "%s will reuse earlier answers, and %s will be paid for", text.Count(r.Reused, "row"), text.Number(r.Paid))
	}
}

func fitOf(fits bool) terminal.Span {
	if fits {
		return terminal.Good.Of("the forecast fits")
	}
	return terminal.Warning.Of("the forecast does not fit")
}

func describeModel(m preflight.Model) terminal.Span {
	name := m.Name
	if m.Model != m.Name {
		name += " = " + m.Model
	}
	switch {
	case m.Demo:
		return terminal.Warning.Of(m.Name + ": an offline stand-in; its answers are placeholders, not a model's")
	case m.Price == nil:
		return terminal.Plain.Of(name + " at " + m.Address + " (price unknown)")
	}
	return terminal.Plain.Of(fmt.Sprintf("%s at %s (%s in, %s out for a million tokens)", name, m.Address, m.Price.Input, m.Price.Output))
}

func describePrompts(s *terminal.Screen, p *preflight.Preflight, samples int) {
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
		if len(sample.Attachments) > 0 {
			shown += "\n+ " + strings.Join(sample.Attachments, ", ")
		}
		s.Field(label, "%s", shown)
	}
}

func describePermissions(s *terminal.Screen, p preflight.Permissions) {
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
		if len(command.PassEnv) > 0 {
			where = strings.TrimSuffix(where, ", without keys") + ", with " + strings.Join(command.PassEnv, ", ")
		}
		s.Field(label, "[%s] %s %s", command.Step, text.Line(command.Run, 200), terminal.Faint.Of("("+where+")"))
		label = ""
	}
}

func describeRowErrors(s *terminal.Screen, faults []job.RowError) {
	const maxShown = 10
	label := "Bad rows"
	for _, fault := range faults[:min(maxShown, len(faults))] {
		s.Field(label, "%s %s", terminal.Bad.Of(fmt.Sprintf("line %d:", fault.Line)), fault.Message)
		label = ""
	}
	if len(faults) > maxShown {
		s.Field("", "and more")
	}
}

func describeData(s *terminal.Screen, d *datasets.Dataset) {
	format := " (" + d.Detected + ")"
	if d.Detected == d.Name {
		format = ""
	}
	s.Field("Data", "%s: %s%s", d.Name, text.Count(d.Rows, "row"), format)
}
