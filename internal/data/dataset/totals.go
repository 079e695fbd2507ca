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

// isLabelledTotal reports whether a row's first text is a word for a total, as in "Total:" or "North Total".
func (r gridRow) isLabelledTotal() bool {
	at := slices.IndexFunc(r.cells, func(cell string) bool { return !blank(cell) })
	if at < 0 {
		return false
	}
	label := strings.Trim(r.cells[at], " :")
	return strings.HasSuffix(label, " Total") || slices.ContainsFunc(totalLabels, func(word string) bool {
		return len(label) == len(word) && strings.EqualFold(label, word)
	})
}

// sum adds up a column twice, since either a point or a comma may mark its decimals.
type sum [2]float64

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
		if s[i], err = strconv.ParseFloat(digits, 64); err != nil {
			s[i] = math.NaN()
		}
	}
	return s
}

func (s sum) plus(other sum) sum { return sum{s[0] + other[0], s[1] + other[1]} }

func (s sum) matches(total sum) bool {
	near := func(i int) bool { return total[i] != 0 && math.Abs(s[i]-total[i]) <= 1e-9*math.Abs(total[i]) }
	return near(0) || near(1)
}

// findTotals returns the lines of the rows that have a total's label, and otherwise only amounts, of which one is the sum
// of its column since the top or since the last total. The label alone proves nothing: Total is also a company.
func (r *tableReader) findTotals() (map[int64]bool, error) {
	totals, whole, section := map[int64]bool{}, map[int]sum{}, map[int]sum{}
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
		amounts := map[int]sum{}
		addsUp := false
		for at, cell := range row.cells {
			if isAmount(cell) {
				amounts[at] = sumOf(cell)
				addsUp = addsUp || whole[at].matches(amounts[at]) || section[at].matches(amounts[at])
			}
		}
		if addsUp && row.isLabelledTotal() && row.filled() == len(amounts)+1 {
			totals[row.line] = true
			clear(section)
			continue
		}
		for at, value := range amounts {
			whole[at], section[at] = whole[at].plus(value), section[at].plus(value)
		}
	}
	return totals, nil
}
