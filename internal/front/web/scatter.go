package web

import (
	"fmt"
	"math"
	"slices"

	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/provider/price"
)

// scatter sets cost against accuracy. Its coordinates are percentages from the left and the top.
type scatter struct {
	Dots           []dot
	Across, Upward []tick
	Logarithmic    bool
}

type dot struct {
	Number int
	// Low and High are the ends of the accuracy's interval.
	X, Y, Low, High float64
}

type tick struct {
	At    float64
	Label string
}

// scatterOf is nil unless two batches have both a cost and an accuracy.
func scatterOf(c *results.Comparison) *scatter {
	plot, lowest := &scatter{}, 1.0
	var costs []float64
	for i, b := range c.Batches {
		if b.Score != nil && b.Score.Total > 0 && b.ProjectedCostUSD != nil {
			plot.Dots = append(plot.Dots, dot{i + 1, b.ProjectedCostUSD.Expected, b.Score.Accuracy, b.Score.Low, b.Score.High})
			costs, lowest = append(costs, b.ProjectedCostUSD.Expected), min(lowest, b.Score.Low)
		}
	}
	if len(costs) < 2 {
		return nil
	}
	// The axis ends at 100%, and spans a multiple of 20 points so that its quarters are round.
	span := max(math.Ceil(5*(1-lowest))/5, 0.2)
	y := func(share float64) float64 { return tenths(100 * (1 - share) / span) }
	for quarter := range 5 {
		plot.Upward = append(plot.Upward, tick{25 * float64(quarter), fmt.Sprintf("%.0f%%", math.Abs(100-25*span*float64(quarter)))})
	}
	x := plot.costAxis(slices.Min(costs), slices.Max(costs))
	for i, d := range plot.Dots {
		plot.Dots[i] = dot{d.Number, x(d.X), y(d.Y), y(d.Low), y(d.High)}
	}
	return plot
}

func (p *scatter) costAxis(cheapest, dearest float64) (x func(cost float64) float64) {
	top := roundUp(dearest)
	marks := []float64{0, top / 2, top}
	x = func(cost float64) float64 { return tenths(100 * cost / top) }
	if p.Logarithmic = cheapest > 0 && dearest > 20*cheapest; p.Logarithmic {
		first, last := math.Floor(math.Log10(cheapest)), math.Ceil(math.Log10(dearest))
		x = func(cost float64) float64 { return tenths(100 * (math.Log10(cost) - first) / (last - first)) }
		marks = nil
		for power := first; power <= last; power += math.Ceil((last - first) / 3) {
			marks = append(marks, math.Pow(10, power))
		}
	}
	for _, mark := range marks {
		p.Across = append(p.Across, tick{x(mark), price.Rough(mark)})
	}
	return x
}
