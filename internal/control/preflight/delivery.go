package preflight

import (
	"cmp"
	"math"
	"time"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/tools/tool"
)

// maxRounds ends the count of rounds, which is hopeless long before.
const maxRounds = 1000

// Delivery is how a job will use its provider's batch API.
type Delivery struct {
	// WindowSeconds is the longest that the provider takes over one submission.
	WindowSeconds float64 `json:"window_seconds"`
	// Rounds is how many submissions must follow one another, since each has to fit the budget at its worst case.
	Rounds int `json:"rounds"`
	// TriesLive says that a row is run live before the rest are submitted.
	TriesLive bool `json:"tries_live"`
}

// forecastDelivery adds what the delivery and the deadline mean to a forecast whose time is that of live calls.
func (s *Service) forecastDelivery(p *Preflight, f *job.Forecast) {
	rows, finished := float64(max(p.Rows-p.Dataset.InvalidRows, 1)), 0.0
	if p.batch != nil {
		if finished = float64(p.batch.Counts.Succeeded); finished >= rows || p.RowsLeft() == 0 {
			return
		}
	}
	offer, _ := s.Forecaster.OfferOf(p.pipeline.Plan)
	p.noteDeadline(f, offer, 1-finished/rows)
	if !p.Settings.UsesBatchAPI() || offer.Window == 0 {
		return
	}
	p.Delivery = &Delivery{WindowSeconds: offer.Window.Seconds(), Rounds: 1, TriesLive: offer.Live && finished == 0}
	p.noteRounds(f, rows, rows-cmp.Or(finished, float64(p.Reuse.Reused)))
	s.Forecaster.AwaitProvider(f, p.pipeline, p.Settings, rows, p.remainder(), float64(p.Delivery.Rounds))
	if p.Settings.StopsOnError() || p.pipeline.Access() == tool.Shared && p.pipeline.Writes(s.Config) {
		p.warn("with batch delivery all rows are under way at once, so they do not run in order, and a failure stops none that has been submitted")
	}
	if target, err := s.Resolve(p.Settings.Fallback()); err == nil {
		if _, offered := batchapi.OfferOf(target.Traits); !offered {
			p.warn("the fallback %s has no batch API, so its calls are made live", p.Settings.Fallback())
		}
	}
}

// noteDeadline warns of a deadline that will not do what the user hopes. rest is the share of the rows still to run.
func (p *Preflight) noteDeadline(f *job.Forecast, offer batchapi.Offer, rest float64) {
	due := p.Settings.Due()
	if due.IsZero() {
		return
	}
	left, need, batched := time.Until(due).Seconds(), f.Seconds.Expected*rest, p.Settings.UsesBatchAPI()
	switch {
	case batched && !offer.Live:
		p.warn("the deadline cannot be kept: an Azure batch deployment takes no live calls, so the batch waits for as long as Azure takes")
		return
	case left <= 0:
		p.warn("the deadline passed at %s, so the rest runs live, at full price; give another with `--deadline`, or lift it with `--deadline none`", due.Format(time.RFC3339))
	case need > left:
		p.warn("the deadline may be missed: it is %s away, and even live the rows are forecast to take %s", text.Duration(left), text.Duration(need))
	case batched && need+offer.Recall.Seconds() > left:
		p.warn("the deadline is too near to wait for the provider's batch, so the rows will run live, at full price")
	case batched && !offer.KeepsPartial:
		p.warn("this provider may give no results for a batch that is ended early, so going live for the deadline can pay for some rows twice")
	}
	if limit := p.Settings.GlobalBudget.CostUSD; p.Settings.IsDiscounted() && limit != nil && f.CostUSD != nil {
		// The rest would cost twice as much.
		if live := f.CostUSD.Expected * (1 + rest); f.CostUSD.Expected <= limit.Dollars() && live > limit.Dollars() {
			p.warn("if the provider is slow, finishing live by the deadline takes about %s, which is over the budget of %s; the batch would then pause",
				roundUp(live), *limit)
		}
	}
}

// noteRounds warns of a budget that has room for only some of the rows' worst cases at once.
func (p *Preflight) noteRounds(f *job.Forecast, rows, rest float64) {
	lower := job.MinFittedCap
	for _, step := range p.pipeline.Steps {
		for step.Kind == job.PromptStep && float64(lower) < step.Prompt.AnswerTokens()*float64(p.packRows(step.Prompt, step.Prompt.Pack))*worstCase.output {
			lower *= 2
		}
	}
	// A cap that adapts is fitted, with room to spare, to the rows that were tried live.
	outputCap := cmp.Or(p.Settings.OutputCap(), 4*lower)
	if p.Delivery.Rounds = p.rounds(f, rows, rest, outputCap); p.Delivery.Rounds == 1 {
		return
	}
	advice := problem.Messagef("a higher budget would make them fewer")
	if fewer := p.rounds(f, rows, rest, lower); lower < outputCap && fewer < p.Delivery.Rounds {
		advice = problem.Messagef("if replies are short, `--max-output-tokens %d` would make that %s", lower, text.Number(fewer))
	}
	p.warn("each call reserves its worst case until the provider's batch is back, so the budget forces about %s, one after another, each of up to %s; %s",
		text.Count(p.Delivery.Rounds, "submission"), text.Count(int(p.Delivery.WindowSeconds/3600), "hour"), advice)
}

// rounds counts the submissions that it takes to run the rest of the rows, or to spend the budget.
func (p *Preflight) rounds(f *job.Forecast, rows, rest float64, outputCap int) int {
	worst := p.reservation(outputCap)
	worst.tokens, worst.dollars = worst.tokens*worst.calls, worst.dollars*worst.calls
	count := func(limit, whole, worst float64) (rounds int) {
		each := whole / rows
		for left, rest := limit-each*(rows-rest), rest; rest > 0 && left >= worst && rounds < maxRounds; rounds++ {
			sent := min(math.Floor(left/worst), rest)
			left, rest = left-sent*each, rest-sent
		}
		return rounds
	}
	rounds, budget := 1, p.Settings.GlobalBudget
	if budget.Tokens != nil {
		rounds = max(rounds, count(float64(*budget.Tokens), f.Tokens.Expected, worst.tokens))
	}
	if budget.CostUSD != nil && f.CostUSD != nil && worst.dollars > 0 {
		rounds = max(rounds, count(budget.CostUSD.Dollars(), f.CostUSD.Expected, worst.dollars))
	}
	return rounds
}

// roundUp keeps two digits of an amount of dollars.
func roundUp(dollars float64) price.USD {
	unit := max(math.Pow(10, math.Floor(math.Log10(dollars*float64(price.Dollar)))-1), 1)
	return price.USD(math.Ceil(dollars*float64(price.Dollar)/unit) * unit)
}
