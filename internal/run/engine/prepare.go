package engine

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/run/agent"
	"github.com/tranche/tranche/internal/run/gate"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/tools/artifact"
	"github.com/tranche/tranche/internal/tools/tool"
	"github.com/tranche/tranche/internal/tools/workspace"
)

// openMarker exists in a batch's work folder while its copies or worktrees may.
const openMarker = "open"

// filesPerItem is how many an item may have open for its connection, its log and the pipes of its commands.
const filesPerItem = 16

func (r *Run) prepare(ctx context.Context) (err error) {
	if r.pipeline, err = pipeline.Load(ctx, r.Store, r.batch); err != nil {
		return err
	}
	options := pipeline.Workspace(r.Store, r.Config, r.batch, r.pipeline.Plan)
	r.hidden = options.Hidden
	if r.Variables != nil {
		options = options.WithVariables(r.Variables)
	}
	find, err := r.earlierAnswers(ctx)
	if err != nil {
		return err
	}
	for _, step := range r.pipeline.All {
		built, err := r.buildStep(ctx, step, find)
		if err != nil {
			return err
		}
		if step.MayWrite() {
			built = writing(built)
		}
		r.steps = append(r.steps, built)
	}
	if r.pipeline.Labelling != nil {
		if err := r.prepareRounds(ctx, find); err != nil {
			return err
		}
	}
	if err := errors.Join(r.checkModels(ctx), r.checkFolders(), r.checkNotCopied(), r.loadHistory(ctx)); err != nil {
		return err
	}
	if err := r.followServers(ctx); err != nil {
		return err
	}
	if r.pipeline.KeepsRunFolders() {
		if err := artifact.Folder(r.batch.RunFolder).Create(); err != nil {
			return err
		}
	}
	if r.pipeline.Access() != tool.NoWorkspace {
		if r.pool, err = openPool(ctx, options); err != nil {
			return err
		}
	}
	if err := r.trackEdits(); err != nil {
		return err
	}
	r.startWorkers()
	return nil
}

// twinRows is how many rows a slot holds where most may only be waiting for a twin.
const twinRows = 6

func (r *Run) startWorkers() {
	p, settings := r.pipeline, r.batch.Settings
	// A light item holds no folder and no open file while it waits.
	light := r.pool == nil && !p.KeepsRunFolders()
	// Where items share nothing and order does not matter, one may start while another waits to be resent.
	independent := light && !settings.StopsOnError() && (p.Single || p.Has(job.RequestStep))
	slots := p.Slots(r.Config, settings)
	if !light || p.Has(job.RunStep) {
		slots = min(slots, max(gate.SpareFiles()/filesPerItem, 1))
	}
	perSlot := 1
	if light {
		perSlot = p.PackRows()
	}
	rows := min(slots*perSlot, maxRows)
	if settings.Concurrency == nil {
		rows = min(rows, max(usualRows, 8*perSlot))
	}
	if light && settings.Dedupes() && !settings.StopsOnError() {
		perSlot, rows = perSlot*twinRows, max(rows, min(rows*twinRows, usualRows))
	}
	if p.PackRows() > 1 {
		r.supply.working = make([]atomic.Int64, 2*len(p.All))
	}
	r.commands = make(chan struct{}, slots)
	r.workers.start(slots, perSlot, rows, independent, r.work)
}

// inTurn holds commands to the number of slots, where those hold several rows.
func (r *Run) inTurn(step Step) Step {
	return func(ctx context.Context, t *Task) error {
		select {
		case r.commands <- struct{}{}:
			defer func() { <-r.commands }()
			return step(ctx, t)
		case <-r.stopped.Done():
			return ledger.ErrStopped
		}
	}
}

// earlierAnswers returns nil if the batch has none to take.
func (r *Run) earlierAnswers(ctx context.Context) (agent.Finder, error) {
	if plan := r.pipeline.Plan; plan.Fresh || !plan.Kind.Rules().Reuses {
		return nil, nil
	}
	if found, err := r.Store.IndexAnswers(ctx, r.batch.Number, r.batch.Models); !found {
		return nil, err
	}
	return func(ctx context.Context, key []byte) (*ledger.Answer, error) {
		return r.Store.Answer(ctx, r.batch.Number, key)
	}, nil
}

// stepAgent makes an agent whose answers and calls are shared as far as the batch allows.
func (r *Run) stepAgent(ctx context.Context, index int, prompt *pipeline.Prompt, find agent.Finder) (*agent.Agent, error) {
	a, err := r.newAgent(ctx, prompt)
	if err != nil {
		return nil, err
	}
	if r.pipeline.Plan.Kind.Rules().Reuses {
		a.AllowReuse(find)
	}
	if r.batch.Settings.Dedupes() {
		a.AllowDedupe()
	}
	a.AllowPacks(func() bool { return r.supply.expects(index, r.workers.assigning.Load() > 0) })
	return a, nil
}

func (r *Run) buildStep(ctx context.Context, step *pipeline.Step, find agent.Finder) (Step, error) {
	switch step.Kind {
	case job.PromptStep:
		a, err := r.stepAgent(ctx, step.Index, step.Prompt, find)
		return func(ctx context.Context, t *Task) error { return t.prompt(ctx, a) }, err
	case job.RunStep:
		return r.inTurn(runCommand), tool.CheckRunStep(step.Name, step.Sandbox && !r.NoSandbox)
	case job.CheckStep:
		return check, nil
	case job.CommitStep:
		return commit, nil
	case job.RequestStep:
		return r.newRequests(ctx)
	}
	if code := r.Steps[step.Name]; code != nil {
		return code, nil
	}
	return nil, problem.New(problem.InvalidJob, "batch %s belongs to a Go program, and only that program can run it", r.batch.ID)
}

func openPool(ctx context.Context, options workspace.Options) (workspace.Pool, error) {
	err := os.MkdirAll(options.StateDir, 0o700)
	if err == nil {
		err = os.WriteFile(filepath.Join(options.StateDir, openMarker), nil, 0o600)
	}
	if err != nil {
		return nil, problem.Default(problem.Store, err)
	}
	return workspace.Open(ctx, options)
}

func closePool(pool workspace.Pool, workFolder string) error {
	if err := pool.Close(); err != nil {
		return err
	}
	if err := os.Remove(filepath.Join(workFolder, openMarker)); !errors.Is(err, os.ErrNotExist) {
		return problem.Default(problem.Store, err)
	}
	return nil
}

// Conclude is for the host that holds a batch and has no run of it. It clears
// what a crash left of the workspace, and writes the summary of the run folders.
func Conclude(ctx context.Context, env Env, b *ledger.Batch) error {
	p, err := pipeline.Load(ctx, env.Store, b)
	if err != nil {
		return err
	}
	options := pipeline.Workspace(env.Store, env.Config, b, p.Plan)
	if _, err := os.Stat(filepath.Join(options.StateDir, openMarker)); err == nil {
		pool, err := openPool(ctx, options)
		if err != nil {
			return err
		}
		if err := closePool(pool, options.StateDir); err != nil {
			return err
		}
	}
	if _, err := os.Stat(b.RunFolder); err != nil || !p.KeepsRunFolders() || b.State == job.Ready {
		return nil
	}
	return artifact.Folder(b.RunFolder).Summarize(b.ID, b.State, b.Counts.Failed > 0, env.Store.Views(ctx, b, ledger.Filter{}))
}
