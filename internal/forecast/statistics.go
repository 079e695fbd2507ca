package forecast

import (
	"math"

	"github.com/tranche/tranche/internal/spec/job"
)

const normal975 = 1.959964

// studentT approximates the 97.5th percentile of Student's t by its Cornish-Fisher series.
func studentT(freedom float64) float64 {
	return normal975 + 2.3723/freedom + 2.8225/(freedom*freedom) + 2.5558/(freedom*freedom*freedom) + 3/math.Pow(freedom, 4.5)
}

// Proportion is hits out of total, with its 95% Wilson interval.
func Proportion(hits, total float64) job.Range {
	if total == 0 {
		return job.Range{High: 1}
	}
	const z2 = normal975 * normal975
	share := hits / total
	centre := (hits + z2/2) / (total + z2)
	margin := normal975 * math.Sqrt(total*share*(1-share)+z2/4) / (total + z2)
	return job.Range{Low: min(share, max(centre-margin, 0)), Expected: share, High: max(share, min(centre+margin, 1))}
}

// SignTest is the chance of a split at least as uneven as a against b, were each side equally likely.
func SignTest(a, b int64) float64 {
	n, fewer := float64(a+b), float64(min(a, b))
	logFactorial := func(k float64) float64 {
		value, _ := math.Lgamma(k + 1)
		return value
	}
	tail := 0.0
	for k := 0.0; k <= fewer; k++ {
		tail += math.Exp(logFactorial(n) - logFactorial(k) - logFactorial(n-k) - n*math.Ln2)
	}
	return min(2*tail, 1)
}
