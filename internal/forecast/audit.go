package forecast

import (
	"math"

	"github.com/tranche/tranche/internal/spec/job"
)

// Stratum is a group of Rows, of which some were Drawn at random. Hits of those have a property, and of the Skipped it is not known.
type Stratum struct{ Rows, Drawn, Hits, Skipped int64 }

// share is a Wilson interval for draws without replacement. Skipped rows may all
// be hits or all be misses, and guess is the share of them that is expected to be hits.
func (s Stratum) share(guess float64) job.Range {
	if s.Drawn == 0 {
		return job.Range{Expected: guess, High: 1}
	}
	drawn := float64(s.Drawn)
	fewest, most := float64(s.Hits)/drawn, float64(s.Hits+s.Skipped)/drawn
	share := job.Range{Low: fewest, Expected: fewest + guess*(most-fewest), High: most}
	if s.Drawn < s.Rows {
		worth := drawn * float64(s.Rows-1) / float64(s.Rows-s.Drawn)
		share.Low, share.High = Proportion(fewest*worth, worth).Low, Proportion(most*worth, worth).High
	}
	return share
}

// Share estimates how many of the rows have the property, with a 95% range.
func (s Stratum) Share() job.Range { return s.share(0.5) }

// CorrectedShare estimates a label's true share from the rows to which a model gave it, and the others.
// This is the sample's share plus the fitted slope times the gap between the model's share in all rows and in
// the sample (prediction-powered inference). The range joins the two groups' Wilson intervals by the
// method of variance estimates recovery, which unlike a normal one also holds for a label that is rarely drawn.
func CorrectedShare(given, others Stratum) job.Range {
	var expected, below, above float64
	add := func(s Stratum, guess float64) {
		weight, share := float64(s.Rows)/float64(given.Rows+others.Rows), s.share(guess)
		expected += weight * share.Expected
		below, above = math.Hypot(below, weight*(share.Expected-share.Low)), math.Hypot(above, weight*(share.High-share.Expected))
	}
	// Where no person has said, the model is the best guess.
	add(given, 1)
	add(others, 0)
	return job.Range{Low: max(expected-below, 0), Expected: expected, High: min(expected+above, 1)}
}

// RowsToHalve is how many more of the rows must be drawn for a range half as wide.
func RowsToHalve(drawn, rows int64) int64 {
	n, all := float64(drawn), float64(rows)
	return int64(math.Ceil(4*n*all/(all+3*n))) - drawn
}
