package dataset

import (
	"bytes"

	"golang.org/x/text/transform"

	"github.com/tranche/tranche/internal/data/record"
)

// nonFinite replaces by null the NaN and Infinity that Python writes into JSON.
type nonFinite struct {
	transform.NopResetter
	found *tally
	line  int64
	// escaped says that the last byte was a backslash in a string.
	inString, escaped bool
}

func (n *nonFinite) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	for nSrc < len(src) {
		if len(dst)-nDst < len(record.Null) {
			return nDst, nSrc, transform.ErrShortDst
		}
		switch c := src[nSrc]; {
		case n.escaped:
			n.escaped = false
		case c == '"':
			n.inString = !n.inString
		case n.inString:
			n.escaped = c == '\\'
		case c == '\n':
			n.line++
		case c == 'N' || c == 'I' || c == '-':
			if !atEOF && len(src)-nSrc < len("-Infinity") {
				return nDst, nSrc, transform.ErrShortSrc
			}
			if size := nonFiniteSize(src[nSrc:]); size > 0 {
				n.found.note(n.line)
				nDst, nSrc = nDst+copy(dst[nDst:], record.Null), nSrc+size
				continue
			}
		}
		dst[nDst] = src[nSrc]
		nDst, nSrc = nDst+1, nSrc+1
	}
	return nDst, nSrc, nil
}

func nonFiniteSize(json []byte) int {
	for _, word := range [...]string{"NaN", "Infinity", "-Infinity"} {
		if bytes.HasPrefix(json, []byte(word)) {
			return len(word)
		}
	}
	return 0
}

func (b *builder) warnOfNonFinite(found tally) {
	if found.count > 0 {
		b.warn("JSON has no NaN or infinity, so null stands for %s", found.of("such number"))
	}
}
