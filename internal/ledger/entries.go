package ledger

import (
	"context"
	"encoding/json"
	"iter"
	"time"

	"github.com/tranche/tranche/internal/spec/job"
)

// Kind says what an entry records.
type Kind string

// The kinds of entry.
const (
	// PromptEntry opens a conversation. A one-prompt job has none, since its
	// prompt follows from the row.
	PromptEntry Kind = "prompt"
	CallEntry   Kind = "call"
	ToolEntry   Kind = "tool"
	// StepEntry ends a pipeline's step. Its result is a Version: see Journal.EndStep.
	StepEntry Kind = "step"
	// NoteEntry carries an outcome that no other entry does.
	NoteEntry Kind = "note"
)

// State is where a call stands, or how a tool call or a step ended.
type State string

// The states of a call.
const (
	Sent   State = "sent"
	Parked State = "parked"
	// Answered calls have a reply. Unreported ones do too, but it gave no usage.
	Answered   State = "answered"
	Unreported State = "unreported"
	// Reused calls took an earlier batch's answer and were never sent.
	Reused State = "reused"
	// Rejected calls have no reply, and cost only the usage that they show.
	Rejected State = "rejected"
	// Lost calls may have been billed, and stay charged at their reservation.
	Lost State = "lost"
	// Late calls were answered after their host lost the item.
	Late State = "late"
)

// The states of a tool call or a step.
const (
	Done    State = "done"
	Failed  State = "failed"
	Refused State = "refused"
	Skipped State = "skipped"
)

// Retried is the state of the note that marks where an item was given fresh retries.
const Retried State = "retried"

// Voted is the state of a note whose result is one valid answer, of those whose majority is taken.
const Voted State = "voted"

// Succeeded is the outcome of an attempt that ended well. Other outcomes are fault codes.
const Succeeded = "succeeded"

// Entry is one event in an item's history. Only a call that awaits its reply ever changes.
type Entry struct {
	Seq   int64
	Kind  Kind
	State State
	// Step is the index of the step, counting failure hooks after the others.
	Step    int64
	Attempt int64
	// Thread is the Seq at which the entry's conversation began.
	Thread int64
	// Outcome is set on the entry that ends an attempt.
	Outcome string
	// Message explains the outcome, or else why a call got no reply.
	Message string
	Model   string
	Started time.Time
	// Reserved is a call's worst case, and its Output the cap that was sent. Of a reused call or a majority, it is what the answer took.
	Reserved, Usage Tally
	// Closing marks a call that asked for the final answer, without tools.
	Closing bool
	// Probe marks a call with neutral values, sent to learn whether the provider answers. It is part of no conversation.
	Probe bool
	// Markup is the highest ratio so far of a reported cost to the listed price, if that is above 1. Only the batch keeps it.
	Markup float64
	// Result is the answer if the outcome is Succeeded, and otherwise depends on the kind.
	Result []byte
	// Raw is the provider's reply as it came.
	Raw []byte
	// ReuseKey is set on answers that later batches may take.
	ReuseKey []byte
	// Confidence is that of the answer.
	Confidence job.Confidence

	Part Part

	lane, expectedTokens int64
	// whole is the usage of a call that has just been shared out.
	whole Tally
}

// HasReply says whether the entry is a call whose reply is part of its conversation.
func (e *Entry) HasReply() bool {
	return e.Kind == CallEntry && !e.Probe && (e.State == Answered || e.State == Unreported || e.State == Reused)
}

// Completed says whether a step let its item go on to the next.
func (e *Entry) Completed() bool { return e.State == Done || e.State == Skipped }

var upsertEntries = upsert("entries", 2, "item", "seq", "kind", "state", "outcome", "model", "facts", "reuse_key", "message", "result", "raw")

const (
	flagClosing = 1 << iota
	flagProbe
	flagSplit
)

func (e *Entry) numbers(started, flags *int64) [11]*int64 {
	return [...]*int64{started, &e.Attempt, &e.Step, &e.Thread, flags, &e.lane, &e.expectedTokens, &e.Part.Rows, &e.Part.Place, &e.Part.Lead, &e.Part.Weight}
}

func entryValues(values []any, item int64, e *Entry) []any {
	started, flags := e.Started.UnixMicro(), int64(0)
	if e.Closing {
		flags |= flagClosing
	}
	if e.Probe {
		flags |= flagProbe
	}
	if e.Part.Split {
		flags |= flagSplit
	}
	numbers := e.numbers(&started, &flags)
	facts := e.Usage.appendTo(e.Reserved.appendTo(appendNumbers(make([]byte, 0, 64), numbers[:])))
	if e.Confidence != nil {
		confidence, _ := json.Marshal(e.Confidence) // Its numbers are finite.
		facts = append(facts, confidence...)
	}
	return append(values, item, e.Seq, string(e.Kind), string(e.State), e.Outcome, e.Model, facts, e.ReuseKey, bytesOf(e.Message), e.Result, e.Raw)
}

func (s *session) readFacts(facts []byte, e *Entry) {
	var started, flags int64
	numbers := e.numbers(&started, &flags)
	s.decode(s.readTally(s.readTally(s.readNumbers(facts, numbers[:]), &e.Reserved), &e.Usage), &e.Confidence)
	e.Started, e.Closing, e.Probe = time.UnixMicro(started).UTC(), flags&flagClosing != 0, flags&flagProbe != 0
	e.Part.Split = flags&flagSplit != 0
}

// selectEntries yields entries with their items' ids. Bodies are left out unless asked for.
func (s *session) selectEntries(bodies bool, where string, args ...any) iter.Seq2[int64, *Entry] {
	columns := "CAST(NULL AS TEXT), CAST(NULL AS TEXT), CAST(NULL AS TEXT)"
	if bodies {
		columns = "message, result, raw"
	}
	return func(yield func(int64, *Entry) bool) {
		for scan := range s.rows("SELECT item, seq, kind, state, outcome, model, facts, reuse_key, "+columns+" FROM entries WHERE "+where+" ORDER BY item, seq", args...) {
			var item int64
			var facts, message []byte
			e := &Entry{}
			scan(&item, &e.Seq, (*string)(&e.Kind), (*string)(&e.State), &e.Outcome, &e.Model, &facts, &e.ReuseKey, &message, &e.Result, &e.Raw)
			s.readFacts(facts, e)
			e.Message = string(message)
			if s.err != nil || !yield(item, e) {
				return
			}
		}
	}
}

func (s *session) entries(b *Batch, row, since int64) (entries []*Entry) {
	for _, e := range s.selectEntries(true, "item = $1 AND seq >= $2", pack(b.Number, row), since) {
		entries = append(entries, e)
	}
	return entries
}

func (s *session) entry(item, seq int64) *Entry {
	for _, e := range s.selectEntries(true, "item = $1 AND seq = $2", item, seq) {
		return e
	}
	return nil
}

// Entries returns an item's history, from the entry numbered since. Its steps' records are whole only from 0.
func (s *Store) Entries(ctx context.Context, b *Batch, row, since int64) (entries []*Entry, err error) {
	err = s.read(ctx, func(r *session) error {
		entries = r.entries(b, row, since)
		for e, v := range r.versions(entries) {
			e.Result = encodeVersion("output", v.fields, v.Snapshot, v.LastError)
		}
		return nil
	})
	return entries, err
}

// FirstReply returns the body of a batch's first reply from a model, or nil.
func (s *Store) FirstReply(ctx context.Context, b *Batch, model string) (raw []byte, err error) {
	err = s.read(ctx, func(r *session) error {
		r.row("SELECT raw FROM entries WHERE item BETWEEN $1 AND $2 AND model = $3 AND state IN ('answered', 'unreported') AND raw IS NOT NULL ORDER BY item, seq LIMIT 1",
			pack(b.Number, 1), pack(b.Number, lastRow), model)(&raw)
		return nil
	})
	return raw, err
}

// VisitEntries shows visit every entry of a batch, without its message, result or reply.
func (s *Store) VisitEntries(ctx context.Context, b *Batch, visit func(row int64, e *Entry)) error {
	return s.read(ctx, func(r *session) error {
		r.visitEntries(b, visit)
		return nil
	})
}

func (s *session) visitEntries(b *Batch, visit func(row int64, e *Entry)) {
	for first := int64(1); first <= b.Counts.Total && s.err == nil; first += scanRows {
		for item, e := range s.selectEntries(false, "item BETWEEN $1 AND $2", pack(b.Number, first), pack(b.Number, first+scanRows-1)) {
			visit(item&lastRow, e)
		}
	}
}
