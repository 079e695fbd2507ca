// Package estimate turns what a batch has used into forecasts and ceilings. It reads no store.
package estimate

import "github.com/tranche/tranche/internal/spec/config"

// Forecaster knows the prices and limits of models.
type Forecaster struct {
	Config  *config.Config
	Resolve config.Resolver
}
