// Package text prepares words and numbers for messages.
package text

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate that name is likeliest a misspelling of, or "".
func Nearest(name string, candidates []string) string {
	best, least := "", max(2, utf8.RuneCountInString(name)/3)+1
	name = strings.ToLower(Clip(name, 200))
	for _, candidate := range candidates {
		folded := strings.ToLower(Clip(candidate, 200))
		// Two short names can be close in edits and still have nothing in common.
		if d := levenshtein.ComputeDistance(name, folded); d < least && strings.ContainsAny(folded, name) {
			best, least = candidate, d
		}
	}
	return best
}

// Suggest ends a message about an unknown name with the nearest or all choices.
func Suggest(name string, candidates []string) string {
	if nearest := Nearest(name, candidates); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	if len(candidates) == 0 {
		return "there are none"
	}
	return "choose from " + List(candidates, 30)
}

// List joins up to most words, and counts the rest.
func List(words []string, most int) string {
	if len(words) <= most {
		return strings.Join(words, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(words[:most], ", "), len(words)-most)
}

// Clip shortens s to at most n characters, ending a cut with an ellipsis.
func Clip(s string, n int) string {
	count, cut := 0, 0
	for at := range s {
		if count == n-1 {
			cut = at
		}
		if count == n {
			return s[:cut] + "…"
		}
		count++
	}
	return s
}

// Printable spells out whatever a terminal would act on rather than show,
// except line feeds and tabs.
func Printable(s string) string {
	acts := func(r rune) bool {
		return r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
	}
	s = strings.ToValidUTF8(s, "\uFFFD")
	if !strings.ContainsFunc(s, acts) {
		return s
	}
	var out strings.Builder
	for _, r := range s {
		if acts(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Line makes s one printable line of at most n characters.
func Line(s string, n int) string {
	return Clip(Printable(strings.Join(strings.Fields(Clip(s, 4*n)), " ")), n)
}

// ShellWord quotes s, where needed, for a command that the user may paste.
func ShellWord(s string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("@%+=:,./_-", r)
	}
	if s != "" && !strings.ContainsFunc(s, special) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
