package prompt

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tranche/tranche/internal/text"
)

var (
	leadingWord = regexp.MustCompile(`^` + word)
	// prose tells a sentence from a list of fields or a line of code.
	prose = regexp.MustCompile(`^[^\s"][^"=;]*(\pL\s+\pL|[.?!]\s)[^"=;]*[^\s"]$`)
)

// findBroken looks for a placeholder that has lost one of its braces.
func findBroken(source string, known *vocabulary) error {
	// With the whole placeholders blanked out, the braces of JSON and code are left in pairs.
	rest := []byte(source)
	for pair := range bracePairs(source, known.braced) {
		if _, found := known.find(pair.inside); found || known.resembles(pair.inside) {
			copy(rest[pair.start:], strings.Repeat("\x00", pair.end-pair.start))
		} else if name := known.nameAfter(pair.inside, false); name != "" && known.nameBefore(pair.inside) != "" && prose.MatchString(pair.inside) {
			// Two broken placeholders have made a pair.
			return errUnclosed(source, pair.start, name)
		}
	}
	plain := string(rest)
	opens, closes := unpaired(plain)
	for at := range plain {
		// Inside a JSON example, the broken placeholder takes the example's brace and leaves another alone.
		switch {
		case plain[at] == '{' && len(opens) > 0:
			if name := known.nameAfter(plain[at+1:], slices.Contains(opens, at)); name != "" {
				return errUnclosed(source, at, name)
			}
		case plain[at] == '}' && len(closes) > 0:
			if name := known.nameBefore(plain[:at]); name != "" {
				return errorAt(source, at, fmt.Sprintf("%s} has no opening brace; write {%[1]s} to insert the value", name))
			}
		}
	}
	return nil
}

func errUnclosed(source string, at int, name string) error {
	return errorAt(source, at, fmt.Sprintf("{%s has no closing brace; write {%[1]s} to insert the value", name))
}

// unpaired returns the places of the braces that have no partner.
func unpaired(s string) (opens, closes []int) {
	for at, r := range s {
		switch {
		case r == '{':
			opens = append(opens, at)
		case r == '}' && len(opens) > 0:
			opens = opens[:len(opens)-1]
		case r == '}':
			closes = append(closes, at)
		}
	}
	return opens, closes
}

// nameAfter returns the longest name that s starts with. After a brace that is
// alone, a near miss counts too; after any other, a key such as "id:" does not.
func (v *vocabulary) nameAfter(s string, alone bool) (found string) {
	s = strings.TrimLeft(s, " ")
	for _, name := range v.names {
		if name = strings.TrimSpace(name); len(name) > len(found) && len(name) <= len(s) && strings.EqualFold(s[:len(name)], name) {
			if next, _ := utf8.DecodeRuneInString(s[len(name):]); !inWord(next) && (alone || next != ':') {
				found = name
			}
		}
	}
	if first := leadingWord.FindString(s); found == "" && alone && len(first) > 3 {
		return text.Nearest(first, v.names)
	}
	return found
}

// nameBefore returns the longest name that s ends with.
func (v *vocabulary) nameBefore(s string) (found string) {
	s = strings.TrimRight(s, " ")
	for _, name := range v.names {
		name = strings.TrimSpace(name)
		if start := len(s) - len(name); len(name) > len(found) && start >= 0 && strings.EqualFold(s[start:], name) {
			if previous, _ := utf8.DecodeLastRuneInString(s[:start]); !inWord(previous) {
				found = name
			}
		}
	}
	return found
}

func inWord(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
