package ledger

import (
	"errors"
	"time"

	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/job"
)

// errWait is the result of a reservation that may fit later.
var errWait = errors.New("no room yet")

// group is one transaction's worth of journals. It decides in memory, under
// the write lock, and then writes each table in bulk.
type group struct {
	t       *session
	project *project
	batches map[int64]*Batch
	held    map[Lease]bool
	// blocked marks batches with a reservation that must wait; later ones queue behind it.
	blocked map[int64]bool
	// submissions is read only for batches with very many parked calls.
	submissions map[int64][]*Submission
	// began is by this process's clock, which the database's need not agree with.
	began                  time.Time
	items, entries, parked []any
}

// apply changes nothing in a journal but its result and grant, so it can be run again.
func (g *group) apply(t *session, journals []*Journal) error {
	clear(g.items)
	clear(g.entries)
	*g = group{
		t: t, project: t.project(), began: time.Now(), items: g.items[:0], entries: g.entries[:0],
		batches: map[int64]*Batch{}, held: map[Lease]bool{}, blocked: map[int64]bool{},
	}
	// Settlements go first, to make room for reservations.
	for _, reserving := range [...]bool{false, true} {
		for _, j := range journals {
			if (j.request != nil) == reserving {
				j.result = g.add(j)
			}
		}
	}
	if len(g.items)+len(g.entries) == 0 && !g.stoppedAny(journals) {
		return nil
	}
	t.insert(upsertItems, g.items...)
	t.insert(upsertEntries, g.entries...)
	t.insert(upsertParked, g.parked...)
	for _, b := range g.batches {
		if b != nil {
			t.completeIfDone(b)
			g.pauseIfOutOfTime(b)
			t.saveBatch(b)
		}
	}
	t.saveProject(g.project)
	return nil
}

func (g *group) stoppedAny(journals []*Journal) bool {
	for _, j := range journals {
		if !errors.Is(j.result, errWait) && !errors.Is(j.result, ErrNoRoom) {
			return true
		}
	}
	return false
}

// pauseIfOutOfTime holds a budget of seconds for steps that make no call.
func (g *group) pauseIfOutOfTime(b *Batch) {
	if limit := b.Settings.GlobalBudget.ActiveSeconds; limit != nil && b.Books.Used.Time >= job.Seconds(*limit) {
		g.t.pause(b, job.PausedBudget, "the batch's budget of "+job.Budget{ActiveSeconds: limit}.String()+" is spent")
	}
}

func (g *group) add(j *Journal) error {
	b, loaded := g.batches[j.lease.Batch]
	if !loaded {
		b = g.t.batch(j.lease.Batch)
		g.batches[j.lease.Batch] = b
	}
	if b == nil || b.UID != j.batch.UID {
		return ErrFenced
	}
	held, checked := g.held[j.lease]
	if !checked {
		held = g.t.holds(j.lease)
		g.held[j.lease] = held
	}
	id := pack(b.Number, j.Item.Number)
	if !held {
		g.settleLate(b, id, j.settlement())
		return ErrFenced
	}
	item := j.Item
	if j.request != nil {
		if err := g.reserve(b, j); err != nil {
			return err
		}
		item = new(j.reserving())
		g.entries = entryValues(g.entries, id, &j.granted)
		if j.request.Park != nil {
			g.parked = append(g.parked, id, j.granted.Seq, int64(0), j.request.Profile, j.request.ExpectedTokens, j.request.Park)
		}
	}
	for _, e := range j.staged {
		var was *Entry
		if j.inFlight != nil && j.inFlight.Seq == e.Seq {
			was = j.inFlight
		}
		g.project.book(b, was, e)
		g.entries = entryValues(g.entries, id, e)
	}
	g.t.insert(upsertMemories, j.memories...)
	g.items = g.t.itemValues(g.items, b.Number, item)
	g.count(b, j, item)
	return nil
}

func (g *group) count(b *Batch, j *Journal, item *Item) {
	b.Counts.Move(j.storedState, item.State, 1)
	if item.Reused && !j.storedReused {
		b.Counts.Reused++
	}
	if item.State != job.ItemSucceeded && item.State != job.ItemFailed {
		return
	}
	b.observe(item, j.Size, b.Settings.UsesBatchAPI() && !j.calledLive)
	g.t.noteOutcome(b, item)
}

// observe adds a finished item to the sample, at the price that the items to come will have.
func (b *Batch) observe(item *Item, size int, batched bool) {
	if !item.Redone && item.Invalid == "" {
		b.Sample.Add(forecast.Observation{
			Size: float64(size), Tokens: float64(item.Usage.Tokens()), Calls: float64(item.Usage.Calls),
			Cost:    float64(item.Usage.Cost) * priceShare(b.Settings.UsesBatchAPI()) / priceShare(batched),
			Seconds: item.Usage.Time.Seconds(), Failed: item.Fault != nil,
		})
	}
}

func priceShare(batched bool) float64 {
	if batched {
		return 0.5
	}
	return 1
}

// settleLate replaces a lost call's reservation with what it is now known to have cost.
func (g *group) settleLate(b *Batch, item int64, settled *Entry) {
	if settled == nil || settled.State == Lost || settled.State == Unreported {
		return
	}
	lost := g.t.entry(item, settled.Seq)
	if lost == nil || lost.State != Lost {
		return
	}
	late := *lost
	late.State, late.Usage, late.Raw, late.Message = Late, settled.Usage, settled.Raw, "the reply came after its host had lost the item"
	g.project.book(b, lost, &late)
	g.entries = entryValues(g.entries, item, &late)
}

// reserve books the journal's request and sets its grant, or says why not.
func (g *group) reserve(b *Batch, j *Journal) error {
	r := j.request
	if b.State != job.Running || b.Revision != j.batch.Revision || r.Stop.Err() != nil {
		return ErrStopped
	}
	parked := r.Park != nil
	if parked && g.backlog(b) >= mostUnsubmitted {
		return ErrNoRoom
	}
	if !parked && (g.blocked[b.Number] || b.Books.Live.Calls >= int64(b.Settings.CallLimit())) {
		return errWait
	}
	worst := r.Worst
	short := b.Books.admit(b.Settings.GlobalBudget, "batch's", &worst, r.LeastTime, parked)
	if short == nil && !r.ProjectBudget.IsZero() {
		short = g.project.total().admit(r.ProjectBudget, "project's", &worst, r.LeastTime, parked)
	}
	if short != nil && short.final {
		g.t.pause(b, job.PausedBudget, short.reason)
		return ErrStopped
	}
	call := Entry{Kind: CallEntry, State: Parked, Model: r.Model, Started: g.began, Reserved: worst, Closing: r.Closing, ReuseKey: r.ReuseKey}
	if short == nil && !parked {
		call.State = Sent
		short = g.enterLane(r, &call)
	}
	if short != nil && parked {
		r.Waiting(short.reason)
		return ErrNoRoom
	}
	if short != nil {
		g.blocked[b.Number] = true
		r.Waiting(short.reason)
		return errWait
	}
	j.number(&call)
	j.granted = call
	g.project.book(b, nil, &j.granted)
	return nil
}

// backlog counts the batch's unsubmitted calls, or more where it has few parked.
func (g *group) backlog(b *Batch) int64 {
	if b.Books.Parked.Calls < mostUnsubmitted {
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

func (g *group) enterLane(r *Reservation, call *Entry) *shortage {
	id := laneOf(r.Profile, r.Limits)
	if id == 0 {
		return nil
	}
	if g.project.Lanes == nil {
		g.project.Lanes = map[int64]*lane{}
	}
	if g.project.Lanes[id] == nil {
		g.project.Lanes[id] = &lane{}
	}
	shared := g.project.Lanes[id]
	if !shared.admits(r.Limits, g.t.now) {
		return &shortage{reason: "keeping to the limits of profile " + r.Profile}
	}
	shared.enter(r.Limits, r.ExpectedTokens, g.t.now)
	call.lane, call.expectedTokens = id, r.ExpectedTokens
	return nil
}
