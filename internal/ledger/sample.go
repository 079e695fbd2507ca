package ledger

import (
	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/job"
)

// observe adds a finished item to the sample, at the price that the items to come will have.
func (b *Batch) observe(item *Item, size int, batched bool) {
	if !item.Redone && item.Invalid == "" {
		b.Sample.Add(forecast.Observation{
			Size: float64(size), Tokens: float64(item.Usage.Tokens()), Calls: float64(item.Usage.Calls),
			Cost:    float64(item.Usage.Cost) * priceShare(b.Settings.UsesBatchAPI()) / priceShare(batched),
			Seconds: item.Usage.Time.Seconds(), Failed: item.Fault != nil,
		})
	}
}

func priceShare(batched bool) float64 {
	if batched {
		return 0.5
	}
	return 1
}

// Configure changes the settings of this copy of a batch, and reprices its sample if the delivery changes.
func (b *Batch) Configure(settings job.Settings) {
	b.Sample.Cost.Scale(priceShare(settings.UsesBatchAPI()) / priceShare(b.Settings.UsesBatchAPI()))
	b.Settings = settings
}
