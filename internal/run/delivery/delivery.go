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

// Env is what a host gives a delivery.
type Env struct {
	Store    *ledger.Store
	Gate     *gate.Gate
	Config   *config.Config
	Observer gate.Observer
	// Finished, if set, is told of each item that a result finishes.
	Finished func(*ledger.Batch, *ledger.Item)
	// Visiting is for a caller that does not hold the batch's lock. It only
	// settles a cancelled batch, and returns when there is no more of that to do.
	Visiting bool
}

// courier is one host's delivery of one batch. One goroutine uses it.
type courier struct {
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
	c := &courier{Env: env, stop: ctx, batch: b, lanes: map[string]*lane{}, watches: map[int64]*watch{}}
	for {
		if err := c.meet(working, c.pass(working)); err != nil && working.Err() == nil {
			return err
		}
		if c.Visiting && (c.batch.State != job.Cancelled || len(c.open) == 0) {
			return nil
		}
		if !wait.For(ctx, c.rest()) {
			return nil
		}
	}
}

// meet deals with what ended a pass, and returns it if it is to end the delivery.
func (c *courier) meet(ctx context.Context, err error) error {
	halt, halts := errors.AsType[*gate.Halt](err)
	switch {
	case halts && c.batch.State == job.Cancelled:
		return problem.New(problem.InvalidConfig, "the submissions of batch %s cannot be settled: %s", c.batch.ID, halt.Message)
	case halts:
		return c.Store.Halt(ctx, c.batch, halt.Fault)
	case errors.Is(err, ledger.ErrFenced), errors.Is(err, ledger.ErrStopped), problem.CodeOf(err) == problem.StaleRevision:
		return nil // The next pass sees what has changed.
	}
	return err
}

// pass does all that is due.
func (c *courier) pass(ctx context.Context) error {
	if err := c.look(ctx); err != nil || c.Visiting && c.batch.State != job.Cancelled {
		return err
	}
	if len(c.open) > 0 {
		for _, sub := range slices.Clone(c.open) {
			if err := c.attend(ctx, sub); err != nil {
				return err
			}
		}
		if err := c.look(ctx); err != nil {
			return err
		}
		c.report()
	}
	if !c.running() {
		return nil
	}
	if err := c.keepDeadline(ctx); err != nil || !c.batch.Settings.UsesBatchAPI() {
		return err
	}
	return c.submitGathered(ctx)
}

// rest is how long to wait for the next pass.
func (c *courier) rest() time.Duration {
	if c.batch.Settings.UsesBatchAPI() && len(c.open) == 0 {
		return passEvery
	}
	rest := idlePassEvery
	for _, w := range c.watches {
		rest = min(rest, time.Until(w.next))
	}
	return max(rest, passEvery)
}

func (c *courier) look(ctx context.Context) error {
	b, err := c.Store.Reload(ctx, c.batch)
	if err != nil {
		return err
	}
	if c.open, err = c.Store.Submissions(ctx, b); err != nil {
		return err
	}
	c.batch = b
	maps.DeleteFunc(c.watches, func(number int64, _ *watch) bool {
		return !slices.ContainsFunc(c.open, func(sub *ledger.Submission) bool { return sub.Number == number })
	})
	return nil
}

func (c *courier) loadPipeline(ctx context.Context) (err error) {
	if c.pipeline == nil {
		c.pipeline, err = pipeline.Load(ctx, c.Store, c.batch)
	}
	return err
}

func (c *courier) running() bool {
	return c.batch.State == job.Running && c.stop.Err() == nil && !c.Visiting
}

// recalls says whether a submission is to be ended early.
func (c *courier) recalls(sub *ledger.Submission) bool {
	return sub.Dropped || !c.batch.Settings.UsesBatchAPI()
}

func (c *courier) close(ctx context.Context, sub *ledger.Submission) error {
	c.open = slices.DeleteFunc(c.open, func(other *ledger.Submission) bool { return other.Number == sub.Number })
	return c.Store.CloseSubmission(ctx, c.batch, sub)
}

// report says what the batch is waiting for.
func (c *courier) report() {
	var requests, done int64
	var reason string
	for _, sub := range c.open {
		requests, done = requests+sub.Requests, done+sub.Done
		switch w := c.watches[sub.Number]; {
		case w != nil && w.trouble.count > 0:
			reason = "the provider's batch API is not answering: " + text.Line(w.trouble.cause, 100)
		case sub.ID == "":
			reason = "finding out whether the provider took a submission"
		case reason == "" && c.recalls(sub):
			reason = "the provider is ending its batch early"
		}
	}
	if reason == "" && requests > 0 {
		reason = fmt.Sprintf("the provider's batch is under way: %s of %s run after %s", text.Number(done), text.Count(requests, "call"),
			text.Duration(max(time.Since(c.open[0].Began), time.Second).Round(time.Second).Seconds()))
	}
	if reason != "" {
		c.Observer.Waiting(reason)
	}
}
