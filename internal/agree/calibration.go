package agree

import "math"

// stretch keeps the curve from falling to nothing at wide margins, where a model still disagrees now and then.
func stretch(margin float32) float64 { return math.Pow(float64(margin), 0.6) }

// Trial is a guess that was made before the model was asked.
type Trial struct {
	Margin float32
	Wrong  bool
	// Weight falls with each round, as the classifier moves on.
	Weight float64
}

// calibration turns a margin into the chance that the guess is wrong. It only steers the rounds: the promise does not rest on it.
type calibration struct {
	intercept, slope float64
	// failing is the share of calls that fail, which an audit counts as wrong.
	failing float64
}

func (c calibration) logistic(margin float32) float64 {
	return 1 / (1 + math.Exp(-c.intercept-c.slope*stretch(margin)))
}

func (c calibration) wrong(margin float32) float64 {
	return c.failing + (1-c.failing)*c.logistic(margin)
}

// calibrate fits a logistic curve by Newton's method. A weak prior keeps it finite where no guess is wrong.
func (p *planner) calibrate(trials []Trial) calibration {
	const prior = 0.05
	c := calibration{failing: float64(p.Failed) / float64(p.Failed+len(p.Answered)+1)}
	for range 30 {
		g0, g1, h00, h01, h11 := prior*c.intercept, prior*c.slope, prior, 0.0, prior
		for _, t := range trials {
			x, chance := stretch(t.Margin), c.logistic(t.Margin)
			miss, weight := t.Weight*chance, t.Weight*chance*(1-chance)
			if t.Wrong {
				miss -= t.Weight
			}
			g0, g1, h00, h01, h11 = g0+miss, g1+miss*x, h00+weight, h01+weight*x, h11+weight*x*x
		}
		det := h00*h11 - h01*h01
		d0, d1 := (h11*g0-h01*g1)/det, (h00*g1-h01*g0)/det
		size := math.Hypot(d0, d1)
		damping := max(1, size/2)
		if c.intercept, c.slope = c.intercept-d0/damping, c.slope-d1/damping; size < 1e-3 {
			break
		}
	}
	if c.slope > 0 {
		// Margins say nothing, so every guess has the same chance.
		wrong, all := 0.5, 1.0
		for _, t := range trials {
			if all += t.Weight; t.Wrong {
				wrong += t.Weight
			}
		}
		c.intercept, c.slope = math.Log(wrong/(all-wrong)), 0
	}
	return c
}
