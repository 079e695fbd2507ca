package web

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/job"
	"github.com/tranche/tranche/internal/service"
	"github.com/tranche/tranche/internal/text"
)

// chart is a line over running time. Its coordinates go from 0 to 100, and are stretched to fit.
type chart struct {
	Title, Summary string
	// Points are those of the line, and Top, Middle and End label the axes.
	Points, Top, Middle, End string
	// Limit labels a line across the chart at LimitY, if there is one.
	Limit  string
	LimitY float64
	// Table is the same in words: pairs of a time and a value.
	Table [][2]string
}

// lineChart draws values at equal steps over so many seconds. limit is 0 if there is none.
func lineChart(title string, values []float64, seconds, limit float64, write func(float64) string) chart {
	highest := slices.Max(values)
	// A limit far above the line would flatten it.
	if limit > 20*highest {
		limit = 0
	}
	top := roundUp(max(highest, limit))
	c := chart{Title: title, Top: write(top), Middle: write(top / 2), End: text.Duration(seconds)}
	if limit > 0 {
		c.Limit, c.LimitY = write(limit), tenths(100-100*limit/top)
	}
	var points []string
	last := len(values) - 1
	for i, value := range values {
		along := float64(i) / float64(last)
		points = append(points, fmt.Sprintf("%g,%g", tenths(100*along), tenths(100-100*value/top)))
		if (last-i)%((last+5)/6) == 0 && i > 0 {
			c.Table = append(c.Table, [2]string{text.Duration(along * seconds), write(value)})
		}
	}
	c.Points = strings.Join(points, " ")
	return c
}

func tenths(n float64) float64 { return math.Round(10*n) / 10 }

// roundUp gives the end of an axis whose middle is a round number too.
func roundUp(n float64) float64 {
	if n <= 0 {
		return 1
	}
	unit, steps := math.Pow(10, math.Floor(math.Log10(n))), []float64{1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10}
	at, _ := slices.BinarySearch(steps, n/unit-1e-9)
	return unit * steps[min(at, len(steps)-1)]
}

func chartsOf(b *job.Batch, timeline []service.Moment) []chart {
	end := timeline[len(timeline)-1]
	series := func(of func(service.Moment) float64) (values []float64) {
		for _, moment := range timeline {
			values = append(values, of(moment))
		}
		return values
	}
	done := series(func(m service.Moment) float64 { return m.Finished })
	progress := lineChart("Rows finished", done, end.Seconds, 0, text.Rough)
	progress.Summary = fmt.Sprintf("%s of %s in %s", text.Number(finished(b.Counts)), text.Number(b.Counts.Total), progress.End)

	budget := b.Settings.GlobalBudget
	title, spent, write := "Tokens used", series(func(m service.Moment) float64 { return m.Tokens }), text.Rough
	limit := float64(*cmp.Or(budget.Tokens, new(int64)))
	if b.Usage.CostUSD != nil && end.CostUSD > 0 && (budget.CostUSD != nil || budget.Tokens == nil) {
		title, spent, write, limit = "Spend", series(func(m service.Moment) float64 { return m.CostUSD }), dollars, 0
		if budget.CostUSD != nil {
			limit = budget.CostUSD.Dollars()
		}
	}
	spend := lineChart(title, spent, end.Seconds, limit, write)
	if spend.Summary = write(spent[len(spent)-1]) + " so far"; limit > 0 {
		spend.Summary = fmt.Sprintf("%s of a budget of %s", write(spent[len(spent)-1]), write(limit))
	}
	return []chart{progress, spend, throughputChart(done, end.Seconds)}
}

func throughputChart(done []float64, seconds float64) chart {
	last := len(done) - 1
	unit, per := "second", 1.0
	if done[last] < seconds {
		unit, per = "minute", 60
	}
	// Each rate is over the steps on both sides, which evens out calls that end together.
	rates := make([]float64, len(done))
	for i := range rates {
		from, to := max(i-1-last/20, 0), min(i+1+last/20, last)
		rates[i] = per * (done[to] - done[from]) / (seconds * float64(to-from) / float64(last))
	}
	c := lineChart("Throughput", rates, seconds, 0, text.Rough)
	c.Summary = fmt.Sprintf("%s rows a %s on average", text.Rough(per*done[last]/seconds), unit)
	return c
}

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
func scatterOf(c *service.Comparison) *scatter {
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
		p.Across = append(p.Across, tick{x(mark), dollars(mark)})
	}
	return x
}
