// Package forecast estimates: the size of a request, what the rest of a batch
// will take, and how sure a measured share is.
package forecast

import (
	"math"

	"github.com/tranche/tranche/internal/spec/job"
)

// Observation is one finished item. Size is how many bytes of its row go into prompts.
type Observation struct {
	Size, Tokens, Calls, Cost, Seconds float64
	Failed                             bool
}

// Sample holds the sums that a regression on size needs, and so never grows.
type Sample struct {
	Count    float64 `json:"count"`
	Failures float64 `json:"failures"`
	Size     Sums    `json:"size"`
	Tokens   Sums    `json:"tokens"`
	Calls    Sums    `json:"calls"`
	Cost     Sums    `json:"cost"`
	Seconds  Sums    `json:"seconds"`
}

// Sums are those of a quantity, of its square and cube, and of its product with size.
type Sums [4]float64

func (s *Sums) add(value, size float64) {
	s[0] += value
	s[1] += value * value
	s[2] += value * value * value
	s[3] += value * size
}

// Scale makes the sums those of a quantity that is this many times as large.
func (s *Sums) Scale(by float64) {
	*s = Sums{s[0] * by, s[1] * by * by, s[2] * by * by * by, s[3] * by}
}

// Weighted is the mean with each value counted by its own size, so that zeros do not lower it.
func (s Sums) Weighted() float64 {
	if s[0] == 0 {
		return 0
	}
	return s[1] / s[0]
}

// Add includes one more item.
func (s *Sample) Add(o Observation) {
	s.Count++
	if o.Failed {
		s.Failures++
	}
	s.Size.add(o.Size, o.Size)
	s.Tokens.add(o.Tokens, o.Size)
	s.Calls.add(o.Calls, o.Size)
	s.Cost.add(o.Cost, o.Size)
	s.Seconds.add(o.Seconds, o.Size)
}

// Rest gives the total of one of the sample's quantities over the items still
// to run, as a 95% range. size is the total size of those items.
//
// The mean is a regression estimate on size, which removes the part of the
// error that is due to long and short rows. Output lengths are skewed, and a
// small sample usually misses their tail, so the upper bound is widened by the
// sample's skewness.
func (s *Sample) Rest(quantity Sums, items, size float64) job.Range {
	n := s.Count
	if n == 0 || items <= 0 {
		return job.Range{}
	}
	mean, meanSize := quantity[0]/n, s.Size[0]/n
	spread := max(quantity[1]-n*mean*mean, 0)
	sizeSpread, covariance := s.Size[1]-n*meanSize*meanSize, quantity[3]-n*mean*meanSize
	expected, residual, freedom, leverage := mean, spread, n-1, 0.0
	if n >= 8 && sizeSpread > 1e-9*s.Size[1] && covariance > 0 {
		slope, shift := covariance/sizeSpread, size/items-meanSize
		expected = max(mean+slope*shift, mean/10)
		residual, freedom, leverage = max(spread-slope*covariance, 0), n-2, shift*shift/sizeSpread
	}
	if freedom < 1 {
		return job.Range{Low: expected * items / 3, Expected: expected * items, High: expected * items * 3}
	}
	margin := studentT(freedom) * math.Sqrt(residual/freedom*(1/n+1/items+leverage))
	skew := 0.0
	if spread > 1e-9*quantity[1] {
		skew = (quantity[2]/n - 3*mean*spread/n - mean*mean*mean) / math.Pow(spread/n, 1.5)
	}
	upper := margin * (1 + 1.5*max(skew, 0)/math.Sqrt(n))
	return job.Range{Low: max(expected-margin, 0) * items, Expected: expected * items, High: (expected + upper) * items}
}

// RestFailures gives how many of the items still to run will fail.
func (s *Sample) RestFailures(items float64) job.Range {
	share := Proportion(s.Failures, s.Count)
	return job.Range{Low: share.Low * items, Expected: share.Expected * items, High: share.High * items}
}
