package preflight

import (
	"context"
	"strings"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
)

// asksAnotherServer says whether a batch has come to its end, or its pilot has, with answers from another address than the
// job's, which may give another model the same name. A job that edits in place keeps its batch, or it would edit twice.
func (s *finder) asksAnotherServer(p *Preflight, b *ledger.Batch, stored *job.Plan) bool {
	ended := p.request.leavesNothingToDo(b) || b.Pause != nil && b.Pause.Code == job.PausedPilot
	return ended && b.Counts.Succeeded > 0 && len(stored.NewAddresses(p.pipeline.Plan)) > 0 && !p.pipeline.WritesInPlace(s.Config)
}

// noteMovedServer says that a batch with answers goes on at another address.
func (s *Service) noteMovedServer(ctx context.Context, p *Preflight) error {
	if p.batch == nil || p.batch.Counts.Succeeded == 0 {
		return nil
	}
	stored, err := s.Store.Plan(ctx, p.batch)
	if err != nil {
		return err
	}
	if now := stored.NewAddresses(p.pipeline.Plan); len(now) > 0 {
		p.notice("batch %s began at another address than %s, and keeps the answers that it has. To start over, add `--fresh`, with a new `--batch-id` if it has one",
			p.batch.ID, strings.Join(now, ", "))
	}
	return nil
}
