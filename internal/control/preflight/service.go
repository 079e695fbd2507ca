// Package preflight checks a job against its data without calling a model, and finds or creates its batch.
package preflight

import (
	"github.com/tranche/tranche/internal/control/batches"
	"github.com/tranche/tranche/internal/control/datasets"
	"github.com/tranche/tranche/internal/control/estimate"
	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/config"
)

// Deps are what a preflight works with.
type Deps struct {
	Store      *ledger.Store
	Config     *config.Config
	Resolve    config.Resolver
	Batches    *batches.Service
	Forecaster estimate.Forecaster
	Datasets   *datasets.Service
	Lifecycle  *lifecycle.Service
}

// Service checks jobs.
type Service struct {
	Deps
	// NoSandbox says that commands may run unconfined.
	NoSandbox bool
	finder    *finder
}

// finder decides which of a store's batches a job stands for.
type finder struct{ Deps }

// New returns a Service.
func New(deps Deps) *Service { return &Service{Deps: deps, finder: &finder{deps}} }
