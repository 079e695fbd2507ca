package engine

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/ledger/transcript"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/tools/tool"
)

// Query is what a library's step asks.
type Query struct {
	Prompt   *pipeline.Prompt
	Question pipeline.Question
	// Gist is the question without its diff, which the conversation's own tools may change.
	Gist  string
	Funcs []tool.Func
}

// Ask holds a conversation for a library's step, and returns its answer as JSON.
// When an interrupted step runs again and asks the same, the conversation goes on
// from its last finished call. The step must return any error that is not a *job.Fault.
func (t *Task) Ask(ctx context.Context, q Query) ([]byte, error) {
	defer func(started time.Time) { t.asking += time.Since(started) }(time.Now())
	a, err := t.run.newAgent(ctx, q.Prompt, q.Funcs...)
	if err != nil {
		return nil, err
	}
	question, history, err := t.openThread(q)
	if err != nil {
		return nil, err
	}
	if err := t.replayThread(ctx); err != nil {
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
	return answer.Value, err
}

// openThread goes on with the first conversation in the step's history that asked
// the same, or else begins one. It returns the question as that conversation has it.
func (t *Task) openThread(q Query) (pipeline.Question, []*ledger.Entry, error) {
	p := q.Prompt
	tools := slices.Clone(p.AllowedTools)
	for _, f := range q.Funcs {
		tools = append(tools, f.Name)
	}
	slices.Sort(tools)
	asked, err := json.Marshal([]any{q.Gist, p.System, p.CachedPrompts, p.SentSchema, p.Model, p.Params, tools})
	if err != nil {
		return q.Question, nil, err
	}
	key := sha256.Sum256(asked)
	for _, e := range t.history {
		if e.Kind != ledger.PromptEntry {
			continue
		}
		recorded, err := transcript.Decode[transcript.Opening](e)
		if err != nil {
			return q.Question, nil, err
		}
		if bytes.Equal(recorded.Key, key[:]) {
			return recorded.Question, t.takeThread(e.Thread), nil
		}
	}
	opening := transcript.Opening{Question: q.Question, System: p.System, Cached: p.CachedPrompts, Schema: p.SentSchema, Key: key[:]}
	t.journal.Thread = t.Item.Entries
	t.journal.Add(&ledger.Entry{Kind: ledger.PromptEntry, Result: transcript.Encode(opening)})
	return q.Question, nil, nil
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
