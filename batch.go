package tranche

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"

	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/run/host"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/tools/workspace"
)

// Batch is a pipeline and its tasks, in a store. It is safe for concurrent use.
type Batch[R any] struct {
	config   Config[R]
	log      *slog.Logger
	settings job.Settings
	targets  targets
	// stages are the steps and then the hooks, and steps names the former.
	stages []stage[R]
	steps  []string
	// fields is nil unless R's type tells which fields a record has.
	fields  record.Record
	schemas schemas

	store     *ledger.Store
	lifecycle *lifecycle.Service
	results   *results.Service
	// ownStore is nil if the store is the caller's to close.
	ownStore *Store
	host     *host.Host
	plan     *job.Plan
	// opened is the batch as Open found it.
	opened *ledger.Batch
	places workspace.Options

	// abort is set while Run is under way.
	abort atomic.Pointer[context.CancelFunc]
}

// Open checks the configuration and its pipeline, and finds the batch with its
// name in the store, or creates it. It calls no model.
//
// A task's progress is a place in the list of steps, so Open refuses a batch that
// was created with other steps or hooks, or with them in another order. What each
// of them does may change freely.
func Open[R any](ctx context.Context, c Config[R]) (*Batch[R], error) {
	b := &Batch[R]{config: c, fields: zeroFields(reflect.TypeFor[R]())}
	b.log = cmp.Or(c.Logger, slog.New(slog.DiscardHandler)).With("batch_id", c.Name)
	err := b.prepare(ctx)
	if err != nil {
		return nil, err
	}
	store := c.Store
	if store == nil {
		if store, err = OpenStore(ctx, c.StorePath); err != nil {
			return nil, err
		}
		b.ownStore = store
	}
	b.store, b.host.Store = store.ledger, store.ledger
	cfg := *b.host.Config
	if folder := b.store.Folder(); folder != "" {
		b.plan.StoreFolder = absolute(folder)
		cfg.Outputs.Root = filepath.Join(b.plan.StoreFolder, "outputs")
	}
	b.lifecycle = lifecycle.New(b.store, &cfg, b.targets.resolve)
	b.results = &results.Service{Store: b.store, Config: &cfg, Batches: b.lifecycle.Batches}
	draft := ledger.Draft{ID: c.Name, Title: strings.TrimSpace(c.Project), Plan: b.plan, Settings: b.settings}
	if b.opened, err = b.lifecycle.FindOrCreate(ctx, draft, true, func() (*ledger.Batch, error) { return b.existing(ctx) }); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	b.plan.RunFolder = b.opened.RunFolder
	b.places = pipeline.Workspace(b.store, b.host.Config, b.opened, b.plan)
	return b, nil
}

// Close releases the store, unless that was given as [Config.Store]. Run must have returned.
func (b *Batch[R]) Close() error {
	if b.ownStore == nil {
		return nil
	}
	return b.ownStore.Close()
}

// prepare does all that needs no store, so that a faulty program creates none.
func (b *Batch[R]) prepare(ctx context.Context) (err error) {
	c := &b.config
	if b.settings, err = c.settings(); err != nil {
		return err
	}
	if t := reflect.TypeFor[R](); t.Kind() == reflect.Struct && t.NumField() > 0 && b.fields != nil && len(b.fields) == 0 {
		return invalid("%v has no exported field, so nothing of a record would be stored; start its fields' names with a capital", t)
	}
	storeBudget, err := c.StoreBudget.limits("StoreBudget")
	if err = cmp.Or(err, c.Pipeline.check()); err != nil {
		return err
	}
	if b.targets, err = newTargets(c.Model, c.Models, c.Budget.USD+c.StoreBudget.USD+c.TaskBudget.USD > 0); err != nil {
		return err
	}
	b.host = host.New(nil, &config.Config{ProjectBudget: storeBudget}, b.targets.resolve, c.NoSandbox)
	b.host.Variables = c.variables()
	b.plan = &job.Plan{Kind: job.Library, Models: map[string]job.ResolvedModel{}, Definition: job.Definition{
		Steps: named(c.Pipeline.steps), OnFailure: named(c.Pipeline.hooks), Workspace: c.Workspace.definition(), Repo: c.Repo.definition(),
	}}
	for name, target := range b.targets {
		b.plan.Models[name] = job.ResolvedModel{Name: target.Traits.Name}
	}
	b.stages, b.steps = c.Pipeline.all(), stepNames(b.plan.Steps)
	for _, s := range b.stages {
		if s.prompt == nil {
			continue
		}
		if err := b.checkPrompt(ctx, *s.prompt); err != nil {
			return invalid("step %q: %w", s.name, err)
		}
	}
	return nil
}

// existing returns the batch with the program's name, if the program still fits it, or nil.
// Either way, it fixes the commit at which the plan's branches start.
func (b *Batch[R]) existing(ctx context.Context) (*ledger.Batch, error) {
	plan := b.plan
	found, err := b.store.Batch(ctx, b.config.Name)
	if problem.CodeOf(err) == problem.NotFound {
		err = workspace.Check(ctx, workspace.Options{BatchID: b.config.Name, Workspace: plan.Workspace, Repo: plan.Repo})
		if err == nil && plan.Repo != nil {
			*plan.Repo, err = workspace.Resolve(ctx, *plan.Repo)
		}
		return nil, err
	}
	if err != nil {
		return nil, err
	}
	stored, err := b.store.Plan(ctx, found)
	if err != nil {
		return nil, err
	}
	if stored.Kind != plan.Kind {
		return nil, invalid("batch %s was not made by a Go program; choose another Config.Name", found.ID)
	}
	now := fixedParts(plan)
	for at, then := range fixedParts(b.lifecycle.Relocated(stored, plan)) {
		if then != now[at] {
			return nil, invalid("batch %s was created with %s, and the program now has %s; change that back, choose another Config.Name, "+
				"or remove the batch with: tranche delete %[1]s", found.ID, then, now[at])
		}
	}
	if stored.Repo != nil {
		plan.Repo.InitialRevision = stored.Repo.InitialRevision
	}
	return found, nil
}

// fixedParts describes what gives a task's place and snapshots their meaning.
func fixedParts(plan *job.Plan) []string {
	place := "no workspace"
	if plan.Workspace != nil {
		place = "the workspace " + plan.Workspace.SourceRoot
	} else if r := plan.Repo; r != nil {
		place = fmt.Sprintf("the repo %s (subfolder %q, branch prefix %q)", r.Dir, r.WorkingSubdir, r.WorktreeBranchPrefix)
	}
	return []string{fmt.Sprintf("the steps %q", stepNames(plan.Steps)), fmt.Sprintf("the failure hooks %q", stepNames(plan.OnFailure)), place}
}
