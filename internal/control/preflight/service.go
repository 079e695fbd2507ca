// Package preflight checks a job against its data without calling a model, and finds or creates its batch.
package preflight

import (
	"context"

	"github.com/tranche/tranche/internal/control/attachments"
	"github.com/tranche/tranche/internal/control/batches"
	"github.com/tranche/tranche/internal/control/datasets"
	"github.com/tranche/tranche/internal/control/estimate"
	"github.com/tranche/tranche/internal/control/lifecycle"
	"github.com/tranche/tranche/internal/control/review"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// Ledger is the part of the store that this package uses.
type Ledger interface {
	attachments.Ledger
	pipeline.Ledger
	Answer(ctx context.Context, asker int64, key []byte) (answer *ledger.Answer, err error)
	Batches(ctx context.Context) ([]*ledger.Batch, error)
	BatchesLike(ctx context.Context, fingerprint string) ([]*ledger.Batch, error)
	Dataset(ctx context.Context, versionID string) (*ledger.Dataset, error)
	IndexAnswers(ctx context.Context, asker int64, models []string) (found bool, err error)
	IsCluster() bool
	IsHosted(ctx context.Context, b *ledger.Batch) (hosted bool, err error)
	KeepMarks(ctx context.Context, b *ledger.Batch, marks []byte) error
	ProjectBooks(ctx context.Context) (books ledger.Books, err error)
	Recover(ctx context.Context) error
}

// Deps are what a preflight works with.
type Deps struct {
	Store      Ledger
	Config     *config.Config
	Resolve    config.Resolver
	Batches    *batches.Service
	Forecaster estimate.Forecaster
	Datasets   *datasets.Service
	Lifecycle  *lifecycle.Service
	Review     *review.Service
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
