// Package engine executes batches: a partition's items, an item's steps, and a step's attempts.
package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/internal/run/agent"
	"github.com/tranche/tranche/internal/run/gate"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/tools/tool"
	"github.com/tranche/tranche/internal/tools/workspace"
)

// commandPoll is how often a run looks for commands from other processes.
const commandPoll = 100 * time.Millisecond

// Env is what a host gives the batches that it runs.
type Env struct {
	Store     *ledger.Store
	Gate      *gate.Gate
	Config    *config.Config
	NoSandbox bool
	Observer  gate.Observer
	// Steps are a library's, by name.
	Steps map[string]Step
	// Variables are those of a library's shared folder, or of each of its worktrees.
	Variables []map[string]string
	// Finished, if set, is told of each item once its outcome is durable. It is called concurrently.
	Finished func(*ledger.Batch, *ledger.Item)
}

// Run executes one batch for as long as it stays at one revision.
type Run struct {
	Env
	batch    *ledger.Batch
	pipeline *pipeline.Pipeline
	steps    []Step
	gated    gate.Batch
	box      *tool.Box
	pool     workspace.Pool
	hidden   []string
	// edits is set if the job may write to the folder that it reads.
	edits *workspace.Edits
	// earlier and later are set if the job has such batches, and lostHistory if one that is needed has been deleted.
	earlier, later *pipeline.History
	lostHistory    error
	// oldFailures are those that the batch takes over from the job's last.
	oldFailures *pipeline.OldFailures
	// secrets name the variables that commands must not see.
	secrets []string

	// stopped ends when no more work may start, and aborted when work in flight is to be dropped.
	stopped, aborted context.Context
	stop, abort      context.CancelFunc
	watching         sync.WaitGroup

	workers  workers
	supply   supply
	attached *agent.Memory
	// commands holds a token for each run step that is under way.
	commands chan struct{}
	// rounds is nil unless the job has agree.
	rounds *rounds
	// released is signalled when a partition has been given back.
	released chan struct{}

	mu     sync.Mutex
	routes map[string]*gate.Route
	err    error
	halted bool
}

// Start prepares a running batch: its models, tools and workspace. Ending ctx
// stops the run, but lets calls in flight finish. The caller must call Wait.
func Start(ctx context.Context, env Env, b *ledger.Batch) (*Run, error) {
	r := &Run{Env: env, batch: b, box: tool.NewBox(env.Config), routes: map[string]*gate.Route{}, released: make(chan struct{}, 1)}
	r.aborted, r.abort = context.WithCancel(context.WithoutCancel(ctx))
	r.stopped, r.stop = context.WithCancel(ctx)
	r.secrets = env.Config.KeyVariables()
	r.gated = gate.Batch{
		Stop: r.stopped, Settings: b.Settings, ProjectBudget: env.Config.ProjectBudget, Observer: env.Observer,
		Models: b.Models, BackingOff: r.workers.lend,
		Pilot: b.Pilot != nil, Proven: b.Counts.Succeeded > b.Counts.Reused || b.Counts.Failed >= batchapi.MaxTrials,
	}
	r.gated.Follow(b)
	r.attached = agent.NewMemory()
	if err := r.prepare(ctx); err != nil {
		return nil, errors.Join(err, r.Wait())
	}
	r.watching.Go(r.watch)
	return r, nil
}

// watch obeys commands: any change stops the run, and a cancel or a rewind aborts it.
func (r *Run) watch() {
	ticker := time.NewTicker(commandPoll)
	defer ticker.Stop()
	var delay delayReport
	for {
		select {
		case <-r.aborted.Done():
			return
		case <-ticker.C:
		}
		switch now, err := r.Store.Reload(r.aborted, r.batch); {
		case problem.CodeOf(err) == problem.NotFound || err == nil && now.Aborts != r.batch.Aborts:
			r.Abort()
		case err == nil && now.Revision != r.batch.Revision:
			r.stop()
		case err == nil:
			r.gated.Follow(now)
			delay.report(r, r.gated.Delay())
		}
	}
}

// Stopped is closed once the run starts no more work.
func (r *Run) Stopped() <-chan struct{} { return r.stopped.Done() }

// Abort drops the work in flight.
func (r *Run) Abort() {
	r.stop()
	r.abort()
}

// HasWorkspace says whether the run must have ended before another of its batch starts.
func (r *Run) HasWorkspace() bool { return r.pool != nil }

// Failed says whether Wait will return an error.
func (r *Run) Failed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err != nil
}

// Wait stops the run, lets its items finish or step back, and frees what it holds.
// No call of Feed may be under way.
func (r *Run) Wait() error {
	r.stop()
	r.workers.stop()
	if r.rounds != nil {
		r.rounds.conducting.Lock() // For good: no round is to follow.
	}
	r.abort()
	r.watching.Wait()
	r.box.Close()
	if r.edits != nil {
		r.err = errors.Join(r.err, r.edits.Stop())
	}
	if r.pool != nil {
		return errors.Join(r.err, closePool(r.pool, r.Store.WorkFolder(r.batch)))
	}
	return r.err
}

// meet deals with whatever kept an item from finishing.
func (r *Run) meet(err error) {
	if err == nil || errors.Is(err, ledger.ErrFenced) {
		return
	}
	if errors.Is(err, ledger.ErrStopped) || errors.Is(err, context.Canceled) || problem.CodeOf(err) == problem.NotFound {
		r.stop()
		return
	}
	// Under the lock, so that whoever sees the run stop and asks why finds the pause or the error.
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stop()
	if halt, ok := errors.AsType[*gate.Halt](err); ok {
		if err = nil; !r.halted {
			r.halted, err = true, r.Store.Halt(r.aborted, r.batch, halt.Fault)
		}
	}
	if r.err == nil && !errors.Is(err, context.Canceled) {
		r.err = err
	}
}

// route opens a model for this run, once.
func (r *Run) route(ctx context.Context, name string) (*gate.Route, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if route := r.routes[name]; route != nil {
		return route, nil
	}
	route, err := r.Gate.Route(ctx, &r.gated, name)
	if err != nil {
		return nil, err
	}
	if err := job.CheckPriced(route.Name, route.Target.Rates != nil, r.batch.Settings, r.Config.ProjectBudget); err != nil {
		return nil, err
	}
	r.routes[name] = route
	return route, nil
}

// newAgent makes the agent of one prompt.
func (r *Run) newAgent(ctx context.Context, prompt *pipeline.Prompt, funcs ...tool.Func) (a *agent.Agent, err error) {
	a = &agent.Agent{Prompt: prompt, Settings: r.batch.Settings, Memory: r.attached, Stop: r.stopped, Pilot: r.gated.Pilot}
	a.Attachments = r.attachments()
	if a.Route, err = r.route(ctx, prompt.Model); err != nil {
		return nil, err
	}
	if name := r.batch.Settings.Fallback(); name != "" {
		if a.Fallback, err = r.route(ctx, name); err != nil {
			return nil, err
		}
	}
	if len(prompt.AllowedTools)+len(funcs) > 0 {
		a.Tools, err = r.box.Set(ctx, r.pipeline.Scope(prompt, r.NoSandbox), funcs...)
	}
	return a, err
}
