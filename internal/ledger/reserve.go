package ledger

import (
	"errors"
	"math"

	"github.com/tranche/tranche/internal/spec/job"
)

// errWait is the result of a reservation that may fit later.
var errWait = errors.New("no room yet")

// reserve books the journal's request and sets its grant, or says why not.
func (g *group) reserve(b *Batch, j *Journal) error {
	r := j.request
	if b.State != job.Running || b.Revision != j.batch.Revision || r.Stop.Err() != nil {
		return ErrStopped
	}
	parked := r.Park != nil
	if parked && g.backlog(b) >= maxUnsubmitted {
		return ErrNoRoom
	}
	if r.Wanted != nil && !r.Wanted() {
		return ErrWithdrawn
	}
	id := laneOf(r.Profile, r.Limits)
	if !parked && (g.blocked[b.Number] || g.fullLanes[id] || b.Books.Live.Calls >= int64(b.Settings.CallLimit())) {
		return errWait
	}
	worst := r.Worst(math.MaxInt64)
	for g.isOutsize(b, r, worst) {
		lower := r.Worst(worst.Output / 2)
		if lower.Output >= worst.Output {
			break
		}
		worst = lower
	}
	short := b.Books.admit(b.Settings.GlobalBudget, "batch's", &worst, r.MinTime, parked)
	if short == nil && !r.ProjectBudget.IsZero() {
		short = g.project.total().admit(r.ProjectBudget, "project's", &worst, r.MinTime, parked)
	}
	if short != nil && short.final {
		g.t.pause(b, job.PausedBudget, short.reason)
		return ErrStopped
	}
	if short != nil {
		if r.Waiting(short.reason); parked {
			return ErrNoRoom
		}
		g.blocked[b.Number] = true
		return errWait
	}
	call := Entry{Kind: CallEntry, State: Parked, Model: r.Model, Started: g.began, Reserved: worst, Closing: r.Closing, Probe: r.Probe, ReuseKey: r.ReuseKey}
	if !r.Probe {
		call.Part = r.Pack.Part(0)
	}
	if !parked {
		if call.State = Sent; id != 0 && !g.enterLane(id, r, &call) {
			r.Waiting("keeping to the limits of profile " + r.Profile)
			g.fullLanes[id] = true
			return errWait
		}
	}
	j.number(&call)
	j.granted = call
	g.project.book(b, nil, &j.granted)
	return nil
}

// isOutsize says whether a worst case would leave room for too few other calls.
func (g *group) isOutsize(b *Batch, r *Reservation, worst Tally) bool {
	return b.Books.isOutsize(b.Settings.GlobalBudget, worst) || !r.ProjectBudget.IsZero() && g.project.total().isOutsize(r.ProjectBudget, worst)
}

// backlog counts the batch's unsubmitted calls, or more where it has few parked.
func (g *group) backlog(b *Batch) int64 {
	if b.Books.Parked.Calls < maxUnsubmitted {
		return b.Books.Parked.Calls
	}
	if g.submissions == nil {
		g.submissions = map[int64][]*Submission{}
	}
	if _, loaded := g.submissions[b.Number]; !loaded {
		g.submissions[b.Number] = g.t.submissions("batch = $1", b.Number)
	}
	return b.Unsubmitted(g.submissions[b.Number])
}

func (g *group) enterLane(id int64, r *Reservation, call *Entry) bool {
	if g.project.Lanes == nil {
		g.project.Lanes = map[int64]*lane{}
	}
	if g.project.Lanes[id] == nil {
		g.project.Lanes[id] = &lane{}
	}
	shared := g.project.Lanes[id]
	shared.CacheReadsUnmetered = r.CacheReadsUnmetered
	shared.follow(r.Limits, g.t.now)
	if !shared.admits(r.Limits, g.t.now) {
		return false
	}
	shared.enter(r.ExpectedTokens, g.t.now)
	call.lane, call.expectedTokens = id, r.ExpectedTokens
	return true
}
