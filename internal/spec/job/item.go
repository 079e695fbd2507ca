package job

import (
	"encoding/json"

	"github.com/tranche/tranche/internal/provider/price"
)

// ItemState is where one row's work stands.
type ItemState string

// The states of an item.
const (
	ItemPending   ItemState = "pending"
	ItemRunning   ItemState = "running"
	ItemWaiting   ItemState = "waiting"
	ItemSucceeded ItemState = "succeeded"
	ItemFailed    ItemState = "failed"
	ItemCancelled ItemState = "cancelled"
	// ItemSkipped is the end of a row that had nothing to ask, or for which no step ran.
	ItemSkipped ItemState = "skipped"
)

// IsDone says whether an item has ended with nothing to retry.
func (s ItemState) IsDone() bool { return s == ItemSucceeded || s == ItemSkipped }

// ItemStates lists them all.
func ItemStates() []ItemState {
	return []ItemState{ItemPending, ItemRunning, ItemWaiting, ItemSucceeded, ItemFailed, ItemCancelled, ItemSkipped}
}

// Item is one row and its outcome, as listings and exports show it.
type Item struct {
	Row int64  `json:"row"`
	Key string `json:"item_key"`
	// ID, Input and Output are compact JSON; nil stands for null.
	ID     json.RawMessage `json:"id"`
	State  ItemState       `json:"state"`
	Input  json.RawMessage `json:"input"`
	Output json.RawMessage `json:"output"`
	// Confidence is nil if no field has one.
	Confidence Confidence `json:"confidence,omitempty"`
	Error      *Fault     `json:"error"`
	Attempts   int        `json:"attempts"`
	Model      string     `json:"model"`
	Usage      Usage      `json:"usage"`
	TraceID    string     `json:"trace_id"`
	Artifacts  []string   `json:"artifacts"`
	// Reviewed says that a person has corrected or accepted the answer. If it is Corrected, ModelOutput is the model's own.
	Reviewed    bool            `json:"reviewed"`
	Corrected   bool            `json:"corrected"`
	ModelOutput json.RawMessage `json:"model_output"`
}

// Usage is what was spent, as the provider reported it.
type Usage struct {
	InputTokens      int64   `json:"input_tokens"`
	OutputTokens     int64   `json:"output_tokens"`
	CacheReadTokens  int64   `json:"cache_read_tokens"`
	CacheWriteTokens int64   `json:"cache_write_tokens"`
	Tokens           int64   `json:"tokens"`
	ModelCalls       int64   `json:"model_calls"`
	ActiveSeconds    float64 `json:"active_seconds"`
	// CostUSD is nil when the price of any call is unknown.
	CostUSD *price.USD `json:"cost_usd"`
}
