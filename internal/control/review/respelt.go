package review

import (
	"encoding/json"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/text"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// plain drops what editors change unasked: line ends, and spaces around a cell.
func plain(cell string) string { return strings.TrimSpace(lineEnds.Replace(cell)) }

// isSameText says whether a cell reads as a value does. No value, and null, are empty.
func isSameText(cell string, value record.Value) bool {
	if value == record.Null {
		value = ""
	}
	return cell == value.Text() || norm.NFC.String(plain(cell)) == norm.NFC.String(plain(value.Text()))
}

// isSpelling says whether a spreadsheet could have made this cell of a value, with no one editing it.
func isSpelling(cell string, value record.Value) bool {
	if isSameText(cell, value) || isSameText(text.UnguardFormula(cell), value) {
		return true
	}
	cell, written := plain(cell), plain(value.Text())
	switch {
	case value == "" || value == record.Null:
		return false
	case value[0] == '{' || value[0] == '[':
		return json.Valid([]byte(cell)) && record.Equal(record.Value(cell), value)
	case value[0] == '"' && cell == strings.TrimPrefix(written, "'"):
		return true
	}
	if was, isTruth := truthOf(written, false); isTruth {
		now, _ := truthOf(cell, value[0] != '"')
		return now == was
	}
	return isSameNumber(cell, written, value[0] == '"') || isSameMoment(cell, written)
}

// truthOf knows spreadsheets' words for true and false in their commonest languages and, if loosely, people's too.
func truthOf(cell string, loosely bool) (record.Value, bool) {
	for truth, words := range map[record.Value][2]string{
		"true":  {"true wahr vrai verdadero vero verdadeiro waar sant prawda истина", "yes y 1"},
		"false": {"false falsch faux falso onwaar falskt fałsz ложь", "no n 0"},
	} {
		if word := strings.ToLower(cell); slices.Contains(strings.Fields(words[0]), word) || loosely && slices.Contains(strings.Fields(words[1]), word) {
			return truth, true
		}
	}
	return "", false
}
