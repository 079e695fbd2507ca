package provider

import (
	"context"

	"github.com/tranche/tranche/internal/provider/preset"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/anthropic"
	"github.com/tranche/tranche/model/bedrock"
	"github.com/tranche/tranche/model/decision"
	"github.com/tranche/tranche/model/gemini"
	"github.com/tranche/tranche/model/openai"
)

// adapter is a profile put in the terms of the package that speaks its format.
type adapter struct {
	traits func() (model.Traits, error)
	open   func(context.Context) (model.Model, error)
}

func adapterFor(provider preset.Provider, p config.Profile, key string) adapter {
	switch provider.Format {
	case preset.Anthropic:
		c := anthropic.Config{Model: p.Model, BaseURL: p.BaseURL, APIKey: key}
		return adapter{c.Traits, func(ctx context.Context) (model.Model, error) { return anthropic.New(ctx, c) }}
	case preset.Gemini:
		c := gemini.Config{
			Model: p.Model, BaseURL: p.BaseURL, APIKey: key, APIVersion: p.APIVersion,
			Vertex: provider.Name == "vertex", Project: p.Project, Location: p.Location,
		}
		return adapter{c.Traits, func(ctx context.Context) (model.Model, error) { return gemini.New(ctx, c) }}
	case preset.Decisions:
		c := decision.Config{Provider: provider.Name, Model: p.Model, BaseURL: p.BaseURL, APIKey: key}
		return adapter{c.Traits, func(ctx context.Context) (model.Model, error) { return decision.New(ctx, c) }}
	case preset.Bedrock:
		c := bedrock.Config{Model: p.Model, BaseURL: p.BaseURL, APIKey: key, Region: p.Region}
		return adapter{c.Traits, func(ctx context.Context) (model.Model, error) { return bedrock.New(ctx, c) }}
	}
	c := openai.Config{Provider: provider.Name, Model: p.Model, BaseURL: p.BaseURL, APIKey: key, API: p.API, APIVersion: p.APIVersion}
	return adapter{c.Traits, func(ctx context.Context) (model.Model, error) { return openai.New(ctx, c) }}
}
