package preflight

import (
	"context"
	"math"

	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/text"
)

const (
	// suggestedPack keeps most of what a larger one would save.
	suggestedPack = 25
	// minRowsToSuggest spares small jobs the advice.
	minRowsToSuggest = 4 * suggestedPack
	// minCachedTokens is the shortest prefix that providers usually cache.
	minCachedTokens = 1024
)

// Pack is what asking about several rows in a call does for a job.
type Pack struct {
	// Rows is how many a call holds or, if Suggested, would hold.
	Rows      int  `json:"rows"`
	Suggested bool `json:"suggested"`
	// Saving is the share of the bill that is saved or, with no price, of the tokens.
	Saving float64 `json:"saving"`
}

// reviewPacks describes the job's packs, or suggests some that would halve its bill.
func (*Service) reviewPacks(_ context.Context, p *Preflight) error {
	pack := Pack{Rows: 1, Suggested: p.pipeline.PackRows() == 1}
	var plain, packed amounts
	for _, step := range p.pipeline.Prompts {
		prompt, rows, wanted := step.Prompt, p.rowsAsked(step), step.Prompt.Pack
		if pack.Suggested && prompt.Pack == 0 && rows >= minRowsToSuggest && !p.targets[prompt.Model].Demo {
			wanted = suggestedPack
		}
		size, alone := p.packRows(prompt, wanted), p.withCache(prompt, p.plainCall(prompt, expectedCase), 1)
		if prompt.Packs() && size < wanted {
			p.warn("a call has room for about %s, not %d, within the model's context and the cap on its reply (`--max-output-tokens`)", text.Count(size, "row"), wanted)
		}
		if plain.add(alone, rows, p.Settings); size == 1 {
			packed.add(alone, rows, p.Settings)
			continue
		}
		packed.add(p.withCache(prompt, p.packedCall(prompt, float64(size), expectedCase), size), rows/float64(size), p.Settings)
		pack.Rows = max(pack.Rows, size)
	}
	if pack.Saving = 1 - packed.tokens/max(plain.tokens, 1); p.priced() && plain.dollars > 0 {
		pack.Saving = 1 - packed.dollars/plain.dollars
	}
	if pack.Saving = math.Round(100*pack.Saving) / 100; pack.Rows > 1 && plain.calls > 0 && (!pack.Suggested || pack.Saving > 0.5 && p.RowsLeft() > 0) {
		p.Pack = &pack
	}
	return nil
}

// withCache takes it that the provider caches as much as it could of a call for so many rows.
func (p *Preflight) withCache(prompt *pipeline.Prompt, c call, rows int) call {
	prefix := forecast.Measure(prompt.Request(c.target, nil), c.target.Traits, 0).Estimate
	switch {
	case c.target.Traits.WarmsCache:
		// Only the system and cached prompts are marked for it.
	case rows > 1:
		prefix = p.emptyPack(prompt).Estimate
	default:
		prefix += forecast.Tokens(prompt.Template.LeadingBytes())
	}
	if prefix >= minCachedTokens {
		c.cached = float64(prefix)
	}
	return c
}

func (p *Preflight) emptyPack(prompt *pipeline.Prompt) forecast.Input {
	target := p.targets[prompt.Model]
	return forecast.Measure(prompt.PackRequest(target, nil), target.Traits, 0)
}

// lineBytes is the length of a usual row's line in a pack.
func (p *Preflight) lineBytes(prompt *pipeline.Prompt) int {
	return prompt.Packing.LineBytes() + p.rowBytes(prompt)
}

// packRows is how many of the wanted rows a call has room for, and 1 for a prompt that is not packed.
func (p *Preflight) packRows(prompt *pipeline.Prompt, wanted int) int {
	if wanted < 2 || prompt.Packing == nil {
		return 1
	}
	room := prompt.PackRoom(p.targets[prompt.Model], p.Settings, p.emptyPack(prompt).Estimate)
	each, answer := p.lineBytes(prompt)-pipeline.PackedLineBytes, prompt.AnswerTokens()+pipeline.PackedAnswerTokens
	for wanted > 1 && !room.Holds(wanted, float64(wanted*each), answer) {
		wanted--
	}
	return wanted
}

// packedCall takes it that a model reasons about each row as long as it would about one alone.
func (p *Preflight) packedCall(prompt *pipeline.Prompt, rows float64, o scenario) call {
	c := p.plainCall(prompt, o)
	c.input = o.input * (float64(p.emptyPack(prompt).Estimate) + rows*float64(forecast.Tokens(p.lineBytes(prompt))))
	c.output = rows * (c.output + pipeline.PackedAnswerTokens*min(o.output, 1))
	return c
}
