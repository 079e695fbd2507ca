package text

import (
	"regexp"
	"strings"
)

// contextWords are kept on each side of a change.
const contextWords = 8

var wordOrGap = regexp.MustCompile(`[\pL\pN_]+|(?s).`)

// Excerpt is the part of a text that differs from another, between a few of the words that they share.
type Excerpt struct{ Lead, Changed, Rest string }

// Contrast finds the words between the start and the end that two texts share.
func Contrast(before, after string) (was, now Excerpt) {
	a, b := wordOrGap.FindAllString(before, -1), wordOrGap.FindAllString(after, -1)
	start, end := 0, 0
	for start < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	for end < min(len(a), len(b))-start && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	lead, rest := strings.Join(a[max(start-2*contextWords, 0):start], ""), strings.Join(a[len(a)-end:][:min(end, 2*contextWords)], "")
	if start > 2*contextWords {
		lead = "…" + lead
	}
	if end > 2*contextWords {
		rest += "…"
	}
	return Excerpt{lead, strings.Join(a[start:len(a)-end], ""), rest}, Excerpt{lead, strings.Join(b[start:len(b)-end], ""), rest}
}
