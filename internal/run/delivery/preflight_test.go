package delivery_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/internal/spec/job"
)

func TestForecastIsAtHalfPrice(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "openai", plainRows(2000), script())
	forecast := func(fields string) *job.Forecast {
		p, err := w.preflight(fields)
		ok(t, err)
		return p.Forecast
	}
	const capped = "max_output_tokens: 500\n"
	live, batched, due := forecast(capped+echoJob), forecast(capped+batchJob), forecast(capped+batchJob+"deadline: 6h")
	equal(t, "share of the live cost", math.Round(1000*batched.CostUSD.Expected/live.CostUSD.Expected), 500)
	equal(t, "share of the live ceiling", math.Round(1000*batched.Ceiling.CostUSD.Dollars()/live.Ceiling.CostUSD.Dollars()), 505)
	equal(t, "longest time", batched.Seconds.High, 24*3600)
	equal(t, "ceiling with a deadline", *due.Ceiling.CostUSD, *live.Ceiling.CostUSD)
	equal(t, "hours with a deadline", math.Round(due.Seconds.High/3600), 6)
}

func TestPreflightWarnings(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ provider, fields, want string }{
		{"openai", "global_budget: {cost_usd: 100}\ndeadline: 6h", ""},
		{"openai", "global_budget: {cost_usd: 5}", "submissions, one after another, each of up to 24 hours; if replies are short, --max-output-tokens 128 would make that 1"},
		{"gemini", "global_budget: {tokens: 400000}\nmax_output_tokens: 100", "each of up to 48 hours; a higher budget"},
		{"openai", "global_budget: {cost_usd: 0.6}\nmax_output_tokens: 100\ndeadline: 6h", "finishing live by the deadline takes about"},
		{"openai", "deadline: 5s", "the deadline may be missed"},
		{"openai", "deadline: 1h (2020-01-01T00:00:00Z)", "the deadline passed"},
		{"azure", "deadline: 6h", "takes no live calls"},
		{"gemini", "deadline: 6h", "can pay for some rows twice"},
		{"openai", "continue_on_error: false", "do not run in order"},
		{"openai", "fallback_profile: demo", "demo has no batch API"},
	} {
		p, err := newWorld(t, c.provider, plainRows(1500), script()).preflight(batchJob + c.fields)
		ok(t, err)
		if warnings := strings.Trim(fmt.Sprint(p.Warnings), "[]"); !strings.Contains(warnings, c.want) || c.want == "" && warnings != "" {
			t.Errorf("%s with %q should warn of %q, and says:\n%s", c.provider, c.fields, c.want, warnings)
		}
	}
}

func TestOtherProvidersAreRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "openai", plainRows(2), script())
	for _, name := range []string{"demo", "ollama/llama3", "groq/m", "openrouter/m", "deepseek/m"} {
		_, err := w.preflight(batchJob + "model: " + name)
		equal(t, "code", problem.CodeOf(err), problem.InvalidJob)
		contains(t, err.Error(), "has none for "+name, "--delivery live", "anthropic")
	}
	w.launch(echoJob + "model: demo\ndeadline: 1h")
	equal(t, "a deadline alone means batch delivery", w.batch().Settings.UsesBatchAPI(), false)
	_, err := w.Lifecycle.Apply(t.Context(), batchID, lifecycle.Change{Action: job.Configure, Settings: job.Settings{Delivery: new(job.DeliverBatch)}})
	equal(t, "code of a later change", problem.CodeOf(err), problem.InvalidJob)
}

func TestOffersAgreeWithTheServices(t *testing.T) {
	for _, name := range fake.Providers() {
		w := newWorld(t, name, nil, script())
		opened, err := w.host().Gate.Service(t.Context(), "p")
		ok(t, err)
		offer, _ := batchapi.OfferOf(opened.Target.Traits)
		limits := opened.Limits()
		equal(t, name, offer, batchapi.Offer{Window: limits.Window, KeepsPartial: limits.KeepsPartial, Live: !limits.NoLiveCalls, Recall: offer.Recall})
	}
}
