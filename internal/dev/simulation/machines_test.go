package simulation

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/price"
	"github.com/tranche/tranche/internal/run/gate/gatetest"
	"github.com/tranche/tranche/internal/run/host"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/model"
)

// mishap is something that befalls a process.
type mishap string

const (
	crash             mishap = "crash: between commits"
	crashBeforeCommit mishap = "crash: just before a commit"
	crashAfterCommit  mishap = "crash: just after a commit"
	errorBeforeCommit mishap = "store error: before a commit"
	errorAfterCommit  mishap = "store error: after a commit"
	errorOnRead       mishap = "store error: on a read"
	fullDisk          mishap = "store error: a commit to a full disk"
	interrupt         mishap = "signal: interrupt"
)

var errInjected = errors.New("an injected fault")

// upset is a moment at which the replies of calls could be lost.
type upset struct {
	at time.Time
	// to is nil for a command, which reaches every process.
	to *process
	// aborts says that calls in flight were dropped, and not only replies that awaited their commit.
	aborts bool
}

func (w *world) record(u upset) {
	w.mu.Lock()
	defer w.mu.Unlock()
	u.at = time.Now()
	w.upsets = append(w.upsets, u)
}

// machine runs one host process after another.
type machine struct {
	actor int
	// wanted is signalled when the user types the command again.
	wanted chan struct{}

	mu      sync.Mutex
	current *process
}

// process is a host with its own connection to the store. Once it has crashed,
// nothing that its goroutines still do reaches the store or the provider.
type process struct {
	*world
	actor  int
	ledger *ledger.Store
	life   context.Context
	die    context.CancelFunc

	state     sync.Mutex
	interrupt context.CancelFunc
	// armed strikes at the moment that suits it, after skip of those have passed.
	armed     mishap
	skip      int
	fullUntil time.Time
	struck    bool
}

func (w *world) startMachines() (stop func()) {
	var running sync.WaitGroup
	for i := range w.job.machines {
		m := &machine{actor: 100 * (i + 1), wanted: make(chan struct{}, 1)}
		w.machines = append(w.machines, m)
		running.Go(func() { w.operate(m) })
	}
	return func() {
		for _, m := range w.machines {
			m.suffer(interrupt, 0, 0)
			close(m.wanted)
		}
		running.Wait()
	}
}

// operate keeps a process until it has failed, since opening a store is most of a seed's cost.
func (w *world) operate(m *machine) {
	var p *process
	for range m.wanted {
		sleep(0, m.actor)
		if p == nil || p.life.Err() != nil {
			p.end()
			p = w.newProcess(m.actor)
		}
		m.mu.Lock()
		m.current = p
		m.mu.Unlock()
		p.execute()
		signal(w.idle)
	}
	p.end()
}

func signal(to chan struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

func (w *world) newProcess(actor int) *process {
	store, err := ledger.Open(w.t.Context(), w.folder)
	w.must(err)
	p := &process{world: w, actor: actor, ledger: store, interrupt: func() {}}
	p.life, p.die = context.WithCancel(context.Background())
	store.InjectFaults(p.meet)
	return p
}

func (p *process) end() {
	if p != nil {
		p.die()
		p.must(p.ledger.Close())
	}
}

func (p *process) resolve(name string) (*config.Target, error) {
	fake := endpoint{p.provider, p, name}
	return &config.Target{
		Traits: fake.Traits(), Limits: p.job.limits, Rates: &price.Rates{Input: inputPrice * 1e6, Output: outputPrice * 1e6},
		Open: func(context.Context) (model.Model, error) { return fake, nil },
	}, nil
}

func (p *process) execute() {
	ctx, cancel := context.WithCancel(p.life)
	defer cancel()
	p.state.Lock()
	p.interrupt, p.struck = cancel, false
	p.state.Unlock()
	p.provider.books.Lock()
	cfg := &config.Config{ProjectBudget: p.provider.budgets[1]}
	p.provider.books.Unlock()

	err := host.New(p.ledger, cfg, p.resolve, false).Execute(ctx, p.batch.ID, gatetest.Deaf{})
	p.state.Lock()
	defer p.state.Unlock()
	if err != nil && !p.struck && p.life.Err() == nil {
		p.t.Errorf("a host failed, though its store had not: %v", err)
	}
}

// suffer brings a mishap on the machine's process: now, or once skip moments have passed.
func (m *machine) suffer(what mishap, skip int, lasting time.Duration) {
	m.mu.Lock()
	p := m.current
	m.mu.Unlock()
	if p == nil || p.life.Err() != nil {
		return
	}
	p.state.Lock()
	defer p.state.Unlock()
	switch what {
	case interrupt:
		p.interrupt()
	case crash:
		p.strike(crash)
	case fullDisk:
		p.fullUntil = time.Now().Add(lasting)
	default:
		p.armed, p.skip = what, skip
	}
}

func (what mishap) moment() ledger.Moment {
	switch what {
	case crashBeforeCommit, errorBeforeCommit:
		return ledger.BeforeCommit
	case crashAfterCommit, errorAfterCommit:
		return ledger.AfterCommit
	}
	return ledger.BeforeRead
}

// meet is asked by the store whether it is to fail.
func (p *process) meet(now ledger.Moment) error {
	p.state.Lock()
	defer p.state.Unlock()
	switch {
	case p.life.Err() != nil:
	case now == ledger.BeforeCommit && time.Now().Before(p.fullUntil):
		p.strike(fullDisk)
	case p.armed == "" || p.armed.moment() != now:
		return nil
	case p.skip > 0:
		p.skip--
		return nil
	default:
		p.strike(p.armed)
		p.armed = ""
	}
	return errInjected
}

func (p *process) strike(what mishap) {
	p.note(string(what), "of host ", p.actor)
	p.struck = true
	switch what {
	case crash, crashBeforeCommit, crashAfterCommit:
		p.record(upset{to: p, aborts: true})
		p.die()
	case errorBeforeCommit, fullDisk:
		p.record(upset{to: p})
	}
}
