package ledger

import (
	"context"
	"reflect"

	"github.com/tranche/tranche/internal/job"
)

// Launch makes a library batch running, unless it has completed or was cancelled.
// Its program is the authority on how it runs, so the plan and the settings
// replace the stored ones. The plan must have the stored plan's steps.
func (s *Store) Launch(ctx context.Context, of *Batch, plan *job.Plan, settings job.Settings) (*Batch, error) {
	return s.change(ctx, of, func(t *session, _ *project, b *Batch) error {
		var event job.Event
		changed := !reflect.DeepEqual(settings, b.Settings)
		switch {
		case b.State == job.Ready:
			event.Action = job.Start
		case b.State == job.Paused:
			event.Action = job.Resume
		case b.State != job.Running:
			return nil
		case changed:
			event.Action = job.Configure
		}
		if changed {
			event.Settings = &settings
		}
		b.Settings, b.Models = settings, plan.ModelNames()
		t.exec("UPDATE plans SET plan = $2 WHERE batch = $1", b.Number, t.encode(plan))
		if event.Action != "" {
			t.enter(b, job.Running, job.Fault{}, event)
		}
		return nil
	})
}

// StartsOver says whether a retried item is about to begin again from its row, as it does once failure hooks have run.
func (i *Item) StartsOver() bool {
	return i.Retried && i.Position.Hooks > 0 && i.Position.Failing == nil
}
