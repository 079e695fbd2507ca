package results

import (
	"cmp"
	"context"
	"slices"

	"github.com/tranche/tranche/internal/spec/job"
)

// AuditFindings gives the audit of a batch's guesses by label, the most missed first. It is nil unless guesses have been certified.
func (s *Service) AuditFindings(ctx context.Context, id string) (*job.AuditFindings, error) {
	b, err := s.Store.Batch(ctx, id)
	if err != nil || b.Rounds == nil {
		return nil, err
	}
	f, err := s.Store.AuditFindings(ctx, b)
	if f != nil {
		slices.SortFunc(f.Labels, func(a, b job.AuditLabel) int {
			return cmp.Or(cmp.Compare(a.Field, b.Field), cmp.Compare(b.Audited-b.Agreed, a.Audited-a.Agreed), cmp.Compare(b.CheapRows, a.CheapRows), cmp.Compare(a.Label, b.Label))
		})
	}
	return f, err
}
