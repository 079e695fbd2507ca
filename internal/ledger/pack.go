package ledger

import (
	"math"
	"time"

	"github.com/tranche/tranche/internal/spec/job"
)

// Part is an entry's place in a call that served several items. It is zero for a call of one.
type Part struct {
	// Rows is how many items the call served, and Place numbers them from 1.
	Rows, Place int64
	// Lead is the row of the first. Its entry holds the call's reservation and the whole reply.
	Lead int64
	// Weight is in proportion to the item's share of the bill.
	Weight int64
	// Split says that the call failed as a whole, and not for this item alone.
	Split bool
}

// Packed is a member of a pack.
type Packed struct {
	*Journal
	Weight int64
	// ReuseKey is that of a valid answer to it.
	ReuseKey []byte
}

// Pack is the items that one call serves. The call is reserved, sent and resent
// on the first one's journal, whose goroutine has the use of all of them meanwhile.
type Pack []Packed

// Part returns the place of a member.
func (p Pack) Part(i int) Part {
	if p == nil {
		return Part{}
	}
	return Part{Rows: int64(len(p)), Place: int64(i + 1), Lead: p[0].Item.Number, Weight: p[i].Weight}
}

// Share divides an answered call among the members, and stages and returns an entry for each.
func (p Pack) Share(call *Entry) []*Entry {
	entries := []*Entry{call}
	for i := 1; i < len(p); i++ {
		entries = append(entries, &Entry{Kind: CallEntry, Model: call.Model, Started: call.Started, Part: p.Part(i)})
	}
	p[0].Item.Usage.subtract(call.Usage)
	divide(entries)
	p[0].Item.Usage.Add(call.Usage)
	for i, m := range p[1:] {
		m.Add(entries[i+1])
		m.Item.State, m.Item.Model, m.calledLive = job.ItemRunning, call.Model, true
	}
	return entries
}

// Commit makes what all the members have staged durable, in one transaction.
func (p Pack) Commit() error { return p[0].submit(nil, p[1:]) }

// divide gives each of a pack's entries the first one's state, and its share of that one's usage.
func divide(entries []*Entry) {
	lead := entries[0]
	lead.whole = lead.Usage
	weights := make([]int64, len(entries))
	for i, e := range entries {
		weights[i] = e.Part.Weight
	}
	for i, share := range lead.whole.Shares(weights) {
		entries[i].State, entries[i].Usage = lead.State, share
	}
}

// Shares divides a call's tally by weights, so that the shares add up exactly. Its time is divided
// equally, and the call itself counts for the first.
func (t Tally) Shares(weights []int64) []Tally {
	var total, reached int64
	for _, weight := range weights {
		total += weight
	}
	shares, before := make([]Tally, len(weights)), Tally{}
	for i, weight := range weights {
		reached += weight
		through, part := t, float64(reached)/float64(total)
		through.combine(t, func(whole, _ int64) int64 { return int64(math.Round(float64(whole) * part)) })
		through.Calls, through.Time = t.Calls, t.Time*time.Duration(i+1)/time.Duration(len(weights))
		shares[i] = through
		shares[i].subtract(before)
		shares[i].Unpriced, before = t.Unpriced, through
	}
	return shares
}

// Took is how long the whole call took, of which the entry may hold a share.
func (e *Entry) Took() time.Duration {
	if !e.HasReply() {
		return e.Usage.Time
	}
	return e.Usage.Time * time.Duration(max(e.Part.Rows, 1))
}

// billed is the usage of the whole call, on the entry that holds its reservation.
func (e *Entry) billed() Tally {
	if e.whole != (Tally{}) {
		return e.whole
	}
	return e.Usage
}

// parkMembers readies the other members of a pack to wait with its first. Nothing of this stays if that is refused.
func (r *Reservation) parkMembers() Pack {
	if r.Park == nil || r.Pack == nil {
		return nil
	}
	for i, m := range r.Pack[1:] {
		m.granted = Entry{Kind: CallEntry, State: Parked, Model: r.Model, Part: r.Pack.Part(i + 1), ReuseKey: m.ReuseKey}
		m.number(&m.granted)
	}
	return r.Pack[1:]
}

// Weights lists those of the members.
func (p Pack) Weights() []int64 {
	weights := make([]int64, len(p))
	for i, m := range p {
		weights[i] = m.Weight
	}
	return weights
}
