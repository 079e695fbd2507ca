package job

import "github.com/tranche/tranche/internal/price"

// Settings say how a batch runs. They are no part of its identity and may
// change while it lives. A nil field has not been set.
type Settings struct {
	Concurrency     *int     `json:"concurrency,omitempty"`
	PartitionSize   *int     `json:"partition_size,omitempty"`
	TimeoutSeconds  *float64 `json:"timeout_seconds,omitempty"`
	MaxRetries      *int     `json:"max_retries,omitempty"`
	FallbackProfile *string  `json:"fallback_profile,omitempty"`
	MaxOutputTokens *int     `json:"max_output_tokens,omitempty"`
	MaxTurns        *int     `json:"max_turns,omitempty"`
	ItemBudget      Budget   `json:"item_budget,omitzero"`
	GlobalBudget    Budget   `json:"global_budget,omitzero"`
	ItemForecast    Budget   `json:"item_forecast,omitzero"`
	ContinueOnError *bool    `json:"continue_on_error,omitempty"`
}

// Budget limits spending. A nil field sets no limit.
type Budget struct {
	Tokens        *int64     `json:"tokens,omitempty"`
	ModelCalls    *int64     `json:"model_calls,omitempty"`
	ActiveSeconds *float64   `json:"active_seconds,omitempty"`
	CostUSD       *price.USD `json:"cost_usd,omitempty"`
}
