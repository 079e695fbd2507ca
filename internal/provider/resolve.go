// Package provider turns a profile's name or "provider/model" into a model.
package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/demo"
	"github.com/tranche/tranche/internal/provider/preset"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
)

// NewResolver returns the resolver for a configuration, which may be nil.
func NewResolver(cfg *config.Config) config.Resolver {
	profiles := profilesOf(cfg)
	return func(name string) (*config.Target, error) {
		profile, named := profiles[name]
		subject := fmt.Sprintf("profile %q", name)
		if !named {
			var slash bool
			subject = fmt.Sprintf("model %q", name)
			if profile.Provider, profile.Model, slash = strings.Cut(name, "/"); !slash && name != demo.Name {
				return nil, problem.New(problem.InvalidConfig, "unknown %s: %s", subject, hint(name, profiles))
			}
		}
		explain := func(err error) error { return problem.New(problem.InvalidConfig, "%s: %w", subject, err) }
		target, err := resolve(profile, explain)
		if err != nil {
			return nil, explain(err)
		}
		return target, nil
	}
}

func profilesOf(cfg *config.Config) map[string]config.Profile {
	if cfg == nil {
		return nil
	}
	return cfg.Profiles
}

func providerNames() []string {
	var names []string
	for _, provider := range preset.All() {
		names = append(names, provider.Name)
	}
	return names
}

func hint(name string, profiles map[string]config.Profile) string {
	if preset.Find(name).Name != "" {
		return fmt.Sprintf("add the model's name, as in %s/MODEL", name)
	}
	known := append(slices.Sorted(maps.Keys(profiles)), demo.Name)
	if nearest := text.Nearest(name, known); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return fmt.Sprintf("write PROVIDER/MODEL, with a provider from %s; or name a profile (%s)", text.List(providerNames(), 30), text.List(known, 30))
}

// resolve returns a target whose Open passes its errors through explain.
func resolve(profile config.Profile, explain func(error) error) (*config.Target, error) {
	target := &config.Target{Params: profile.Params, Limits: profile.Limits}
	var err error
	if target.Rates, err = ownRates(profile.Price); err != nil {
		return nil, err
	}
	if profile.Provider == demo.Name {
		target.Demo, target.LacksLogProbs, target.Traits = true, true, demo.Model{}.Traits()
		target.Open = func(context.Context) (model.Model, error) { return demo.Model{}, nil }
		if target.Rates == nil {
			target.Rates = &price.Rates{}
		}
		return target, nil
	}
	provider := preset.Find(profile.Provider)
	if provider.Name == "" {
		return nil, fmt.Errorf("unknown provider %q: %s", profile.Provider, text.Suggest(profile.Provider, providerNames()))
	}
	if target.Traits, err = adapterFor(provider, profile, "").traits(); err != nil {
		return nil, err
	}
	target.Embeds = provider.Format != preset.Anthropic && provider.Format != preset.Decisions
	target.LacksLogProbs = provider.Format == preset.Anthropic || provider.Format == preset.Bedrock
	target.Flex = slices.Contains(strings.Fields("openai azure openrouter gemini vertex bedrock"), provider.Name)
	if target.Rates == nil && billedByVendor(provider, profile, target.Traits.Address) {
		target.Rates = price.Of(target.Traits, time.Now())
		// A gateway's address does not show the region.
		if provider.Name == "vertex" && preset.VertexLocation(profile.Location) != "global" {
			target.Rates = target.Rates.Regional()
		}
	}
	target.Open = func(ctx context.Context) (model.Model, error) {
		_, key := preset.Env(profile.APIKeyEnv)
		if profile.APIKeyEnv != "" && key == "" {
			return nil, explain(fmt.Errorf("it needs a key: set %s", profile.APIKeyEnv))
		}
		opened, err := adapterFor(provider, profile, key).open(ctx)
		if err != nil {
			return nil, explain(err)
		}
		return opened, nil
	}
	return target, nil
}

// billedByVendor reports whether the catalog's price holds at an address. One
// from the vendor's own variable gets the vendor's key, and so is taken for a
// gateway, unless the model is an open one that anyone can serve.
func billedByVendor(provider preset.Provider, profile config.Profile, address string) bool {
	base, err := url.Parse(address)
	return err == nil && provider.Owns(base) || profile.BaseURL == "" && !strings.HasPrefix(profile.Model, "gpt-oss")
}

func ownRates(own *config.Price) (*price.Rates, error) {
	if own == nil {
		return nil, nil
	}
	if own.Input == nil || own.Output == nil {
		return nil, errors.New("a price needs both input and output, in USD for a million tokens")
	}
	return &price.Rates{
		Input: *own.Input, Output: *own.Output,
		CacheRead: *cmp.Or(own.CacheRead, own.Input), CacheWrite: *cmp.Or(own.CacheWrite, own.Input),
	}, nil
}
