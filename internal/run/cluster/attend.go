package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/run/engine"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/tools/tool"
)

// tick is how often a member looks at its batch's queue and other members.
const tick = 200 * time.Millisecond

// Duties are what a host does for a batch.
type Duties struct {
	engine.Env
	// Started, if set, is called whenever a run has been prepared.
	Started func()
	// Deliver runs on the batch's keeper, until ctx ends. If that is because
	// the worker's lease is in doubt, the cause is ledger.ErrFenced.
	Deliver func(context.Context, *ledger.Batch) error
}

// attendance is a worker's part in one batch. One goroutine changes it.
type attendance struct {
	*Worker
	Duties
	of *ledger.Batch
	// alone is set for a batch with a workspace, which one process runs.
	alone   bool
	folders folderLock
	share   *engine.Share
	// enlisted says that the worker may be among the batch's members.
	enlisted bool

	current *shift
	// shifts counts those that have not ended. A new one need not wait for the slow calls of the last.
	shifts int
	ended  chan error
	keeper keeper
}

// Attend works on a batch, beside any other workers, until it is no longer
// running or ctx ends. It lets calls in flight finish, and outlasts outages of the store.
func (w *Worker) Attend(ctx context.Context, b *ledger.Batch, duties Duties) error {
	calm := context.WithoutCancel(ctx)
	p, err := pipeline.Load(calm, w.store, b)
	if err != nil {
		return err
	}
	a := &attendance{Worker: w, Duties: duties, of: b, alone: p.Access() != tool.NoWorkspace, share: w.slots.Share(), ended: make(chan error)}
	a.folders.folder = w.store.WorkFolder(b)
	defer a.share.Close()
	defer a.folders.unlock()
	err = errors.Join(a.work(ctx), a.drain(calm))
	if err == nil {
		err = a.conclude(ctx)
	}
	return errors.Join(err, a.resign(calm))
}

func (a *attendance) work(ctx context.Context) (err error) {
	for done := false; ; {
		if term := a.currentTerm(); term.Err() == nil {
			done, err = a.step(ctx, term)
		} else {
			a.Observer.Waiting("the store does not answer")
		}
		if err = lasting(err); err != nil || done {
			return err
		}
		select {
		case err = <-a.ended:
			a.shifts--
			if err = lasting(err); err != nil {
				return err
			}
		case <-time.After(tick):
		case <-ctx.Done():
			return nil
		}
	}
}

// lasting drops an error that came from an outage, a lost lease or a stop, all of which pass.
func lasting(err error) error {
	if ledger.IsOutage(err) || errors.Is(err, context.Canceled) || errors.Is(err, ledger.ErrFenced) {
		return nil
	}
	return err
}

// step does what the batch needs now, and reports whether that is nothing any more.
func (a *attendance) step(ctx, term context.Context) (done bool, err error) {
	sure, cancel := during(ctx, term)
	defer cancel()
	// Read first, so that the standing shows whatever stopped the shift.
	idle := a.current == nil || a.current.stopped()
	standing, err := a.store.Standing(sure, a.of)
	if err != nil {
		return false, err
	}
	switch {
	case standing.State == job.Running && idle && a.mayStart():
		err = a.start(ctx, term, standing)
	case standing.IsUnsettled() && !a.isMember(standing):
		err = a.enlist(sure, 1, false)
	case standing.State != job.Running && !standing.IsUnsettled():
		return a.shifts == 0 && standing.Held == 0, nil
	default:
		return false, a.tend(ctx, term, standing)
	}
	if err == nil {
		standing, err = a.store.Standing(sure, a.of)
	}
	if err != nil {
		return false, err
	}
	return false, a.tend(ctx, term, standing)
}

func (a *attendance) mayStart() bool { return a.shifts == 0 || !a.alone && !a.current.failed() }

func (a *attendance) isMember(standing ledger.Standing) bool {
	return slices.ContainsFunc(standing.Members, func(m ledger.Member) bool { return m.Worker == a.presence.ID })
}

func (a *attendance) enlist(ctx context.Context, slots int, alone bool) error {
	a.enlisted = true
	return a.store.Enlist(ctx, a.of, ledger.Member{Worker: a.presence.ID, Slots: slots}, alone)
}

func (a *attendance) resign(ctx context.Context) error {
	if !a.enlisted {
		return nil
	}
	a.enlisted = false
	return a.store.Resign(ctx, a.of, a.presence.ID)
}

// start begins a shift, unless another process has the batch's workspace.
func (a *attendance) start(ctx, term context.Context, standing ledger.Standing) error {
	sure, cancel := during(ctx, term)
	defer cancel()
	if a.alone {
		if ours, err := a.takeWorkspace(sure, standing); !ours {
			return err
		}
	}
	s, err := a.startShift(ctx, term, standing.Batch)
	if err != nil {
		return err
	}
	a.current = s
	if err := a.enlist(sure, s.offered, a.alone); err != nil {
		s.stop()
		return err
	}
	if a.Started != nil {
		a.Started()
	}
	return nil
}

// tend keeps the present shift and the keeper's duties in step with the batch.
func (a *attendance) tend(ctx, term context.Context, standing ledger.Standing) error {
	s := a.current
	if s != nil && (s.batch.Revision != standing.Revision || !a.isMember(standing)) {
		s.stop()
	}
	if s != nil && s.working.Err() == nil {
		s.adjust(standing)
	} else {
		s = nil
	}
	if len(standing.Members) == 0 || standing.Members[0].Worker != a.presence.ID {
		return a.keeper.stop()
	}
	if err := a.keeper.deliver(ctx, term, standing.Batch, a.Deliver); err != nil || s == nil {
		return err
	}
	return a.keeper.topUp(s, standing)
}

// drain gives the worker's share to others at once, and waits for its items.
func (a *attendance) drain(ctx context.Context) error {
	if a.current != nil {
		a.current.stop()
	}
	err := lasting(a.keeper.stop())
	if a.shifts > 0 {
		err = errors.Join(err, lasting(a.enlist(ctx, 0, false)))
	}
	for ; a.shifts > 0; a.shifts-- {
		err = errors.Join(err, lasting(<-a.ended))
	}
	return err
}
