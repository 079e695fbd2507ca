package transcript

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/chat"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/model"
)

// Event is an entry as users see it.
type Event struct {
	Seq   int64        `json:"seq"`
	At    time.Time    `json:"at"`
	Kind  ledger.Kind  `json:"kind"`
	State ledger.State `json:"state,omitempty"`
	Step  string       `json:"step"`
	Model string       `json:"model,omitempty"`
	// Probe marks a call that had neutral values in place of the row's.
	Probe bool `json:"probe,omitempty"`
	// Pack is set for a call that served several rows.
	Pack    *Pack   `json:"pack,omitempty"`
	Seconds float64 `json:"seconds"`
	// Text is a prompt, a reply or a tool's result.
	Text      string           `json:"text,omitempty"`
	ToolCalls []model.ToolCall `json:"tool_calls,omitempty"`
	// Tool is the call that a tool's result answers.
	Tool            *model.ToolCall `json:"tool,omitempty"`
	MaxOutputTokens int64           `json:"max_output_tokens,omitempty"`
	RawReply        string          `json:"raw_reply,omitempty"`
	Usage           *job.Usage      `json:"usage,omitempty"`
	// Output is a valid answer, or all that steps had added when one ended.
	Output  json.RawMessage `json:"output,omitempty"`
	Outcome string          `json:"outcome,omitempty"`
	Message string          `json:"message,omitempty"`
}

// Pack is a row's place among those that shared a call.
type Pack struct {
	Rows  int64 `json:"rows"`
	Place int64 `json:"place"`
	// FirstRow is the one whose history has the whole reply.
	FirstRow int64 `json:"first_row"`
}

// Exchange is a conversation as the model was given it.
type Exchange struct {
	Step     string          `json:"step"`
	System   string          `json:"system,omitempty"`
	Cached   []string        `json:"cached_prompts,omitempty"`
	Tools    []string        `json:"tools,omitempty"`
	Schema   json.RawMessage `json:"schema,omitempty"`
	Messages []model.Message `json:"messages"`
}

// Reader follows one item's entries, in order.
type Reader struct {
	pipeline *pipeline.Pipeline
	row      record.Record
	threads  []*thread
}

type thread struct {
	id     int64
	values string
	Exchange
	*Conversation
}

// NewReader returns a Reader for the item of a row.
func NewReader(p *pipeline.Pipeline, row job.Row) *Reader {
	return &Reader{pipeline: p, row: record.Parse(row.Data)}
}

func (r *Reader) step(e *ledger.Entry) *pipeline.Step {
	return r.pipeline.All[min(int(e.Step), len(r.pipeline.All)-1)]
}

// threadOf returns the conversation that e belongs to, or nil.
func (r *Reader) threadOf(e *ledger.Entry) (*thread, error) {
	if e.Kind == ledger.StepEntry {
		return nil, nil
	}
	if at := slices.IndexFunc(r.threads, func(t *thread) bool { return t.id == e.Thread }); at >= 0 {
		return r.threads[at], nil
	}
	var opening Opening
	var err error
	step := r.step(e)
	switch {
	case e.Kind == ledger.PromptEntry:
		if opening, err = Decode[Opening](e); err != nil {
			return nil, err
		}
	case r.pipeline.Plan.Kind == job.Requests && e.Kind == ledger.CallEntry:
		return r.requestThread(e), nil
	case r.pipeline.Single && (e.Kind == ledger.CallEntry || e.Part.Rows > 0):
		opening.Question, _ = step.Prompt.Fill(r.row.Get) // A row that cannot fill it makes no call.
	default:
		return nil, nil
	}
	t := &thread{id: e.Thread, values: opening.Values, Exchange: Exchange{Step: step.Name, System: opening.System, Cached: opening.Cached, Schema: opening.Schema}}
	if p := step.Prompt; p != nil {
		t.System, t.Cached, t.Tools, t.Schema = p.System, p.CachedPrompts, p.AllowedTools, p.SentSchema
	}
	var attachments []model.Attachment
	for _, path := range opening.Files {
		attachments = append(attachments, model.Attachment{Name: path})
	}
	t.Conversation = Begin(opening.Text, attachments)
	r.threads = append(r.threads, t)
	return t, nil
}

// requestThread starts the conversation of a row that is a whole request.
func (r *Reader) requestThread(e *ledger.Entry) *thread {
	request := chat.Preview(r.row.JSON())
	t := &thread{id: e.Thread, Exchange: Exchange{Step: r.step(e).Name, System: request.System, Schema: request.Schema}}
	for _, tool := range request.Tools {
		t.Tools = append(t.Tools, tool.Name)
	}
	t.Conversation = &Conversation{Messages: request.Messages}
	r.threads = append(r.threads, t)
	return t
}

// Read takes the next entry. A call may come twice: as sent, and then as settled.
func (r *Reader) Read(e *ledger.Entry) (Event, error) {
	event := Event{
		Seq: e.Seq, At: e.Started.UTC(), Kind: e.Kind, State: e.State, Step: r.step(e).Name, Model: e.Model, Probe: e.Probe, Seconds: e.Usage.Time.Seconds(),
		MaxOutputTokens: e.Reserved.Output, RawReply: string(e.Raw), Outcome: e.Outcome, Message: e.Message,
	}
	if e.State == ledger.Reused {
		event.MaxOutputTokens = 0
	}
	if e.Part.Rows > 0 {
		event.Pack = &Pack{Rows: e.Part.Rows, Place: e.Part.Place, FirstRow: e.Part.Lead}
	}
	t, err := r.threadOf(e)
	if err != nil {
		return event, err
	}
	if e.Kind == ledger.CallEntry && e.State != ledger.Sent {
		event.Usage = new(e.Usage.Usage())
	}
	switch {
	case e.Kind == ledger.StepEntry:
		version, err := Decode[ledger.Version](e)
		event.Output = version.Output
		return event, err
	case t == nil:
		return event, nil
	case e.Kind == ledger.PromptEntry:
		event.Text = t.Conversation.Messages[0].Text
	case e.Kind == ledger.ToolEntry && len(t.Pending) > 0:
		event.Text, event.Tool = string(e.Result), &t.Pending[0]
	case e.Outcome == ledger.Succeeded, e.State == ledger.Voted:
		event.Output = e.Result
	case e.HasReply():
		turn, _ := Decode[Turn](e) // Apply reports any damage.
		event.Text, event.ToolCalls = turn.Message.Text, turn.Message.ToolCalls
	}
	return event, t.Apply(e)
}

func (t *thread) exchange() Exchange {
	exchange := t.Exchange
	exchange.Messages = slices.Clone(t.Conversation.Messages)
	for i := range exchange.Messages {
		exchange.Messages[i].Native = nil
	}
	return exchange
}

// packed is what a pack sent, without the lines of its other rows.
func (t *thread) packed(prompt *pipeline.Prompt, part ledger.Part) Exchange {
	exchange := t.Exchange
	exchange.System, exchange.Schema = prompt.PackSystem(), prompt.Packing.Schema
	exchange.Messages = []model.Message{{Role: model.User, Text: prompt.Packing.Instructions + pipeline.PackLine(int(part.Place), t.values)}}
	return exchange
}

// Exchanges returns each conversation as far as it has been read.
func (r *Reader) Exchanges() []Exchange {
	exchanges := make([]Exchange, len(r.threads))
	for i, t := range r.threads {
		exchanges[i] = t.exchange()
	}
	return exchanges
}
