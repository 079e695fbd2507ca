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
	// failedBefore counts the rows that take over their fault from the job's last batch.
	failedBefore int64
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
			left := max(p.RowsLeft()-max(p.Skipped-b.Counts.Skipped, 0), 0)
			p.Reuse.Reused, p.Reuse.Partly, p.Reuse.Paid = b.Counts.Reused, b.Counts.PartlyReused, min(p.Reuse.Paid, left)
			return nil
		}
		before = b.Number
	}
	if plan.Previous != "" {
		return s.finder.countCarried(ctx, p)
	}
	return s.followRows(ctx, p, before)
}

func (s *Service) followRows(ctx context.Context, p *Preflight, before int64) error {
	earlier, err := s.earlierAnswers(ctx, p, before)
	if err != nil {
		return err
	}
	failures, err := p.pipeline.OldFailures(ctx, s.Store)
	var seen *twins
	if p.Settings.Dedupes() || p.request.DryRun {
		seen = &twins{maphash.MakeSeed(), extsort.New(s.Store.Folder())}
		defer seen.sorter.Close()
	}
	if err != nil || earlier.keys == nil && failures == nil && seen == nil {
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
		size := p.pipeline.Size(fields)
		if failures.Of(row) != nil {
			p.Reuse.failedBefore++
			p.Reuse.spareSteps()
			p.Reuse.spareRow(size)
			continue
		}
		way, err := p.followRow(ctx, earlier, row, fields)
		if err != nil {
			return err
		}
		p.Reuse.add(way, size)
		if err := seen.add(way.first, size); err != nil {
			return err
		}
	}
	return seen.count(p)
}

// path is how far earlier answers carry a row.
type path struct {
	reused bool
	saved  ledger.Tally
	first  unpaid
	// passedOver says that a pilot of packs pays for a step although it has a plain answer.
	passedOver bool
}

func (r *Reuse) add(way path, size int) {
	switch paid := way.first.step != nil; {
	case way.passedOver && !paid:
		r.reusable.PassedOver++
	case way.reused && paid:
		r.Partly++
		r.reusable.Steps.Add(way.saved)
	case way.reused:
		r.Reused++
		r.spareRow(size)
	case !paid:
		r.Paid = max(r.Paid-1, 0)
	}
}

// spareRow notes a row that needs no call, for the forecasts of the batch to come too.
func (r *Reuse) spareRow(size int) {
	r.Paid = max(r.Paid-1, 0)
	r.reusable.Rows++
	r.reusable.Size += int64(size)
}

func (r *Reuse) spareSteps() {
	for index := range r.bySteps {
		r.bySteps[index]++
	}
}

func (p *Preflight) followRow(ctx context.Context, earlier answers, row job.Row, fields record.Record) (way path, _ error) {
	var added record.Record
	lookup := func(name string) (record.Value, bool) { return p.pipeline.Value(name, fields, added) }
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
			way.first.step = step
			return way, nil
		}
		var digests []byte
		for _, file := range question.Files {
			info, _ := attachment.Folder{Root: p.pipeline.Plan.AttachmentRoot}.Inspect(file, p.targets[step.Prompt.Model].Traits)
			digests = append(digests, info.Digest[:]...)
		}
		answer, passedOver, err := earlier.find(ctx, step, row, question.Text, digests)
		if answer == nil {
			way.first.step = step
			// What a command will add to the prompt is not known yet.
			if !slices.ContainsFunc(p.pipeline.Steps[:step.Index], (*pipeline.Step).MayWrite) {
				way.first.question = append([]byte(question.Text), digests...)
			}
			return way, err
		}
		if step.Keep(answer.Value, &added); passedOver {
			way.passedOver = true
			continue
		}
		p.Reuse.bySteps[step.Index]++
		way.reused = true
		way.saved.Add(answer.WorthAt(p.targets[step.Prompt.Model].Rates))
	}
	return way, nil
}
