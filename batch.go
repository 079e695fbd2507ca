package tranche

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/run/host"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/tools/artifact"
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

	store *ledger.Store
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
	if err := b.prepare(ctx); err != nil {
		return nil, err
	}
	store := c.Store
	if store == nil {
		var err error
		if store, err = OpenStore(ctx, c.StorePath); err != nil {
			return nil, err
		}
		b.ownStore = store
	}
	b.store, b.host.Store = store.ledger, store.ledger
	if folder := b.store.Folder(); folder != "" {
		b.plan.StoreFolder = absolute(folder)
	}
	if err := b.findOrCreate(ctx); err != nil {
		return nil, errors.Join(err, b.Close())
	}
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
	storeBudget, err := c.StoreBudget.limits("StoreBudget")
	if err = cmp.Or(err, c.Pipeline.check()); err != nil {
		return err
	}
	if b.targets, err = newTargets(c.Model, c.Models, c.Budget.USD+c.StoreBudget.USD+c.TaskBudget.USD > 0); err != nil {
		return err
	}
	b.host = host.New(nil, &config.Config{ProjectBudget: storeBudget}, b.targets.resolve, c.NoSandbox)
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

func (b *Batch[R]) findOrCreate(ctx context.Context) (err error) {
	if b.opened, err = b.store.Batch(ctx, b.config.Name); problem.CodeOf(err) == problem.NotFound {
		if err = b.create(ctx); !errors.Is(err, ledger.ErrExists) {
			return err
		}
		// Another process was quicker.
		b.opened, err = b.store.Batch(ctx, b.config.Name)
	}
	if err != nil {
		return err
	}
	stored, err := b.store.Plan(ctx, b.opened)
	if err != nil {
		return err
	}
	if stored.Kind != job.Library {
		return invalid("batch %s was not made by a Go program; choose another Config.Name", b.opened.ID)
	}
	followMove(stored, b.plan)
	if then, now := fixedParts(stored), fixedParts(b.plan); !slices.Equal(then, now) {
		at := 0
		for then[at] == now[at] {
			at++
		}
		return invalid("batch %s was created with %s, and the program now has %s; change that back, choose another Config.Name, "+
			"or remove the batch with: tranche delete %[1]s", b.opened.ID, then[at], now[at])
	}
	if b.plan.RunFolder = stored.RunFolder; stored.Repo != nil {
		b.plan.Repo.InitialRevision = stored.Repo.InitialRevision
	}
	if b.plan.StoreFolder == stored.StoreFolder || stored.StoreFolder == "" {
		return nil
	}
	b.plan.RunFolder = filepath.Join(b.outputsRoot(), filepath.Base(stored.RunFolder))
	b.opened, err = b.store.AmendPlan(ctx, b.opened, func(plan *job.Plan, _ *ledger.Batch) error {
		*plan = *b.plan
		return nil
	})
	return err
}

// followMove gives a stored plan the program's folder in place of its own, if that is gone and the store has moved too.
func followMove(stored, now *job.Plan) {
	follow := func(then *string, present string) {
		if _, err := os.Stat(*then); errors.Is(err, os.ErrNotExist) && stored.StoreFolder != now.StoreFolder {
			*then = present
		}
	}
	if stored.Workspace != nil && now.Workspace != nil {
		follow(&stored.Workspace.SourceRoot, now.Workspace.SourceRoot)
	}
	if stored.Repo != nil && now.Repo != nil {
		follow(&stored.Repo.Dir, now.Repo.Dir)
	}
}

func (b *Batch[R]) outputsRoot() string {
	if folder := b.store.Folder(); folder != "" {
		return filepath.Join(absolute(folder), "outputs")
	}
	return b.host.Config.OutputsRoot()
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

func (b *Batch[R]) create(ctx context.Context) (err error) {
	plan := b.plan
	if err := workspace.Check(ctx, workspace.Options{BatchID: b.config.Name, Workspace: plan.Workspace, Repo: plan.Repo}); err != nil {
		return err
	}
	if plan.Repo != nil {
		if *plan.Repo, err = workspace.Resolve(ctx, *plan.Repo); err != nil {
			return err
		}
	}
	plan.RunFolder = string(artifact.NameFolder(b.outputsRoot(), ledger.NewUID(), time.Now()))
	b.opened, err = b.store.Create(ctx, ledger.Draft{ID: b.config.Name, Title: strings.TrimSpace(b.config.Project), Plan: plan, Settings: b.settings})
	return err
}
