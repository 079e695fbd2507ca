package dataset

import (
	"cmp"
	"context"

	"github.com/tranche/tranche/internal/data/export"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

const batchFormat = "batch"

// Results reads the flat export of a finished batch: it calls header, and then row for each row, where null is "".
type Results func(ctx context.Context, id string, header func([]job.Column) error, row func([]record.Value) error) (warnings []problem.Message, err error)

func readBatch(b *builder) error {
	if b.opts.Results == nil {
		return problem.New(problem.Usage, "a batch cannot be read here; name a file")
	}
	b.describe(batchFormat, "results")
	var cells []cell
	var line int64
	warnings, err := b.opts.Results(b.ctx, b.opts.BatchID(), func(columns []job.Column) error {
		if err := b.inherit(columns); err != nil {
			return err
		}
		return b.columns.requireNamed()
	}, func(values []record.Value) error {
		cells, line = cells[:0], line+1
		for at, value := range values {
			cells = append(cells, cell{at, []byte(cmp.Or(value, record.Null))})
		}
		return b.add(line, cells)
	})
	b.staged.Warnings = append(b.staged.Warnings, warnings...)
	warnOfUnusedOptions(b)
	return err
}

// isBookkeeping knows what an export says about an item's run, other than why it failed. In a group's rows it would
// cost tokens, and no answer could be reused, since it differs from run to run.
func isBookkeeping(f record.Field) bool {
	return export.IsItemColumn(f.Name) && (f.Name != "item_error" || f.Value == record.Null)
}
