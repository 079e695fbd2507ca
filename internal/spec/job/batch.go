package job

import (
	"time"

	"github.com/tranche/tranche/internal/provider/price"
)

// Batch is a batch as users see it.
type Batch struct {
	ID               string      `json:"batch_id"`
	Title            string      `json:"title"`
	Kind             Kind        `json:"kind"`
	State            State       `json:"state"`
	Revision         int64       `json:"revision"`
	DatasetVersionID *string     `json:"dataset_version_id"`
	Models           []string    `json:"models"`
	PauseReason      *Fault      `json:"pause_reason"`
	Pilot            *Pilot      `json:"pilot"`
	Agreement        *Agreement  `json:"agreement"`
	Counts           Counts      `json:"counts"`
	Usage            Usage       `json:"usage"`
	Unconfirmed      Unconfirmed `json:"unconfirmed_usage"`
	Settings         Settings    `json:"settings"`
	Forecast         *Forecast   `json:"forecast,omitempty"`
	// Hosted says whether some host is executing the batch now.
	Hosted bool `json:"hosted"`
	// Declined is why a host that saw the batch could not run it.
	Declined string `json:"declined"`
	// Delay says why a running batch's calls are failing or waiting just now, or is "".
	Delay     string    `json:"delay"`
	RunFolder string    `json:"run_folder"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
	History   []Event   `json:"history,omitempty"`
	// Prompt, in a list, is enough of the prompt to tell the batch from others with its title.
	Prompt string `json:"prompt,omitempty"`
}

// Pilot is the sample of rows to which a batch is held, until it has ended and the batch is resumed.
type Pilot struct {
	Rows int64 `json:"rows"`
	Done int64 `json:"done"`
}

// Progress counts the rows that are done and those that are to be: the pilot's, if there is one.
func (b *Batch) Progress() (done, total int64) {
	if b.Pilot != nil {
		return b.Pilot.Done, b.Pilot.Rows
	}
	return b.Counts.Total - b.Counts.Unfinished(), b.Counts.Total
}

// InPilot says whether going on with the batch runs no more than its pilot.
func (b *Batch) InPilot() bool {
	return b.Pilot != nil && (b.PauseReason == nil || b.PauseReason.Code != PausedPilot)
}

// Counts gives the number of items in each state, and how many took an answer from an earlier batch.
type Counts struct {
	Total     int64 `json:"total"`
	Pending   int64 `json:"pending"`
	Running   int64 `json:"running"`
	Waiting   int64 `json:"waiting"`
	Succeeded int64 `json:"succeeded"`
	Failed    int64 `json:"failed"`
	Cancelled int64 `json:"cancelled"`
	Skipped   int64 `json:"skipped"`
	// Reused items took all their answers from earlier batches, and PartlyReused ones paid for others.
	Reused       int64 `json:"reused"`
	PartlyReused int64 `json:"partly_reused"`
}

// Of returns the counter of one state, or nil if there is no such state.
func (c *Counts) Of(state ItemState) *int64 {
	switch state {
	case ItemPending:
		return &c.Pending
	case ItemRunning:
		return &c.Running
	case ItemWaiting:
		return &c.Waiting
	case ItemSucceeded:
		return &c.Succeeded
	case ItemFailed:
		return &c.Failed
	case ItemCancelled:
		return &c.Cancelled
	case ItemSkipped:
		return &c.Skipped
	}
	return nil
}

// Move counts n items as having gone from one state to another.
func (c *Counts) Move(from, to ItemState, n int64) {
	*c.Of(from) -= n
	*c.Of(to) += n
}

// Unfinished counts the items that still need work.
func (c Counts) Unfinished() int64 { return c.Pending + c.Running + c.Waiting }

// Finished counts the items that have come to their end.
func (c Counts) Finished() int64 { return c.Succeeded + c.Failed + c.Skipped }

// Unsuccessful counts the items that a retry would take.
func (c Counts) Unsuccessful() int64 { return c.Failed + c.Cancelled }

// Unconfirmed is what was reserved for calls that may have been billed but were never reported.
type Unconfirmed struct {
	Tokens     int64      `json:"tokens"`
	ModelCalls int64      `json:"model_calls"`
	CostUSD    *price.USD `json:"cost_usd"`
}

// Event is one revision of a batch.
type Event struct {
	Revision int64     `json:"revision"`
	At       time.Time `json:"at"`
	Action   Action    `json:"action"`
	State    State     `json:"state"`
	Reason   string    `json:"reason,omitempty"`
	// Items counts those that a cancel, retry or rewind moved.
	Items int64 `json:"items,omitempty"`
	// Pilot is the number of rows to which the batch was held, if this revision set it running as a pilot.
	Pilot int64 `json:"pilot,omitempty"`
	// Settings are the run settings from this revision on, if it changed them.
	Settings *Settings `json:"settings,omitempty"`
}

// Forecast is what a whole batch is expected to take.
type Forecast struct {
	// Basis is "estimate", "item_forecast" or "measured".
	Basis      string `json:"basis"`
	Tokens     Range  `json:"tokens"`
	ModelCalls Range  `json:"model_calls"`
	// CostUSD is nil when the price is unknown.
	CostUSD  *Range `json:"cost_usd"`
	Seconds  Range  `json:"seconds"`
	Failures *Range `json:"failures"`
	// Ceiling is the most that the batch can spend, by its caps or its budget.
	Ceiling Budget `json:"ceiling"`
}

// Range is an expected value between likely bounds.
type Range struct {
	Low      float64 `json:"low"`
	Expected float64 `json:"expected"`
	High     float64 `json:"high"`
}
