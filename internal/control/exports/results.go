package exports

import (
	"context"

	"github.com/tranche/tranche/internal/control/batches"
	"github.com/tranche/tranche/internal/data/export"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// ReadResults gives a finished batch's flat export as data for another.
func (s *Service) ReadResults(ctx context.Context, id string, header func([]job.Column) error, row func([]record.Value) error) (warnings []problem.Message, _ error) {
	b, _, table, err := s.table(ctx, id, export.CSV, Options{asData: true})
	if err != nil {
		return nil, err
	}
	counts := b.Counts
	if left := counts.Unfinished() + counts.Cancelled; b.State != job.Completed {
		remedy := "`tranche resume %[1]s --wait`"
		if batches.HasEnded(b) {
			remedy = "`tranche retry %[1]s`, and then " + remedy
		}
		return nil, problem.New(problem.InvalidData, "batch %[1]s is %[2]s and not finished: %[3]s of %[4]s have not run, and %[5]s failed. Finish it with: "+remedy,
			b.ID, b.State, text.Number(left), text.Count(counts.Total, "row"), text.Number(counts.Failed))
	}
	if failed := counts.Unsuccessful(); failed > 0 {
		warnings = append(warnings, problem.Messagef("%s of batch %s had failed, of %s, and will have no output. To run those again first: `tranche retry %[2]s`, and then `tranche resume %[2]s --wait`",
			text.Count(failed, "row"), b.ID, text.Number(counts.Total)))
	}
	return warnings, export.Read(table, s.Store.Folder(), header, row)
}
