package config

import (
	"slices"

	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
)

// Priced returns the target at the price that a batch's settings give, if they give one and
// it applies: to the batch's only model, and to any other whose price is unknown.
func (t *Target) Priced(settings job.Settings, models []string) *Target {
	priced := *t
	if given := settings.Price; given != nil && (t.Rates == nil || slices.Equal(models, []string{t.Traits.Name})) {
		priced.Rates = &price.Rates{Input: *given.Input, Output: *given.Output, CacheRead: *given.Input, CacheWrite: *given.Input}
	}
	if settings.UsesFlex() {
		priced.Rates = priced.Rates.WithFlex()
	}
	return &priced
}
