package ledger

import (
	"errors"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/spec/job"
)

// group is one transaction's worth of journals. It decides in memory, under
// the write lock, and then writes each table in bulk.
type group struct {
	t       *session
	project *project
	batches map[int64]*Batch
	held    map[Lease]bool
	// blocked marks batches with a reservation that must wait; later ones queue behind it.
	// fullLanes does the same for a profile's limits, which hold up no other profile.
	blocked, fullLanes map[int64]bool
	// submissions is read only for batches with very many parked calls.
	submissions map[int64][]*Submission
	// began is by this process's clock, which the database's need not agree with.
	began                             time.Time
	items, entries, parked, followers []any
}

// apply changes nothing in a journal but its result and grant, so it can be run again.
func (g *group) apply(t *session, journals []*Journal) error {
	clear(g.items)
	clear(g.entries)
	*g = group{
		t: t, project: t.project(), began: time.Now(), items: g.items[:0], entries: g.entries[:0],
		batches: map[int64]*Batch{}, held: map[Lease]bool{}, blocked: map[int64]bool{}, fullLanes: map[int64]bool{},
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
	t.insert(newFollowers, g.followers...)
	for _, b := range g.batches {
		if b != nil {
			b.WorkedAt = t.now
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
		if !errors.Is(j.result, errWait) && !errors.Is(j.result, ErrNoRoom) && !errors.Is(j.result, ErrWithdrawn) {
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
	if !g.holds(j.lease) || slices.ContainsFunc(j.others, func(m Packed) bool { return !g.holds(m.lease) }) {
		g.settleLate(b, pack(b.Number, j.Item.Number), j.settlement())
		return ErrFenced
	}
	var err error
	switch {
	case j.request != nil:
		err = g.reserve(b, j)
	case j.follows != 0:
		err = g.follow(b, j)
	case j.claim != nil:
		g.t.claim(b, j)
	}
	if err != nil {
		return err
	}
	g.record(b, j)
	for _, m := range j.others {
		g.record(b, m.Journal)
	}
	return nil
}

func (g *group) holds(lease Lease) bool {
	held, checked := g.held[lease]
	if !checked {
		held = g.t.holds(lease)
		g.held[lease] = held
	}
	return held
}

// record writes an item, with what it has staged and been granted.
func (g *group) record(b *Batch, j *Journal) {
	id, item := pack(b.Number, j.Item.Number), j.Item
	if call := &j.granted; j.request != nil {
		item = new(j.reserving())
		g.entries = entryValues(g.entries, id, call)
		if call.Part.Place > 1 {
			g.addFollower(b, item.Number, call.Part.Lead, call.Seq)
		} else if j.request.Park != nil {
			g.parked = append(g.parked, id, call.Seq, int64(0), j.request.Profile, j.request.ExpectedTokens, j.request.Park)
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
}

func (g *group) count(b *Batch, j *Journal, item *Item) {
	b.Counts.Move(j.storedState, item.State, 1)
	if item.Reused && !j.storedReused {
		b.Counts.Reused++
	}
	if item.State != job.ItemSucceeded && item.State != job.ItemFailed {
		return
	}
	b.observe(item, j.Size, b.Settings.UsesFlex() || b.Settings.UsesBatchAPI() && !j.calledLive)
	g.t.noteOutcome(b, item)
}

// settleLate replaces a lost call's reservation with what it is now known to have cost.
func (g *group) settleLate(b *Batch, item int64, settled *Entry) {
	if settled == nil || settled.State == Lost || settled.State == Unreported {
		return
	}
	lost := g.t.entry(item, settled.Seq)
	// It is still in flight if it was another item of its pack that was taken away.
	if lost == nil || lost.State != Lost && lost.State != Sent {
		return
	}
	late := *lost
	late.State, late.Usage, late.Raw, late.Message = Late, settled.billed(), settled.Raw, "the reply came after its host had lost the item"
	g.project.book(b, lost, &late)
	g.entries = entryValues(g.entries, item, &late)
}
