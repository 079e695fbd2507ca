// Package lifecycle creates batches and moves them between states, for every front and the library.
package lifecycle

import (
	"context"
	"iter"
	"slices"

	"github.com/tranche/tranche/internal/control/batches"
	"github.com/tranche/tranche/internal/control/estimate"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/text"
)

// Ledger is the part of the store that this package uses.
type Ledger interface {
	NoteUsed(ctx context.Context, of *ledger.Batch) error
	AmendPlan(ctx context.Context, of *ledger.Batch, change func(*job.Plan, *ledger.Batch) error) (*ledger.Batch, error)
	Apply(ctx context.Context, of *ledger.Batch, c ledger.Command) (*ledger.Batch, error)
	Batch(ctx context.Context, id string) (b *ledger.Batch, err error)
	Create(ctx context.Context, draft ledger.Draft) (b *ledger.Batch, err error)
	DatasetOf(ctx context.Context, b *ledger.Batch) (*ledger.Dataset, error)
	Folder() string
	IsCluster() bool
	PilotOf(ctx context.Context, b *ledger.Batch) (rows []int64, err error)
	Plan(ctx context.Context, b *ledger.Batch) (*job.Plan, error)
	Reload(ctx context.Context, b *ledger.Batch) (*ledger.Batch, error)
	RowOfKey(ctx context.Context, b *ledger.Batch, prefix string) (row int64, err error)
	Rows(ctx context.Context, d *ledger.Dataset, after int64) iter.Seq2[job.Row, error]
}

// Service gives commands to batches.
type Service struct {
	Store      Ledger
	Config     *config.Config
	Resolve    config.Resolver
	Batches    *batches.Service
	Forecaster estimate.Forecaster
}

// New returns the Service of a store.
func New(store *ledger.Store, cfg *config.Config, resolve config.Resolver) *Service {
	forecaster := estimate.Forecaster{Config: cfg, Resolve: resolve}
	return &Service{store, cfg, resolve, &batches.Service{Store: store, Config: cfg, Forecaster: forecaster}, forecaster}
}

// Change is a lifecycle command.
type Change struct {
	Action job.Action
	// ExpectedRevision is checked when it is set.
	ExpectedRevision *int64
	Reason           string
	// Settings are laid over the batch's.
	Settings job.Settings
	// ItemKeys, unless nil, narrow a retry or a rewind, and ErrorCode a retry.
	ItemKeys  []string
	ErrorCode string
	// Step is the name of the step that a rewind returns to.
	Step string
	// Pilot holds the batch to this many sampled rows. With 0, a pilot that has not ended stays one.
	Pilot int
	Draw  Draw
	// Executing says that this process will run the batch, and so needs its keys.
	// A batch that is running already is then simply joined.
	Executing bool
}

// Apply carries out a command, or changes nothing.
func (s *Service) Apply(ctx context.Context, id string, change Change) (*job.Batch, error) {
	b, p, err := s.Batches.Load(ctx, id)
	if err != nil {
		return nil, err
	}
	s.ImplyDelivery(p.Plan, &change.Settings, b.Settings)
	c := ledger.Command{Action: change.Action, ExpectedRevision: change.ExpectedRevision, Reason: change.Reason, Settings: change.Settings, ErrorCode: change.ErrorCode}
	joining := change.Executing && b.State == job.Running && (c.Action == job.Start || c.Action == job.Resume)
	stale := c.ExpectedRevision != nil && *c.ExpectedRevision != b.Revision
	if !stale && c.Action == job.Cancel && b.IsUnsettled() {
		// Cancelling is not over until the provider has given back its calls.
		return s.Batches.View(ctx, b)
	}
	if !stale && (joining || b.State.Allows(c.Action)) {
		if err := s.checkChange(ctx, b, p, change, &c); err != nil {
			return nil, err
		}
	}
	if joining && !stale {
		b, err = s.Launch(ctx, b, change.Settings, false, change.Pilot, change.Draw)
	} else {
		b, err = s.Store.Apply(ctx, b, c)
	}
	if err != nil {
		return nil, err
	}
	return s.Batches.View(ctx, b)
}

// checkChange validates a change, and fills in the rows and the step that it names.
func (s *Service) checkChange(ctx context.Context, b *ledger.Batch, p *pipeline.Pipeline, change Change, c *ledger.Command) (err error) {
	settings := change.Settings.Over(b.Settings)
	if change.Settings != (job.Settings{}) {
		if err := s.ValidateSettings(p, settings); err != nil {
			return err
		}
	}
	if change.Executing && b.Kind.Rules().NeedsProgram {
		return problem.New(problem.Usage, "batch %s belongs to a Go program; leave out `--wait`, and run that program to go on with it", b.ID)
	}
	if change.Executing {
		if err := s.CheckKeys(ctx, p.Plan, settings); err != nil {
			return err
		}
	}
	if change.Action == job.Start || change.Action == job.Resume {
		if err := s.checkSameAttachments(ctx, b, p); err != nil {
			return err
		}
	}
	if code := change.ErrorCode; code != "" {
		if err := batches.CheckFaultCode(code); err != nil {
			return err
		}
	}
	if change.Action == job.Rewind {
		var names []string
		for _, step := range p.Steps {
			names = append(names, step.Name)
		}
		if c.Step = slices.Index(names, change.Step); c.Step < 0 {
			return problem.New(problem.Usage, "batch %s has no step %q; %s", b.ID, change.Step, text.Suggest(change.Step, names))
		}
	}
	// A script whose variable is empty must not be taken to mean every item.
	if change.ItemKeys != nil && len(change.ItemKeys) == 0 || slices.Contains(change.ItemKeys, "") {
		return problem.New(problem.Usage, "no item is selected; choose some, or %s them all", change.Action)
	}
	for _, key := range change.ItemKeys {
		row, err := s.Store.RowOfKey(ctx, b, key)
		if err != nil {
			return err
		}
		c.Rows = append(c.Rows, row)
	}
	c.Pilot, err = s.PilotRows(ctx, b, change.Pilot, change.Draw)
	return err
}

// Pause stops a batch because its host has been told to stop, or cannot go on. One that is not running stays as it is.
func (s *Service) Pause(ctx context.Context, of *ledger.Batch, reason string) (*ledger.Batch, error) {
	for {
		b, err := s.Store.Reload(ctx, of)
		if err != nil || b.State != job.Running {
			return b, err
		}
		b, err = s.Store.Apply(ctx, b, ledger.Command{Action: job.Pause, PauseCode: job.PausedInterrupted, Reason: reason})
		if problem.CodeOf(err) != problem.IllegalTransition {
			return b, err
		}
	}
}

// Interrupt is Pause by the batch's id.
func (s *Service) Interrupt(ctx context.Context, id, reason string) error {
	b, err := s.Store.Batch(ctx, id)
	if err == nil {
		_, err = s.Pause(ctx, b, reason)
	}
	return err
}
