package dataset

import (
	"hash/crc32"
	"strings"
	"unicode"
	"unicode/utf8"
)

// span is a piece of a text, in bytes.
type span struct{ from, to int }

// A seam is a place where a text can be cut. Later ones are better.
type seam int

const (
	noSeam seam = iota
	betweenLetters
	betweenWords
	betweenLines
	betweenSentences
	// betweenRows is after a table's row, or a line that ends its sentence.
	betweenRows
	betweenParagraphs
	beforeHeading
)

// seamContext is how much text on each side of a seam ranks it among its equals.
const seamContext = 48

// cut divides a text into pieces of at most size bytes, each of which starts up to overlap bytes before the last one's end.
//
// Among equal seams it takes not the last that fits, but the one whose surroundings have the highest hash. An
// edit then moves only the cuts near it, and the other pieces keep their text, and so their answers.
func cut(text string, size, overlap int) (pieces []span) {
	end := len(strings.TrimRightFunc(text, unicode.IsSpace))
	from, to := 0, 0
	for from+size < end {
		to = bestSeam(text, (max(from, to)+from+size)/2, from+size)
		pieces = append(pieces, span{from, to})
		from = overlapStart(text, max(to-overlap, from+1), to)
	}
	return append(pieces, span{from, len(text)})
}

func bestSeam(text string, low, high int) (best int) {
	var quality seam
	var rank uint32
	// Going down finds the good seams early, after which the many poor ones need no hash.
	for at := high; at > low; at-- {
		own := seamAt(text, at)
		if own < max(quality, betweenLetters) {
			continue
		}
		hash := crc32.ChecksumIEEE([]byte(text[max(at-seamContext, 0):min(at+seamContext, len(text))]))
		if own > quality || hash > rank {
			best, quality, rank = at, own, hash
		}
	}
	return best
}

// overlapStart takes as much as it can: from the first sentence that starts in the first half, or else from the first word.
func overlapStart(text string, low, end int) int {
	for _, wanted := range []seam{betweenSentences, betweenWords, betweenLetters} {
		for at := low; at < (low+end)/2; at++ {
			if seamAt(text, at) >= wanted {
				return at
			}
		}
	}
	return end
}

// seamAt judges a cut before text[at]. White space stays with the text before it.
func seamAt(text string, at int) seam {
	if !utf8.RuneStart(text[at]) {
		return noSeam
	}
	next, _ := utf8.DecodeRuneInString(text[at:])
	if unicode.IsSpace(next) || unicode.IsMark(next) {
		return betweenLetters
	}
	before := strings.TrimRight(text[:at], " \t\r\n\f")
	space := text[len(before):at]
	last, _ := utf8.DecodeLastRuneInString(strings.TrimRight(before[max(len(before)-16, 0):], `"')”’»」`))
	switch endsSentence := strings.ContainsRune(".!?…؟।", last) && !unicode.IsLower(next); {
	case strings.ContainsAny(space, "\n\f"):
		return lineSeam(before[strings.LastIndexByte(before, '\n')+1:], space, text[at:], endsSentence || strings.ContainsRune("。！？", last))
	case space != "" && endsSentence, strings.ContainsRune("。！？", last) && !unicode.IsPunct(next):
		return betweenSentences
	case space != "":
		return betweenWords
	}
	return betweenLetters
}

func lineSeam(line, space, rest string, endsSentence bool) seam {
	switch {
	case isHeading(line):
		return betweenWords
	case isHeading(rest):
		return beforeHeading
	case strings.Count(space, "\n") > 1, strings.Contains(space, "\f") && endsSentence:
		return betweenParagraphs
	case endsSentence, strings.ContainsAny(line, "\t|"):
		return betweenRows
	}
	return betweenLines
}

func isHeading(line string) bool {
	return strings.HasPrefix(line, "#") && strings.HasPrefix(strings.TrimLeft(line, "#"), " ")
}
