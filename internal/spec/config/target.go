package config

import (
	"context"

	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/model"
)

// Target is a model's name or a profile's, resolved to what it stands for.
type Target struct {
	Traits model.Traits
	Params model.Params
	Limits Limits
	// Rates is nil when the price is unknown.
	Rates *price.Rates
	// Demo is set for the offline model, whose answers are placeholders.
	Demo bool
	// Embeds says that its provider has an API for embeddings, and Flex that it has a flex tier.
	Embeds, Flex bool
	// LacksLogProbs says that its provider never gives any.
	LacksLogProbs bool
	// Open returns the model, or an error that names the key that is missing.
	Open func(context.Context) (model.Model, error)
}

// Resolver finds the Target for "provider/model" or a profile's name. It needs
// no key and no network.
type Resolver func(name string) (*Target, error)
