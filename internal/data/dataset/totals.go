package dataset

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	totalLabels = []string{"total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "total général", "totale", "totaal", "итого", "合计", "合計"}
	amount      = regexp.MustCompile(`^[-+(]?\p{Sc}?\pZ?-?[0-9][0-9.,'\pZ]*[\p{Sc}%]?\)?$`)
)

func isAmount(cell string) bool { return amount.MatchString(strings.TrimSpace(cell)) }

// totalLabel reports whether a row's first text is a word for a total, and whether it is only that, unlike "North Total".
func (r gridRow) totalLabel() (found, bare bool) {
	at := slices.IndexFunc(r.cells, func(cell string) bool { return !blank(cell) })
	if at < 0 {
		return false, false
	}
	label := strings.Trim(r.cells[at], " :")
	bare = slices.ContainsFunc(totalLabels, func(word string) bool { return len(label) == len(word) && strings.EqualFold(label, word) })
	return bare || strings.HasSuffix(label, " Total"), bare
}

// sum adds up a column twice, since either a point or a comma may mark its decimals.
type sum struct {
	readings [2]float64
	// terms counts the amounts that are not zero.
	terms int
}

func sumOf(cell string) (s sum) {
	for i, mark := range ".," {
		digits := strings.Map(func(r rune) rune {
			switch {
			case r == mark:
				return '.'
			case r == '(' || r == '-':
				return '-'
			case r < '0' || r > '9':
				return -1
			}
			return r
		}, cell)
		var err error
		if s.readings[i], err = strconv.ParseFloat(digits, 64); err != nil {
			s.readings[i] = math.NaN()
		}
	}
	if strings.ContainsAny(cell, "123456789") {
		s.terms = 1
	}
	return s
}

func (s sum) plus(other sum) sum {
	return sum{[2]float64{s.readings[0] + other.readings[0], s.readings[1] + other.readings[1]}, s.terms + other.terms}
}

// termsOf returns how many amounts add up to a total, or 0 if they do not.
func (s sum) termsOf(total sum) int {
	for i, want := range total.readings {
		if total.terms > 0 && math.Abs(s.readings[i]-want) <= 1e-9*math.Abs(want) {
			return s.terms
		}
	}
	return 0
}

// findTotals returns the lines of the rows that have a total's label, and otherwise only amounts, most of which are the sums
// of their columns since the top or since the last total. The label alone proves nothing: Total is also a company.
func (r *tableReader) findTotals() (map[int64]bool, error) {
	totals, whole, section, proven := map[int64]bool{}, map[int]sum{}, map[int]sum{}, false
	for row, err := range r.rows {
		if err != nil || row.endless {
			break // The pass that takes the rows reports it, if it gets that far.
		}
		if err := r.b.ctx.Err(); err != nil {
			return nil, err
		}
		if row.line <= r.header().line || r.repeatsTop(row) {
			continue
		}
		amounts, lead, mostTerms := map[int]sum{}, 0, 0
		for at, cell := range row.cells {
			if !isAmount(cell) {
				continue
			}
			amounts[at] = sumOf(cell)
			if terms := max(whole[at].termsOf(amounts[at]), section[at].termsOf(amounts[at])); terms > 0 {
				lead, mostTerms = lead+1, max(mostTerms, terms)
			} else if amounts[at].terms > 0 {
				lead--
			}
		}
		if labelled, bare := row.totalLabel(); labelled && lead > 0 && row.filled() == len(amounts)+1 {
			// An amount may well equal the one above it, and a product's name may end in Total.
			totals[row.line], proven = true, proven || mostTerms > 1 && (bare || len(totals) > 0)
			clear(section)
			continue
		}
		for at, value := range amounts {
			whole[at], section[at] = whole[at].plus(value), section[at].plus(value)
		}
	}
	if !proven {
		clear(totals)
	}
	return totals, nil
}
