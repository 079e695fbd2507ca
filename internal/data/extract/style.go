package extract

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// textStyle is the formatting that changes what text says, and so is spelled out: 10^6, ~~900~~.
type textStyle struct {
	script script
	struck bool
}

type script int

const (
	onBaseline script = iota
	superscript
	subscript
)

const (
	strikeMark = "~~"
	// A script longer than this is small print, not an exponent or a footnote mark.
	maxScriptBytes = 40
)

// spellScript writes a superscript or subscript so that it cannot merge with the text that touches it on either side.
func spellScript(kind script, before, s, after string) string {
	first, last, previous, next := firstRune(s), lastRune(s), lastRune(before), firstRune(after)
	joinsBefore, joinsAfter := unicode.IsDigit(previous) && unicode.IsDigit(first), unicode.IsDigit(last) && unicode.IsDigit(next)
	mark := "^"
	switch {
	case kind == subscript && !joinsBefore && !joinsAfter:
		// As in H2O.
		return s
	case kind == subscript:
		mark = "_"
	case s == "TM":
		return "™"
	case unicode.IsDigit(previous) && slices.Contains([]string{"st", "nd", "rd", "th", "e", "er", "re", "ère", "ème"}, strings.ToLower(s)),
		first == '[' && last == ']', strings.Trim(s, "®™©℠°ºª*†‡¹²³,. \u00a0") == "",
		len(s) > maxScriptBytes && !joinsBefore && !joinsAfter:
		return s
	}
	if joinsAfter || unicode.IsLetter(last) && unicode.IsLetter(next) {
		return mark + "(" + s + ")"
	}
	return mark + operand(s)
}

// operand puts s in brackets unless it is one number or name, or has them.
func operand(s string) string {
	bare := strings.TrimLeft(s, "-−+")
	number := !strings.ContainsFunc(bare, func(r rune) bool { return !unicode.IsDigit(r) && r != '.' })
	name := !strings.ContainsFunc(bare, func(r rune) bool { return !unicode.IsLetter(r) })
	if number || name || utf8.RuneCountInString(s) == 1 || s[0] == '(' && strings.IndexByte(s, ')') == len(s)-1 {
		return s
	}
	return "(" + s + ")"
}

func firstRune(s string) rune {
	r, _ := utf8.DecodeRuneInString(s)
	return r
}

func lastRune(s string) rune {
	r, _ := utf8.DecodeLastRuneInString(s)
	return r
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

const checked, unchecked = "[x]", "[ ]"

func checkbox(on bool) string {
	if on {
		return checked
	}
	return unchecked
}
