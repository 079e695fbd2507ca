package preflight

import (
	"cmp"
	"context"
	"math"

	"github.com/tranche/tranche/internal/control/estimate"
	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/model"
)

// scenario is what an estimate assumes, before any reply has been seen.
type scenario struct {
	// input and output scale the expected sizes.
	input, output float64
	// thinking is added to each reply of a model that is known to reason, and unknownThinking to that of one which is not known at all.
	thinking, unknownThinking float64
	// calls is how many a tool-less prompt makes, and turns how many an agent does.
	calls, turns    float64
	tokensPerSecond float64
	// dissent is the share that is needed of the votes beyond a bare majority.
	dissent float64
}

var (
	bestCase     = scenario{input: 0.8, output: 0.4, thinking: 100, calls: 1, turns: 2, tokensPerSecond: 150}
	expectedCase = scenario{input: 1, output: 1, thinking: 1000, calls: 1, turns: 5, tokensPerSecond: 60, dissent: 0.2}
	worstCase    = scenario{input: 1.4, output: 3, thinking: 9000, unknownThinking: 4000, calls: 1.05, turns: 15, tokensPerSecond: 30, dissent: 1}
)

const (
	toolTurnTokens   = 1000
	toolListTokens   = 100
	secondsUntilText = 0.7
)

// amounts are those of one item, or of many.
type amounts struct{ tokens, calls, dollars, seconds float64 }

// forecastJob works out what the batch will take, from its finished items if it has any.
func (s *Service) forecastJob(ctx context.Context, p *Preflight) error {
	rows := float64(max(p.Rows-p.Dataset.InvalidRows-p.Skipped-p.unreadable, 1))
	low, expected, high := p.sumSteps(bestCase), p.sumSteps(expectedCase), p.sumSteps(worstCase)
	f := &job.Forecast{
		Basis:      "estimate",
		Tokens:     job.Range{Low: low.tokens, Expected: expected.tokens, High: high.tokens},
		ModelCalls: job.Range{Low: low.calls, Expected: expected.calls, High: high.calls},
		CostUSD:    &job.Range{Low: low.dollars * s.Forecaster.OffPeakFactor(p.pipeline.Plan, p.Settings), Expected: expected.dollars, High: high.dollars},
		Seconds:    job.Range{Low: low.seconds, Expected: expected.seconds, High: high.seconds},
	}
	applyItemForecast(f, p.Settings.ItemForecast, rows)
	working := f.Seconds
	f.Seconds = s.Forecaster.WallTime(p.pipeline, p.Settings, working, f, rows)
	if p.Settings.ItemForecast.CostUSD == nil && !p.priced() {
		f.CostUSD = nil
	}
	if b := p.batch; b != nil && b.Sample.Count > 0 {
		changed := *b
		changed.Configure(p.Settings)
		if counts := &changed.Counts; p.request.RetryFailed {
			counts.Pending, counts.Failed = counts.Pending+counts.Failed, 0
		}
		d, err := s.Store.DatasetOf(ctx, b)
		if err != nil {
			return err
		}
		f, working = s.Forecaster.Measure(&changed, d, p.pipeline)
	}
	f.Ceiling = s.Forecaster.Ceiling(p.pipeline, p.Dataset.Dataset, p.Settings, p.remainder())
	s.forecastDelivery(p, f)
	p.Forecast = estimate.Rounded(f)

	total := amounts{tokens: f.Tokens.Expected, calls: f.ModelCalls.Expected, seconds: working.Expected}
	if f.CostUSD != nil {
		total.dollars = f.CostUSD.Expected
	}
	paid := rows
	if p.batch == nil {
		paid = float64(max(p.Reuse.Paid, 1))
	}
	p.BudgetFit = BudgetFit{Item: total.fits(p.Settings.ItemBudget, paid), Global: total.fits(p.Settings.GlobalBudget, 1)}
	return s.warnOfBudgets(ctx, p, total)
}

func (p *Preflight) priced() bool {
	for _, target := range p.targets {
		if target.Rates == nil {
			return false
		}
	}
	return true
}

// applyItemForecast puts the user's own figures in place of the estimate's.
func applyItemForecast(f *job.Forecast, each job.Budget, rows float64) {
	exactly := func(amount float64) job.Range {
		f.Basis = "item_forecast"
		return job.Range{Low: amount * rows, Expected: amount * rows, High: amount * rows}
	}
	if each.Tokens != nil {
		perToken := f.CostUSD.Expected / max(f.Tokens.Expected, 1)
		f.Tokens = exactly(float64(*each.Tokens))
		f.CostUSD = new(exactly(float64(*each.Tokens) * perToken))
	}
	if each.ModelCalls != nil {
		f.ModelCalls = exactly(float64(*each.ModelCalls))
	}
	if each.CostUSD != nil {
		f.CostUSD = new(exactly(each.CostUSD.Dollars()))
	}
	if each.ActiveSeconds != nil {
		f.Seconds = exactly(*each.ActiveSeconds)
	}
}

// sumSteps sums the prompt steps over all rows that need a call.
func (p *Preflight) sumSteps(o scenario) (total amounts) {
	for _, step := range p.pipeline.Steps {
		if step.Kind != job.PromptStep || step.Condition != nil && o == bestCase {
			continue
		}
		rows, alone := p.rowsAsked(step), p.plainCall(step.Prompt, o)
		calls := o.calls
		if tools := len(step.Prompt.AllowedTools); tools > 0 {
			// Each turn sends all those before it again.
			calls = min(o.turns, float64(p.Settings.Turns()))
			alone.input += o.input * (float64(tools*toolListTokens) + toolTurnTokens*(calls-1)/2)
		}
		if votes := step.Prompt.Votes; votes > 1 {
			least := float64(votes/2 + 1)
			calls *= least + o.dissent*(float64(votes)-least)
		}
		if size := p.packRows(step.Prompt, step.Prompt.Pack); size > 1 && rows > 1 {
			packs := math.Ceil(rows / float64(size))
			total.add(p.packedCall(step.Prompt, rows/packs, o), packs, p.Settings)
			calls--
		}
		total.add(alone, calls*rows, p.Settings)
	}
	return total
}

func (p *Preflight) rowsAsked(step *pipeline.Step) float64 {
	return float64(p.Rows - p.Dataset.InvalidRows - p.Reuse.bySteps[step.Index])
}

// call is the likely tokens of one.
type call struct {
	target        *config.Target
	input, output float64
	// cached is the part of the input that is read from the provider's cache.
	cached float64
	// tokensPerSecond is the speed of its output.
	tokensPerSecond float64
}

// rowBytes is how much a prompt takes from a row of the usual length.
func (p *Preflight) rowBytes(prompt *pipeline.Prompt) int {
	size, _ := estimate.PromptSize(prompt, p.Dataset.Columns)
	return int(size / max(p.Rows-p.Dataset.InvalidRows, 1))
}

func (p *Preflight) plainCall(prompt *pipeline.Prompt, o scenario) call {
	target := p.targets[prompt.Model]
	request := prompt.Request(target, []model.Message{{}})
	input := forecast.Measure(request, target.Traits, p.attached).Estimate + forecast.Tokens(prompt.Template.LiteralBytes()+p.rowBytes(prompt))
	output := min(prompt.AnswerTokens()*o.output+o.reasoning(target, request.Params), float64(estimate.MaxReply(p.Settings, target)))
	if target.Traits.MaxChoices > 0 {
		output = float64(len(prompt.Closed))
	}
	return call{target: target, input: float64(input) * o.input, output: output, tokensPerSecond: o.tokensPerSecond}
}

func (a *amounts) add(c call, times float64, settings job.Settings) {
	a.calls += times
	a.tokens += times * (c.input + c.output)
	if !c.target.Demo {
		a.seconds += times * (secondsUntilText + c.output/c.tokensPerSecond)
	}
	if c.target.Rates != nil {
		usage := model.Usage{InputTokens: int64(c.input), OutputTokens: int64(c.output), CacheReadTokens: int64(c.cached)}
		a.dollars += times * ratesOf(c.target, settings).Cost(usage).Dollars()
	}
}

// reasoning is the tokens that a reply spends before its answer.
func (o scenario) reasoning(target *config.Target, params model.Params) float64 {
	switch {
	case job.Reasons(target.Traits, params):
		return o.thinking * cmp.Or(map[string]float64{"minimal": 0.05, "low": 0.3, "high": 2, "xhigh": 3, "max": 3}[params.ReasoningEffort], 1)
	case target.Traits.MaxOutputTokens == 0 && params.ReasoningEffort == "" && !target.Demo:
		return o.unknownThinking
	}
	return 0
}

func (p *Preflight) remainder() estimate.Remainder {
	left := estimate.Remainder{Rows: p.RowsLeft(), Attached: p.attached}
	if p.batch != nil {
		left.Used = p.batch.Books.Used
	}
	return left
}
