// Package agent holds one conversation: it calls a model, runs its tools,
// validates its answer, and asks again.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tranche/tranche/internal/data/attachment"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/ledger/transcript"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/run/gate"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/tools/tool"
	"github.com/tranche/tranche/model"
)

// Agent answers one prompt for any number of items at once.
type Agent struct {
	Prompt   *pipeline.Prompt
	Settings job.Settings
	// Route is the prompt's own model. Fallback, which may be nil, makes attempts after the first.
	Route, Fallback *gate.Route
	// Tools is nil if there are none.
	Tools       *tool.Set
	Attachments attachment.Folder
	// Memory, if set, bounds the attachments that items hold at once.
	Memory *Memory
	// Stop ends when no more work may be started.
	Stop context.Context
	// Pilot says that the rows are a trial of the job.
	Pilot bool

	// shared is nil if answers are neither kept for later batches nor taken from earlier ones.
	shared *sharing
	// packer is nil unless rows share calls, and twins unless they share answers.
	packer *packer
	twins  *twins
}

// Task is one item's conversation.
type Task struct {
	Journal  *ledger.Journal
	Question pipeline.Question
	// Row is the item's data, in which its quotes must stand.
	Row []byte
	// History holds the conversation's entries so far.
	History []*ledger.Entry
	// Repeat says that the step has been tried before, in another conversation.
	Repeat bool
	// Round tells apart the times that items come to a step, since only those in the same round are twins.
	Round string
	// OnStage, if set, is told of each change, so that packs know whom to wait for.
	OnStage func(Stage)
	Env     *tool.Env
	// BeforeWrite, if set, is called before each tool call that may write.
	BeforeWrite func() error
	// Checkpoint records the workspace's files and commits the journal.
	Checkpoint func() error
}

// Stage is where an item stands to its step's packs.
type Stage int

const (
	// Coming is the first stage, in which it may still join one.
	Coming Stage = iota
	// Resting items do nothing but wait for others, in a pack or for a twin.
	Resting
	// Past items have had their pack, or make a call of their own.
	Past
)

func (t *Task) enter(stage Stage) {
	if t.OnStage != nil {
		t.OnStage(stage)
	}
}

// conversation is an agent at work on a task.
type conversation struct {
	*Agent
	Task
	*transcript.Conversation
	// route is that of the present attempt.
	route *gate.Route
	// digests and attached are the attachments' hashes and the most tokens that they add.
	digests  []byte
	attached int64
	// endTrial is set if the conversation is held live, ahead of those that go to a provider's batch.
	endTrial func(answered bool)
	// endClaim is set while the item's twins wait for it.
	endClaim func()
}

// Answer goes on from the task's history until there is a valid answer, which
// is JSON. Its error is a *job.Fault once the attempts are spent. What it adds
// to the journal may still be staged.
func (a *Agent) Answer(ctx context.Context, task Task) (ledger.Answer, error) {
	c := &conversation{Agent: a, Task: task}
	attachments, free, err := a.Memory.hold(a.Stop, task.Question.Files, c.readAttachments)
	defer free()
	unreadable, own := errors.AsType[*job.Fault](err)
	if err != nil && !own {
		return ledger.Answer{}, err
	}
	c.Conversation = transcript.Begin(task.Question.Text, attachments)
	for _, e := range task.History {
		if err := c.Apply(e); err != nil {
			return ledger.Answer{}, err
		}
	}
	if unreadable != nil && c.Conversation.Answer == nil {
		c.Journal.EndAttempt(unreadable.Code, unreadable.Message)
		return ledger.Answer{}, unreadable
	}
	defer func() {
		if c.endTrial != nil {
			c.endTrial(c.Conversation.Answer != nil)
		}
		if c.endClaim != nil {
			c.endClaim()
		}
	}()
	for c.Conversation.Answer == nil {
		if c.Fault != nil && !c.mayAskAgain() {
			return ledger.Answer{}, c.Fault
		}
		c.route = c.Route
		if c.Fallback != nil && (c.Repeat || c.Failures > 0) {
			c.route = c.Fallback
		}
		if err := c.advance(ctx); err != nil {
			return ledger.Answer{}, err
		}
	}
	return ledger.Answer{Value: c.Conversation.Answer, Confidence: c.Confidence}, nil
}

// readAttachments returns a *job.Fault if the row is to blame, and not the store.
func (c *conversation) readAttachments() (attachments []model.Attachment, _ error) {
	for _, path := range c.Question.Files {
		file, info, err := c.Attachments.Read(path, c.Route.Target.Traits)
		tokens := info.MaxTokens
		if err == nil && c.Fallback != nil {
			// The other model may count it differently. If it cannot take it, its provider says so.
			other, _ := c.Attachments.Inspect(path, c.Fallback.Target.Traits)
			tokens = max(tokens, other.MaxTokens)
		}
		if problem.CodeOf(err) == problem.InvalidData {
			if fault := c.Question.Unsendable(path, err); fault != nil {
				return nil, fault
			}
			continue
		}
		if err != nil {
			return nil, err
		}
		attachments, c.digests = append(attachments, file), append(c.digests, info.Digest[:]...)
		c.attached += tokens
	}
	return attachments, nil
}

func (c *conversation) mayAskAgain() bool {
	if c.Failures > c.Settings.Retries() {
		return false
	}
	switch c.Fault.Code {
	case job.InvalidJSON, job.SchemaMismatch, job.Ungrounded, job.EmptyReply, job.Refused, job.Timeout, job.TurnLimit:
		return true
	case job.TooLarge, job.ContentFiltered, job.ProviderError:
		// Only another model can cure these.
		return c.Fallback != nil && c.Failures == 1 && !c.Repeat
	}
	return false
}

// advance does the one thing that the conversation needs next.
func (c *conversation) advance(ctx context.Context) error {
	switch {
	case len(c.Pending) > 0:
		return c.runTools(ctx)
	case c.Votes != nil && c.countVotes():
		return nil
	case c.Unjudged != nil && !c.raisesCap(c.FilledCap, int64(c.LastCap)):
		return c.judgeRecorded()
	case c.Worked >= c.Settings.Timeout():
		return c.fail(c.timedOut())
	case c.Turns >= c.Settings.Turns():
		return c.fail(&job.Fault{Code: job.TurnLimit, Message: "there was no answer after " + text.Count(c.Turns, "turn") + "; raise max_turns"})
	}
	if reused, err := c.reuse(ctx); reused || err != nil {
		return err
	}
	if ended, err := c.awaitTwin(ctx); ended || err != nil {
		return err
	}
	if c.mayPack() {
		return c.askInPack(ctx)
	}
	c.enter(Past)
	return c.call(ctx)
}

func (c *conversation) timedOut() *job.Fault {
	return &job.Fault{Code: job.Timeout, Message: fmt.Sprintf("there was no answer within %s; raise --timeout", c.Settings.Timeout())}
}

// fail ends the attempt with a fault that no reply shows.
func (c *conversation) fail(fault *job.Fault) error {
	c.Journal.EndAttempt(fault.Code, fault.Message)
	// The entry that carries the outcome may have been applied already, without it.
	return c.Apply(&ledger.Entry{Kind: ledger.NoteEntry, Outcome: fault.Code, Message: fault.Message})
}

// withholdsSchema says whether the model is to work with its tools first, and be given the schema afterwards.
func (c *conversation) withholdsSchema() bool {
	return c.Tools != nil && c.Prompt.Schema != nil && c.route.Target.Traits.SchemaBlocksTools && !c.Closing
}

// request puts the prompt's settings and tools around messages.
func (c *conversation) request(messages []model.Message, attached int64) (*model.Request, forecast.Input) {
	request := c.Prompt.Request(c.route.Target, slices.Clip(messages))
	if c.Tools != nil {
		request.Tools, request.NoToolCalls = c.Tools.Definitions(), c.Closing
	}
	if c.withholdsSchema() {
		request.Schema = nil
	}
	return request, forecast.Measure(request, c.route.Target.Traits, attached)
}

// probe asks the prompt of a row that no filter or parser could object to.
func (c *conversation) probe() (*model.Request, forecast.Input) {
	words, _ := c.Prompt.Template.Render(func(string) (record.Value, bool) { return record.String("hello"), true })
	return c.request([]model.Message{{Role: model.User, Text: cmp.Or(words, "hello")}}, 0)
}

func (c *conversation) call(ctx context.Context) error {
	call := &gate.Call{Closing: c.Closing, Probe: c.probe}
	if call.Request, call.Input = c.request(c.Messages, c.attached); c.Unjudged != nil {
		call.CutAt = int64(c.LastCap)
	}
	entry, response, err := c.send(ctx, call)
	if errors.Is(err, gate.ErrOutOfTime) {
		if err = c.timedOut(); c.timeLeft() <= 0 {
			err = c.budgetSpent()
		}
	}
	if fault, own := errors.AsType[*job.Fault](err); own {
		return c.fail(fault)
	}
	if err != nil {
		return err
	}

	turn := transcript.TurnOf(response)
	var answer []byte
	var fault *job.Fault
	// A vote is judged once it is recorded, like a reply that comes back from a provider's batch.
	if !turn.CallsTools() && turn.Stop != model.Paused && c.Prompt.Votes <= 1 && !c.raisesCap(transcript.FilledCap(entry, turn.Stop), entry.Reserved.Output) {
		answer, fault = c.judge(turn, int(entry.Reserved.Output))
	}
	if answer == nil {
		turn.Tokens = nil
		entry.Result = transcript.Encode(*turn)
	}
	c.record(turn, answer, fault)
	return c.Apply(entry)
}

// parks says whether the next call goes to the provider's batch. It may first wait for another item's trial.
func (c *conversation) parks() (_ bool, err error) {
	if !c.route.Parks() || c.endTrial != nil {
		return false, nil
	}
	c.endTrial, err = c.route.AwaitTrial(c.Journal)
	return c.endTrial == nil, err
}

// send makes a live call, or else parks it and returns ledger.ErrParked.
func (c *conversation) send(ctx context.Context, call *gate.Call) (*ledger.Entry, *model.Response, error) {
	parks, err := c.parks()
	if err != nil {
		return nil, nil, err
	}
	rates := c.route.Target.Rates.For(call.Request.Params)
	if parks {
		rates = rates.Batch()
	}
	if spent := c.fitItemBudget(call, rates); spent != nil {
		return nil, nil, spent
	}
	if parks {
		return nil, nil, c.route.Park(c.Journal, call, c.reuseKey())
	}
	return c.route.Call(ctx, c.Journal, call)
}
