package service

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/text"
)

// A provider's batch is forecast to take from the first of these to its window, and usually the second.
const (
	quickRound = time.Minute
	usualRound = time.Hour
)

// offerOf is what holds for the batch APIs of all of a job's models. lacking names the first model that has none.
func (s *Service) offerOf(plan *job.Plan) (offer batchapi.Offer, lacking string) {
	offer = batchapi.Offer{Live: true, KeepsPartial: true}
	for _, name := range slices.Sorted(maps.Keys(plan.Models)) {
		// A host with another configuration may know a profile that this one does not.
		if target, err := s.Resolve(name); err == nil {
			own, offered := batchapi.OfferOf(target.Traits)
			if !offered {
				return offer, name
			}
			offer = offer.With(own)
		}
	}
	return offer, ""
}

func (s *Service) checkDelivery(plan *job.Plan, settings job.Settings) error {
	if _, lacking := s.offerOf(plan); settings.UsesBatchAPI() && lacking != "" {
		return problem.New(problem.InvalidJob, "delivery: batch needs a provider's batch API, and tranche has none for %s; "+
			"use --delivery live, or a model of %s", lacking, batchapi.Providers)
	}
	if settings.UsesBatchAPI() && plan.Kind == job.Requests {
		return problem.New(problem.InvalidJob, "delivery: requests that come through the Batch API are always sent live")
	}
	return nil
}

// implyDelivery takes a deadline as leave to wait for the provider's batch, where no delivery has been chosen.
func (s *Service) implyDelivery(plan *job.Plan, change *job.Settings, stored job.Settings) {
	if change.HasDeadline() && change.Delivery == nil && stored.Delivery == nil {
		if offer, lacking := s.offerOf(plan); lacking == "" && offer.Live && offer.Window > 0 {
			change.Delivery = new(job.DeliverBatch)
		}
	}
}

// ratesOf is the price of most of a batch's calls to a model.
func ratesOf(target *config.Target, settings job.Settings) *price.Rates {
	if settings.UsesBatchAPI() {
		return target.Rates.Batch()
	}
	return target.Rates
}

// awaitProvider makes a live forecast's time and ceiling those of batch delivery,
// if that is set. rounds is how many submissions a budget forces, one after another.
func (s *Service) awaitProvider(f *job.Forecast, p *pipeline.Pipeline, settings job.Settings, rows float64, left remainder, rounds float64) {
	offer, _ := s.offerOf(p.Plan)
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
		spent, atFullPrice := price.USD(left.used.Cost), min(batchapi.MaxTrials/float64(max(left.rows, 1)), 1)
		f.Ceiling.CostUSD = new(spent + price.USD(math.Ceil(float64(*cost-spent)*(1+atFullPrice)/2)))
	}
}

// Submission is calls that are with a provider's batch API.
type Submission struct {
	Profile string `json:"profile"`
	// ID is the provider's, and "" while it is not known whether the provider took it.
	ID          string    `json:"id"`
	Calls       int64     `json:"calls"`
	Done        int64     `json:"done"`
	SubmittedAt time.Time `json:"submitted_at"`
}

func (s Submission) String() string {
	if s.ID == "" {
		return fmt.Sprintf("%s, perhaps taken by %s", text.Count(s.Calls, "call"), s.Profile)
	}
	return fmt.Sprintf("%s in %s at %s", text.Count(s.Calls, "call"), s.ID, s.Profile)
}

// Submissions lists what a batch has with providers, oldest first.
func (s *Service) Submissions(ctx context.Context, id string) ([]Submission, error) {
	b, err := s.Store.Batch(ctx, id)
	if err != nil {
		return nil, err
	}
	stored, err := s.Store.Submissions(ctx, b)
	open := []Submission{}
	for _, sub := range stored {
		if !sub.Began.IsZero() && sub.Calls > 0 {
			open = append(open, Submission{sub.Profile, sub.ID, sub.Calls, sub.Done, sub.Began.UTC()})
		}
	}
	return open, err
}
