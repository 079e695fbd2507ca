package preflight

import (
	"context"
	"maps"
	"slices"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/expression"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// Needs picks the columns that a job would read from a table with these, so that a caller can keep the others to itself.
func (s *Service) Needs(ctx context.Context, request Request, columns []string) ([]string, error) {
	plan, _, err := s.plan(ctx, request)
	if err != nil {
		return nil, err
	}
	d := request.Job.Dataset
	if d == nil || d.GroupBy != "" {
		return columns, nil // A group's rows are sent whole.
	}
	offered := columns
	if d.Split > 0 {
		offered = append(slices.Clip(columns), job.PieceColumn, job.PieceStartColumn, job.PieceEndColumn, job.PiecePageColumn)
	}
	p, err := pipeline.Compile(plan, offered)
	if err != nil {
		return nil, request.Job.Locate(err)
	}
	if p.Has(job.RunStep) {
		return columns, nil // A command is given the whole row.
	}
	names := slices.Concat(p.Used, slices.Collect(maps.Keys(d.SchemaOverride)), []string{d.IdentityField, d.SplitColumn, request.Draw.Gold, request.Draw.By})
	if chosen, err := expression.CompileForCells(d.Where); err == nil {
		names = append(names, chosen.Uses()...)
	}
	for _, step := range p.All {
		for _, condition := range []*expression.Expression{step.Condition, step.Assertion} {
			if condition != nil {
				names = append(names, condition.Uses()...)
			}
		}
		if step.CommitMessage != nil {
			names = append(names, step.CommitMessage.Uses()...)
		}
		if step.Prompt != nil {
			names = append(names, step.Prompt.Attach...)
		}
	}
	for i, name := range names {
		if column, found := record.FindName(columns, name); found && name != "" {
			names[i] = column
		}
	}
	return slices.DeleteFunc(slices.Clone(columns), func(column string) bool { return !slices.Contains(names, column) }), nil
}
