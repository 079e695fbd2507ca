package ledger

import (
	"reflect"

	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/spec/job"
)

// Reusable is what other batches have answered of a batch's unfinished rows.
type Reusable struct {
	// Rows need no call, and would put Size bytes into prompts.
	Rows int64 `json:"rows,omitempty"`
	Size int64 `json:"size,omitempty"`
	// Steps is what is saved on the other rows.
	Steps Tally `json:"steps,omitzero"`
	// PassedOver counts the rows that are not among those, since a pilot of packs will pay for them.
	PassedOver int64 `json:"passed_over,omitempty"`
}

// observe adds a finished item to the sample, as if it had reused nothing, and at the price that the items to come will have.
func (b *Batch) observe(item *Item, size int, discounted bool) {
	if item.Redone || item.Invalid != "" {
		return
	}
	b.Saved.Add(item.Saved)
	switch left := &b.Reusable; {
	case item.PassedOver && !item.Reused && left.PassedOver > 0:
		left.PassedOver--
	case item.Reused || item.PassedOver || item.Position.FailedBefore:
		left.Rows, left.Size = max(left.Rows-1, 0), max(left.Size-int64(size), 0)
	default:
		left.Steps.combine(item.Saved, func(ours, theirs int64) int64 { return max(ours-theirs, 0) })
	}
	if item.TookPlain {
		b.TookPlain++
		return // What its answer took says nothing of packs.
	}
	if item.Position.FailedBefore || item.Reused && item.Saved.Calls+item.Saved.Tokens() == 0 {
		return // What its answer took is not known.
	}
	whole := item.Usage
	whole.Add(item.Saved)
	b.Sample.Add(forecast.Observation{
		Size: float64(size), Tokens: float64(whole.Tokens()) - item.Surplus.Tokens, Calls: float64(whole.Calls) - item.Surplus.Calls,
		Cost:    ((float64(item.Usage.Cost)-item.Surplus.Cost)/priceShare(discounted) + float64(item.Saved.Cost)) * b.PriceShare(),
		Seconds: whole.Time.Seconds(), Failed: item.Fault != nil,
	})
}

func priceShare(discounted bool) float64 {
	if discounted {
		return 0.5
	}
	return 1
}

// Configure changes the settings of this copy of a batch, and reprices its sample if the delivery or the price changes.
func (b *Batch) Configure(settings job.Settings) {
	if given, sample := settings.Price, &b.Sample; given != nil && !reflect.DeepEqual(given, b.Settings.Price) && len(b.Models) == 1 && sample.Cost[0] > 0 {
		all := b.Books.Used
		all.Add(b.Saved)
		perToken := (float64(all.Input)*float64(*given.Input) + float64(all.Output)*float64(*given.Output)) / 1e6 / float64(max(all.Tokens(), 1))
		sample.Cost.Scale(perToken * sample.Tokens[0] * b.PriceShare() / sample.Cost[0])
	}
	b.Sample.Cost.Scale(priceShare(settings.IsDiscounted()) / b.PriceShare())
	b.Settings = settings
}

// PriceShare is how much of the live price the batch's calls cost.
func (b *Batch) PriceShare() float64 { return priceShare(b.Settings.IsDiscounted()) }
