package control

import (
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/model"

	"github.com/tidwall/gjson"
)

func TestOffPeakCallsCostHalfAndForecastsCoverBothPrices(t *testing.T) {
	// At the peak, a row costs $0.0006.
	rates := price.Lookup("deepseek", "deepseek-flash", time.Date(2026, 10, 1, 0, 0, 0, 0, time.UTC))
	answer := func(prompt string) *model.Response {
		text, rows := `{"label":"a"}`, fake.PackOf(prompt)
		if rows != nil {
			text = rows.Reply(func(gjson.Result) string { return `{"label":"a"}` })
		}
		return &model.Response{Message: model.Message{Text: text}, Stop: model.Done, Usage: &model.Usage{OutputTokens: int64(500 * max(len(rows), 1))}}
	}
	rows := [][]string{{"text"}}
	for n := range 100 {
		rows = append(rows, []string{fmt.Sprint("row ", 100+n)})
	}
	for _, pack := range []int{0, 5} {
		synctest.Test(t, func(t *testing.T) {
			s := openAtRates(t, rates, map[string]answerer{"b": answer})
			j := labelJob(t, "b", writeTable(t, rows))
			j.Pack = pack
			check := func(spent, low, high float64) {
				t.Helper()
				b, err := s.Batches.Get(t.Context(), "b")
				if err != nil {
					t.Fatal(err)
				}
				if f := b.Forecast; b.Usage.CostUSD.Dollars() != spent || f != nil && math.Abs(f.CostUSD.Low-low)+math.Abs(f.CostUSD.High-high) > 1e-5 {
					t.Errorf("in packs of %d, %s is spent, and %+v forecast", pack, b.Usage.CostUSD, f.CostUSD)
				}
			}
			runJob(t, s, j, 20) // A bubble's clock starts on a Saturday.
			check(0.006, 0.03, 0.054)
			time.Sleep(50 * time.Hour)
			runJob(t, s, j, 0)
			check(0.054, 0.054, 0.054)
		})
	}
}
