package engine

import (
	"sync/atomic"
	"time"

	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/run/agent"
)

// partitionGap is how long a cluster's worker may be between two partitions.
const partitionGap = 500 * time.Millisecond

// supply knows whether more items are on their way to a step, so that a pack waits for them and for nothing else.
type supply struct {
	// feeders counts those that may have more items to start.
	feeders atomic.Int64
	// fedUntil is a time, in nanoseconds, before which another feeder may come.
	fedUntil atomic.Int64
	// working counts the items that wait for no other. Each step has two places: before its question, and after.
	working []atomic.Int64
}

// endFeed is called when the last item of a lease has started.
func (s *supply) endFeed(lease ledger.Lease) {
	if lease.Worker != "" {
		s.fedUntil.Store(time.Now().Add(partitionGap).UnixNano())
	}
	s.feeders.Add(-1)
}

// expects takes whether a feeder waits for room, which any work that ends will make.
func (s *supply) expects(step int, blocked bool) bool {
	last := len(s.working) - 1
	if !blocked {
		if s.feeders.Load() > 0 || time.Now().UnixNano() < s.fedUntil.Load() {
			return true
		}
		last = 2 * step
	}
	for i := range last + 1 {
		if s.working[i].Load() > 0 {
			return true
		}
	}
	return false
}

// move takes an item from one place to another. Where it is not working, its place is nowhere.
func (s *supply) move(place *int, to int) {
	if s.working == nil {
		return
	}
	if to != nowhere {
		s.working[to].Add(1)
	}
	if *place != nowhere {
		s.working[*place].Add(-1)
	}
	*place = to
}

const nowhere = -1

func (t *Task) onStage(stage agent.Stage) {
	to := nowhere
	switch stage {
	case agent.Coming:
		to = 2 * t.step.Index
	case agent.Past:
		to = 2*t.step.Index + 1
	}
	t.run.supply.move(&t.place, to)
}
