package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/ledger/transcript"
	"github.com/tranche/tranche/internal/spec/expression"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/tools/artifact"
	"github.com/tranche/tranche/internal/tools/workspace"
)

// Step does one step's work for one item. A *job.Fault fails the step and a
// *Rewind sends the item back; any other error puts the item back and stops the run.
type Step func(ctx context.Context, t *Task) error

// ErrNothingToAsk is returned by a pipeline's step whose prompt has nothing in it. The step is skipped.
var ErrNothingToAsk = errors.New("the prompt's placeholders are all blank")

// Rewind sends an item back to the step with this index.
type Rewind struct {
	Step int
	// Reason becomes the item's last error.
	Reason string
}

func (r *Rewind) Error() string { return fmt.Sprintf("rewind to step %d", r.Step+1) }

// Task is an item that is being worked on. One goroutine uses it.
type Task struct {
	Item *ledger.Item
	// Space is nil if the batch has no workspace.
	Space *workspace.Space

	run        *Run
	journal    *ledger.Journal
	row, added record.Record
	// vacate lets another item start.
	vacate func()
	// place is where the run's supply counts it.
	place int
	// blank is set once provesBlank has held.
	blank bool
	// wasHeldBack says that this is the retry of a row that might have repeated an earlier batch's edit.
	wasHeldBack bool

	// These are of the present run of a step. history holds the entries that an earlier host made.
	step    *pipeline.Step
	history []*ledger.Entry
	started time.Time
	// asking is the time that a library's step has spent in conversations, which count
	// their own, and asked is the outcome of the last of them.
	asking time.Duration
	asked  string
	// sure is the confidence of a prompt step's answer.
	sure job.Confidence
	// output is the start and the end of what a run step printed.
	output string
	// write is the command or tool call for which a copy of the row's file is kept.
	write *workspace.Write

	folder *artifact.Run
	// reader is set if the item has a run folder, and logErr if that could not be written.
	reader  *transcript.Reader
	logErr  error
	firstAt time.Time
}

// whole is the row with all that steps have added.
func (t *Task) whole() record.Record {
	whole := slices.Clone(t.row)
	for _, field := range t.added {
		whole.Set(field.Name, field.Value)
	}
	return whole
}

// Replace sets a library's record, which is committed when the step ends. Such an
// item's output is its whole record, so that a field which a step drops is gone.
func (t *Task) Replace(whole record.Record) { t.added = whole }

// lookup returns the values of the record and of tranche's own names, of which it needs those in uses.
func (t *Task) lookup(ctx context.Context, uses []string) (pipeline.Lookup, error) {
	p := t.run.pipeline
	if p.Single {
		return t.row.Get, nil
	}
	own := record.Record{}
	if last := t.Item.Position.LastError; last != "" {
		own.Set(pipeline.LastError, record.String(last))
	}
	if p.GivesConfidence && slices.Contains(uses, pipeline.Confidence) {
		own.Set(pipeline.Confidence, p.ConfidenceValue(t.Item.Confidence))
	}
	if t.Space != nil && slices.Contains(uses, pipeline.GitDiff) {
		diff, err := t.Space.Diff(ctx)
		if err != nil {
			return nil, stepFailed("git_diff: %v", err)
		}
		own.Set(pipeline.GitDiff, record.String(diff))
	}
	return func(name string) (record.Value, bool) {
		if value, found := own.Get(name); found {
			return value, true
		}
		return p.Value(name, t.row, t.added)
	}, nil
}

// holds evaluates a condition, which errors call by its label.
func (t *Task) holds(ctx context.Context, condition *expression.Expression, label string) (bool, error) {
	lookup, err := t.lookup(ctx, condition.Uses())
	if err != nil {
		return false, err
	}
	if fault := t.run.pipeline.Unreadable(lookup, condition.Uses()); fault != nil {
		return false, fault
	}
	holds, err := condition.Holds(lookup)
	if err != nil {
		return false, stepFailed("%s: %v", label, err)
	}
	return holds, nil
}

// provesBlank says whether the steps so far have led to nothing: they gave no value and changed
// no file, and the first prompt, which is next, has nothing to ask. Such a row is skipped.
func (t *Task) provesBlank(ctx context.Context) bool {
	p, position := t.run.pipeline, t.Item.Position
	step := p.Steps[position.Step]
	if position.Step == 0 || position.Rewinds != nil || step.Prompt == nil || step != p.Prompts[0] || step.Condition != nil || len(step.Prompt.AllowedTools) > 0 ||
		slices.ContainsFunc(t.added, func(field record.Field) bool { return !pipeline.IsBlank(field.Value) }) {
		return false
	}
	lookup, err := t.lookup(ctx, step.Prompt.Template.Uses())
	if err != nil || !step.HasNothingToAsk(lookup) || !p.SkipsFrom(position.Step, lookup) {
		return false
	}
	if t.Space == nil {
		return true
	}
	diff, err := t.Space.Diff(ctx)
	return err == nil && diff == ""
}

// endsUnrun gives its outcome to an item for which no step is to run.
func (t *Task) endsUnrun(ctx context.Context) (bool, error) {
	if t.Item.Invalid != "" {
		t.fail(&job.Fault{Code: job.InvalidRow, Message: t.Item.Invalid})
		return true, nil
	}
	if t.Item.Entries == 0 && t.run.pipeline.Skips(t.row) {
		t.Item.State, t.Item.Retried = job.ItemSkipped, false
		return true, nil
	}
	if carried, err := t.carryOver(ctx); carried || err != nil {
		return carried, err
	}
	if t.failsAsBefore() {
		return true, nil
	}
	fault, err := t.claimFile()
	if fault != nil && err == nil {
		t.fail(fault)
	}
	return fault != nil, err
}

func (t *Task) fail(fault *job.Fault) {
	t.journal.EndAttempt(fault.Code, fault.Message)
	t.Item.State, t.Item.Fault = job.ItemFailed, fault
}

func stepFailed(format string, args ...any) error {
	return &job.Fault{Code: job.StepFailed, Message: fmt.Sprintf(format, args...)}
}

// commit makes the journal durable, and reports any failure to log it.
func (t *Task) commit() error {
	if err := t.journal.Commit(); err != nil {
		return err
	}
	return errors.Join(t.afterCommit(), t.logErr)
}
