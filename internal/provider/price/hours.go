package price

import (
	"slices"
	"time"
)

const clockLayout = "15:04"

// OffPeak is a lower price outside some hours of the day.
type OffPeak struct {
	// Factor is the price as a multiple of the peak's.
	Factor float64 `json:"factor"`
	// Peaks are the hours of the full price, each from one HH:MM in UTC until another.
	Peaks [][2]string `json:"peaks"`
	// Weekends says that Saturday and Sunday have no peak.
	Weekends bool `json:"weekends,omitempty"`
}

func (o *OffPeak) holds(at time.Time) bool {
	at = at.UTC()
	if day := at.Weekday(); o.Weekends && (day == time.Saturday || day == time.Sunday) {
		return true
	}
	clock := at.Format(clockLayout)
	return !slices.ContainsFunc(o.Peaks, func(peak [2]string) bool {
		if from, until := peak[0], peak[1]; until < from {
			return clock >= from || clock < until
		}
		return clock >= peak[0] && clock < peak[1]
	})
}

// During returns the rates of a call that began and ended at these times. Providers
// do not say which of them counts, so both must be off peak. Unknown rates stay nil.
func (r *Rates) During(began, ended time.Time) *Rates {
	if r == nil || r.offPeak == nil || !r.offPeak.holds(began) || !r.offPeak.holds(ended) {
		return r
	}
	lower := *r.times(r.offPeak.Factor)
	lower.tiers = r.tiers
	return &lower
}

// OffPeakFactor is the lowest price of the day as a multiple of these rates, which may be nil.
func (r *Rates) OffPeakFactor() float64 {
	if r == nil || r.offPeak == nil {
		return 1
	}
	return r.offPeak.Factor
}
