// Package transcript turns an item's entries into its conversations. The agent
// applies each entry as it is made and again on a resume, so a conversation is
// always the same function of the ledger.
package transcript

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/model"
)

const (
	closingWords    = "Now give your final answer, as JSON that fits the schema."
	correctionWords = "That answer was not valid: %s\nAnswer again, with nothing but JSON that fits the schema."
	emptyWords      = "Your reply held no answer. Give your answer now."
	outOfTurnsWords = "You have used all your turns. Give your final answer now."
)

// Opening is the result of a prompt entry. It holds what does not follow from the plan.
type Opening struct {
	pipeline.Question
	System string          `json:"system,omitempty"`
	Cached []string        `json:"cached,omitempty"`
	Schema json.RawMessage `json:"schema,omitempty"`
	// Key tells the conversation from the others of a library's step.
	Key []byte `json:"key,omitempty"`
}

// Turn is the result of a call whose reply was not a valid answer, or has yet to be judged.
type Turn struct {
	Message model.Message `json:"message"`
	Stop    model.Stop    `json:"stop"`
	Detail  string        `json:"detail,omitempty"`
	Tokens  []model.Token `json:"tokens,omitempty"`
}

// TurnOf returns a reply's.
func TurnOf(response *model.Response) *Turn {
	turn := &Turn{Message: response.Message, Stop: response.Stop, Detail: response.Detail, Tokens: response.Tokens}
	turn.Message.Role = model.Assistant
	return turn
}

// Encode returns an entry's result.
func Encode[T Opening | Turn](value T) []byte {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false) // A schema must come back byte for byte.
	_ = encoder.Encode(value)    // Their raw fields hold only valid JSON.
	return bytes.TrimSuffix(data.Bytes(), []byte("\n"))
}

// Decode undoes Encode.
func Decode[T Opening | Turn | ledger.Version](e *ledger.Entry) (value T, err error) {
	if err := json.Unmarshal(e.Result, &value); err != nil {
		return value, problem.New(problem.Store, "entry %d of an item's history is damaged: %w; examine the store with: `tranche check`", e.Seq, err)
	}
	return value, nil
}

// Conversation is one prompt and all that has followed from it.
type Conversation struct {
	Messages []model.Message
	// Answer is set once a reply was valid.
	Answer     []byte
	Confidence job.Confidence
	// Votes are the valid answers so far, where a majority is needed, and Spent is what all calls took.
	Votes [][]byte
	Spent ledger.Tally
	// Unjudged is the last reply, if it called no tool and has no outcome yet.
	Unjudged *Turn
	// Pending are the tool calls that await their results.
	Pending []model.ToolCall
	// Fault is how the last attempt ended, until the next has begun.
	Fault *job.Fault
	// Failures counts failed attempts since the item was last retried.
	Failures int
	// Turns and Worked are those of the present attempt.
	Turns  int
	Worked time.Duration
	// LastCap is the output cap of the last call that was answered.
	LastCap int
	// FilledCap says that its reply was cut off by that cap, and not sooner, as by a full context.
	FilledCap bool
	// Closing says that the model has been asked for its answer, without tools.
	Closing bool
	// MaxPack, unless 0, is the largest pack in which the prompt may yet be asked.
	MaxPack int
}

// Begin starts a conversation with the user's first message.
func Begin(text string, attachments []model.Attachment) *Conversation {
	return &Conversation{Messages: append(make([]model.Message, 0, 2), model.Message{Role: model.User, Text: text, Attachments: attachments})}
}

// Apply advances the conversation by one of its entries.
func (c *Conversation) Apply(e *ledger.Entry) error {
	if e.Probe {
		return nil
	}
	if e.Part.Rows > 0 && e.Outcome != ledger.Succeeded {
		// What went wrong in a pack is not the row's doing, and uses none of its retries.
		if e.Part.Split {
			c.MaxPack = int(e.Part.Rows+1) / 2
		} else if e.Outcome != "" {
			c.MaxPack = 1
		}
		return nil
	}
	if e.State != ledger.Lost { // One that timed out has ended its attempt, unless that was the provider's fault.
		c.Worked += e.Usage.Time
	}
	if e.Closing {
		c.Close()
	}
	switch c.Spent.Add(e.Usage); {
	case e.State == ledger.Voted:
		// The next vote must not see this one.
		c.Votes, c.Messages = append(c.Votes, e.Result), c.Messages[:1:1]
		c.Turns, c.Worked, c.Unjudged, c.Fault = 0, 0, nil, nil
	case e.Kind == ledger.NoteEntry && e.State == ledger.Retried:
		c.Failures, c.Fault = 0, nil
	case e.Kind == ledger.ToolEntry && len(c.Pending) > 0:
		c.addResult(e)
	case e.HasReply() && e.Outcome != ledger.Succeeded:
		turn, err := Decode[Turn](e)
		if err != nil {
			return err
		}
		c.LastCap, c.FilledCap = int(e.Reserved.Output), FilledCap(e, turn.Stop)
		c.addTurn(&turn)
	}
	if e.Outcome != "" {
		c.endAttempt(e)
	}
	return nil
}

// FilledCap says whether a higher cap could have let a call's reply go on.
func FilledCap(e *ledger.Entry, stop model.Stop) bool {
	return stop == model.Truncated && (e.State == ledger.Unreported || e.Usage.Output >= e.Reserved.Output*9/10)
}

// Close asks for the final answer.
func (c *Conversation) Close() {
	if !c.Closing {
		c.Closing, c.Unjudged = true, nil
		c.say(closingWords)
	}
}

func (c *Conversation) say(text string) {
	c.Messages = append(c.Messages, model.Message{Role: model.User, Text: text})
}

func (c *Conversation) addTurn(turn *Turn) {
	if turn.Stop != model.Truncated {
		c.Turns++
	}
	c.Fault, c.Unjudged = nil, nil
	switch message := turn.Message; {
	case turn.Stop == model.Paused:
		c.Messages = append(c.Messages, message)
	case turn.CallsTools():
		c.Messages, c.Pending = append(c.Messages, message), message.ToolCalls
	case turn.Stop == model.Done && message.Text != "":
		c.Messages, c.Unjudged = append(c.Messages, message), turn
	default:
		// Providers refuse an empty turn, and one that was cut off or refused would mislead.
		c.Unjudged = turn
	}
}

// CallsTools says whether the turn's tool calls are whole and are to be run.
func (t *Turn) CallsTools() bool {
	return len(t.Message.ToolCalls) > 0 && (t.Stop == model.ToolUse || t.Stop == model.Done)
}

func (c *Conversation) addResult(e *ledger.Entry) {
	call := c.Pending[0]
	c.Pending = c.Pending[1:]
	if c.Messages[len(c.Messages)-1].Role == model.Assistant {
		c.Messages = append(c.Messages, model.Message{Role: model.User})
	}
	last := &c.Messages[len(c.Messages)-1]
	last.ToolResults = append(last.ToolResults, model.ToolResult{CallID: call.ID, Name: call.Name, Text: string(e.Result), IsError: e.State != ledger.Done})
}

func (c *Conversation) endAttempt(e *ledger.Entry) {
	c.Turns, c.Worked, c.Unjudged, c.Fault = 0, 0, nil, nil
	if e.Outcome == ledger.Succeeded {
		c.Answer, c.Confidence = e.Result, e.Confidence
		if c.Messages[len(c.Messages)-1].Role == model.User {
			c.Messages = append(c.Messages, model.Message{Role: model.Assistant, Text: record.Value(e.Result).Text()})
		}
		return
	}
	c.Failures++
	c.Fault = &job.Fault{Code: e.Outcome, Message: e.Message}
	switch e.Outcome {
	case job.InvalidJSON, job.SchemaMismatch, job.Ungrounded:
		c.say(fmt.Sprintf(correctionWords, e.Message))
	case job.EmptyReply:
		c.say(emptyWords)
	case job.TurnLimit:
		c.say(outOfTurnsWords)
	}
}
