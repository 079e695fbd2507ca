package job

import "math"

// Confidence gives, by a closed field's name, the chance from 0 to 1 that its value is right.
type Confidence map[string]float64

// Chance rounds a probability as a Confidence holds it.
func Chance(p float64) float64 { return math.Round(min(max(p, 0), 1)*1e6) / 1e6 }
