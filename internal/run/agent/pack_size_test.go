package agent

import "testing"

// ask sends packs until so many rows are answered, and counts the calls that failed.
func (s *packSize) ask(rows int, works func(size int) bool) (wasted int) {
	for rows > 0 {
		size := s.next()
		trial, succeeded := s.sent(size), size == 1 || works(size)
		if s.judged(size, trial, succeeded); succeeded {
			rows -= size
		} else {
			wasted++
		}
	}
	return wasted
}

func TestPacksSettleAtASizeThatWorksAndGrowBack(t *testing.T) {
	for limit, want := range map[int]int{1: 1, 7: 6, 12: 12, 25: 25} {
		s := newPackSize(25)
		if wasted := s.ask(100_000, func(size int) bool { return size <= limit }); s.rows != want || wasted > 25 {
			t.Errorf("where %d rows work, packs hold %d after %d failures", limit, s.rows, wasted)
		}
		if s.ask(300_000, func(int) bool { return true }); s.rows != 25 {
			t.Errorf("packs of %d grew back only to %d", want, s.rows)
		}
	}
}

func TestOccasionalFailuresDoNotShrinkPacks(t *testing.T) {
	s, calls := newPackSize(25), 0
	if s.ask(100_000, func(int) bool { calls++; return calls%5 > 1 }); s.patience != firstPatience {
		t.Errorf("packs shrank, to %d", s.rows)
	}
}
