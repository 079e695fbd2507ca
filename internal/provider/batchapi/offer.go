package batchapi

import (
	"net/url"
	"strings"
	"time"

	"github.com/tranche/tranche/internal/provider/preset"
	"github.com/tranche/tranche/model"
)

const (
	// Providers names those that have a batch service, for messages.
	Providers = "openai, azure, anthropic or gemini"
	// MaxTrials is how many rows are tried live, at most, for one that gets a valid answer.
	MaxTrials = 20
)

// Offer is what is known of a model's batch service without a key.
type Offer struct {
	// Window and KeepsPartial are as in Limits.
	Window       time.Duration
	KeepsPartial bool
	// Live says that the model also takes live calls.
	Live bool
	// Recall is the time to allow for cancelling a submission and reading its results.
	Recall time.Duration
}

// OfferOf says whether a model has a batch service.
func OfferOf(traits model.Traits) (Offer, bool) {
	// OpenAI takes up to ten minutes to cancel.
	offer := Offer{Window: 24 * time.Hour, KeepsPartial: true, Live: true, Recall: 15 * time.Minute}
	switch provider, _, _ := strings.Cut(traits.Name, "/"); provider {
	case "openai", "anthropic":
	case "azure":
		offer.Live = false
	case "gemini":
		offer.Window, offer.KeepsPartial = 48*time.Hour, false
	default:
		return Offer{}, false
	}
	if address, err := url.Parse(traits.Address); err == nil && preset.Loopback(address) {
		offer.Recall = time.Second
	}
	return offer, true
}

// With is what holds for both offers.
func (o Offer) With(other Offer) Offer {
	return Offer{max(o.Window, other.Window), o.KeepsPartial && other.KeepsPartial, o.Live && other.Live, max(o.Recall, other.Recall)}
}
