package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/internal/spec/config"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/wait"
)

const (
	// roomPoll is how often a call looks for room to be parked, which may take hours to come.
	roomPoll = 200 * time.Millisecond
	// callIDForm is a ledger.CallID as the provider sees it.
	callIDForm = "%d-%d"
)

// Parks says whether the route's calls go to the provider's batch API.
func (r *Route) Parks() bool { return r.api != nil }

// TriesLive says whether a call is to be tried live before others go to the provider's batch.
func (r *Route) TriesLive() bool { return !r.batch.Proven && !r.api.Limits().NoLiveCalls }

// AwaitTrial holds a call back from the provider's batch until its step has had
// a valid answer live, since a batch shows a mistake only hours later, in every
// row. If this item is to be the trial, done is not nil, and must be told whether it got one.
func (r *Route) AwaitTrial(j *ledger.Journal) (done func(answered bool), err error) {
	if !r.TriesLive() {
		return nil, nil
	}
	if err := j.CommitSettlement(); err != nil {
		return nil, err
	}
	if done, err = leaderOf(&r.batch.trials, j.Step).await(r.batch.Stop, batchapi.MaxTrials); done != nil {
		r.batch.Observer.Waiting("trying a row live before the rest are submitted")
	}
	return done, err
}

// Park reserves a call at the batch price, and leaves it in the ledger to be
// submitted. It always returns an error: ledger.ErrParked if all went well, and
// otherwise one of those of Call. reuseKey may be nil.
func (r *Route) Park(j *ledger.Journal, call *Call, reuseKey []byte) error {
	// The request is written before it is reserved, so its cap is settled now.
	capped := *call
	op := &chat{Route: r, call: &capped, step: call.kind(j), rates: r.Target.Rates.Batch().For(call.Request.Params)}
	capped.Request = new(*call.Request)
	capped.Request.MaxOutputTokens = int(op.OutputCap())
	line, err := r.api.Encode(fmt.Sprintf(callIDForm, j.Item.Number, j.Item.Entries), capped.Request)
	if err != nil {
		return cmp.Or[error](Judge(r.Name, classify(err)), &job.Fault{Code: job.ProviderError, Message: err.Error()})
	}
	reservation := &ledger.Reservation{
		Stop: r.batch.Stop, Model: r.Target.Traits.Name, Worst: op.Worst,
		Closing: call.Closing, ProjectBudget: r.batch.ProjectBudget, Profile: r.Name, ExpectedTokens: call.Input.Estimate,
		Park: line, ReuseKey: reuseKey, Pack: call.Pack, Waiting: r.batch.waiting,
	}
	if _, err = j.Reserve(reservation); errors.Is(err, ledger.ErrNoRoom) {
		err = r.awaitRoom(j, reservation)
	}
	return cmp.Or(err, ledger.ErrParked)
}

// awaitRoom has one call at a time ask again, so that a long wait costs the store little.
func (r *Route) awaitRoom(j *ledger.Journal, reservation *ledger.Reservation) error {
	if err := j.CommitSettlement(); err != nil {
		return err
	}
	select {
	case r.crowded <- struct{}{}:
		defer func() { <-r.crowded }()
	case <-r.batch.Stop.Done():
		return ledger.ErrStopped
	}
	for {
		if _, err := j.Reserve(reservation); !errors.Is(err, ledger.ErrNoRoom) {
			return err
		}
		if !wait.For(r.batch.Stop, roomPoll) {
			return ledger.ErrStopped
		}
	}
}

// ParseCallID reads the id that Park gave a request.
func ParseCallID(id string) (call ledger.CallID, ok bool) {
	_, err := fmt.Sscanf(id, callIDForm, &call.Row, &call.Seq)
	return call, err == nil
}

// Service is a profile's batch API.
type Service struct {
	batchapi.API
	Target *config.Target
}

// Service opens a profile's batch API. Its error names any key that is missing.
func (g *Gate) Service(ctx context.Context, name string) (*Service, error) {
	p, err := g.profile(ctx, name)
	if err != nil {
		return nil, err
	}
	api, offered := batchapi.Of(p.model)
	if !offered {
		return nil, problem.New(problem.InvalidConfig, "calls wait for the batch API of %s, which now names a provider that has none; change the profile back", name)
	}
	return &Service{API: api, Target: p.target}, nil
}

// Live opens a profile, and gives its rate limits for live calls, as configured or as replies have shown them.
func (g *Gate) Live(ctx context.Context, name string) (*config.Target, ledger.Pace, error) {
	p, err := g.profile(ctx, name)
	if err != nil {
		return nil, ledger.Pace{}, err
	}
	p.pacer.mu.Lock()
	defer p.pacer.mu.Unlock()
	lowest := func(limits ...int) (rate float64) {
		for _, limit := range limits {
			if known := p.pacer.buckets[limit].perSecond; known > 0 && (rate == 0 || known < rate) {
				rate = known
			}
		}
		return rate
	}
	return p.target, ledger.Pace{Calls: lowest(setRequests, toldRequests), Tokens: lowest(setTokens, toldTokens, toldInput)}, nil
}
