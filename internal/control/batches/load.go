// Package batches loads a batch with its pipeline, and says where it stands.
package batches

import (
	"context"
	"slices"
	"sync"

	"github.com/tranche/tranche/internal/control/estimate"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/tools/workspace"
)

// Ledger is the part of the store that this package uses.
type Ledger interface {
	pipeline.Ledger
	AgreementOf(ctx context.Context, b *ledger.Batch) (*job.Agreement, error)
	Batches(ctx context.Context) ([]*ledger.Batch, error)
	History(ctx context.Context, b *ledger.Batch) (events []job.Event, err error)
	IsHosted(ctx context.Context, b *ledger.Batch) (hosted bool, err error)
	PilotProgress(ctx context.Context, b *ledger.Batch) (*job.Pilot, error)
	Recover(ctx context.Context) error
	Reload(ctx context.Context, b *ledger.Batch) (*ledger.Batch, error)
	Submissions(ctx context.Context, b *ledger.Batch) (all []*ledger.Submission, err error)
}

// Service reads batches. It is safe for concurrent use.
type Service struct {
	Store      Ledger
	Config     *config.Config
	Forecaster estimate.Forecaster

	// pipelines holds a *pipeline.Pipeline by batch UID. A plan's steps never change.
	pipelines sync.Map
	// plans holds a *job.Plan by batch UID, for lists, which need no pipeline.
	plans sync.Map
}

// Pipeline compiles a batch's plan, once.
func (s *Service) Pipeline(ctx context.Context, b *ledger.Batch) (*pipeline.Pipeline, error) {
	if known, found := s.pipelines.Load(b.UID); found {
		return known.(*pipeline.Pipeline), nil
	}
	p, err := pipeline.Load(ctx, s.Store, b)
	if err == nil {
		s.pipelines.Store(b.UID, p)
	}
	return p, err
}

// Load finds a batch and its pipeline.
func (s *Service) Load(ctx context.Context, id string) (*ledger.Batch, *pipeline.Pipeline, error) {
	b, err := s.Recovered(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	p, err := s.Pipeline(ctx, b)
	return b, p, err
}

// Recovered finds a batch, with the items of any host that has died put back and its calls charged as unconfirmed.
func (s *Service) Recovered(ctx context.Context, id string) (*ledger.Batch, error) {
	b, err := s.Store.Batch(ctx, id)
	if err != nil || b.Counts.Running == 0 {
		return b, err
	}
	_ = s.Store.Recover(ctx) // A store that cannot be written can still be looked at.
	return s.Store.Reload(ctx, b)
}

// CheckFaultCode refuses a code that no item can fail with.
func CheckFaultCode(code string) error {
	if !slices.Contains(job.FaultCodes(), code) {
		return problem.New(problem.Usage, "%q is not an error code; %s", code, text.Suggest(code, job.FaultCodes()))
	}
	return nil
}

// HasEnded says whether a batch has completed or was cancelled.
func HasEnded(b *ledger.Batch) bool { return b.State == job.Completed || b.State == job.Cancelled }

// CanRetry says whether a retry of all of a batch's items would do anything.
func CanRetry(b *ledger.Batch) bool { return b.Counts.Unsuccessful() > 0 || b.State == job.Cancelled }

// Workspace says where a batch's items work.
func (s *Service) Workspace(b *ledger.Batch, plan *job.Plan) workspace.Options {
	return pipeline.Workspace(s.Store, s.Config, b, plan)
}

// Forget drops what is cached of a deleted batch.
func (s *Service) Forget(b *ledger.Batch) {
	s.pipelines.Delete(b.UID)
	s.plans.Delete(b.UID)
}
