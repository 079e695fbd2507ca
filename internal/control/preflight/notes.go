package preflight

import (
	"fmt"
	"slices"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/prompt"
	"github.com/tranche/tranche/internal/text"
)

// noteMissingValues reports the rows, anywhere in the dataset, that lack a key which a template needs.
func (p *Preflight) noteMissingValues() {
	needed := slices.Clone(p.pipeline.Used)
	for _, step := range p.pipeline.All {
		if step.Kind == job.CommitStep {
			needed = append(needed, step.CommitMessage.Uses()...)
		}
		if step.Kind == job.PromptStep {
			needed = append(needed, step.Prompt.Attach...)
		}
	}
	for _, column := range p.Dataset.Columns {
		if column.Missing == 0 || !slices.Contains(needed, column.Name) || slices.Contains(p.pipeline.Declared, column.Name) {
			continue
		}
		p.warn("%q is missing from %s, which will fail with missing_value", column.Name, text.Count(column.Missing, "row"))
		for _, line := range column.MissingLines {
			p.Errors = append(p.Errors, job.RowError{Line: line, Message: fmt.Sprintf("%s: %v", job.MissingValue, &prompt.MissingError{Name: column.Name})})
		}
	}
	slices.SortStableFunc(p.Errors, func(a, b job.RowError) int { return int(a.Line - b.Line) })
}

// noteFixedText warns of placeholders where none is filled in, and of answers that go nowhere.
func (p *Preflight) noteFixedText() {
	columns := p.Dataset.ColumnNames()
	for _, step := range p.pipeline.Prompts {
		for _, shared := range append([]string{step.Prompt.SystemPrompt}, step.Prompt.CachedPrompts...) {
			if at := slices.IndexFunc(prompt.Mentions(shared), func(name string) bool { return slices.Contains(columns, name) }); at >= 0 {
				p.warn("{%s} is sent as it stands: the system prompt and cached prompts are the same for every row", prompt.Mentions(shared)[at])
			}
		}
		if !p.pipeline.Single && step.SaveAs == "" && step.OutputSchema == nil && len(step.Prompt.AllowedTools) == 0 {
			p.warn("the answer of step %q is not added to the record; give the step save_as or output_schema", step.Name)
		}
	}
	p.Warnings = slices.CompactFunc(p.Warnings, func(a, b problem.Message) bool { return a.Text == b.Text })
}

// noteUnusedModel warns someone who thinks that the job's model, or -m, stands for those of its steps.
func (p *Preflight) noteUnusedModel() {
	if name := p.pipeline.Plan.Model; name != "" && len(p.targets) > 0 && p.targets[name] == nil {
		p.warn("the model %s is not used: every prompt step names its own", name)
	}
}
