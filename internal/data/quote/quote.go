// Package quote finds a quote in a text, give or take white space, ligatures,
// hyphenation and the style of quotation marks.
package quote

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Span is a place in a text, in bytes.
type Span struct{ From, To int }

// Source is a text in which quotes are sought. It is not safe for concurrent use.
type Source struct {
	Text string
	// folded is made when a quote is first not found as it is.
	folded *folded
}

// Find returns a quote's place. Of several it takes the first that cuts no word and is not yet taken,
// so that a line which a list quotes twice is found twice.
func (s *Source) Find(quote string, taken map[Span]bool) (best Span, found bool) {
	rank := 0
	for span := range s.places(strings.TrimSpace(quote)) {
		if s.cutsNumber(span.From) || s.cutsNumber(span.To) || s.cutsPrefix(span.From) {
			continue
		}
		own := 1
		if !s.cutsWord(span.From) && !s.cutsWord(span.To) {
			own += 2
		}
		if !taken[span] {
			own++
		}
		if own > rank {
			best, rank = span, own
		}
		if rank == 4 {
			break
		}
	}
	return best, rank > 0
}

func (s *Source) places(quote string) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for at := range occurrences(s.Text, quote) {
			if !yield(Span{at, at + len(quote)}) {
				return
			}
		}
		if s.folded == nil {
			s.folded = fold(s.Text)
		}
		wanted := fold(quote).text
		for at := range occurrences(s.folded.text, wanted) {
			last := int(s.folded.origins[at+len(wanted)-1])
			_, size := utf8.DecodeRuneInString(s.Text[last:])
			if !yield(Span{int(s.folded.origins[at]), last + size}) {
				return
			}
		}
	}
}

func occurrences(text, part string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for from := 0; part != ""; from += len(part) {
			at := strings.Index(text[from:], part)
			if from += at; at < 0 || !yield(from) {
				return
			}
		}
	}
}

func (s *Source) cutsWord(at int) bool {
	before, _ := utf8.DecodeLastRuneInString(s.Text[:at])
	after, _ := utf8.DecodeRuneInString(s.Text[at:])
	return (unicode.IsLetter(before) || unicode.IsDigit(before)) && (unicode.IsLetter(after) || unicode.IsDigit(after))
}

// cutsNumber keeps 5 mg from being found in 25 mg, and 1,000 in 1,000,000.
func (s *Source) cutsNumber(at int) bool {
	is := func(at int, among string) bool {
		return at >= 0 && at < len(s.Text) && strings.IndexByte(among, s.Text[at]) >= 0
	}
	const digits, marks = "0123456789", ".,"
	return is(at-1, digits) && (is(at, digits) || is(at, marks) && is(at+1, digits)) || is(at-2, digits) && is(at-1, marks) && is(at, digits)
}

// cutsPrefix keeps safe from being found in unsafe. Other scripts run words together.
func (s *Source) cutsPrefix(at int) bool {
	before, _ := utf8.DecodeLastRuneInString(s.Text[:at])
	after, _ := utf8.DecodeRuneInString(s.Text[at:])
	return unicode.IsLetter(before) && unicode.IsLower(after) && unicode.In(before, unicode.Latin, unicode.Cyrillic, unicode.Greek)
}

// folded is a text without the differences that do not count.
type folded struct {
	text string
	// origins has, for each byte, where the character that it came from starts.
	origins []int32
}

const (
	quotationMarks = "'`´‘’‚‛“”„‟‹›«»′″「」『』＂＇ʼ"
	hyphens        = "-‐‑‒–—−"
)

func fold(text string) *folded {
	out, origins := make([]byte, 0, len(text)), make([]int32, 0, len(text))
	var previous rune
	for at, r := range text {
		switch {
		case r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)):
			out = append(out, byte(r))
		case isInvisible(r):
		case strings.ContainsRune(quotationMarks, r):
			out = append(out, '"')
		case strings.ContainsRune(hyphens, r):
			// A minus sign, and the hyphen in 3-4, carry meaning.
			next, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(text[at+utf8.RuneLen(r):], isInvisible))
			if isDash := r == '–' || r == '—'; isDash || !unicode.In(previous, unicode.L, unicode.M) || !unicode.IsLetter(next) {
				out = append(out, '-')
			}
		case r == 'œ' || r == 'Œ' || r == 'æ' || r == 'Æ':
			out = append(out, map[rune]string{'œ': "oe", 'Œ': "OE", 'æ': "ae", 'Æ': "AE"}[r]...)
		case isLigature(r):
			out = append(out, norm.NFKD.String(string(r))...)
		default:
			out = append(out, norm.NFD.String(string(r))...)
		}
		for len(origins) < len(out) {
			origins = append(origins, int32(at))
		}
		previous = r
	}
	return &folded{string(out), origins}
}

func isInvisible(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

// isLigature also covers the other forms that only typesetting tells apart. It leaves out such as ², which would become 2.
func isLigature(r rune) bool {
	return r == 'Ĳ' || r == 'ĳ' || r == '…' || r >= 0x2E80 && r <= 0x2FDF || r >= 0xFB00 && r <= 0xFDFF || r >= 0xFE70 && r <= 0xFEFC
}
