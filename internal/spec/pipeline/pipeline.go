// Package pipeline compiles a plan against its dataset's columns. Preflight and
// the engine use the same result, so what is previewed is what is sent.
package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/chat"
	"github.com/tranche/tranche/internal/spec/document"
	"github.com/tranche/tranche/internal/spec/expression"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/prompt"
	"github.com/tranche/tranche/internal/spec/schema"
)

// The names that tranche gives values to in a pipeline.
const (
	LastError = "last_error"
	GitDiff   = "git_diff"
)

// Pipeline is a plan that is ready to run. It is safe for concurrent use.
type Pipeline struct {
	Plan *job.Plan
	// All holds Steps and then Hooks, the steps that run when an item fails.
	All, Steps, Hooks []*Step
	// Prompts are those of All that are of that kind.
	Prompts []*Step
	// Single is set for a one-prompt job, whose output is the answer itself.
	Single bool
	// Declared are the fields that steps add, in order.
	Declared []string
	// GivesConfidence says that steps can read the confidence, since no column or field has taken its name.
	GivesConfidence bool
	// Used are the columns that go into prompts.
	Used []string
	// Labelling is set for a job with agree.
	Labelling *Labelling

	// Answers describes an item's output.
	Answers func() *Answers

	// overFolder says that each row is a file or, with inPieces, a part of one. attaches says that some prompt sends files.
	overFolder, inPieces, attaches bool
}

// Step is a compiled step.
type Step struct {
	job.Step
	Kind          job.StepKind
	Index         int
	Prompt        *Prompt
	Condition     *expression.Expression
	Assertion     *expression.Expression
	CommitMessage *prompt.Template
	// RewindTo is the index of the step that OnError names.
	RewindTo int

	// hasSubject is set for a prompt about a column or an earlier step's field, and feedsPrompt for a step that gives one such a field.
	hasSubject, feedsPrompt bool
}

// Compile checks every template, schema and expression of a plan.
func Compile(plan *job.Plan, columns []string) (*Pipeline, error) {
	p := &Pipeline{Plan: plan, Single: len(plan.Steps) == 0}
	steps, names := slices.Concat(plan.Steps, plan.OnFailure), columns
	if p.Single {
		steps = []job.Step{{Name: "prompt", Ask: plan.Ask}}
	} else {
		for _, step := range steps {
			p.Declared = unique(append(p.Declared, FieldsOf(step)...))
		}
		p.GivesConfidence = !slices.Contains(columns, Confidence) && !slices.Contains(p.Declared, Confidence)
		names = unique(slices.Concat(columns, p.Declared, []string{LastError, GitDiff, Confidence}))
	}
	for i, source := range steps {
		step := &Step{Step: source, Kind: source.Kind(), Index: i}
		if plan.Kind == job.Requests {
			step.Kind, p.Used = job.RequestStep, []string{"body"}
		}
		if err := p.compileStep(step, names); err != nil {
			if !p.Single {
				err = p.blame(step, err)
			}
			return nil, problem.New(problem.InvalidJob, "%w", err)
		}
		p.All = append(p.All, step)
	}
	p.Used = slices.DeleteFunc(unique(p.Used), func(name string) bool { return !slices.Contains(columns, name) })
	hooks := len(steps) - len(plan.OnFailure)
	p.Steps, p.Hooks = p.All[:hooks], p.All[hooks:]
	p.Answers = sync.OnceValue(p.describeAnswers)
	p.findSubjects(columns)
	if err := cmp.Or(p.compileAgreement(columns), p.checkPacks(), p.checkConfidence()); err != nil {
		return nil, problem.New(problem.InvalidJob, "%w", err)
	}
	return p, nil
}

// blame makes an error that of a step, with the path by which its line in a job file is found.
func (p *Pipeline) blame(step *Step, err error) error {
	path := document.Index("steps", step.Index)
	if hook := step.Index - len(p.Plan.Steps); hook >= 0 {
		path = document.Index("on_failure", hook)
	}
	fault, _ := errors.AsType[*document.Fault](document.Under(path, err))
	return document.Faultf(fault.Path, "in step %q, %w", step.Name, fault.Err)
}

// FieldsOf names what a step adds to the record.
func FieldsOf(step job.Step) (names []string) {
	if step.SaveAs != "" {
		return []string{step.SaveAs}
	}
	fields, _ := schema.Fields(step.OutputSchema)
	for _, field := range fields {
		names = append(names, field.Name)
	}
	return names
}

func unique(names []string) (kept []string) {
	seen := map[string]bool{}
	for _, name := range names {
		if !seen[name] {
			seen[name], kept = true, append(kept, name)
		}
	}
	return kept
}

func (p *Pipeline) compileStep(step *Step, names []string) (err error) {
	if step.OnError != nil {
		step.RewindTo = p.StepIndex(step.OnError.RewindTo)
	}
	if step.When != "" {
		if step.Condition, err = expression.Compile(step.When, names); err != nil {
			return document.Under("when", err)
		}
	}
	switch step.Kind {
	case job.PromptStep:
		return p.compilePrompt(step, names)
	case job.CheckStep:
		step.Assertion, err = expression.Compile(step.Check, names)
	case job.CommitStep:
		step.CommitMessage, err = prompt.Parse(step.Commit, names)
	}
	return document.Under(string(step.Kind), err)
}

func (p *Pipeline) compilePrompt(step *Step, names []string) (err error) {
	if step.Prompt, err = NewPrompt(p.Plan.Inherit(step.Ask), names, !p.Single); err != nil {
		return err
	}
	if p.Single && len(step.Prompt.Template.Uses())+len(step.Attachments) == 0 {
		return document.Under("prompt_template", noPlaceholder(names))
	}
	for _, earlier := range p.Prompts {
		if reflect.DeepEqual(earlier.Prompt.Ask, step.Prompt.Ask) {
			step.Prompt.twins++
		}
	}
	p.Prompts, p.Used = append(p.Prompts, step), append(p.Used, step.Prompt.Template.Uses()...)
	return nil
}

// Has says whether any step is of a kind.
func (p *Pipeline) Has(kind job.StepKind) bool {
	return slices.ContainsFunc(p.All, func(step *Step) bool { return step.Kind == kind })
}

func noPlaceholder(columns []string) error {
	const fault = "the prompt has no placeholder, so every row would ask the same thing"
	if len(columns) == 0 {
		return errors.New(fault)
	}
	example := columns[len(columns)-1]
	if slices.Contains(columns, "text") {
		example = "text"
	}
	return fmt.Errorf("%s; put a column's name in braces, as in {%s}", fault, example)
}

// StepIndex finds a step by name. It returns -1 if there is none.
func (p *Pipeline) StepIndex(name string) int {
	return slices.IndexFunc(p.Plan.Steps, func(step job.Step) bool { return step.Name == name })
}

// Size is how many bytes of a row go into prompts.
func (p *Pipeline) Size(row record.Record) (size int) {
	for _, name := range p.Used {
		value, _ := row.Get(name)
		size += len(value)
	}
	return size
}

// Value finds a name among what steps have added, and then in the row. What a
// step declares is null until it is set.
func (p *Pipeline) Value(name string, row, added record.Record) (record.Value, bool) {
	if value, found := added.Get(name); found {
		return value, true
	}
	if value, found := row.Get(name); found || p.Single {
		return value, found
	}
	return record.Null, name == LastError || name == GitDiff || name == Confidence || slices.Contains(p.Declared, name)
}

// OutputSchema describes an item's output, or is nil if that is plain text.
func (p *Pipeline) OutputSchema() []byte {
	if p.Single {
		return p.Plan.OutputSchema
	}
	if p.Has(job.RequestStep) {
		return []byte(chat.OutputSchema)
	}
	var properties record.Record
	for _, step := range p.Steps {
		fields, _ := schema.Fields(step.OutputSchema)
		switch {
		case step.SaveAs != "" && step.OutputSchema == nil:
			fields = []schema.Field{{Name: step.SaveAs, Type: "string"}}
		case step.SaveAs != "":
			fields = []schema.Field{{Name: step.SaveAs, Type: "json"}}
		}
		for _, field := range fields {
			typed := record.Value(`{"type":["` + field.Type + `","null"]}`)
			if earlier, twice := properties.Get(field.Name); field.Type == "json" || twice && earlier != typed {
				typed = "{}"
			}
			properties.Set(field.Name, typed)
		}
	}
	return []byte(`{"type":"object","properties":` + string(properties.JSON()) + `}`)
}

// Keep adds a prompt step's answer to a record.
func (s *Step) Keep(answer []byte, added *record.Record) {
	if s.SaveAs != "" {
		added.Set(s.SaveAs, record.Value(answer))
		return
	}
	for _, field := range record.Parse(answer) {
		added.Set(field.Name, field.Value)
	}
}
