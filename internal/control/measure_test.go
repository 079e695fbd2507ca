package control

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/control/preflight"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/run/gate"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/model"
)

func createJob(t *testing.T, s *Services, j *job.Job) (*ledger.Batch, *pipeline.Pipeline) {
	t.Helper()
	if _, err := s.Preflight.Create(t.Context(), checkJob(t, s, preflight.Request{Job: j})); err != nil {
		t.Fatal(err)
	}
	b, p, err := s.Batches.Load(t.Context(), j.BatchID)
	if err != nil {
		t.Fatal(err)
	}
	return b, p
}

func TestPilotRowsSpanTheLengths(t *testing.T) {
	s := openWithModels(t, nil)
	rows := [][]string{{"text"}}
	for n := range 100 {
		rows = append(rows, []string{strings.Repeat("x", 100-n)})
	}
	batch, _ := createJob(t, s, labelJob(t, "m", writeTable(t, rows)))
	if sample, err := s.Lifecycle.PilotRows(t.Context(), batch, 7, lifecycle.Draw{}); err != nil || !slices.Equal(sample, []int64{13, 25, 38, 50, 63, 75, 88}) {
		t.Errorf("rows %v, error %v", sample, err)
	}
}

// TestPilotsForecastCost gives each of BANKING77's questions a lognormal number
// of output tokens, and sets the forecast from 60 rows against the whole bill.
func TestPilotsForecastCost(t *testing.T) {
	s, ctx := openWithModels(t, nil), t.Context()
	batch, p := createJob(t, s, labelJob(t, "m", testenv.Data(t, "data/banking77/test.csv")))
	sample, err := s.Lifecycle.PilotRows(ctx, batch, 60, lifecycle.Draw{})
	if err != nil {
		t.Fatal(err)
	}
	d, err := s.Store.DatasetOf(ctx, batch)
	if err != nil {
		t.Fatal(err)
	}
	var sizes []int
	for row, err := range s.Store.Rows(ctx, d, 0) {
		if err != nil {
			t.Fatal(err)
		}
		sizes = append(sizes, p.Size(record.Parse(row.Data)))
	}

	const pilots, framingTokens = 200, 20
	for _, sigma := range []float64{0.5, 1} {
		var misses []float64
		held := 0
		for seed := range uint64(pilots) {
			random, b, truth := rand.New(rand.NewPCG(seed, 77)), *batch, 0.0
			for i, size := range sizes {
				output := math.Round(100 * math.Exp(sigma*random.NormFloat64()))
				bill := gate.Bill(fiveToOne, model.Usage{InputTokens: framingTokens + forecast.Tokens(size), OutputTokens: int64(output)})
				truth += price.USD(bill.Cost).Dollars()
				if slices.Contains(sample, int64(i+1)) {
					b.Books.Used.Add(bill)
					b.Counts.Move(job.ItemPending, job.ItemSucceeded, 1)
					b.Sample.Add(forecast.Observation{Size: float64(size), Tokens: float64(bill.Tokens()), Calls: 1, Cost: float64(bill.Cost)})
				}
			}
			f, _ := s.Batches.Forecaster.Measure(&b, d, p)
			misses = append(misses, math.Abs(f.CostUSD.Expected/truth-1))
			if f.CostUSD.Low <= truth && truth <= f.CostUSD.High {
				held++
			}
		}
		slices.Sort(misses)
		median := misses[pilots/2]
		t.Logf("σ %g: median error %.1f%%, and the range held the truth in %d of %d", sigma, 100*median, held, pilots)
		if held < pilots*9/10 || sigma == 0.5 && median > 0.05 {
			t.Errorf("σ %g misses its target", sigma)
		}
	}
}
