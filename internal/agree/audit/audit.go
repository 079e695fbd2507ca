// Package audit decides, from a random sample of ranked guesses, how many of them may stand.
//
// The guesses are ranked, surest first, before any is drawn. Those that stand are the undrawn ones
// above the (c+1)th wrong draw. If more than A of them are wrong, then at most c of the first A+1+c
// wrong guesses in the ranking were drawn. That is one event, whatever the ranking and wherever the
// cut falls, and its chance is hypergeometric. Tolerance picks c to keep that chance within the risk.
package audit

import (
	"math"
	"sort"
)

// Test is an audit's size and what it is to show.
type Test struct {
	// Draws of the Guesses are taken at random, without replacement.
	Guesses, Draws int
	// Allowed is how many of the guesses that stand may be wrong, and Risk the chance that more are.
	Allowed int
	Risk    float64
}

// Tolerance is how many wrong draws may lie among the guesses that stand. It is -1 if the draws are too few to show anything.
func (t Test) Tolerance() int {
	return sort.Search(t.Draws+1, func(found int) bool {
		wrong := t.Allowed + 1 + found
		return wrong <= t.Guesses && hypergeometric(t.Guesses, wrong, t.Draws, found) > t.Risk
	}) - 1
}

// Cut returns how many guesses, from the top, the audit certifies. wrong holds the ranks of the wrong draws, in order.
func (t Test) Cut(wrong []int) int {
	switch tolerance := t.Tolerance(); {
	case tolerance < 0:
		return 0
	case tolerance < len(wrong):
		return wrong[tolerance]
	}
	return t.Guesses
}

// hypergeometric is the chance of at most found marked rows among the draws.
func hypergeometric(rows, marked, draws, found int) (chance float64) {
	all := logChoose(rows, draws)
	for k := min(found, marked, draws); k >= max(0, draws+marked-rows); k-- {
		part := math.Exp(logChoose(marked, k) + logChoose(rows-marked, draws-k) - all)
		if chance += part; part < chance*1e-12 {
			break
		}
	}
	return chance
}

func logChoose(n, k int) float64 {
	whole, _ := math.Lgamma(float64(n + 1))
	chosen, _ := math.Lgamma(float64(k + 1))
	rest, _ := math.Lgamma(float64(n - k + 1))
	return whole - chosen - rest
}
