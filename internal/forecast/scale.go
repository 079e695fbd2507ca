package forecast

// Scale makes the sums those of a quantity that is this many times as large.
func (s *Sums) Scale(by float64) {
	*s = Sums{s[0] * by, s[1] * by * by, s[2] * by * by * by, s[3] * by}
}

// Weighted is the mean with each value counted by its own size, so that zeros do not lower it.
func (s Sums) Weighted() float64 {
	if s[0] == 0 {
		return 0
	}
	return s[1] / s[0]
}
