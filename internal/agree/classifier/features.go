package classifier

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

const (
	// Of a long cell, only the two ends are read, and only the first words are cut into pieces.
	endBytes   = 6000
	pieceWords = 80

	minPiece, maxPiece = 2, 5
)

// Features describe one row.
type Features struct {
	// groups hold sorted hashes. Each group weighs the same, so a long column does not drown a short one.
	groups [][]uint32
	vector []float32
}

// Extract describes a row by the words, word pairs and pieces of words in each column, and by its embedding, which may be nil.
func Extract(columns []string, vector []float32) Features {
	f := Features{vector: vector, groups: make([][]uint32, 0, 2*len(columns))}
	for i, cell := range columns {
		words, pieces := hashCell(cell, mix(offset, uint32(i)))
		for _, group := range [...][]uint32{words, pieces} {
			slices.Sort(group)
			f.groups = append(f.groups, slices.Compact(group))
		}
	}
	return f
}

// Size counts the numbers that the features hold.
func (f Features) Size() int {
	size := len(f.vector)
	for _, group := range f.groups {
		size += len(group)
	}
	return size
}

const offset = 2166136261

func mix(hash, value uint32) uint32 {
	hash = (hash ^ value) * 0x9e3779b1
	return hash ^ hash>>15
}

func hashCell(cell string, salt uint32) (words, pieces []uint32) {
	if number, err := strconv.ParseFloat(strings.TrimSpace(cell), 64); err == nil && !math.IsNaN(number) && !math.IsInf(number, 0) {
		return []uint32{mix(salt, uint32(math.Float64bits(number)>>32^math.Float64bits(number)))}, hashNumber(number, salt)
	}
	if len(cell) > 2*endBytes {
		cell = cell[:endBytes] + " " + cell[len(cell)-endBytes:]
	}
	pieces = make([]uint32, 0, 4*min(len(cell), 500))
	previous, count := salt, 0
	splitWords(strings.ToLower(norm.NFKC.String(cell)), func(word []rune) {
		hash := mix(salt, 1)
		for _, r := range word {
			hash = mix(hash, uint32(r))
		}
		words, previous = append(words, hash, mix(mix(previous, 2), hash)), hash
		if count++; count <= pieceWords && len(word) > 3 {
			pieces = appendPieces(pieces, word, mix(salt, 3))
		}
	})
	if count == 0 {
		words = append(words, salt)
	}
	return words, pieces
}

// splitWords gives visit each word between two spaces. A symbol, or a letter of a script without spaces, is a word by itself.
func splitWords(text string, visit func(word []rune)) {
	word := append(make([]rune, 0, 32), ' ')
	end := func() {
		if len(word) > 1 {
			visit(append(word, ' '))
			word = word[:1]
		}
	}
	for _, r := range text {
		switch {
		case unicode.IsSpace(r):
			end()
		case (unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)) && !isUnspaced(r):
			word = append(word, r)
		default:
			end()
			word = append(word, r)
			end()
		}
	}
	end()
}

func isUnspaced(r rune) bool {
	return r >= 0x0e00 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan)
}

func appendPieces(pieces []uint32, word []rune, salt uint32) []uint32 {
	word = word[:min(len(word), 40)]
	for from := range word {
		hash := salt
		for i, r := range word[from:min(from+maxPiece, len(word))] {
			if hash = mix(hash, uint32(r)); i+1 >= minPiece {
				pieces = append(pieces, hash)
			}
		}
	}
	return pieces
}

// hashNumber names ever narrower ranges that hold a number, so that near numbers share most of them.
func hashNumber(number float64, salt uint32) (ranges []uint32) {
	place := math.Asinh(number)
	for level := range 12 {
		width := math.Ldexp(8, -level)
		for shift := range 2 {
			step := int32(math.Floor(place/width + float64(shift)/2))
			ranges = append(ranges, mix(mix(salt, uint32(4+2*level+shift)), uint32(step)))
		}
	}
	return ranges
}
