package ledger

import (
	"context"
	"reflect"
	"time"

	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

// Command asks for a change of a batch's state.
type Command struct {
	Action job.Action
	// ExpectedRevision is checked when it is set.
	ExpectedRevision *int64
	Reason           string
	// PauseCode is why a Pause was asked for, if not by the user.
	PauseCode string
	// Settings are laid over the batch's or, with ReplaceSettings, take their place.
	Settings        job.Settings
	ReplaceSettings bool
	// Pilot, unless nil, replaces the rows to which the batch is held. With none it is a pilot no more.
	Pilot []int64
	// Rows and ErrorCode narrow a Retry; Rows narrows a Rewind.
	Rows      []int64
	ErrorCode string
	// Step is the index of the step that a Rewind returns to.
	Step int
}

// Apply carries out a command, or changes nothing.
func (s *Store) Apply(ctx context.Context, of *Batch, c Command) (*Batch, error) {
	return s.change(ctx, of, func(t *session, p *project, b *Batch) error {
		if c.ExpectedRevision != nil && *c.ExpectedRevision != b.Revision {
			return problem.New(problem.StaleRevision, "batch %s is at revision %d, not %d, and is %s; nothing was changed. See what happened with: `tranche show %s`",
				b.ID, b.Revision, *c.ExpectedRevision, b.State, b.ID)
		}
		next, err := b.State.After(c.Action, b.ID)
		if err != nil {
			return err
		}
		event := job.Event{Action: c.Action, Reason: c.Reason}
		pause := job.Fault{Code: job.PausedByUser, Message: "paused on request"}
		if c.Action == job.Configure && b.Pause != nil {
			pause = *b.Pause
		}
		if c.Action != job.Cancel {
			// They were written and priced under settings that may change now.
			t.dropUnsubmitted(p, b, job.ItemPending)
		}
		switch c.Action {
		case job.Cancel:
			event.Items = t.cancelItems(p, b)
		case job.Retry:
			event.Items, err = t.retryItems(b, c.Rows, c.ErrorCode)
			pause.Message = text.Count(event.Items, "item") + " made pending again"
		case job.Rewind:
			event.Items, err = t.rewindItems(p, b, c.Rows, c.Step)
			pause.Message = text.Count(event.Items, "item") + " rewound"
		}
		if err != nil {
			return err
		}
		settings := c.Settings
		if !c.ReplaceSettings {
			settings = settings.Over(b.Settings)
		}
		if c.Settings.Deadline != nil || next == job.Running {
			if err := settings.FixDeadline(time.Now()); err != nil {
				return err
			}
		}
		if !reflect.DeepEqual(settings, b.Settings) {
			b.Configure(settings)
			event.Settings = &settings
		}
		if c.Reason != "" {
			pause.Message = c.Reason
		}
		if c.PauseCode != "" {
			pause.Code = c.PauseCode
		}
		if len(c.Pilot) > 0 && b.OnErrand() {
			// The job's model would go on with conversations that another has begun.
			return problem.New(problem.IllegalTransition, "batch %s is %s, and can run no pilot until that is done; leave out `--pilot`", b.ID, b.Rounds.Phase.Doing())
		}
		if c.Pilot != nil {
			t.setPilot(b, c.Pilot)
			b.Pause = nil // If an earlier pilot has ended, this one has not.
		}
		t.enter(b, next, pause, event)
		return nil
	})
}

// enter is the one place where a batch's state changes.
func (s *session) enter(b *Batch, next job.State, pause job.Fault, event job.Event) {
	if next == job.Completed || next == job.Running && b.Pause != nil && b.Pause.Code == job.PausedPilot {
		s.setPilot(b, nil)
	}
	b.State, b.Pause = next, nil
	if next == job.Paused {
		b.Pause = &pause
	}
	if next == job.Running && b.Pilot != nil {
		event.Pilot = b.Pilot.Rows
	}
	s.addEvent(b, event)
}

// pause stops a running batch of its own accord.
func (s *session) pause(b *Batch, code, message string) {
	if b.State.Allows(job.Pause) {
		s.enter(b, job.Paused, job.Fault{Code: code, Message: message}, job.Event{Action: job.Pause, Reason: code + ": " + message})
	}
}

func (s *session) completeIfDone(b *Batch) {
	if b.Counts.Unfinished() == 0 && b.State.Allows(job.Complete) {
		s.enter(b, job.Completed, job.Fault{}, job.Event{Action: job.Complete})
	}
}

// Halt pauses a batch for a fault that its host met. It does nothing if the
// batch has moved on from the revision that the host was running.
func (s *Store) Halt(ctx context.Context, running *Batch, why job.Fault) error {
	_, err := s.change(ctx, running, func(t *session, p *project, b *Batch) error {
		if b.Revision == running.Revision {
			t.dropUnsubmitted(p, b, job.ItemPending)
			t.pause(b, why.Code, why.Message)
		}
		return nil
	})
	return err
}

// Decline records why a host cannot run a batch, which stays running for one that can.
func (s *Store) Decline(ctx context.Context, running *Batch, why string) error {
	_, err := s.change(ctx, running, func(_ *session, _ *project, b *Batch) error {
		if b.Revision == running.Revision {
			b.Declined = why
		}
		return nil
	})
	return err
}
