package agent

const (
	// missesToShrink is how many more packs must fail than succeed. One bad row fails only one.
	missesToShrink = 3
	// firstPatience is how many calls go at a lowered size, doubled at each setback, before a larger pack is tried again.
	firstPatience = 8
)

// packSize is how many rows a pack holds. It halves while packs fail, and tries
// ever more rarely to grow back, since the cause may have been a run of bad rows.
type packSize struct {
	rows, wanted int
	// proven says that a pack of about this size has succeeded, and misses counts the failures that no success has made up for.
	proven bool
	misses int
	// calls counts those since the size last changed or was tried.
	calls, patience int
	trying          bool
}

func newPackSize(wanted int) packSize {
	return packSize{rows: wanted, wanted: wanted, patience: firstPatience}
}

// next is the size of the next pack.
func (s *packSize) next() int {
	if !s.trying && s.rows < s.wanted && s.calls >= s.patience {
		return min(2*s.rows+1, s.wanted)
	}
	return s.rows
}

// sent notes a call of so many rows, and says whether it is a trial of a larger size.
func (s *packSize) sent(rows int) (trial bool) {
	s.calls++
	trial = rows > s.rows
	s.trying = s.trying || trial
	return trial
}

// judged takes how a pack of so many rows fared, and says whether packs have shrunk.
func (s *packSize) judged(rows int, trial, succeeded bool) (shrunk bool) {
	switch {
	case trial && succeeded:
		s.rows, s.proven, s.misses, s.trying = rows, true, 0, false
	case trial:
		s.calls, s.patience, s.trying = 0, 2*s.patience, false
	case rows > s.rows || s.rows == 1:
		// It was formed before the size changed.
	case succeeded:
		s.proven, s.misses = true, max(s.misses-1, 0)
	default:
		if s.misses++; s.misses >= missesToShrink {
			s.rows, s.proven, s.misses, s.calls, s.patience = max(rows/2, 1), false, 0, 0, 2*s.patience
			return true
		}
	}
	return false
}
