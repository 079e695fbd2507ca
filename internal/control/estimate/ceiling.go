package estimate

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"

	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/model"
)

const (
	// correctionTokens bounds what a retry says was wrong with the answer before it.
	correctionTokens = 512
	// maxSends is how many caps one request can go through, each at least four times the last.
	maxSends = 6
	// unknownAttachments stands for the tokens of attachments that have not been measured.
	unknownAttachments = -1
)

// Remainder is where a batch stands: what it has used, and how many rows it has yet to finish.
type Remainder struct {
	Used ledger.Tally
	Rows int64
	// Attached is the mean tokens of a row's attachments.
	Attached int64
}

// Ceiling is the most that a batch's answered calls can come to without a further
// retry command: by its budgets, and for a one-prompt job by its caps too.
func (s Forecaster) Ceiling(p *pipeline.Pipeline, d *ledger.Dataset, settings job.Settings, left Remainder) job.Budget {
	ceiling, rows := settings.GlobalBudget, float64(min(left.Rows, d.Rows-d.InvalidRows))
	if p.Plan.Helper() != "" {
		rows *= 2 // Each may go to two models.
	}
	if limit := settings.ItemBudget.ModelCalls; limit != nil {
		lower(&ceiling.ModelCalls, left.Used.Calls, float64(*limit)*rows)
	}
	if !p.Single || p.UsesTools() {
		return ceiling
	}
	ask, attempts := p.Steps[0].Prompt, float64(settings.Retries()+max(p.Plan.Votes, 1))
	// A row may be in one pack after another, each half as large. Its shares of their instructions and caps add up to less than two calls'.
	packs, shares := 0.0, 0.0
	if ask.Packs() {
		packs, shares = float64(bits.Len(uint(ask.Pack))), 2
	}
	// Where the cap adapts, each reply may be cut off and asked for again, until the caps have added up to twice the last.
	sends, replies := 1.0, 1.0
	if settings.OutputCap() == 0 {
		sends, replies = maxSends, 2
	}
	lower(&ceiling.ModelCalls, left.Used.Calls, (sends*attempts+shares)*rows)
	if ask.Attach != nil && left.Attached == unknownAttachments {
		return ceiling
	}
	total, longest := PromptSize(ask, d.Columns)
	// The rows that are left may be the longest.
	filled := min(float64(total)/float64(max(min(left.Rows, d.Rows-d.InvalidRows), 1)), float64(longest))
	var tokens, cost float64
	priced := true
	for _, name := range ProfilesOf(p.Plan, settings) {
		target, err := s.Resolve(name)
		if err != nil {
			return ceiling
		}
		target = target.Priced(settings, p.Plan.ModelNames())
		fixed, outputCap := FixedBound(ask, target, max(left.Attached, 0)), float64(MaxReply(settings, target))
		// Each retry also sends the answers before it, and what was wrong with them.
		resent := (outputCap + correctionTokens) * (attempts - 1)
		input := float64(fixed) + filled + resent/2
		inputs, outputs := attempts*sends*input, (attempts*replies+shares)*outputCap
		if ask.Packs() {
			inputs += shares*float64(forecast.Measure(ask.PackRequest(target, nil), target.Traits, 0).Bound) + packs*(filled+float64(ask.Packing.LineBytes()))
		}
		tokens = max(tokens, rows*(inputs+outputs))
		if priced = priced && target.Rates != nil; priced {
			// Priced as the largest call, whose tier may be dearer.
			largest := float64(fixed+longest*int64(max(ask.Pack, 1))) + resent
			perToken := float64(target.Rates.Ceiling(int64(largest), 0)) / largest
			perRow := perToken*inputs + float64(target.Rates.Ceiling(int64(largest), int64(outputs))) - perToken*largest
			cost = max(cost, rows*perRow)
		}
	}
	lower(&ceiling.Tokens, left.Used.Tokens(), tokens)
	if priced && left.Used.Unpriced == 0 {
		lower(&ceiling.CostUSD, price.USD(left.Used.Cost), cost)
	}
	return ceiling
}

// lower brings a limit down to what has been used and may yet be, unless that is too large to count.
func lower[N ~int64](limit **N, used N, more float64) {
	if most := used + N(more); more < 1e18 && (*limit == nil || most < **limit) {
		*limit = &most
	}
}

// FixedBound is the most input tokens that a prompt takes, apart from its row's values.
func FixedBound(ask *pipeline.Prompt, target *config.Target, attached int64) int64 {
	return forecast.Measure(ask.Request(target, []model.Message{{}}), target.Traits, attached).Bound + int64(ask.Template.LiteralBytes())
}

// ProfilesOf names the models that a batch may call.
func ProfilesOf(plan *job.Plan, settings job.Settings) []string {
	names := slices.Sorted(maps.Keys(plan.Models))
	if fallback := settings.Fallback(); fallback != "" {
		names = append(names, fallback)
	}
	return names
}

// MaxReply is the most tokens that one reply can have.
func MaxReply(settings job.Settings, target *config.Target) int64 {
	return cmp.Or(int64(settings.OutputCap()), job.CapLimit(target.Traits))
}

// PromptSize is the bytes that a template takes from all rows, and at most from one.
func PromptSize(prompt *pipeline.Prompt, columns []job.Column) (total, longest int64) {
	for _, name := range prompt.Template.Uses() {
		if at := slices.IndexFunc(columns, func(column job.Column) bool { return column.Name == name }); at >= 0 {
			total, longest = total+columns[at].Bytes, longest+columns[at].MaxBytes
		}
	}
	return total, longest
}
