package price_test

import (
	"encoding/json"
	"flag"
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/model"
)

func day(date string) time.Time {
	at, _ := time.Parse(time.DateOnly, date)
	return at
}

func TestEstimatesAndLosses(t *testing.T) {
	for got, want := range map[string]string{
		price.Rough(0): "$0.00", price.Rough(0.000123): "$0.00012", price.Rough(0.0123): "$0.012", price.Rough(0.499): "$0.50", price.Rough(12.3456): "$12.35",
		(-price.Dollar / 2).String(): "-$0.50",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestMoneyIsExact(t *testing.T) {
	for dollars, shown := range map[string]string{"0": "$0.00", "0.1": "$0.10", "0.0123": "$0.0123", "0.000000007": "$0.000000007", "123456789.123456789": "$123456789.12", "100": "$100.00"} {
		amount, err := price.Parse(dollars)
		if written, _ := json.Marshal(amount); err != nil || string(written) != dollars || amount.String() != shown {
			t.Errorf("%s is written %s and shown %s: %v", dollars, written, amount, err)
		}
	}
	for _, bad := range []string{"", "-1", "1/3", "NaN", "1e999", "$5"} {
		if amount, err := price.Parse(bad); err == nil {
			t.Errorf("%q is %s", bad, amount)
		}
	}
}

func TestLookup(t *testing.T) {
	// The values are dollars for a million input tokens, or "" where no price is known.
	for name, want := range map[string]string{
		"openai/gpt-4o-mini": "0.15", "openai/GPT-4o-mini-2024-07-18": "0.15", "azure/gpt-5.4": "2.5", "azure/my-deployment": "",
		"anthropic/claude-haiku-4-5-20251001": "1", "anthropic/claude-opus-5": "5", "anthropic/claude-opus-5-5": "4", "anthropic/claude-opus-5-9": "",
		"anthropic/claude-haiku-4-5-turbo": "", "gemini/models/gemini-2.5-flash": "0.3", "vertex/gemini-2.5-flash-lite": "0.1",
		"bedrock/global.anthropic.claude-haiku-4-5-20251001-v1:0": "1", "bedrock/eu.amazon.nova-lite-v1:0": "0.06",
		"bedrock/arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-haiku-4-5-20251001-v1:0": "1.1",
		"openrouter/anthropic/claude-haiku-4.5": "1", "ollama/gpt-4o": "",
	} {
		provider, name, _ := strings.Cut(name, "/")
		var got []byte
		if rates := price.Lookup(provider, name, day("2026-10-01")); rates != nil {
			got, _ = json.Marshal(rates.Input)
		}
		if string(got) != want {
			t.Errorf("%s of %s costs %q, want %q", name, provider, got, want)
		}
	}
}

func TestPricesChangeOnTheirDay(t *testing.T) {
	before, after := price.Lookup("openai", "gpt-5.6-luna", day("2026-07-29")), price.Lookup("openai", "gpt-5.6-luna", day("2026-07-30"))
	if before.Input != price.Dollar || after.Input != price.Dollar/5 {
		t.Errorf("%s, then %s", before.Input, after.Input)
	}
}

func TestLongCallsBatchesAndSavings(t *testing.T) {
	rates := price.Lookup("anthropic", "claude-haiku-5-5", day("2026-10-01"))
	long := model.Usage{InputTokens: 200_000, CacheReadTokens: 100_000, OutputTokens: 10_000}
	for _, c := range []struct {
		got        price.USD
		millionths float64
	}{
		{rates.Cost(model.Usage{InputTokens: 100_000, OutputTokens: 10_000}), 100_000*0.1 + 10_000*0.5},
		{rates.Cost(long), 100_000*0.5 + 100_000*0.05 + 10_000*2.5},
		{rates.Batch().Cost(long), (100_000*0.5 + 100_000*0.05 + 10_000*2.5) / 2},
		{rates.CacheSaving(long), 100_000 * (0.5 - 0.05)},
		{rates.CacheSaving(model.Usage{InputTokens: 1000, CacheWriteTokens: 1000}), 1000 * (0.1 - 0.125)},
		{rates.Ceiling(math.MaxInt64, math.MaxInt64), 1e15},
	} {
		if c.got != price.USD(c.millionths*1000) {
			t.Errorf("got %d billionths, want %v millionths", c.got, c.millionths)
		}
	}
}

func TestCatalogHasNoFalseZero(t *testing.T) {
	providers := map[string]bool{}
	for _, entry := range price.Catalog(time.Now()) {
		providers[entry.Provider] = true
		if entry.Rates.Input+entry.Rates.Output == 0 && !strings.HasSuffix(entry.Model, ":free") {
			t.Errorf("%s of %s is free", entry.Model, entry.Provider)
		}
	}
	if len(providers) != 11 || day(price.CatalogDate()).IsZero() {
		t.Errorf("the catalog of %q has %v", price.CatalogDate(), providers)
	}
}

func TestNoCallCostsMoreThanItsCeiling(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	catalog := price.Catalog(time.Now())
	rapid.Check(t, func(t *rapid.T) {
		upTo := func(most int64) int64 { return rapid.Int64Range(0, most).Draw(t, "tokens") }
		input, output := upTo(2_000_000), upTo(200_000)
		usage := model.Usage{InputTokens: input - upTo(input), OutputTokens: output - upTo(output), CacheReadTokens: upTo(input), CacheWriteTokens: upTo(input)}
		for _, entry := range catalog {
			for _, rates := range []*price.Rates{entry.Rates, entry.Rates.Batch()} {
				if rates.Cost(usage) > rates.Ceiling(input, output) {
					t.Fatalf("%s: %+v costs more than the ceiling for %d and %d", entry.Model, usage, input, output)
				}
			}
		}
	})
}

func TestTiersRegionsAndReportedCosts(t *testing.T) {
	of := func(name, address string) *price.Rates {
		return price.Of(model.Traits{Name: name, Address: address}, day("2026-12-15"))
	}
	in := func(tier string) model.Usage { return model.Usage{InputTokens: 1000, OutputTokens: 100, Tier: tier} }
	asking := func(name, value string) model.Params {
		return model.Params{Extra: map[string]json.RawMessage{name: json.RawMessage(value)}}
	}
	const gptCost, flashCost = 1000*2.5 + 100*15, 1000*1.5 + 100*9
	gpt, own := of("openai/gpt-5.4", "https://api.openai.com/v1"), &price.Rates{Input: price.Dollar}
	europe := of("vertex/gemini-3.5-flash", "https://europe-west4-aiplatform.googleapis.com")
	reported := model.Usage{InputTokens: 1000, CacheReadTokens: 1000, Tier: "flex", CostUSD: new(0.25)}
	for name, c := range map[string]struct {
		got        price.USD
		millionths float64
	}{
		"priority":          {gpt.Cost(in("priority")), gptCost * 2},
		"the model's own":   {of("azure/gpt-5.5", "").Cost(in("priority")), (1000*5 + 100*30) * 2.5},
		"flex":              {gpt.Cost(in("flex")), gptCost / 2},
		"long":              {gpt.Cost(model.Usage{InputTokens: 300_000, Tier: "flex"}), 300_000 * 2.5},
		"unknown":           {gpt.Cost(in("scale")), gptCost},
		"in a batch":        {gpt.Batch().Cost(in("flex")), gptCost / 2},
		"two at once":       {of("anthropic/claude-opus-5-5", "").Cost(in("fast+us")), (1000*4 + 100*20) * 2.2},
		"the user's price":  {own.Cost(in("flex")), 1000},
		"reserved":          {gpt.For(asking("service_tier", `"fast"`)).Ceiling(1000, 100), gptCost * 2},
		"not promised":      {gpt.For(asking("service_tier", `"flex"`)).Ceiling(1000, 100), gptCost},
		"Bedrock's":         {of("bedrock/amazon.nova-pro-v1:0", "").For(asking("serviceTier", `{"type":"priority"}`)).Ceiling(1000, 0), 1000 * 0.8 * 1.75},
		"global":            {of("vertex/gemini-3.5-flash", "https://aiplatform.googleapis.com").Cost(in("")), flashCost},
		"regional, once":    {europe.Regional().Cost(in("")), flashCost * 1.1},
		"regional priority": {europe.Cost(in("priority")), flashCost * 1.1 * 1.8},
		"before Gemini 3":   {of("vertex/gemini-2.5-pro", "https://us-central1-aiplatform.googleapis.com").Cost(in("")), 1000*1.25 + 100*10},
		"OpenAI's regions":  {of("openai/gpt-5.4", "https://eu.api.openai.com/v1").Cost(in("")), gptCost * 1.1},
		"reported":          {gpt.Cost(reported), 250_000},
		"its saving":        {gpt.CacheSaving(reported), 1000 * (2.5 - 0.25) / 2},
		"no number":         {own.Cost(model.Usage{InputTokens: 1000, CostUSD: new(math.NaN())}), 1000},
	} {
		if c.got != price.USD(math.Round(c.millionths*1000)) {
			t.Errorf("%s: got %d billionths, want %v millionths", name, c.got, c.millionths)
		}
	}
}

func TestACallIsOffPeakOnlyIfItBeginsAndEndsSo(t *testing.T) {
	rates, usage := price.Lookup("deepseek", "deepseek-flash", day("2026-10-01")), model.Usage{InputTokens: 1e6}
	for began, want := range map[string]string{
		"2026-10-01T00:58:00Z": "$0.15", "2026-10-01T00:59:30Z": "$0.30", "2026-10-01T03:59:30Z": "$0.30", "2026-10-01T04:00:00Z": "$0.15",
		"2026-10-01T15:00:00+08:00": "$0.30", "2026-10-01T10:00:00Z": "$0.15", "2026-10-03T02:00:00Z": "$0.15",
	} {
		at, _ := time.Parse(time.RFC3339, began)
		if got := rates.During(at, at.Add(time.Minute)).Cost(usage).String(); got != want {
			t.Errorf("a call at %s costs %s, not %s", began, got, want)
		}
	}
	if got := rates.Ceiling(1e6, 0).String(); got != "$0.30" {
		t.Errorf("it reserves %s", got)
	}
}
