package engine

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/job"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/pipeline"
	"github.com/tranche/tranche/internal/tool"
	"github.com/tranche/tranche/internal/transcript"
)

// Ask holds a conversation for a library's step, and returns its answer as JSON.
// When an interrupted step runs again and asks the same, the conversation goes on
// from its last finished call. The step must return any error that is not a *job.Fault.
func (t *Task) Ask(ctx context.Context, prompt *pipeline.Prompt, question pipeline.Question, funcs ...tool.Func) ([]byte, error) {
	defer func(started time.Time) { t.asking += time.Since(started) }(time.Now())
	a, err := t.run.newAgent(ctx, prompt, funcs...)
	if err != nil {
		return nil, err
	}
	question, history, err := t.openThread(prompt, question)
	if err != nil {
		return nil, err
	}
	answer, err := t.converse(ctx, a, question, history)
	if fault, own := errors.AsType[*job.Fault](err); own || err == nil {
		t.asked = outcomeOf(fault)
	}
	// The step's own code comes next, and may take long.
	if err := t.journal.CommitSettlement(); err != nil {
		return nil, err
	}
	return answer, err
}

// openThread goes on with the first conversation in the step's history that asked
// the same, or else begins one. It returns the question as that conversation has it.
func (t *Task) openThread(prompt *pipeline.Prompt, question pipeline.Question) (pipeline.Question, []*ledger.Entry, error) {
	opening := func(q pipeline.Question) []byte {
		return transcript.Encode(transcript.Opening{Question: q, System: prompt.System, Cached: prompt.CachedPrompts, Schema: prompt.SentSchema})
	}
	// The conversation's own tools may have changed the diff since it began.
	showsDiff := slices.Contains(prompt.Template.Uses(), pipeline.GitDiff)
	for _, e := range t.history {
		if e.Kind != ledger.PromptEntry {
			continue
		}
		asked := question
		if showsDiff {
			recorded, err := transcript.Decode[transcript.Opening](e)
			if err != nil {
				return question, nil, err
			}
			asked = recorded.Question
		}
		if bytes.Equal(e.Result, opening(asked)) {
			return asked, t.takeThread(e.Thread), nil
		}
	}
	t.journal.Thread = t.Item.Entries
	t.journal.Add(&ledger.Entry{Kind: ledger.PromptEntry, Result: opening(question)})
	return question, nil, nil
}

// takeThread moves one conversation out of the step's history. A retry's note belongs to them all.
func (t *Task) takeThread(thread int64) (taken []*ledger.Entry) {
	var left []*ledger.Entry
	for _, e := range t.history {
		if e.Thread == thread || e.State == ledger.Retried {
			taken = append(taken, e)
		}
		if e.Thread != thread || e.State == ledger.Retried {
			left = append(left, e)
		}
	}
	t.journal.Thread, t.history = thread, left
	return taken
}
