package agree

import (
	"context"
	"math"
	"slices"
)

// firstReach is wide, since a small trial calibrates a cheaper model only roughly.
const firstReach = 2

// firstGuess spreads out the confidences near 1, where most of them lie.
func firstGuess(row *Row) ([]string, float32) {
	return row.First, float32(-math.Log10(1-min(max(row.Confidence, 0), 1)+1e-9) / 2)
}

// tryFirst puts a sample to both models. Only if that promises a saving is the cheaper one asked about every row.
func (p *planner) tryFirst(ctx context.Context) (*Step, error) {
	if p.Tryout == nil {
		p.Tryout = p.sample(p.Open, min(max(p.rows()*3/100, 100), 1000))
		return &Step{Action: AskFirst, Rows: p.Tryout}, nil
	}
	if unasked := without(p.Tryout, without(p.Tryout, p.Open)); len(unasked) > 0 {
		return &Step{Action: Learn, Rows: unasked}, nil
	}
	var trials []Trial
	var cost, firstCost float64
	for row, err := range p.table.Read(ctx, p.Tryout) {
		if err != nil {
			return nil, err
		}
		if labels, margin := firstGuess(row); labels != nil && row.Answer != nil {
			trials = append(trials, Trial{margin, !slices.Equal(labels, row.Answer), 0})
		}
		cost, firstCost = cost+row.Cost, firstCost+row.FirstCost
	}
	if len(trials) == 0 {
		return askAll("the first model gave no answers with a confidence"), nil
	}
	rows := p.Tryout
	if p.Adopted {
		rows = p.Open
	}
	guesses, err := p.guess(ctx, rows, firstGuess)
	if err != nil {
		return nil, err
	}
	const poor = "the first model's answers were too often not the model's"
	c := p.calibrate(trials)
	o := p.foresee(guesses.ranked, c, firstReach)
	switch {
	case p.Adopted:
		return p.draw(guesses, c, o, poor), nil
	case o.saved <= p.rows()/10:
		return askAll(poor), nil
	case cost > 0 && firstCost*float64(len(p.Open)) >= cost*float64(o.saved):
		return askAll("the first model would have cost more than it saved"), nil
	}
	p.Adopted = true
	return &Step{Action: AskFirst, Rows: p.Open, Estimate: o.estimate}, nil
}
