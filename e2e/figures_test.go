//go:build linux

package e2e

import (
	"math"
	"testing"
)

func TestCompareGivesNoVerdictWhenItScoredNoRow(t *testing.T) {
	u := begin(t)
	u.write("rows.csv", "text,gold\na,\nb,\n")
	u.run(0, label()...)
	u.run(0, label("-m", "strong", "--batch-id", "c")...)
	u.run(0, "compare", "b", "c", "--gold", "gold").prints("no row was scored")
	u.json(0, "compare", "b", "c", "--gold", "gold").has(fields{"scored_rows": 0, "pairs.0.too_small_to_tell": false, "pairs.0.p_value": nil})
}

func TestAnUnpricedBatchDoesNotHideTheStoresDollars(t *testing.T) {
	u := begin(t)
	u.table(2)
	cost := u.json(0, label()...).Get("usage.cost_usd").Num
	u.json(0, label("-m", "openai/unlisted", "--batch-id", "c")...).has(fields{"usage.cost_usd": nil})
	u.json(0, "report", "c").has(fields{"project_usage.cost_usd": cost, "project_unpriced_calls": 2})
	u.run(0, "report", "b").prints("leaves out 2 calls with no known price")
}

func TestAForecastFollowsACorrectedPrice(t *testing.T) {
	u := begin(t)
	u.table(100)
	pilot := u.json(0, label("--price", "1,5", "--pilot", "10")...)
	spent, whole := pilot.Get("usage.cost_usd").Num, pilot.Get("forecast.cost_usd.expected").Num
	corrected := u.json(0, label("--price", "10,50", "--dry-run")...).Get("forecast.cost_usd.expected").Num
	if want := spent + 10*(whole-spent); math.Abs(corrected-want) > want/100 {
		t.Errorf("the forecast is %v, want %v", corrected, want)
	}
}

func TestUnreadableFilesAreForecastToCostNothing(t *testing.T) {
	u := begin(t)
	u.write("d/a", "text")
	u.write("d/b", "\x00\xff")
	u.write("d/c", "\x00\xfe")
	u.json(0, "run", "d", "-p", "{text}", "--dry-run").has(fields{"reuse.paid_rows": 1, "forecast.model_calls.expected": 1})
}
