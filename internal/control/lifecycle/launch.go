package lifecycle

import (
	"context"
	"reflect"

	"github.com/tranche/tranche/internal/control/batches"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

// Configure lays settings over a batch's, unless that changes nothing.
func (s *Service) Configure(ctx context.Context, b *ledger.Batch, settings job.Settings) (*ledger.Batch, error) {
	if c := (ledger.Command{Action: job.Configure, Settings: settings}); changesSettings(b, c) {
		return s.Store.Apply(ctx, b, c)
	}
	return b, nil
}

// Launch makes a batch running, unless it has completed. With retry, its failed items run again.
func (s *Service) Launch(ctx context.Context, b *ledger.Batch, settings job.Settings, retry bool, pilot int, draw Draw) (*ledger.Batch, error) {
	sample, err := s.PilotRows(ctx, b, pilot, draw)
	if err != nil {
		return nil, err
	}
	b, err = s.launch(ctx, b, ledger.Command{Settings: settings, Pilot: sample}, retry || b.Kind.StoppedAtFailure(b.Pause))
	if err == nil && b.State == job.Completed {
		_ = s.Store.NoteUsed(ctx, b) // It is for prune, and a store that cannot be written is not pruned.
	}
	if err == nil && b.State == job.Cancelled {
		return nil, problem.New(problem.IllegalTransition, "batch %s was cancelled; to go on with it, add `--retry-failed` or first type: `tranche retry %s`", b.ID, b.ID)
	}
	return b, err
}

// LaunchProgram makes a Go program's batch running, unless it has ended. The program is the authority
// on how it runs, so its plan, which must have the stored steps, and its settings replace the stored ones.
func (s *Service) LaunchProgram(ctx context.Context, b *ledger.Batch, plan *job.Plan, settings job.Settings) (*ledger.Batch, error) {
	b, err := s.Store.AmendPlan(ctx, b, func(stored *job.Plan, now *ledger.Batch) error {
		if !batches.HasEnded(now) {
			*stored = *plan
		}
		return nil
	})
	if err != nil || batches.HasEnded(b) {
		return b, err
	}
	return s.launch(ctx, b, ledger.Command{Settings: settings, ReplaceSettings: true}, false)
}

// launch gives c whichever action makes the batch running, if one does.
func (s *Service) launch(ctx context.Context, of *ledger.Batch, c ledger.Command, retry bool) (*ledger.Batch, error) {
	for {
		b, err := s.Store.Reload(ctx, of)
		if err == nil && retry && batches.CanRetry(b) {
			b, err = s.Retry(ctx, b, nil)
		}
		if err == nil {
			retry, c.ExpectedRevision = false, &b.Revision
			switch {
			case b.State == job.Ready:
				c.Action = job.Start
			case b.State == job.Paused:
				c.Action = job.Resume
			case b.State == job.Running && (changesSettings(b, c) || changesPilot(b, c.Pilot)):
				c.Action = job.Configure
			default:
				return b, nil
			}
			b, err = s.Store.Apply(ctx, b, c)
		}
		// If another process moved the batch first, look again.
		if problem.CodeOf(err) != problem.StaleRevision {
			return b, err
		}
	}
}

// Retry makes these rows pending again, or with none all that were unsuccessful.
// It pauses a running batch first, and refuses one that has changed since it was read.
func (s *Service) Retry(ctx context.Context, b *ledger.Batch, rows []int64) (_ *ledger.Batch, err error) {
	if b.State == job.Running {
		if b, err = s.Store.Apply(ctx, b, ledger.Command{Action: job.Pause, ExpectedRevision: &b.Revision, Reason: "to retry the failed items"}); err != nil {
			return nil, err
		}
	}
	return s.Store.Apply(ctx, b, ledger.Command{Action: job.Retry, ExpectedRevision: &b.Revision, Rows: rows})
}

func changesPilot(b *ledger.Batch, sample []int64) bool { return sample != nil && !b.Pilot.Is(sample) }

func changesSettings(b *ledger.Batch, c ledger.Command) bool {
	if !c.ReplaceSettings {
		c.Settings = c.Settings.Over(b.Settings)
	}
	return !reflect.DeepEqual(c.Settings, b.Settings)
}
