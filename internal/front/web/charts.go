package web

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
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

func chartsOf(b *job.Batch, timeline []results.Moment) []chart {
	end := timeline[len(timeline)-1]
	series := func(of func(results.Moment) float64) (values []float64) {
		for _, moment := range timeline {
			values = append(values, of(moment))
		}
		return values
	}
	done := series(func(m results.Moment) float64 { return m.Finished })
	progress := lineChart("Rows finished", done, end.Seconds, 0, text.Rough)
	progress.Summary = fmt.Sprintf("%s of %s in %s", text.Number(b.Counts.Succeeded+b.Counts.Failed), text.Number(b.Counts.Total-b.Counts.Skipped), progress.End)

	budget := b.Settings.GlobalBudget
	title, spent, write := "Tokens used", series(func(m results.Moment) float64 { return m.Tokens }), text.Rough
	limit := float64(*cmp.Or(budget.Tokens, new(int64)))
	if b.Usage.CostUSD != nil && end.CostUSD > 0 && (budget.CostUSD != nil || budget.Tokens == nil) {
		title, spent, write, limit = "Spend", series(func(m results.Moment) float64 { return m.CostUSD }), price.Rough, 0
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
	c.Summary = fmt.Sprintf("Rows a %s: %s on average", unit, text.Rough(per*done[last]/seconds))
	return c
}
