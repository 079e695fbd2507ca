package transcript

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// Attempt is one try at a step.
type Attempt struct {
	Number int64  `json:"attempt"`
	Step   string `json:"step"`
	Model  string `json:"model"`
	// State is "succeeded", "failed" or "unfinished".
	State     string     `json:"state"`
	Error     *job.Fault `json:"error"`
	StartedAt time.Time  `json:"started_at"`
	Seconds   float64    `json:"seconds"`
	Usage     job.Usage  `json:"usage"`
	TraceID   string     `json:"trace_id"`
	// Request is what its last call sent, and RawReply what came back.
	Request  *Exchange       `json:"request"`
	RawReply string          `json:"raw_reply"`
	Output   json.RawMessage `json:"output"`
	// Record is all that steps had added to the row when this one ended.
	Record json.RawMessage `json:"record,omitempty"`
	// Pack is set if it was made together with other rows'. Request then leaves their lines out.
	Pack   *Pack   `json:"pack,omitempty"`
	Events []Event `json:"events"`

	spent ledger.Tally
}

// Attempts groups an item's entries by the attempt that they belong to.
func Attempts(p *pipeline.Pipeline, b *ledger.Batch, item *ledger.Item, entries []*ledger.Entry) ([]*Attempt, error) {
	reader, attempts := NewReader(p, item.Row), []*Attempt{}
	var a *Attempt
	for i, e := range entries {
		// The end of a prompt step follows the attempt that decided it.
		bookkeeping := e.Outcome == "" && (e.Kind == ledger.StepEntry || e.Kind == ledger.NoteEntry)
		if !bookkeeping && (a == nil || a.Number != e.Attempt) {
			a = &Attempt{Number: e.Attempt, Step: reader.step(e).Name, State: "unfinished", StartedAt: e.Started, TraceID: b.TraceID(item.Number)}
			attempts = append(attempts, a)
		}
		if isOwnCall(e) && isLastCall(entries[i:]) {
			t, err := reader.threadOf(e)
			if err != nil {
				return nil, err
			}
			if t != nil {
				if e.Closing {
					t.Close()
				}
				if a.Request = new(t.exchange()); e.Part.Rows > 0 {
					a.Request = new(t.packed(reader.step(e).Prompt, e.Part))
				}
			}
		}
		event, err := reader.Read(e)
		if err != nil {
			return nil, err
		}
		if a != nil && event.Step == a.Step && e.State != ledger.Skipped && e.State != ledger.Retried {
			a.add(e, event)
		}
	}
	return attempts, nil
}

func isOwnCall(e *ledger.Entry) bool { return e.Kind == ledger.CallEntry && !e.Probe }

// isLastCall says whether no later call shares the first entry's attempt.
func isLastCall(entries []*ledger.Entry) bool {
	next := slices.IndexFunc(entries[1:], isOwnCall)
	return next < 0 || entries[1+next].Attempt != entries[0].Attempt
}

func (a *Attempt) add(e *ledger.Entry, event Event) {
	a.Events = append(a.Events, event)
	if event.Pack != nil {
		a.Pack = event.Pack
	}
	a.spent.Add(e.Usage)
	a.Usage, a.Seconds = a.spent.Usage(), a.spent.Time.Seconds()
	switch {
	case isOwnCall(e):
		a.Model, a.RawReply, a.Pack = e.Model, event.RawReply, event.Pack
	case e.Kind == ledger.StepEntry:
		a.Record = event.Output
	}
	switch e.Outcome {
	case "":
	case ledger.Succeeded:
		if a.State = "succeeded"; e.Kind != ledger.StepEntry {
			a.Output = event.Output
		}
	default:
		a.State, a.Error = "failed", &job.Fault{Code: e.Outcome, Message: e.Message}
	}
}
