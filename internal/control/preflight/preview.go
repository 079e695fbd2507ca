package preflight

import (
	"context"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// Preview renders a prompt for one row, as it would be sent. Unlike Preflight it
// needs no model and reads no other row, so it can follow someone's typing.
func (s *Service) Preview(ctx context.Context, versionID string, ask job.Ask, number int64) (*SamplePrompt, error) {
	d, err := s.Store.Dataset(ctx, versionID)
	if err != nil {
		return nil, err
	}
	prompt, err := pipeline.NewPrompt(ask, d.ColumnNames(), false)
	if err == nil {
		err = prompt.Template.Broken()
	}
	if err != nil {
		return nil, problem.Default(problem.InvalidJob, err)
	}
	for row, err := range s.Store.Rows(ctx, d, max(number, 1)-1) {
		if err != nil {
			return nil, err
		}
		if row.Invalid != "" {
			return nil, problem.New(problem.InvalidData, "row %d will fail without a call: %s", row.Number, row.Invalid)
		}
		question, fault := prompt.Fill(record.Parse(row.Data).Get)
		if fault != nil {
			return nil, problem.New(problem.InvalidData, "row %d will fail without a call: %w", row.Number, fault)
		}
		return &SamplePrompt{Row: row.Number, Step: "prompt", System: prompt.System, Prompt: question.Text, Attachments: []string{}}, nil
	}
	return nil, problem.New(problem.NotFound, "there is no row %d; the rows are numbered from 1 to %d", number, d.Rows)
}
