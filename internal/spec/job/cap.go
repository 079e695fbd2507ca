package job

import (
	"cmp"

	"github.com/tranche/tranche/model"
)

// These bound an output cap that adapts.
const (
	// GenerousCap is sent where a low one gains nothing. OpenAI advises it for reasoning models.
	GenerousCap = 25_000
	// MinFittedCap is the lowest that is fitted to a batch's replies.
	MinFittedCap = 128
	// usualCapLimit stands in for a model's own limit where that is unknown.
	usualCapLimit = 128_000
)

// CapLimit is the highest cap with which a reply that was cut off is asked for again.
func CapLimit(traits model.Traits) int64 { return int64(cmp.Or(traits.MaxOutputTokens, usualCapLimit)) }

// Reasons says whether calls with these parameters are known to spend output on reasoning.
func Reasons(traits model.Traits, params model.Params) bool {
	if effort := params.ReasoningEffort; effort != "" {
		return effort != "none"
	}
	return traits.Reasons || params.Extra["thinking"] != nil
}
