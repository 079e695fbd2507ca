// Package delivery takes a batch's parked calls to their provider's batch API,
// and settles them by what comes back.
//
// Each step is recorded before it is taken, and can be taken again, so a host
// may die at any point. A submission whose id was not recorded is searched for,
// and its calls are submitted again only once the provider is known not to have it.
package delivery

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/run/gate"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/internal/wait"
)

const (
	// The ledger is looked at often while the provider has nothing to do, and seldom while it works or the batch is live.
	passEvery     = 50 * time.Millisecond
	idlePassEvery = 500 * time.Millisecond
	// grace is how long a step that is under way may go on once its host is to stop.
	grace = 30 * time.Second
	// These bound one request to a provider, and one upload or download.
	requestTime  = 2 * time.Minute
	transferTime = 30 * time.Minute
)

// Ledger is the part of the store that a delivery uses.
type Ledger interface {
	pipeline.Ledger
	Reload(context.Context, *ledger.Batch) (*ledger.Batch, error)
	Apply(context.Context, *ledger.Batch, ledger.Command) (*ledger.Batch, error)
	Halt(context.Context, *ledger.Batch, job.Fault) error
	Submissions(context.Context, *ledger.Batch) ([]*ledger.Submission, error)
	UnsubmittedProfiles(context.Context, *ledger.Batch) ([]string, error)
	OpenSubmission(ctx context.Context, b *ledger.Batch, sub *ledger.Submission, maxCalls, maxBytes int64) error
	Requests(context.Context, *ledger.Submission) iter.Seq2[[]byte, error]
	Amend(context.Context, *ledger.Batch, *ledger.Submission, func(*ledger.Submission)) error
	Settle(context.Context, *ledger.Batch, *ledger.Submission, []ledger.Settlement) error
	SettleRest(ctx context.Context, b *ledger.Batch, sub *ledger.Submission, limit int64, end func(*ledger.Settling)) error
	CloseSubmission(context.Context, *ledger.Batch, *ledger.Submission) error
}

// Env is what a host gives a delivery.
type Env struct {
	Store    Ledger
	Gate     *gate.Gate
	Config   *config.Config
	Observer gate.Observer
	// Finished, if set, is told of each item that a result finishes.
	Finished func(*ledger.Batch, *ledger.Item)
	// SettleOnly is for a caller that does not hold the batch's lock. It only
	// settles a cancelled batch, and returns when there is no more of that to do.
	SettleOnly bool
}

// deliverer is one host's delivery of one batch. One goroutine uses it.
type deliverer struct {
	Env
	// stop ends when no new step may begin.
	stop context.Context
	// batch and open are as the ledger last showed them.
	batch *ledger.Batch
	open  []*ledger.Submission

	pipeline *pipeline.Pipeline
	lanes    map[string]*lane
	watches  map[int64]*watch
	gathered gathering
	// searched is when the parked calls were last searched for a profile that has no lane yet.
	searched time.Time
	// warnedOf is the deadline that has been said to be out of reach.
	warnedOf time.Time
}

// Run delivers a batch's calls until ctx ends. The caller holds the batch's lock.
// It submits only while the batch is running, and otherwise settles what was cancelled.
// A step that is under way may finish, unless ctx's cause is ledger.ErrFenced: the lock is then in doubt.
func Run(ctx context.Context, env Env, b *ledger.Batch) error {
	working, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	defer context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), ledger.ErrFenced) {
			abort()
		}
		wait.For(working, grace)
		abort()
	})()
	d := &deliverer{Env: env, stop: ctx, batch: b, lanes: map[string]*lane{}, watches: map[int64]*watch{}}
	for {
		if err := d.handle(working, d.pass(working)); err != nil && working.Err() == nil {
			return err
		}
		if d.SettleOnly && (d.batch.State != job.Cancelled || len(d.open) == 0) {
			return nil
		}
		if !wait.For(ctx, d.rest()) {
			return nil
		}
	}
}

// handle deals with what ended a pass, and returns it if it is to end the delivery.
func (d *deliverer) handle(ctx context.Context, err error) error {
	halt, halts := errors.AsType[*gate.Halt](err)
	switch {
	case halts && d.batch.State == job.Cancelled:
		return problem.New(problem.InvalidConfig, "the submissions of batch %s cannot be settled: %s", d.batch.ID, halt.Message)
	case halts:
		return d.Store.Halt(ctx, d.batch, halt.Fault)
	case errors.Is(err, ledger.ErrFenced), errors.Is(err, ledger.ErrStopped), problem.CodeOf(err) == problem.StaleRevision:
		return nil // The next pass sees what has changed.
	}
	return err
}

// pass does all that is due.
func (d *deliverer) pass(ctx context.Context) error {
	if err := d.refresh(ctx); err != nil || d.SettleOnly && d.batch.State != job.Cancelled {
		return err
	}
	if len(d.open) > 0 {
		for _, sub := range slices.Clone(d.open) {
			if err := d.advance(ctx, sub); err != nil {
				return err
			}
		}
		if err := d.refresh(ctx); err != nil {
			return err
		}
		d.report()
	}
	if !d.running() {
		return nil
	}
	if err := d.keepDeadline(ctx); err != nil || !d.batch.Settings.UsesBatchAPI() {
		return err
	}
	return d.submitGathered(ctx)
}

// rest is how long to wait for the next pass.
func (d *deliverer) rest() time.Duration {
	if d.batch.Settings.UsesBatchAPI() && len(d.open) == 0 {
		return passEvery
	}
	rest := idlePassEvery
	for _, w := range d.watches {
		rest = min(rest, time.Until(w.next))
	}
	return max(rest, passEvery)
}

func (d *deliverer) refresh(ctx context.Context) error {
	b, err := d.Store.Reload(ctx, d.batch)
	if err != nil {
		return err
	}
	if d.open, err = d.Store.Submissions(ctx, b); err != nil {
		return err
	}
	d.batch = b
	maps.DeleteFunc(d.watches, func(number int64, _ *watch) bool {
		return !slices.ContainsFunc(d.open, func(sub *ledger.Submission) bool { return sub.Number == number })
	})
	return nil
}

func (d *deliverer) loadPipeline(ctx context.Context) (err error) {
	if d.pipeline == nil {
		d.pipeline, err = pipeline.Load(ctx, d.Store, d.batch)
	}
	return err
}

func (d *deliverer) running() bool {
	return d.batch.State == job.Running && d.stop.Err() == nil && !d.SettleOnly
}

// recalls says whether a submission is to be ended early.
func (d *deliverer) recalls(sub *ledger.Submission) bool {
	return sub.Dropped || !d.batch.Settings.UsesBatchAPI()
}

func (d *deliverer) close(ctx context.Context, sub *ledger.Submission) error {
	d.open = slices.DeleteFunc(d.open, func(other *ledger.Submission) bool { return other.Number == sub.Number })
	return d.Store.CloseSubmission(ctx, d.batch, sub)
}

// report says what the batch is waiting for.
func (d *deliverer) report() {
	var requests, done int64
	var reason string
	for _, sub := range d.open {
		requests, done = requests+sub.Requests, done+sub.Done
		switch w := d.watches[sub.Number]; {
		case w != nil && w.trouble.count > 0:
			reason = "the provider's batch API is not answering: " + text.Line(w.trouble.cause, 100)
		case sub.ID == "":
			reason = "finding out whether the provider took a submission"
		case reason == "" && d.recalls(sub):
			reason = "the provider is ending its batch early"
		}
	}
	if reason == "" && requests > 0 {
		reason = fmt.Sprintf("the provider's batch is under way: %s of %s run after %s", text.Number(done), text.Count(requests, "call"),
			text.Duration(max(time.Since(d.open[0].Began), time.Second).Round(time.Second).Seconds()))
	}
	if reason != "" {
		d.Observer.Waiting(reason)
	}
}
