package engine

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/agent"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/pipeline"
	"github.com/tranche/tranche/internal/tool"
	"github.com/tranche/tranche/internal/transcript"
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
		t.Item.Output = answer
	default:
		t.step.Keep(answer, &t.added)
	}
	return nil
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

func (t *Task) converse(ctx context.Context, a *agent.Agent, question pipeline.Question, history []*ledger.Entry) ([]byte, error) {
	stumbled := t.Item.Position.Stumbled
	task := agent.Task{Journal: t.journal, Question: question, History: history, Repeat: stumbled[everyStep] || stumbled[t.step.Index]}
	if a.Tools != nil {
		task.Checkpoint = func() error { return t.checkpoint(ctx) }
		task.Env = &tool.Env{Hidden: t.run.hidden, Memory: memory{t.journal, t.run.pipeline.Plan.CrossRowMemory}}
		if t.folder != nil {
			task.Env.OutputDir = t.folder.Outputs()
		}
		if space := t.Space; space != nil {
			task.Env.Dir, task.Env.Root, task.Env.Vars, task.Env.Status = space.Dir, space.Root, space.Env, space.Status
		}
	}
	return a.Answer(ctx, task)
}

// Ask holds a conversation for a library's step, and returns its answer as JSON.
// When an interrupted step runs again and asks the same, the conversation goes on
// from its last finished call. The step must return any error that is not a *job.Fault.
func (t *Task) Ask(ctx context.Context, prompt *pipeline.Prompt, question pipeline.Question, funcs ...tool.Func) ([]byte, error) {
	defer func(started time.Time) { t.asking += time.Since(started) }(time.Now())
	a, err := t.run.newAgent(ctx, prompt, funcs...)
	if err != nil {
		return nil, err
	}
	opening := transcript.Encode(transcript.Opening{Question: question, System: prompt.System, Cached: prompt.CachedPrompts, Schema: prompt.SentSchema})
	var history []*ledger.Entry
	if at := slices.IndexFunc(t.history, func(e *ledger.Entry) bool { return e.Kind == ledger.PromptEntry && bytes.Equal(e.Result, opening) }); at >= 0 {
		t.journal.Thread = t.history[at].Thread
		var others []*ledger.Entry
		for _, e := range t.history {
			if e.Thread == t.journal.Thread || e.State == ledger.Retried {
				history = append(history, e)
			}
			if e.Thread != t.journal.Thread || e.State == ledger.Retried {
				others = append(others, e)
			}
		}
		t.history = others
	} else {
		t.journal.Thread = t.Item.Entries
		t.journal.Add(&ledger.Entry{Kind: ledger.PromptEntry, Result: opening})
	}
	answer, err := t.converse(ctx, a, question, history)
	if t.journal.Settling() {
		// The step's own code comes next, and may take long.
		if err := t.commit(); err != nil {
			return nil, err
		}
	}
	return answer, err
}
