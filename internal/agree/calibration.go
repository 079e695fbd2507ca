package agree

import "math"

const (
	power = 0.6
	// fading is how fast a trial loses weight with its age, and trendPrior holds the trend near 0.
	fading, trendPrior = 1.5, 0.2
)

// stretch keeps the curve from falling to nothing at wide margins, where a model still disagrees now and then.
func stretch(margin float32) float64 { return math.Pow(float64(margin), power) }

// Trial is a guess that was made before the model was asked.
type Trial struct {
	Margin float32
	Wrong  bool
	// Known counts the answers that its guesser had learnt from.
	Known int
}

// calibration turns a margin into the chance that the guess is wrong. It only steers the rounds: the promise does not rest on it.
type calibration struct {
	intercept, slope float64
	// failing is the share of calls that fail, which an audit counts as wrong.
	failing float64
}

func logistic(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

func (c calibration) differs(margin float32) float64 {
	return logistic(c.intercept + c.slope*stretch(margin))
}

func (c calibration) wrong(margin float32) float64 {
	return c.failing + (1-c.failing)*c.differs(margin)
}

// age is 0 for a trial of the present guesser, and grows with the answers that have been learnt since.
func (p *planner) age(t Trial) float64 {
	if t.Known == 0 {
		return 0
	}
	return math.Log(float64(max(len(p.Answered), t.Known)) / float64(t.Known))
}

// calibrate fits a logistic curve. A margin is worth more as the classifier learns, so the slope has a trend with age.
func (p *planner) calibrate(trials []Trial) calibration {
	points, wrong, all := make([]point, len(trials)), 0.5, 1.0
	for i, t := range trials {
		x, age := stretch(t.Margin), p.age(t)
		points[i] = point{[...]float64{1, x, x * age}, t.Wrong, math.Exp(-fading * age)}
		if all += points[i].weight; t.Wrong {
			wrong += points[i].weight
		}
	}
	fitted := fit(points)
	c := calibration{fitted[0], fitted[1], float64(p.Failed) / float64(p.Failed+len(p.Answered)+1)}
	if c.slope > 0 {
		// Margins say nothing, so every guess has the same chance.
		c.intercept, c.slope = math.Log(wrong/(all-wrong)), 0
	}
	return c
}

type point struct {
	x      [3]float64
	wrong  bool
	weight float64
}

// fit is logistic regression by Newton's method. A weak prior keeps it finite where no guess is wrong.
func fit(points []point) (w [3]float64) {
	prior := [...]float64{0.05, 0.05, trendPrior}
	for range 30 {
		// Each row holds the Hessian's, and then the gradient.
		var system [3][4]float64
		for i := range w {
			system[i][i], system[i][3] = prior[i], prior[i]*w[i]
		}
		for _, at := range points {
			chance := logistic(w[0]*at.x[0] + w[1]*at.x[1] + w[2]*at.x[2])
			miss := chance
			if at.wrong {
				miss--
			}
			for i, x := range at.x {
				for j, y := range at.x {
					system[i][j] += at.weight * chance * (1 - chance) * x * y
				}
				system[i][3] += at.weight * miss * x
			}
		}
		step := solve(system)
		size := math.Hypot(math.Hypot(step[0], step[1]), step[2])
		for i := range w {
			w[i] -= step[i] / max(1, size/2)
		}
		if size < 1e-3 {
			break
		}
	}
	return w
}

// solve eliminates without pivoting, which a positive definite system allows.
func solve(system [3][4]float64) (x [3]float64) {
	for i := range system {
		for row := range system {
			if factor := system[row][i] / system[i][i]; row != i {
				for j, value := range system[i] {
					system[row][j] -= factor * value
				}
			}
		}
	}
	for i := range x {
		x[i] = system[i][3] / system[i][i]
	}
	return x
}
