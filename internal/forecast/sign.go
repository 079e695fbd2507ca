package forecast

import "math"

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
