package preflight

import (
	"context"
	"hash/maphash"
	"slices"

	"github.com/tranche/tranche/internal/data/attachment"
	"github.com/tranche/tranche/internal/data/extsort"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// Reuse says how much of a new batch earlier ones have answered.
type Reuse struct {
	// Reused rows take all their answers from earlier batches. Paid rows need at least one
	// call, and Partly counts those of them that take an earlier answer too.
	Reused int64 `json:"reused_rows"`
	Partly int64 `json:"partly_reused_rows"`
	Paid   int64 `json:"paid_rows"`
	// Duplicates counts the rows that would pay for the same prompt as an earlier one. With dedupe they do not.
	Duplicates int64 `json:"duplicate_rows"`

	// bySteps counts the rows that need no call at each step.
	bySteps  map[int]int64
	reusable ledger.Reusable
}

// countReuse follows each row through the pipeline for as long as earlier answers carry it.
func (s *Service) countReuse(ctx context.Context, p *Preflight) error {
	plan, before := p.pipeline.Plan, int64(ledger.Newest)
	p.Reuse = Reuse{Paid: p.Rows - p.Dataset.InvalidRows - p.Skipped - p.unreadable, bySteps: map[int]int64{}}
	for _, step := range p.pipeline.Steps {
		p.Reuse.bySteps[step.Index] = p.Skipped + p.unreadable
	}
	if len(plan.Models) == 0 {
		p.Reuse.Paid = 0
	}
	if b := p.batch; b != nil {
		if b.Counts.Pending < b.Counts.Total {
			left := max(b.Counts.Unfinished()-max(p.Skipped-b.Counts.Skipped, 0), 0)
			p.Reuse.Reused, p.Reuse.Partly, p.Reuse.Paid = b.Counts.Reused, b.Counts.PartlyReused, min(p.Reuse.Paid, left)
			return nil
		}
		before = b.Number
	}
	if plan.Previous != "" {
		return s.finder.countCarried(ctx, p)
	}
	keys, err := s.reuseKeys(ctx, p, before)
	var seen *twins
	if p.Settings.Dedupes() || p.request.DryRun {
		seen = &twins{maphash.MakeSeed(), extsort.New(s.Store.Folder())}
		defer seen.sorter.Close()
	}
	if err != nil || keys == nil && seen == nil {
		return err
	}
	for row, err := range s.Store.Rows(ctx, p.Dataset.Dataset, 0) {
		if err != nil {
			return err
		}
		fields := record.Parse(row.Data)
		if row.Invalid != "" || p.pipeline.Skips(fields) || p.pipeline.CannotRead(fields) {
			continue
		}
		var saved ledger.Tally
		reused, first, err := s.followRow(ctx, p, keys, before, fields, pipeline.Repeats(row, p.Settings), &saved)
		switch paid := first.step != nil; {
		case err != nil:
			return err
		case reused && paid:
			p.Reuse.Partly++
			p.Reuse.reusable.Steps.Add(saved)
		case reused:
			p.Reuse.reusable.Rows++
			p.Reuse.reusable.Size += int64(p.pipeline.Size(fields))
			p.Reuse.Reused++
			p.Reuse.Paid--
		case !paid:
			p.Reuse.Paid--
		}
		if err := seen.add(first, p.pipeline.Size(fields)); err != nil {
			return err
		}
	}
	return seen.count(p)
}

// reuseKeys returns those of the steps that can reuse answers, by index, or nil if no earlier batch has any.
func (s *Service) reuseKeys(ctx context.Context, p *Preflight, before int64) (map[int]pipeline.ReuseKeys, error) {
	if p.pipeline.Plan.Fresh || !p.canReuse() {
		return nil, nil
	}
	if found, err := s.Store.IndexAnswers(ctx, before, p.pipeline.Plan.ModelNames()); !found {
		return nil, err
	}
	keys := map[int]pipeline.ReuseKeys{}
	for _, step := range p.pipeline.Steps {
		if p.isReusable(step) {
			keys[step.Index] = step.Prompt.ReuseKeys(p.targets[step.Prompt.Model])
		}
	}
	return keys, nil
}

// followRow says whether a row takes an earlier answer, and where it then comes to a step that needs a call.
func (s *Service) followRow(ctx context.Context, p *Preflight, keys map[int]pipeline.ReuseKeys, before int64, row record.Record, repeats [][]byte, saved *ledger.Tally) (reused bool, _ unpaid, err error) {
	var added record.Record
	lookup := func(name string) (record.Value, bool) { return p.pipeline.Value(name, row, added) }
	for _, step := range p.pipeline.Steps {
		if step.Condition != nil {
			if holds, _ := step.Condition.Holds(lookup); !holds {
				continue
			}
		}
		if step.Kind != job.PromptStep {
			continue
		}
		question, fault := step.Prompt.Fill(lookup)
		if fault != nil || len(step.Prompt.AllowedTools) > 0 {
			return reused, unpaid{step: step}, nil
		}
		var digests []byte
		for _, path := range question.Files {
			info, _ := attachment.Folder{Root: p.pipeline.Plan.AttachmentRoot}.Inspect(path, p.targets[step.Prompt.Model].Traits)
			digests = append(digests, info.Digest[:]...)
		}
		var answer *ledger.Answer
		if stepKeys, reusable := keys[step.Index]; reusable {
			for key := range stepKeys.Candidates(question.Text, repeats, digests) {
				if answer, err = s.Store.Answer(ctx, before, key); step.Prompt.Takes(answer) || err != nil {
					break
				}
				answer = nil
			}
		}
		if answer == nil {
			first := unpaid{step: step}
			// What a command will add to the prompt is not known yet.
			if !slices.ContainsFunc(p.pipeline.Steps[:step.Index], (*pipeline.Step).MayWrite) {
				first.question = append([]byte(question.Text), digests...)
			}
			return reused, first, err
		}
		p.Reuse.bySteps[step.Index]++
		reused = true
		saved.Add(answer.WorthAt(p.targets[step.Prompt.Model].Rates))
		step.Keep(answer.Value, &added)
	}
	return reused, unpaid{}, nil
}
