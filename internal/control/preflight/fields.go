package preflight

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/schema"
)

// Field is one of an answer, as its schema was understood.
type Field struct {
	Step string `json:"step"`
	Name string `json:"name"`
	// Type is string, integer, number, boolean, list or json.
	Type     string `json:"type"`
	Nullable bool   `json:"nullable"`
	// Choices are the values that it, or each element of a list, may have. Described counts those that the model is told about.
	Choices   []json.RawMessage `json:"choices"`
	Described int               `json:"described_choices"`
}

func listFields(_ context.Context, p *Preflight) error {
	p.Fields = []Field{}
	for _, prompt := range p.pipeline.AllPrompts() {
		switch target := p.targets[prompt.Model]; {
		case prompt.Confidence && target.LacksLogProbs && prompt.Model == p.pipeline.Plan.First:
			return problem.New(problem.InvalidJob, "`--first` needs a confidence, and %s gives no log-probabilities; add `--votes 3`", prompt.Model)
		case prompt.Confidence && target.LacksLogProbs:
			p.warn("%s gives no log-probabilities, so its answers will have no confidence; `--votes 3` gives one with any model", prompt.Model)
		case prompt.Votes > 1 && *cmp.Or(job.ParamsOver(prompt.Params, target.Params).Temperature, new(1.0)) == 0:
			p.warn("at a temperature of 0 the votes will hardly ever differ, so their share says little")
		}
	}
	for _, step := range p.pipeline.Prompts {
		fields, _ := schema.Fields(step.OutputSchema)
		for _, field := range fields {
			shown := Field{Step: step.Name, Name: field.Name, Type: field.Type, Nullable: field.Nullable, Choices: []json.RawMessage{}}
			_, isList, choices := step.Prompt.Schema.Values(field.Name)
			if isList {
				shown.Type = "list"
			}
			for _, choice := range choices {
				if choice.Description != "" {
					shown.Described++
				}
				if choice.Value != "null" && field.Type != "boolean" {
					shown.Choices = append(shown.Choices, json.RawMessage(choice.Value))
				}
			}
			p.Fields = append(p.Fields, shown)
		}
	}
	return nil
}
