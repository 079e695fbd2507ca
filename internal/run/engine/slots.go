package engine

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
)

// Slots limits the items that a host works on at once, over all its batches.
type Slots struct {
	mu         sync.Mutex
	size, used int
	shares     []*Share
	// level is the most that one batch may use, so that a slow one cannot come to hold every slot.
	level int
	// changed, if not nil, is closed when a wait may be over.
	changed chan struct{}
}

// NewSlots returns that many free slots, or with 0 any number.
func NewSlots(size int) *Slots {
	if size == 0 {
		size = math.MaxInt
	}
	return &Slots{size: size, level: size}
}

// Busy is how many are in use.
func (s *Slots) Busy() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used
}

// Share is one batch's part of a host's slots. A nil one sets no limit.
type Share struct {
	slots       *Slots
	limit, used int
	hungry      bool
	// rows counts the items in its slots, which hold rowsPerSlot each.
	rows, rowsPerSlot int
}

// Share returns a part that has no slots yet. It must be closed.
func (s *Slots) Share() *Share {
	s.mu.Lock()
	defer s.mu.Unlock()
	share := &Share{slots: s, rowsPerSlot: 1}
	s.shares = append(s.shares, share)
	return share
}

// Set gives the most that the batch may use, and says whether it has rows left to start.
func (share *Share) Set(limit int, hungry bool) {
	s := share.slots
	s.mu.Lock()
	defer s.mu.Unlock()
	share.limit, share.hungry = limit, hungry
	s.divide()
}

// Close leaves the slots to other batches.
func (share *Share) Close() {
	s := share.slots
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shares = slices.DeleteFunc(s.shares, func(other *Share) bool { return other == share })
	s.divide()
}

// divide gives modest batches all that they may use, and the others equal parts of the rest.
func (s *Slots) divide() {
	defer s.announce()
	var wants []int
	for _, share := range s.shares {
		if share.hungry {
			wants = append(wants, share.limit)
		}
	}
	slices.Sort(wants)
	left := s.size
	for i, want := range wants {
		if part := (left-1)/(len(wants)-i) + 1; want > part {
			s.level = max(part, 1)
			return
		}
		left -= want
	}
	s.level = s.size
}

func (s *Slots) announce() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// acquire takes a slot, and reports whether one came before stop. extra raises the batch's own limit.
func (share *Share) acquire(extra *atomic.Int64, stop <-chan struct{}) bool {
	if share == nil {
		return true
	}
	for s := share.slots; ; {
		s.mu.Lock()
		hasRoom := share.rows < share.used*share.rowsPerSlot || s.used < s.size
		if share.limit > 0 && hasRoom && share.rows < min(share.limit+int(extra.Load()), s.level)*share.rowsPerSlot {
			share.hold(share.rows + 1)
			s.mu.Unlock()
			return true
		}
		if s.changed == nil {
			s.changed = make(chan struct{})
		}
		changed := s.changed
		s.mu.Unlock()
		select {
		case <-changed:
		case <-stop:
			return false
		}
	}
}

func (share *Share) release() { share.add(-1) }

func (share *Share) wake() { share.add(0) }

func (share *Share) add(rows int) {
	if share == nil {
		return
	}
	s := share.slots
	s.mu.Lock()
	defer s.mu.Unlock()
	share.hold(share.rows + rows)
	s.announce()
}

func (share *Share) hold(rows int) {
	used := (rows + share.rowsPerSlot - 1) / share.rowsPerSlot
	share.slots.used += used - share.used
	share.rows, share.used = rows, used
}

func (share *Share) weigh(rowsPerSlot int) {
	share.slots.mu.Lock()
	defer share.slots.mu.Unlock()
	share.rowsPerSlot = rowsPerSlot
	share.hold(share.rows)
}
