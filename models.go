package tranche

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

	"github.com/tranche/tranche/internal/provider/preset"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
)

// Price is what a model costs, in US dollars for a million tokens.
type Price struct {
	Input, Output float64
	// CacheRead and CacheWrite are the same as Input if they are zero.
	CacheRead, CacheWrite float64
}

// WithPrice returns a model that a batch bills at this price. Without it, the
// price is known only for a listed model at its vendor's own address. A wrapper
// of your own hides the price, so apply WithPrice last.
func WithPrice(m model.Model, p Price) model.Model { return pricedModel{m, p} }

type pricedModel struct {
	model.Model
	price Price
}

func (p Price) rates() (*price.Rates, error) {
	var failed error
	rate := func(amount float64) price.USD {
		exact, err := dollars(amount)
		failed = cmp.Or(failed, err)
		return exact
	}
	rates := &price.Rates{
		Input: rate(p.Input), Output: rate(p.Output), CacheRead: rate(cmp.Or(p.CacheRead, p.Input)), CacheWrite: rate(cmp.Or(p.CacheWrite, p.Input)),
	}
	return rates, failed
}

// defaultModel is the name that Config.Model has among the targets, and in messages.
const defaultModel = "default"

// targets are a batch's models, by the names that prompts give them.
type targets map[string]*config.Target

func newTargets(usual model.Model, others map[string]model.Model, needPrices bool) (targets, error) {
	if _, taken := others[defaultModel]; taken && usual != nil {
		return nil, invalid("Config.Models: the name %q stands for Config.Model; choose another", defaultModel)
	}
	models := map[string]model.Model{}
	maps.Copy(models, others)
	if usual != nil {
		models[defaultModel] = usual
	}
	all := targets{}
	for name, m := range models {
		target, err := newTarget(m)
		if err != nil {
			return nil, invalid("model %q: %w", name, err)
		}
		if needPrices && target.Rates == nil {
			return nil, invalid("a budget in dollars needs a price, and that of %s is unknown; "+
				"wrap the model in tranche.WithPrice, or set the budget in tokens or calls", target.Traits.Name)
		}
		all[name] = target
	}
	return all, nil
}

func newTarget(m model.Model) (target *config.Target, err error) {
	priced, hasPrice := m.(pricedModel)
	if m == nil || hasPrice && priced.Model == nil {
		return nil, errors.New("it is nil")
	}
	target = &config.Target{Traits: m.Traits(), Open: func(context.Context) (model.Model, error) { return m, nil }}
	if hasPrice {
		target.Rates, err = priced.price.rates()
		return target, err
	}
	vendor, _, _ := strings.Cut(target.Traits.Name, "/")
	if address, err := url.Parse(target.Traits.Address); err == nil && preset.Find(vendor).Owns(address) {
		target.Rates = price.Of(target.Traits, time.Now())
	}
	return target, nil
}

func (t targets) resolve(name string) (*config.Target, error) {
	switch target := t[name]; {
	case target != nil:
		return target, nil
	case name == defaultModel:
		return nil, errors.New("the batch has no model; set Config.Model")
	}
	return nil, fmt.Errorf("there is no model %q in Config.Models; %s", name, text.Suggest(name, slices.Sorted(maps.Keys(t))))
}
