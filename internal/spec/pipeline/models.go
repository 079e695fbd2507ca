package pipeline

import (
	"errors"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/schema"
)

// CheckModels refuses a prompt that its model, or the fallback, cannot answer. A profile that is not known here is passed over.
func (p *Pipeline) CheckModels(resolve config.Resolver, settings job.Settings) error {
	for _, prompt := range p.AllPrompts() {
		for _, name := range [...]string{prompt.Model, settings.Fallback()} {
			if target, err := resolve(name); err == nil && target.Traits.MaxChoices > 0 {
				if err := prompt.checkDecidable(target); err != nil {
					return problem.New(problem.InvalidJob, "%s: %w", name, err)
				}
			}
		}
	}
	return nil
}

// AllPrompts are the steps' prompts, and that of a first model.
func (p *Pipeline) AllPrompts() (prompts []*Prompt) {
	for _, step := range p.Prompts {
		prompts = append(prompts, step.Prompt)
	}
	if p.Labelling != nil && p.Labelling.First != nil {
		prompts = append(prompts, p.Labelling.First)
	}
	return prompts
}

func (p *Prompt) checkDecidable(target *config.Target) error {
	switch {
	case len(p.AllowedTools) > 0:
		return errors.New("a decision model calls no tools")
	case p.Packs():
		return problem.New(problem.InvalidJob, "a decision model answers one row at a time; leave out `--pack`")
	case p.Votes > 1:
		return problem.New(problem.InvalidJob, "a decision model gives its own confidence, and the same answer each time; leave out `--votes`")
	}
	_, err := schema.Decidable(p.OutputSchema, target.Traits.MaxChoices)
	return err
}
