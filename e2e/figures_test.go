//go:build linux

package e2e

import "testing"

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
