package text

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var plainNumber = regexp.MustCompile(`^[-+]?([0-9]+([.,][0-9]+)*\.?|\.[0-9]+)([eE][-+]?[0-9]+)?$`)

// GuardFormula puts an apostrophe before a cell that a spreadsheet might run.
// One that has such apostrophes already gets another, so that UnguardFormula is exact.
func GuardFormula(cell string) string {
	// Most cells start with a letter or a digit, and need no closer look.
	if cell == "" || cell[0] > '@' && cell[0] <= '~' || cell[0] >= '0' && cell[0] <= '9' || !mayRun(strings.TrimLeft(cell, "'")) {
		return cell
	}
	return "'" + cell
}

// UnguardFormula undoes GuardFormula.
func UnguardFormula(cell string) string {
	if strings.HasPrefix(cell, "'") && mayRun(strings.TrimLeft(cell, "'")) {
		return cell[1:]
	}
	return cell
}

// mayRun allows for spreadsheets that first trim what is invisible, or take full-width signs for ASCII.
func mayRun(cell string) bool {
	visible := strings.TrimLeftFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	first, _ := utf8.DecodeRuneInString(visible)
	return strings.HasPrefix(cell, "\t") || strings.HasPrefix(cell, "\r") ||
		strings.ContainsRune("=+-@＝＋－＠", first) && !plainNumber.MatchString(strings.TrimSpace(cell))
}
