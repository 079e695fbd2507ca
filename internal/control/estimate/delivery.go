package estimate

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// A provider's batch is forecast to take from the first of these to its window, and usually the second.
const (
	quickRound = time.Minute
	usualRound = time.Hour
)

// OfferOf is what holds for the batch APIs of all of a job's models. lacking names the first model that has none.
func (s Forecaster) OfferOf(plan *job.Plan) (offer batchapi.Offer, lacking string) {
	offer = batchapi.Offer{Live: true, KeepsPartial: true}
	for _, name := range slices.Sorted(maps.Keys(plan.Models)) {
		// A host with another configuration may know a profile that this one does not.
		if target, err := s.Resolve(name); err == nil && name != plan.Helper() {
			own, offered := batchapi.OfferOf(target.Traits)
			if !offered {
				return offer, name
			}
			offer = offer.With(own)
		}
	}
	return offer, ""
}

// AwaitProvider makes a live forecast's time and ceiling those of batch delivery,
// if that is set. rounds is how many submissions a budget forces, one after another.
func (s Forecaster) AwaitProvider(f *job.Forecast, p *pipeline.Pipeline, settings job.Settings, rows float64, left Remainder, rounds float64) {
	offer, _ := s.OfferOf(p.Plan)
	if !settings.UsesBatchAPI() || offer.Window == 0 {
		return
	}
	// Each of a row's calls waits for the one before it.
	each := func(calls float64, round time.Duration) float64 {
		return max(math.Round(calls/max(rows, 1)), 1) * rounds * round.Seconds()
	}
	live := f.Seconds
	f.Seconds = job.Range{Low: each(f.ModelCalls.Low, quickRound), Expected: each(f.ModelCalls.Expected, usualRound), High: each(f.ModelCalls.High, offer.Window)}
	if due := settings.Due(); !due.IsZero() && offer.Live {
		until := math.Round(time.Until(due).Seconds())
		f.Seconds = job.Range{
			Low: min(f.Seconds.Low, max(until, live.Low)), Expected: min(f.Seconds.Expected, max(until, live.Expected)), High: min(f.Seconds.High, max(until, live.High)),
		}
		return
	}
	// A fallback may have no batch API, and a budget is the ceiling whatever the price.
	if cost := f.Ceiling.CostUSD; cost != nil && settings.Fallback() == "" && (settings.GlobalBudget.CostUSD == nil || *cost < *settings.GlobalBudget.CostUSD) {
		spent, atFullPrice := price.USD(left.Used.Cost), min(batchapi.MaxTrials/float64(max(left.Rows, 1)), 1)
		f.Ceiling.CostUSD = new(spent + price.USD(math.Ceil(float64(*cost-spent)*(1+atFullPrice)/2)))
	}
}
