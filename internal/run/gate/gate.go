// Package gate is the only way to a model. It paces each call, reserves its
// worst case, sends it, resends it, and settles what it cost.
package gate

import (
	"cmp"
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/model"
)

// Gate holds what all of a host's batches share: each profile's model and its rate limits.
type Gate struct {
	resolve config.Resolver

	mu       sync.Mutex
	profiles map[string]*profile
	// connections is how many calls each profile may have in flight, by the process's limit on open files.
	connections atomic.Int64
}

// reservedFiles are left to the store, the export and the program itself.
const reservedFiles = 64

// SpareFiles is how many more files the process may open, for connections and for items' own work.
func SpareFiles() int { return max(cmp.Or(openFileLimit(), math.MaxInt32)-reservedFiles, 4) }

type profile struct {
	target *config.Target
	model  model.Model
	pacer  *pacer
}

// New returns a gate that has opened no model yet.
func New(resolve config.Resolver) *Gate {
	return &Gate{resolve: resolve, profiles: map[string]*profile{}}
}

func (g *Gate) profile(ctx context.Context, name string) (*profile, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if p := g.profiles[name]; p != nil {
		return p, nil
	}
	target, err := g.resolve(name)
	if err != nil {
		return nil, err
	}
	opened, err := target.Open(ctx)
	if err != nil {
		return nil, err
	}
	g.profiles[name] = &profile{target: target, model: opened, pacer: newPacer(target, &g.connections)}
	// Each profile keeps its own idle connections, and may dial twice as many as it comes to use.
	g.connections.Store(int64(max(SpareFiles()/2/len(g.profiles), 1)))
	return g.profiles[name], nil
}

// Observer hears what the user should. Its methods must return at once.
type Observer interface {
	// Waiting says why calls are held back just now.
	Waiting(reason string)
	// Warn is called each time that something is amiss, however often.
	Warn(message string)
}

// Batch is what the gate needs to know of a running batch.
type Batch struct {
	// Stop ends when no new call may be sent.
	Stop          context.Context
	Settings      job.Settings
	ProjectBudget job.Budget
	Observer      Observer
	// Models are the names of those that its steps call.
	Models []string
	// AlwaysLive names a model whose calls never wait for a provider's batch.
	AlwaysLive string
	// BackingOff is told that a row waits to be resent, so that another can be tried meanwhile.
	BackingOff func()
	// Pilot says that only a sample runs. Proven says that rows have been tried
	// already, so that none need go live ahead of a provider's batch.
	Pilot, Proven bool

	// trials holds a *leader for each step.
	trials       sync.Map
	hasSucceeded atomic.Bool

	mu       sync.Mutex
	routes   []*Route
	observed ledger.Observed
	// waitedFor is what a call last waited for, at waitedAt.
	waitedFor string
	waitedAt  time.Time
}

// Follow takes in how the batch stands in the store, which other runs and hosts have added to.
func (b *Batch) Follow(stored *ledger.Batch) {
	b.hasSucceeded.Store(stored.Counts.Succeeded > stored.Counts.Reused)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.observed = stored.Observed
	for _, r := range b.routes {
		r.replies.inherit(stored.Observed)
	}
}

// Route is one batch's way to one profile. It is safe for concurrent use.
type Route struct {
	// Name is the profile's name, or "provider/model".
	Name   string
	Target *config.Target

	batch  *Batch
	model  model.Model
	pacer  *pacer
	queue  queue
	health health
	opened time.Time
	// probing is held by the row that sends a probe for all that wait. It guards halt, which is that probe's verdict.
	probing chan struct{}
	halt    *Halt
	replies replies
	bounds  bounds
	// api is nil unless calls are parked for it. crowded is held by the one that waits for room.
	api     batchapi.API
	crowded chan struct{}
	// leaders holds a *leader for each cached prefix, and one for very long replies.
	leaders sync.Map
	// expected, if set, is the model that replies must name.
	expected string
}

// Warn tells the user that something is amiss.
func (r *Route) Warn(message string) { r.batch.Observer.Warn(message) }

// Route opens a profile for a batch. Its error names any key that is missing.
func (g *Gate) Route(ctx context.Context, b *Batch, name string) (*Route, error) {
	p, err := g.profile(ctx, name)
	if err != nil {
		return nil, err
	}
	r := &Route{
		Name: name, Target: p.target.Priced(b.Settings, b.Models), batch: b, model: p.model, pacer: p.pacer,
		queue: queue{adaptive: b.Settings.Concurrency == nil, waiting: b.waiting}, probing: make(chan struct{}, 1),
		health: health{shapes: map[Shape]*streak{}}, opened: time.Now(),
		replies: replies{steps: map[int64]*lengths{}}, bounds: bounds{shortest: map[int64]*counted{}},
	}
	b.mu.Lock()
	r.replies.inherit(b.observed)
	b.routes = append(b.routes, r)
	b.mu.Unlock()
	if !b.Settings.UsesBatchAPI() || name == b.AlwaysLive {
		return r, nil
	}
	// Someone is waiting for a pilot's answers, and its few rows cost little.
	if api, offered := batchapi.Of(p.model); offered && (!b.Pilot || api.Limits().NoLiveCalls) {
		r.api, r.crowded = api, make(chan struct{}, 1)
	}
	return r, nil
}
