package provider

import (
	"context"

	"github.com/tranche/tranche/internal/config"
	"github.com/tranche/tranche/internal/provider/preset"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/openai"
)

// adapter is a profile put in the terms of the package that speaks its format.
type adapter struct {
	traits func() (model.Traits, error)
	open   func(context.Context) (model.Model, error)
}

func adapterFor(provider preset.Provider, p config.Profile, key string) adapter {
	c := openai.Config{Provider: provider.Name, Model: p.Model, BaseURL: p.BaseURL, APIKey: key, API: p.API, APIVersion: p.APIVersion}
	return adapter{c.Traits, func(context.Context) (model.Model, error) { return openai.New(c) }}
}
