package agent

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tranche/tranche/internal/forecast"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

const (
	// A pack that is not full goes once no row has joined it for two of these, and none is on its way.
	packTick = 10 * time.Millisecond
	// maxGathering is how long it waits for rows that are.
	maxGathering = 10 * time.Second
	// unprovenPacks is how many go at once until one has succeeded.
	unprovenPacks = 4
)

// packer gathers one prompt's rows into packs.
type packer struct {
	agent *Agent
	// expects says whether more rows are on their way.
	expects func() bool
	// fixed is the size of a pack with no rows.
	fixed forecast.Input
	room  pipeline.PackRoom

	mu   sync.Mutex
	size packSize
	// queues holds the waiting rows by the largest pack that they may join, which is 0 unless one has failed for them.
	queues map[int]*queue
	// answerTokens is what a reply is expected to spend on a row.
	answerTokens float64
	flying       int
	ticking      bool
}

type queue struct {
	seats  []*seat
	joined time.Time
	// quiet counts the ticks since then at which no row was expected.
	quiet int
}

// seat is a row that waits for its pack.
type seat struct {
	*conversation
	turn chan turn
}

// turn ends a row's wait. With a pack the row is to send it, and with alone to make a call of its own.
type turn struct {
	pack  *pack
	alone bool
	err   error
}

// AllowPacks makes the agent ask about several rows in one call, if its prompt says so.
func (a *Agent) AllowPacks(expects func() bool) {
	if !a.Prompt.Packs() {
		return
	}
	target := a.Route.Target
	fixed := forecast.Measure(a.Prompt.PackRequest(target, nil), target.Traits, 0)
	a.packer = &packer{
		agent: a, expects: expects, fixed: fixed, room: a.Prompt.PackRoom(target, a.Settings, fixed.Estimate),
		size: newPackSize(a.Prompt.Pack), queues: map[int]*queue{}, answerTokens: a.Prompt.AnswerTokens() + pipeline.PackedAnswerTokens,
	}
}

// await waits for the row's pack to be formed and, unless the row is to send it, answered.
func (p *packer) await(c *conversation) turn {
	s := &seat{c, make(chan turn, 1)}
	c.enter(Resting)
	p.mu.Lock()
	q := p.queues[c.MaxPack]
	if q == nil {
		q = &queue{}
		p.queues[c.MaxPack] = q
	}
	q.seats, q.joined, q.quiet = append(q.seats, s), time.Now(), 0
	p.dispatch(c.MaxPack)
	if !p.ticking {
		p.ticking = true
		go p.tick()
	}
	p.mu.Unlock()
	return <-s.turn
}

func (s *seat) wake(t turn) {
	s.enter(Past)
	s.turn <- t
}

// tick sends packs that will not fill, for as long as rows wait.
func (p *packer) tick() {
	for ticking := true; ticking; {
		time.Sleep(packTick)
		p.mu.Lock()
		expected := p.expects()
		for largest, q := range p.queues {
			if q.quiet++; largest == 0 && expected && time.Since(q.joined) < maxGathering {
				q.quiet = 0
			}
		}
		p.dispatchAll()
		p.ticking = len(p.queues) > 0
		ticking = p.ticking
		p.mu.Unlock()
	}
}

func (p *packer) dispatchAll() {
	// Rows whose packs have failed go first.
	for _, largest := range slices.Backward(slices.Sorted(maps.Keys(p.queues))) {
		p.dispatch(largest)
	}
}

// dispatch forms as many packs of a queue as may go.
func (p *packer) dispatch(largest int) {
	q := p.queues[largest]
	for len(q.seats) > 0 && p.agent.Stop.Err() == nil {
		full := p.size.next()
		if largest > 0 {
			full = min(p.size.rows, largest)
		}
		rows := p.fitting(q.seats[:min(full, len(q.seats))])
		if rows < min(full, len(q.seats)) {
			full = rows
		}
		if rows < full && q.quiet < 2 || rows > 1 && !p.size.proven && p.flying >= p.window() {
			return
		}
		formed := &pack{packer: p, seats: slices.Clone(q.seats[:rows]), full: full, fresh: largest == 0, trial: p.size.sent(rows)}
		clear(q.seats[:rows])
		if q.seats = q.seats[rows:]; rows == 1 {
			formed.seats[0].wake(turn{alone: true})
			continue
		}
		p.flying++
		slices.SortFunc(formed.seats, func(a, b *seat) int { return cmp.Compare(a.Journal.Item.Number, b.Journal.Item.Number) })
		formed.live = !p.agent.Route.Parks() || !p.size.proven && p.agent.Route.TriesLive()
		formed.seats[0].wake(turn{pack: formed})
	}
	for _, s := range q.seats {
		s.wake(turn{err: ledger.ErrStopped})
	}
	delete(p.queues, largest)
}

// window is how many packs may be out before one has succeeded. Ahead of a provider's batch each costs the full price.
func (p *packer) window() int {
	if p.agent.Route.Parks() {
		return 1
	}
	return unprovenPacks
}

// fitting counts the first rows for which a call has room, and at least one.
func (p *packer) fitting(seats []*seat) int {
	bytes := 0
	for i, s := range seats {
		if bytes += len(s.Question.Values); i > 0 && !p.room.Holds(i+1, float64(bytes), p.answerTokens) {
			return i
		}
	}
	return len(seats)
}

// landed takes how a pack fared.
func (p *packer) landed(k *pack) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.flying--
	if k.answerTokens > 0 {
		p.answerTokens = max(k.answerTokens, (k.answerTokens+p.answerTokens)/2)
	}
	rows := len(k.seats)
	switch {
	case !k.judged:
		p.size.trying = p.size.trying && !k.trial
	case !k.fresh && rows < p.size.rows:
		// The parts of a failed pack say little of the size, since one of them holds the bad row.
	case p.size.judged(rows, k.trial, k.failure == nil):
		now := "each row is now asked alone"
		if p.size.rows > 1 {
			now = fmt.Sprintf("packs now hold %d rows", p.size.rows)
		}
		p.agent.Route.Warn(fmt.Sprintf("packs of %d rows mostly fail, so %s: %s", rows, now, k.failure.Message))
	}
	p.dispatchAll()
}
