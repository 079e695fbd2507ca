// Package gate is the only way to a model. It paces each call, reserves its
// worst case, sends it, resends it, and settles what it cost.
package gate

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/tranche/tranche/internal/batchapi"
	"github.com/tranche/tranche/internal/config"
	"github.com/tranche/tranche/internal/job"
	"github.com/tranche/tranche/model"
)

// Gate holds what all of a host's batches share: each profile's model and its rate limits.
type Gate struct {
	resolve config.Resolver

	mu       sync.Mutex
	profiles map[string]*profile
}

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
	g.profiles[name] = &profile{target: target, model: opened, pacer: newPacer(target)}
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
	// LastRows says whether every row that is left has been started.
	LastRows func() bool
	// SucceededInCluster follows the count of rows that have succeeded, where other hosts may be running the batch.
	SucceededInCluster atomic.Int64
	// BackingOff is told that a row waits to be resent, so that another can be tried meanwhile.
	BackingOff func()
	// Pilot says that only a sample runs. Proven says that rows have been tried
	// already, so that none need go live ahead of a provider's batch.
	Pilot, Proven bool

	// trials holds a *leader for each step.
	trials sync.Map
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
	// api is nil unless calls are parked for it. crowded is held by the one that waits for room.
	api     batchapi.API
	crowded chan struct{}
	// warmers holds a *leader for each cached prefix.
	warmers sync.Map
}

// Route opens a profile for a batch. Its error names any key that is missing.
func (g *Gate) Route(ctx context.Context, b *Batch, name string) (*Route, error) {
	p, err := g.profile(ctx, name)
	if err != nil {
		return nil, err
	}
	r := &Route{
		Name: name, Target: p.target, batch: b, model: p.model, pacer: p.pacer,
		queue: queue{adaptive: b.Settings.Concurrency == nil, waiting: b.Observer.Waiting},
	}
	if !b.Settings.UsesBatchAPI() {
		return r, nil
	}
	// Someone is waiting for a pilot's answers, and its few rows cost little.
	if api, offered := batchapi.Of(p.model); offered && (!b.Pilot || api.Limits().NoLiveCalls) {
		r.api, r.crowded = api, make(chan struct{}, 1)
	}
	return r, nil
}
