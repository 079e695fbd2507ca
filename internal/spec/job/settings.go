package job

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/provider/price"
)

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
	Delivery        *string  `json:"delivery,omitempty"`
	Deadline        *string  `json:"deadline,omitempty"`
	Price           *Price   `json:"price,omitempty"`
	Dedupe          *bool    `json:"dedupe,omitempty"`
}

// Price is in dollars for a million tokens.
type Price struct {
	Input  *price.USD `json:"input"`
	Output *price.USD `json:"output"`
}

// ParsePrice reads "IN,OUT".
func ParsePrice(typed string) (Price, error) {
	in, out, _ := strings.Cut(strings.NewReplacer(" ", "", "$", "").Replace(typed), ",")
	input, inErr := price.Parse(in)
	output, outErr := price.Parse(out)
	if inErr != nil || outErr != nil {
		return Price{}, errors.New("write the dollars for a million tokens of input and of output, as in 2.5,15")
	}
	return Price{&input, &output}, nil
}

func (p *Price) validate() error {
	if p != nil && (p.Input == nil || p.Output == nil || min(*p.Input, *p.Output) < 0) {
		return errors.New("it needs input and output, each 0 or more dollars for a million tokens")
	}
	return nil
}

// How calls reach a provider.
const (
	DeliverLive  = "live"
	DeliverBatch = "batch"
	DeliverFlex  = "flex"
)

// MaxAdaptiveConcurrency is how far concurrency grows when it is not set.
const MaxAdaptiveConcurrency = 512

// MaxPack is the most rows that may share a call.
const MaxPack = 1000

// Over returns base with every setting of s laid over it.
func (s Settings) Over(base Settings) Settings {
	return Settings{
		Concurrency:     cmp.Or(s.Concurrency, base.Concurrency),
		PartitionSize:   cmp.Or(s.PartitionSize, base.PartitionSize),
		TimeoutSeconds:  cmp.Or(s.TimeoutSeconds, base.TimeoutSeconds),
		MaxRetries:      cmp.Or(s.MaxRetries, base.MaxRetries),
		FallbackProfile: cmp.Or(s.FallbackProfile, base.FallbackProfile),
		MaxOutputTokens: cmp.Or(s.MaxOutputTokens, base.MaxOutputTokens),
		MaxTurns:        cmp.Or(s.MaxTurns, base.MaxTurns),
		ItemBudget:      s.ItemBudget.Over(base.ItemBudget),
		GlobalBudget:    s.GlobalBudget.Over(base.GlobalBudget),
		ItemForecast:    s.ItemForecast.Over(base.ItemForecast),
		ContinueOnError: cmp.Or(s.ContinueOnError, base.ContinueOnError),
		Delivery:        cmp.Or(s.Delivery, base.Delivery),
		Deadline:        deadlineOver(s.Deadline, base.Deadline),
		Price:           cmp.Or(s.Price, base.Price),
		Dedupe:          cmp.Or(s.Dedupe, base.Dedupe),
	}
}

// CallLimit is the most calls that the batch may have in flight.
func (s Settings) CallLimit() int { return valueOr(s.Concurrency, MaxAdaptiveConcurrency) }

// Timeout is the working time allowed for one attempt.
func (s Settings) Timeout() time.Duration {
	if s.UsesFlex() {
		return Seconds(valueOr(s.TimeoutSeconds, 1200)) // Its calls may queue for a quarter of an hour.
	}
	return Seconds(valueOr(s.TimeoutSeconds, 600))
}

// Retries is how often a prompt step is asked again.
func (s Settings) Retries() int { return valueOr(s.MaxRetries, 2) }

// Fallback names the profile for attempts after the first, or is "".
func (s Settings) Fallback() string { return valueOr(s.FallbackProfile, "") }

// OutputCap is the most tokens that one reply may hold, or 0 if that adapts.
func (s Settings) OutputCap() int { return valueOr(s.MaxOutputTokens, 0) }

// Turns is the most model calls that one attempt may make.
func (s Settings) Turns() int { return valueOr(s.MaxTurns, 50) }

// StopsOnError says whether a failed item pauses the batch.
func (s Settings) StopsOnError() bool { return !valueOr(s.ContinueOnError, true) }

// Dedupes says whether rows with the same prompt share one answer.
func (s Settings) Dedupes() bool { return valueOr(s.Dedupe, false) }

// UsesBatchAPI says whether calls go through the provider's batch API.
func (s Settings) UsesBatchAPI() bool { return valueOr(s.Delivery, DeliverLive) == DeliverBatch }

// UsesFlex says whether calls ask for the provider's flex tier.
func (s Settings) UsesFlex() bool { return valueOr(s.Delivery, DeliverLive) == DeliverFlex }

// IsDiscounted says whether the delivery is one at half price.
func (s Settings) IsDiscounted() bool { return s.UsesBatchAPI() || s.UsesFlex() }

// Seconds converts a setting to a duration, which cannot exceed a century.
func Seconds(seconds float64) time.Duration {
	return time.Duration(min(seconds, 100*365*24*3600) * float64(time.Second))
}

func valueOr[T any](value *T, otherwise T) T {
	if value == nil {
		return otherwise
	}
	return *value
}
