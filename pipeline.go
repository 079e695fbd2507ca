package tranche

import (
	"context"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/spec/job"
)

// Pipeline lists the steps that each record of type R goes through, in the order
// in which they were added. Its zero value has none. Every step and hook needs a
// name of its own, and [Open] reports what is wrong with any of them.
type Pipeline[R any] struct {
	steps, hooks []stage[R]
}

type stage[R any] struct {
	name string
	run  func(context.Context, *Step[R]) error
	// prompt is set if it is known before any record is, and can be checked.
	prompt *Prompt
}

// Step adds a step of Go code. If run returns nil, the step's completion and its
// changes to s.Record are committed together. If it returns another error than
// [RewindTo]'s, or panics, the task fails and those changes are dropped.
//
// A step that was interrupted runs again from its start. Several tasks may be
// in run at once.
func (p *Pipeline[R]) Step(name string, run func(ctx context.Context, s *Step[R]) error) {
	p.steps = append(p.steps, stage[R]{name: name, run: run})
}

// Agent adds a step that asks a model, and saves the answer to the record. Each
// field of the prompt's schema replaces the record's field of that JSON name, and
// clears it if the answer leaves it out. The task fails if no valid answer comes.
//
// Until a step has run for a task, one whose template has only null or blank fields in it is skipped.
func (p *Pipeline[R]) Agent(name string, prompt Prompt) {
	p.AgentFunc(name, func(R) Prompt { return prompt })
	p.steps[len(p.steps)-1].prompt = &prompt
}

// AgentFunc is [Pipeline.Agent] with a prompt that is computed from the record.
func (p *Pipeline[R]) AgentFunc(name string, prompt func(R) Prompt) {
	if prompt == nil {
		p.Step(name, nil)
		return
	}
	p.Step(name, func(ctx context.Context, s *Step[R]) error { return s.askAndSave(ctx, prompt(s.Record)) })
}

// OnFailure adds a hook: a step that runs only when a task has failed, with the
// cause in s.Err. All hooks run, in order, even if one fails. They cannot rewind.
func (p *Pipeline[R]) OnFailure(name string, run func(ctx context.Context, s *Step[R]) error) {
	p.hooks = append(p.hooks, stage[R]{name: name, run: run})
}

func (p *Pipeline[R]) all() []stage[R] { return slices.Concat(p.steps, p.hooks) }

func (p *Pipeline[R]) check() error {
	seen := map[string]bool{}
	for i, s := range p.all() {
		switch {
		case strings.TrimSpace(s.name) == "":
			return invalid("step %d has no name; every step needs one of its own", i+1)
		case seen[s.name]:
			return invalid("two steps are named %q; give each its own name", s.name)
		case s.run == nil:
			return invalid("step %q has a nil function", s.name)
		}
		seen[s.name] = true
	}
	return nil
}

// named returns stages as a plan stores them.
func named[R any](stages []stage[R]) (steps []job.Step) {
	for _, s := range stages {
		steps = append(steps, job.Step{Name: s.name})
	}
	return steps
}

func stepNames(steps []job.Step) (names []string) {
	for _, step := range steps {
		names = append(names, step.Name)
	}
	return names
}
