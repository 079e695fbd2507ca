package agent

import (
	"strings"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/ledger/transcript"
	"github.com/tranche/tranche/internal/run/gate"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
)

// judge decides about a reply that calls no tool. With neither an answer nor a
// fault, the model has finished with its tools and has yet to be given the schema.
func (c *conversation) judge(turn *transcript.Turn, outputCap int) (answer []byte, fault *job.Fault) {
	if turn.Stop == model.Truncated {
		return nil, c.truncated(outputCap)
	}
	if fault := stopFault(turn); fault != nil {
		return nil, fault
	}

	var unable string
	var mismatch *schema.Mismatch
	switch reply := turn.Message.Text; {
	case c.Prompt.Schema == nil:
		return freeAnswer(reply)
	case c.Prompt.MayGiveUp:
		answer, unable, mismatch = c.Prompt.Schema.CheckStep(reply)
	default:
		answer, mismatch = c.Prompt.Schema.Check(reply)
	}
	switch {
	case unable != "":
		return nil, &job.Fault{Code: job.UnableToFulfill, Message: text.Clip(unable, 2000)}
	case mismatch == nil:
		if fault := c.Prompt.Ground(answer, c.Row); fault != nil {
			return nil, fault
		}
		return answer, nil
	case c.withholdsSchema():
		return nil, nil
	}
	return nil, &job.Fault{Code: mismatch.Code, Message: mismatch.Message}
}

// stopFault is that of a reply which did not come to its own end.
func stopFault(turn *transcript.Turn) *job.Fault {
	code, words := job.ProviderError, "the reply holds no answer"
	switch turn.Stop {
	case model.Done:
		return nil
	case model.Refused:
		code, words = job.Refused, "the model refused"
	case model.Filtered:
		code, words = job.ContentFiltered, "the provider's filter stopped the reply"
	}
	if turn.Detail != "" {
		words += ": " + text.Clip(turn.Detail, 500)
	}
	return &job.Fault{Code: code, Message: words}
}

// freeAnswer takes the answer from a reply that has no schema.
func freeAnswer(reply string) ([]byte, *job.Fault) {
	switch answer := schema.DropReasoning(reply); {
	case strings.TrimSpace(answer) != "":
		return record.AppendString(nil, answer), nil
	case answer != reply:
		return nil, &job.Fault{Code: job.EmptyReply, Message: "the reply holds reasoning and no answer"}
	}
	return nil, &job.Fault{Code: job.EmptyReply, Message: "the reply is empty"}
}

// stillHolds reports whether a stored answer would be accepted now.
func (c *conversation) stillHolds(answer []byte) bool {
	if c.Prompt.Schema == nil {
		_, fault := freeAnswer(record.Value(answer).Text())
		return fault == nil
	}
	return !c.Prompt.Schema.AnswersNothing(answer) && c.Prompt.Ground(answer, c.Row) == nil
}

// Accept returns the answer in a reply to a prompt that has no tools, or nil if that does not settle it.
func Accept(prompt *pipeline.Prompt, row []byte, turn *transcript.Turn) ([]byte, job.Confidence) {
	if turn.CallsTools() || turn.Stop != model.Done || prompt.Votes > 1 {
		return nil, nil
	}
	answer, _ := (&conversation{Agent: &Agent{Prompt: prompt}, Task: Task{Row: row}}).judge(turn, 0)
	return answer, confidenceOf(prompt, answer, turn)
}

func confidenceOf(prompt *pipeline.Prompt, answer []byte, turn *transcript.Turn) job.Confidence {
	scored := pipeline.Score(turn.Tokens)
	return prompt.ConfidenceOf(answer, scored, scored.Answer())
}

// noteConfidence tells the user once of replies that have none, though it was asked for.
func (a *Agent) noteConfidence(route *gate.Route, confidence job.Confidence) {
	if a.Prompt.Confidence && len(confidence) == 0 {
		route.Warn(route.Name + " gives no log-probabilities, so its answers have no confidence; --votes 3 gives one with any model")
	}
}

// record ends the attempt, if there is an answer or a fault, and returns the entry that says so.
func (c *conversation) record(turn *transcript.Turn, answer []byte, fault *job.Fault) *ledger.Entry {
	switch {
	case answer != nil:
		e := c.Journal.EndAttempt(ledger.Succeeded, "")
		e.Result, e.ReuseKey, e.Confidence = answer, c.reuseKey(), confidenceOf(c.Prompt, answer, turn)
		c.noteConfidence(c.route, e.Confidence)
		return e
	case fault != nil:
		return c.Journal.EndAttempt(fault.Code, fault.Message)
	}
	return nil
}

// countVotes ends the attempt if the majority is settled.
func (c *conversation) countVotes() (settled bool) {
	answer, confidence := c.Prompt.Majority(c.Votes)
	if answer != nil {
		e := c.Journal.EndAttempt(ledger.Succeeded, "")
		e.Result, e.ReuseKey, e.Confidence, e.Reserved = answer, c.reuseKey(), confidence, c.Spent
		_ = c.Apply(e) // A note holds nothing that could be damaged.
	}
	return answer != nil
}

// judgeRecorded decides about a reply that is in the ledger without an outcome.
func (c *conversation) judgeRecorded() error {
	answer, fault := c.judge(c.Unjudged, c.LastCap)
	switch {
	case fault != nil:
		return c.fail(fault)
	case answer != nil && c.Prompt.Votes > 1:
		vote := &ledger.Entry{Kind: ledger.NoteEntry, State: ledger.Voted, Result: answer}
		c.Journal.Add(vote)
		return c.Apply(vote)
	case answer != nil:
		return c.Apply(c.record(c.Unjudged, answer, nil))
	}
	c.Close()
	return nil
}
