package ledger

import (
	"slices"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/job"
)

func TestTimeWithNoHostIsNoRunningTime(t *testing.T) {
	f := newFixture(t, testing.TB.TempDir)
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

func TestAPilotOfFormat1StaysAPilot(t *testing.T) {
	f := newFixture(t, testing.TB.TempDir)
	b := f.do(f.ready(6, job.Settings{}), job.Start)
	f.must(f.write(f.ctx, func(t *session) error {
		t.exec("DROP TABLE pilot_rows")
		t.exec("UPDATE batches SET status = $1", append([]byte(`{"pilot":[5,2],`), t.encode(&b.Status)[1:]...))
		return f.db.setFormat(f.ctx, t.q, 1)
	}))
	f.must(f.migrate(f.ctx, migrations()[:2]))
	lease := f.lease(b, 100).lease
	f.equal("the pilot and its first lease", []int64{f.now(b).Pilot.Rows, lease.First, lease.Last}, []int64{2, 2, 2})
}
