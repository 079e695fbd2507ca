package dataset

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

var unit = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?i:[%‰°$€£¥#]|°[CF]|[kmcµn]?(m|g|l|s|w|wh|hz|pa|v|j|mol)[23²³]?|t|h|min|sec|lbs?|lbf|oz|(ft|in)[23²³]?|mi|mph|rpm|psi|bar|ppm|[kmgt]b|` +
		`pcs|units?|count|days?|hours?|minutes|seconds|weeks|months|years?|usd|eur|gbp|jpy|chf|cny|inr|cad|aud)$`)
})

// isUnit takes such as kg, (EUR) and [m/s].
func isUnit(cell string) bool {
	return !slices.ContainsFunc(strings.Split(cell, "/"), func(part string) bool { return !unit().MatchString(strings.TrimSpace(part)) })
}

// findLegend returns the rows right under the header that describe its columns, and what they are.
func (t top) findLegend() (rows []gridRow, what string) {
	below := t.sample[t.at+1:]
	isAgain := func(row gridRow) bool { return t.repeatsTop(row) || slices.Equal(row.cells, below[0].cells) }
	switch {
	case t.header().line == 0 || len(below) < 2:
	case !slices.ContainsFunc(below[1].cells, func(cell string) bool { return !strings.HasPrefix(cell, `{"ImportId":`) }):
		return below[:2], "the questions and ids of a Qualtrics export"
	case below[0].isUnitsOf(slices.DeleteFunc(slices.Clone(below[1:]), isAgain)):
		return below[:1], "a row of units"
	}
	return nil, ""
}

// isUnitsOf reports whether a row has nothing but units, and at least one of them above a column of numbers.
func (r gridRow) isUnitsOf(below []gridRow) (aboveNumbers bool) {
	for at, cell := range r.cells {
		if cell = strings.Trim(cell, " -–()[]"); cell == "" {
			continue
		}
		if !isUnit(cell) {
			return false
		}
		aboveNumbers = aboveNumbers || holdsAmounts(below, at)
	}
	return aboveNumbers
}

func holdsAmounts(rows []gridRow, at int) (found bool) {
	for _, row := range rows {
		if at < len(row.cells) && !blank(row.cells[at]) {
			if found = isAmount(row.cells[at]); !found {
				return false
			}
		}
	}
	return found
}
