package job

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestParseBudget(t *testing.T) {
	for amounts, want := range map[string]string{
		"5usd|200000tokens|500calls|90seconds": `{"tokens":200000,"model_calls":500,"active_seconds":90,"cost_usd":5}`,

		"$0.07":            `{"cost_usd":0.07}`,
		" .5 USD ":         `{"cost_usd":0.5}`,
		"1,250.50dollars":  `{"cost_usd":1250.5}`,
		"0usd":             `{"cost_usd":0}`,
		"1.1ktokens":       `{"tokens":1100}`,
		"2M tokens|1call":  `{"tokens":2000000,"model_calls":1}`,
		"1_000_000 tokens": `{"tokens":1000000}`,
		"1.5s":             `{"active_seconds":1.5}`,
	} {
		if got, err := ParseBudget(strings.Split(amounts, "|")); err != nil || encoded(t, got) != want {
			t.Errorf("%q gave %v, %v", amounts, got, err)
		}
	}
}

func TestParseBudgetNeverGuesses(t *testing.T) {
	for _, amount := range []string{
		"", "5", "5k", "usd", "-5usd", "2,50usd", "0,500usd", "5eur", "$5tokens", "1.5calls", "500ms", "1e3usd", "NaNusd",
		"2000000000usd", strings.Repeat("9", 30) + "tokens",
	} {
		if got, err := ParseBudget([]string{amount}); err == nil || !strings.Contains(err.Error(), "as in 5usd") {
			t.Errorf("%q gave %v, %v", amount, got, err)
		}
	}
	if got, err := ParseBudget([]string{"5usd", "9calls", "$5"}); err == nil || !strings.Contains(err.Error(), "repeats a unit") {
		t.Errorf("two dollar amounts gave %v, %v", got, err)
	}
}

func TestSettingsChangeOneByOne(t *testing.T) {
	const all = `{"concurrency":4,"partition_size":9,"timeout_seconds":1.5,"max_retries":3,"fallback_profile":"strong",` +
		`"max_output_tokens":99,"max_turns":7,"item_budget":{"model_calls":2},"global_budget":{"tokens":10,"cost_usd":1},` +
		`"item_forecast":{"active_seconds":2},"continue_on_error":false,"delivery":"batch","deadline":"6h"}`
	base := parsed(t, all).Settings
	if a, b := encoded(t, base.Over(Settings{})), encoded(t, Settings{}.Over(base)); a != all || b != all {
		t.Errorf("a setting was lost:\n%s\n%s", a, b)
	}
	got := parsed(t, "max_retries: 0\nglobal_budget: {cost_usd: 2}").Over(base)
	if want := strings.NewReplacer(`"max_retries":3`, `"max_retries":0`, `"cost_usd":1`, `"cost_usd":2`).Replace(all); encoded(t, got) != want {
		t.Errorf("got %s, want %s", encoded(t, got), want)
	}
}

func TestDefaultSettings(t *testing.T) {
	var s Settings
	got := []any{s.CallLimit(), s.Retries(), s.Turns(), s.OutputCap(), s.Timeout(), s.StopsOnError(), s.UsesBatchAPI(), s.Fallback()}
	if want := []any{512, 2, 50, 0, 10 * time.Minute, false, false, ""}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func FuzzParseBudget(f *testing.F) {
	f.Add("$1,000.5k")
	f.Add("2_000 m tokens")
	f.Fuzz(func(t *testing.T, amount string) {
		if budget, err := ParseBudget([]string{amount}); err == nil && (budget.IsZero() || budget.Validate() != nil) {
			t.Errorf("%q gave %v", amount, budget)
		}
	})
}
