package job

import "github.com/tranche/tranche/internal/problem"

// Fault is why an item or an attempt failed, or why a batch paused.
type Fault struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (f *Fault) Error() string { return f.Message }

// Remedies goes by the code, since a fault is stored as its code and text alone.
func (f *Fault) Remedies() []problem.Remedy { return faultAdvice[f.Code].Remedies }

var faultAdvice = map[string]problem.Message{
	Truncated:         problem.Messagef("`--max-output-tokens`"),
	Timeout:           problem.Messagef("`--timeout`"),
	InvalidRow:        problem.Messagef("`--attach path` or `--encoding`"),
	PausedFailureRate: problem.Messagef("`--max-output-tokens` or `--timeout`"),
	PausedItemFailed:  problem.Messagef("`--max-output-tokens`, `--timeout`, `--attach path` or `--encoding`"),
	PausedBadRequest:  problem.Messagef("`--delivery live`, `--max-output-tokens` or `--price`"),
	PausedUnreachable: problem.Messagef("`--delivery live` or `--timeout`"),
}

// The codes of an item's own faults.
const (
	InvalidJSON     = "invalid_json"
	SchemaMismatch  = "schema_mismatch"
	Ungrounded      = "ungrounded"
	EmptyReply      = "empty_reply"
	Truncated       = "truncated"
	Refused         = "refused"
	ContentFiltered = "content_filtered"
	TooLarge        = "too_large"
	Timeout         = "timeout"
	ProviderError   = "provider_error"
	ItemBudget      = "item_budget"
	TurnLimit       = "turn_limit"
	MissingValue    = "missing_value"
	InvalidRow      = "invalid_row"
	UnableToFulfill = "unable_to_fulfill"
	StepFailed      = "step_failed"
	RewindLimit     = "rewind_limit"
)

// FaultCodes lists every code that an item can fail with.
func FaultCodes() []string {
	return []string{InvalidJSON, SchemaMismatch, Ungrounded, EmptyReply, Truncated, Refused, ContentFiltered, TooLarge, Timeout, ProviderError,
		ItemBudget, TurnLimit, MissingValue, InvalidRow, UnableToFulfill, StepFailed, RewindLimit}
}

// The reasons for a pause.
const (
	PausedByUser      = "user"
	PausedInterrupted = "interrupted"
	PausedPilot       = "pilot"
	PausedBudget      = "budget"
	PausedAuth        = "auth"
	PausedQuota       = "quota"
	PausedBadRequest  = "bad_request"
	PausedUnreachable = "unreachable"
	PausedFailureRate = "failure_rate"
	PausedItemFailed  = "item_failed"
)
