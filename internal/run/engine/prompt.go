package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/ledger/transcript"
	"github.com/tranche/tranche/internal/run/agent"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/tools/tool"
)

// prompt is a job file's prompt step.
func (t *Task) prompt(ctx context.Context, a *agent.Agent) error {
	question, err := t.question(ctx, a.Prompt)
	if err != nil {
		return err
	}
	answer, err := t.converse(ctx, a, question, t.history)
	switch {
	case err != nil:
		return err
	case t.run.pipeline.Single:
		t.Item.Output, t.Item.Confidence = answer.Value, answer.Confidence
	default:
		t.clearLastAnswer()
		t.step.Keep(answer.Value, &t.added)
		t.sure = answer.Confidence
	}
	return nil
}

// clearLastAnswer makes null what the step answered before a rewind, since its new
// answer may leave out an optional field. What another step may have set stays.
func (t *Task) clearLastAnswer() {
	if !t.Item.Position.Tried[t.step.Index] {
		return
	}
	for _, name := range pipeline.FieldsOf(t.step.Step) {
		shared := slices.ContainsFunc(t.run.pipeline.Steps, func(other *pipeline.Step) bool {
			return other != t.step && slices.Contains(pipeline.FieldsOf(other.Step), name)
		})
		if _, set := t.added.Get(name); set && !shared {
			t.added.Set(name, record.Null)
		}
	}
}

// question fills in the prompt. A pipeline records it, since the files and the
// last error that went into it may change before a resume.
func (t *Task) question(ctx context.Context, prompt *pipeline.Prompt) (pipeline.Question, error) {
	if at := slices.IndexFunc(t.history, func(e *ledger.Entry) bool { return e.Kind == ledger.PromptEntry }); at >= 0 {
		opening, err := transcript.Decode[transcript.Opening](t.history[at])
		return opening.Question, err
	}
	lookup, err := t.lookup(ctx, prompt.Template.Uses())
	if err != nil {
		return pipeline.Question{}, err
	}
	// An agent with tools may have work to do on what earlier steps have left.
	hasWork := len(prompt.AllowedTools) > 0 && t.Item.Attempts > 0
	if !t.run.pipeline.Single && !hasWork && t.step.HasNothingToAsk(lookup) {
		t.clearLastAnswer()
		return pipeline.Question{}, ErrNothingToAsk
	}
	question, fault := prompt.Fill(lookup)
	if fault != nil {
		t.journal.EndAttempt(fault.Code, fault.Message)
		return question, fault
	}
	if !t.run.pipeline.Single {
		t.journal.Add(&ledger.Entry{Kind: ledger.PromptEntry, Result: transcript.Encode(transcript.Opening{Question: question})})
	}
	return question, nil
}

func (t *Task) converse(ctx context.Context, a *agent.Agent, question pipeline.Question, history []*ledger.Entry) (ledger.Answer, error) {
	tried := t.Item.Position.Tried
	task := agent.Task{Journal: t.journal, Question: question, Row: t.Item.Data, History: history, Repeat: tried[everyStep] || tried[t.step.Index], OnStage: t.onStage}
	if task.Repeat {
		task.Round = fmt.Sprint(t.run.batch.Revision, t.Item.Position.Rewinds)
	}
	task.Round += string(t.run.errand()) // A first model's answer is no twin's of the job's own.
	if a.Tools != nil {
		task.BeforeWrite, task.Checkpoint = t.beforeWrite, func() error { return t.checkpoint(ctx) }
		task.Env = &tool.Env{Hidden: t.run.hidden, Secrets: t.run.passedSecrets(), Memory: memory{t.journal, t.run.pipeline.Plan.CrossRowMemory}}
		if t.folder != nil {
			task.Env.OutputDir = t.folder.Outputs()
		}
		if space := t.Space; space != nil {
			task.Env.Dir, task.Env.Root, task.Env.Vars, task.Env.Status = space.Dir, space.Root, space.Env, space.Status
		}
	}
	return a.Answer(ctx, task)
}
