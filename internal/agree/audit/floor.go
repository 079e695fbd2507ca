package audit

import "math"

const (
	// Floor is the share of a group of guesses that must be right for it to be worth the allowance.
	Floor = 0.8
	// minEvidence is the log of the likelihood ratio that shows a group to be under the floor: about 95% confidence.
	minEvidence = 1.35
)

// IsPoor says whether the draws from a group of guesses show it to be under the Floor.
func IsPoor(draws, wrong int) bool { return wrong > 1 && evidence(draws, wrong) > minEvidence }

func evidence(draws, wrong int) float64 {
	right := float64(draws - wrong)
	if right >= Floor*float64(draws) {
		return 0
	}
	sum := float64(wrong) * math.Log(float64(wrong)/float64(draws)/(1-Floor))
	if right > 0 {
		sum += right * math.Log(right/float64(draws)/Floor)
	}
	return sum
}

// Trim returns how many draws to keep, surest first, so that no poor tail is left and the rest reach the Floor.
func Trim(wrong []bool) (keep int) {
	for keep = len(wrong); keep > 0; {
		from, found := keep, 0
		for i := keep - 1; i >= 0 && from == keep; i-- {
			if wrong[i] {
				found++
			}
			// Many tails are tried, so each must show twice as much.
			if evidence(keep-i, found) > 2*minEvidence {
				from = i
			}
		}
		if from == keep && evidence(keep, found) == 0 {
			break
		}
		keep = min(from, keep-1)
	}
	return keep
}
