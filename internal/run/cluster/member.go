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
	// Deliver runs on the batch's leader, until ctx ends. If that is because
	// the worker's lease is in doubt, the cause is ledger.ErrFenced.
	Deliver func(context.Context, *ledger.Batch) error
}

// member is a worker's part in one batch. One goroutine changes it.
type member struct {
	*Worker
	Duties
	of *ledger.Batch
	// alone is set for a batch with a workspace, which one process runs.
	alone   bool
	folders folderLock
	share   *engine.Share
	// enlisted says that the worker may be among the batch's members.
	enlisted bool

	current *consumer
	// consumers counts those that have not ended. A new one need not wait for the slow calls of the last.
	consumers int
	ended     chan error
	leader    leader
}

// Run works on a batch, beside any other workers, until it is no longer
// running or ctx ends. It lets calls in flight finish, and waits out outages of the store.
func (w *Worker) Run(ctx context.Context, b *ledger.Batch, duties Duties) error {
	calm := context.WithoutCancel(ctx)
	p, err := pipeline.Load(calm, w.store, b)
	if err != nil {
		return err
	}
	m := &member{Worker: w, Duties: duties, of: b, alone: p.Access() != tool.NoWorkspace, share: w.slots.Share(), ended: make(chan error)}
	m.folders.folder = w.store.WorkFolder(b)
	defer m.share.Close()
	defer m.folders.unlock()
	err = errors.Join(m.work(ctx), m.drain(calm))
	if err == nil {
		err = m.conclude(ctx)
	}
	return errors.Join(err, m.resign(calm))
}

func (m *member) work(ctx context.Context) (err error) {
	for done := false; ; {
		if term := m.currentTerm(); term.Err() == nil {
			done, err = m.step(ctx, term)
		} else {
			m.Observer.Waiting("the store does not answer")
		}
		if err = lasting(err); err != nil || done {
			return err
		}
		select {
		case err = <-m.ended:
			m.consumers--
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
func (m *member) step(ctx, term context.Context) (done bool, err error) {
	sure, cancel := during(ctx, term)
	defer cancel()
	// Read first, so that the standing shows whatever stopped the consumer.
	idle := m.current == nil || m.current.stopped()
	standing, err := m.store.Standing(sure, m.of)
	if err != nil {
		return false, err
	}
	switch {
	case standing.State == job.Running && idle && m.mayStart():
		err = m.start(ctx, term, standing)
	case standing.IsUnsettled() && !m.isMember(standing):
		err = m.enlist(sure, 1, false)
	case standing.State != job.Running && !standing.IsUnsettled():
		return m.consumers == 0 && standing.Held == 0, nil
	default:
		return false, m.tend(ctx, term, standing)
	}
	if err == nil {
		standing, err = m.store.Standing(sure, m.of)
	}
	if err != nil {
		return false, err
	}
	return false, m.tend(ctx, term, standing)
}

func (m *member) mayStart() bool { return m.consumers == 0 || !m.alone && !m.current.failed() }

func (m *member) isMember(standing ledger.Standing) bool {
	return slices.ContainsFunc(standing.Members, func(other ledger.Member) bool { return other.Worker == m.presence.ID })
}

func (m *member) enlist(ctx context.Context, slots int, alone bool) error {
	m.enlisted = true
	return m.store.Enlist(ctx, m.of, ledger.Member{Worker: m.presence.ID, Slots: slots}, alone)
}

func (m *member) resign(ctx context.Context) error {
	if !m.enlisted {
		return nil
	}
	m.enlisted = false
	return m.store.Resign(ctx, m.of, m.presence.ID)
}

// start begins a consumer, unless another process has the batch's workspace.
func (m *member) start(ctx, term context.Context, standing ledger.Standing) error {
	sure, cancel := during(ctx, term)
	defer cancel()
	if m.alone {
		if ours, err := m.takeWorkspace(sure, standing); !ours {
			return err
		}
	}
	c, err := m.startConsumer(ctx, term, standing.Batch)
	if err != nil {
		return err
	}
	m.current = c
	if err := m.enlist(sure, c.offered, m.alone); err != nil {
		c.stop()
		return err
	}
	if m.Started != nil {
		m.Started()
	}
	return nil
}

// tend keeps the present consumer and the leader's duties in step with the batch.
func (m *member) tend(ctx, term context.Context, standing ledger.Standing) error {
	c := m.current
	if c != nil && (c.batch.Revision != standing.Revision || !m.isMember(standing)) {
		c.stop()
	}
	if c != nil && c.working.Err() == nil {
		c.adjust(standing)
	} else {
		c = nil
	}
	if len(standing.Members) == 0 || standing.Members[0].Worker != m.presence.ID {
		return m.leader.stop()
	}
	if err := m.leader.deliver(ctx, term, standing.Batch, m.Deliver); err != nil || c == nil {
		return err
	}
	return m.leader.topUp(c, standing)
}

// drain gives the worker's share to others at once, and waits for its items.
func (m *member) drain(ctx context.Context) error {
	if m.current != nil {
		m.current.stop()
	}
	err := lasting(m.leader.stop())
	if m.consumers > 0 {
		err = errors.Join(err, lasting(m.enlist(ctx, 0, false)))
	}
	for ; m.consumers > 0; m.consumers-- {
		err = errors.Join(err, lasting(<-m.ended))
	}
	return err
}
