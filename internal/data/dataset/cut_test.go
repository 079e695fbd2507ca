package dataset

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func prose(paragraphs int) string {
	chance := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	for range paragraphs {
		for range 2 + chance.IntN(5) {
			fmt.Fprintf(&text, "Clause %d binds party %d. ", chance.IntN(1000), chance.IntN(1000))
		}
		text.WriteString("\n\n")
	}
	return text.String()
}

func TestAnEditMovesOnlyTheCutsNearIt(t *testing.T) {
	before := prose(400)
	known := map[string]bool{}
	for _, piece := range cut(before, 2000, 0) {
		if known[before[piece.from:piece.to]] = true; piece.from > 0 && !strings.HasPrefix(strings.TrimSpace(before[piece.from:]), "Clause") {
			t.Errorf("a piece starts with %.20q", before[piece.from:])
		}
	}
	after, changed := strings.Replace(before, "\n\n", " And one more sentence, which is rather long, was added here.\n\n", 1), 0
	for _, piece := range cut(after, 2000, 0) {
		if !known[after[piece.from:piece.to]] {
			changed++
		}
	}
	if changed == 0 || changed > 3 {
		t.Errorf("%d of %d pieces changed", changed, len(known))
	}
}

func FuzzCut(f *testing.F) {
	f.Add(prose(5), uint8(60), uint8(10))
	f.Add(strings.Repeat("货物已到达", 40), uint8(0), uint8(255))
	f.Fuzz(func(t *testing.T, text string, extra, share uint8) {
		if !utf8.ValidString(text) {
			return
		}
		size, end := 64+int(extra), 0
		for _, piece := range cut(text, size, size*int(share)/512) {
			if content := text[piece.from:piece.to]; piece.from > end || len(strings.TrimRightFunc(content, unicode.IsSpace)) > size || !utf8.ValidString(content) {
				t.Fatalf("after %d comes the piece %v of %q", end, piece, text)
			}
			end = piece.to
		}
		if end != len(text) {
			t.Errorf("the pieces of %q end at %d", text, end)
		}
	})
}
