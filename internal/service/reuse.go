package service

import (
	"context"
	"slices"

	"github.com/tranche/tranche/internal/attachment"
	"github.com/tranche/tranche/internal/job"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/pipeline"
	"github.com/tranche/tranche/internal/record"
)

// Reuse says how much of a new batch earlier ones have answered.
type Reuse struct {
	// Reused rows take at least one earlier answer, and Paid rows need at least one call.
	Reused int64 `json:"reused_rows"`
	Paid   int64 `json:"paid_rows"`

	// bySteps counts each step's reused answers.
	bySteps map[int]int64
}

// countReuse follows each row through the pipeline for as long as earlier answers carry it.
func (s *Service) countReuse(ctx context.Context, p *Preflight) error {
	plan, before := p.pipeline.Plan, int64(ledger.Newest)
	p.Reuse = Reuse{Paid: p.Rows - p.Dataset.InvalidRows, bySteps: map[int]int64{}}
	if len(plan.Models) == 0 {
		p.Reuse.Paid = 0
	}
	if b := p.batch; b != nil {
		if b.Counts.Pending < b.Counts.Total {
			p.Reuse.Reused, p.Reuse.Paid = b.Counts.Reused, min(p.Reuse.Paid, b.Counts.Unfinished())
			return nil
		}
		before = b.Number
	}
	if plan.Fresh || plan.Kind != job.Table {
		return nil
	}
	if found, err := s.Store.IndexAnswers(ctx, before, plan.ModelNames()); !found {
		return err
	}
	keys := map[int]pipeline.ReuseKeys{}
	for _, step := range p.pipeline.Steps {
		if prompt := step.Prompt; prompt != nil && len(prompt.AllowedTools) == 0 && !p.targets[prompt.Model].Demo {
			keys[step.Index] = prompt.ReuseKeys(p.targets[prompt.Model])
		}
	}
	if len(keys) == 0 {
		return nil
	}
	for row, err := range s.Store.Rows(ctx, p.Dataset.Dataset, 0) {
		if err == nil && row.Invalid == "" {
			err = s.followRow(ctx, p, keys, before, record.Parse(row.Data), row.RepeatKey())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) followRow(ctx context.Context, p *Preflight, keys map[int]pipeline.ReuseKeys, before int64, row record.Record, repeat []byte) error {
	var added record.Record
	lookup := func(name string) (record.Value, bool) { return p.pipeline.Value(name, row, added) }
	reused := false
	for _, step := range p.pipeline.Steps {
		if step.Condition != nil {
			if holds, _ := step.Condition.Holds(lookup); !holds {
				continue
			}
		}
		if step.Prompt == nil {
			continue
		}
		stepKeys, reusable := keys[step.Index]
		question, fault := step.Prompt.Fill(lookup)
		if !reusable || fault != nil {
			return nil
		}
		digests := slices.Clone(repeat)
		for _, path := range question.Files {
			info, _ := attachment.Folder{Root: p.pipeline.Plan.AttachmentRoot}.Inspect(path, p.targets[step.Prompt.Model].Traits)
			digests = append(digests, info.Digest[:]...)
		}
		answer, err := s.Store.Answer(ctx, before, stepKeys.Key(question.Text, digests))
		if answer == nil {
			return err
		}
		if p.Reuse.bySteps[step.Index]++; !reused {
			p.Reuse.Reused++
		}
		reused = true
		step.Keep(answer, &added)
	}
	p.Reuse.Paid--
	return nil
}
