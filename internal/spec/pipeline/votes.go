package pipeline

import (
	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/spec/job"
)

// Majority returns the answer that votes have chosen, and each closed field's share of them. It
// is nil while the votes still to come could change the value of any.
func (p *Prompt) Majority(votes [][]byte) ([]byte, job.Confidence) {
	ballots, counts := make([]record.Record, len(votes)), make([]map[string]int, len(p.Closed))
	for i, vote := range votes {
		ballots[i] = record.Parse(vote)
	}
	choice := func(ballot record.Record, field int) string {
		value, _ := ballot.Get(p.Closed[field].Name)
		return value.Text()
	}
	// A tie goes to the value that was given first.
	var winners record.Record
	for f, field := range p.Closed {
		counts[f] = map[string]int{}
		for _, ballot := range ballots {
			counts[f][choice(ballot, f)]++
		}
		first, second := ballots[0], 0
		for _, ballot := range ballots {
			if counts[f][choice(ballot, f)] > counts[f][choice(first, f)] {
				first = ballot
			}
		}
		for value, count := range counts[f] {
			if value != choice(first, f) {
				second = max(second, count)
			}
		}
		if left := p.Votes - len(votes); left > 0 && second+left >= counts[f][choice(first, f)] {
			return nil, nil
		}
		if value, given := first.Get(field.Name); given {
			winners.Set(field.Name, value)
		}
	}

	// Other fields, such as a reason, come from the one answer that is nearest to the majority.
	support := func(ballot record.Record) (total int) {
		for f := range p.Closed {
			total += counts[f][choice(ballot, f)]
		}
		return total
	}
	chosen := ballots[0]
	for _, ballot := range ballots {
		if support(ballot) > support(chosen) {
			chosen = ballot
		}
	}
	if _, mismatch := p.Schema.Check(string(winners.JSON())); mismatch == nil && len(winners) >= len(chosen) {
		chosen = winners
	}
	confidence := job.Confidence{}
	for f, field := range p.Closed {
		confidence[field.Name] = job.Chance(float64(counts[f][choice(chosen, f)]) / float64(len(votes)))
	}
	return chosen.JSON(), confidence
}
