package ledger

import (
	"slices"
	"time"

	"github.com/tranche/tranche/internal/spec/job"
)

func downtimeIsNoRunningTime(f *fixture) {
	b := f.do(f.ready(4, job.Settings{}), job.Start)
	// The batch was started an hour ago, and its host died ten minutes later.
	started := time.Now().Add(-time.Hour)
	_, err := f.change(f.ctx, b, func(t *session, _ *project, b *Batch) error {
		for _, event := range t.history(b) {
			event.At = started
			t.exec("UPDATE events SET event = $2 WHERE id = $1", pack(b.Number, event.Revision), t.encode(event))
		}
		b.WorkedAt = started.Add(10 * time.Minute)
		return nil
	})
	f.must(err)
	running := func() (total time.Duration) {
		events, err := f.WorkHistory(f.ctx, f.now(b))
		f.must(err)
		until := time.Now()
		for _, event := range slices.Backward(events) {
			if event.State == job.Running {
				total += until.Sub(event.At)
			}
			until = event.At
		}
		return total.Round(5 * time.Minute)
	}
	f.equal("while no host has it", running(), 10*time.Minute)
	s := f.lease(b, 4)
	s.finish(Succeeded, Succeeded, Succeeded, Succeeded)
	s.release()
	f.equal("once another has finished it", []any{f.now(b).State, running()}, []any{job.Completed, 10 * time.Minute})
}
