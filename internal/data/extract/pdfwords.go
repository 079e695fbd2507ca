package extract

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/klippa-app/go-pdfium/requests"
)

// word is the letters between two spaces, or a form's answer.
type word struct {
	box
	text string
	// from and to bound PDFium's indexes, and main is that of a letter on the baseline. An answer has none.
	from, to, main int
	newLine        bool
	// uneven says that its letters may be at different heights.
	uneven bool
	// strikes are the lines that are drawn through it.
	strikes []box
}

func (w word) isAnswer() bool { return w.to == 0 }

const (
	// Letters less than so many line heights apart touch.
	touchingGap = 0.12
	// A script is at most this share of its text's size, and at least so many line heights off the baseline.
	scriptSize, scriptShift = 0.9, 0.1
)

// words leaves out those that are off the page, and the letters under patches.
func (p *pdfPage) words(patches []patch) []word {
	letters := p.letters()
	p.turns = p.quarterTurns(letters)
	words := p.split(letters)
	if p.blankCovered(letters, words, patches) {
		words = p.split(letters)
	}
	words = p.withinFrame(words)
	p.findStrikes(words)
	for i := range words {
		p.spell(&words[i], letters)
		// PDFium takes the step back to the baseline for a new line.
		if i > 0 && words[i-1].uneven && words[i].left > words[i-1].left && words[i-1].isContinuedBy(words[i].box) {
			words[i].newLine = false
		}
	}
	return words
}

func (p *pdfPage) split(letters []rune) (words []word) {
	for at, newLine := 0, true; at < len(letters) && p.err == nil; {
		if unicode.IsSpace(letters[at]) {
			newLine, at = newLine || letters[at] == '\n', at+1
			continue
		}
		end := at + 1
		for end < len(letters) && !unicode.IsSpace(letters[end]) && !isLineEndHyphen(letters[end-1]) {
			end++
		}
		w := word{box: p.box(at), from: at, to: end, main: at, newLine: newLine}
		if end-at > 1 {
			w.box = w.union(p.box(end - 1))
		}
		if last := len(words) - 1; last >= 0 && p.isSplitAtScript(words[last], w) {
			words[last].box, words[last].to, words[last].uneven = words[last].union(w.box), end, true
		} else {
			words = append(words, w)
		}
		at, newLine = end, isLineEndHyphen(letters[end-1])
	}
	return words
}

func (p *pdfPage) withinFrame(words []word) []word {
	frame, kept, newLine := p.frame.turned(p.turns), words[:0], false
	for _, w := range words {
		// A word with no box may be anywhere.
		if newLine = newLine || w.newLine; w.overlaps(frame) || w.box == (box{}) {
			w.newLine, newLine = newLine, false
			kept = append(kept, w)
		}
	}
	return kept
}

// isSplitAtScript knows two parts of a word that PDFium has parted where the baseline steps.
func (p *pdfPage) isSplitAtScript(a, b word) bool {
	height := max(a.height(), b.height())
	if gap := b.left - a.right; gap > touchingGap*height || gap < -2*touchingGap*height || b.top > a.bottom || a.top > b.bottom {
		return false
	}
	before, after := p.lineBox(p.box(a.to-1), a.to-1), p.lineBox(p.box(b.from), b.from)
	return before.scriptOf(after) != onBaseline || after.scriptOf(before) != onBaseline
}

func (b box) baseline() float32 { return b.bottom - descent*b.height() }

// scriptOf tells how one line box stands to that of the text beside it.
func (b box) scriptOf(base box) script {
	switch rise := (base.baseline() - b.baseline()) / base.height(); {
	case b.height() > scriptSize*base.height() || b.height() < 0.35*base.height():
	case rise > 2*scriptShift && rise < 0.8:
		return superscript
	case rise < -scriptShift && rise > -0.6:
		return subscript
	}
	return onBaseline
}

// piece is the letters of a word that share a baseline.
type piece struct {
	box
	from int
}

// pieces gives nothing for a word that is level. Asking for each letter's place is slow, so most words are spared.
func (p *pdfPage) pieces(w word, letters []rune) (pieces []piece) {
	if !w.uneven && (w.to-w.from < 2 || !slices.ContainsFunc(letters[w.from:w.to], unicode.IsDigit) ||
		ask(p, p.FPDFText_CountRects, requests.FPDFText_CountRects{TextPage: p.chars, StartIndex: w.from, Count: w.to - w.from}).Count < 2) {
		return nil
	}
	var level float32
	for at := w.from; at < w.to && p.err == nil; at++ {
		if unicode.IsSpace(letters[at]) || letters[at] == 0 {
			continue
		}
		if baseline := p.baseline(at); pieces == nil || max(baseline-level, level-baseline) > w.height()/20 {
			pieces, level = append(pieces, piece{p.lineBox(p.box(at), at), at}), baseline
		}
	}
	return pieces
}

// spell gives a word its text, with scripts, struck letters and symbols written out.
func (p *pdfPage) spell(w *word, letters []rune) {
	pieces := p.pieces(*w, letters)
	var base piece
	if w.uneven = len(pieces) > 1; w.uneven {
		base = slices.MaxFunc(pieces, func(a, b piece) int { return cmp.Compare(a.height(), b.height()) })
		w.main = base.from
	}
	var out writer
	for at := w.from; at < w.to; at++ {
		if w.uneven && len(pieces) > 0 && at == pieces[0].from {
			out.style.script, pieces = pieces[0].scriptOf(base.box), pieces[1:]
		}
		if unicode.IsSpace(letters[at]) {
			continue
		}
		if len(w.strikes) > 0 {
			out.style.struck = slices.ContainsFunc(w.strikes, p.lineBox(p.box(at), at).isStruckBy)
		}
		out.text(p.printed(letters[at], at, w.to-w.from == 1))
	}
	w.text = out.String()
}

// printed is what a letter shows. Symbol fonts give a private code or, for a lone box or tick, an unrelated letter.
func (p *pdfPage) printed(r rune, index int, alone bool) string {
	switch {
	case isLineEndHyphen(r):
		return "-"
	case unicode.IsControl(r):
		return ""
	case !inSymbolArea(r) && (!alone || !strings.ContainsRune("opqxPQRST¨£ûüýþ", r)):
		return string(r)
	}
	// A font may have no name, which is no fault.
	info, err := p.FPDFText_GetFontInfo(&requests.FPDFText_GetFontInfo{TextPage: p.chars, Index: index})
	if err != nil {
		return string(r)
	}
	// As in ABCDEF+Wingdings-Regular.
	name, _, _ := strings.Cut(info.FontName[strings.IndexByte(info.FontName, '+')+1:], "-")
	font := symbolFontOf(name)
	switch code := r - symbolArea; {
	case font == symbol && !inSymbolArea(r):
		font = textFont
	case name != "OpenSymbol":
	// LibreOffice draws both fonts with this one, so only the codes that are common in just one of them are known.
	case code >= 0xFB && code <= 0xFE:
		font = wingdings
	case code == 0xA3, code == 0xB1, code == 0xB3, code == 'm' && !alone:
		font = symbol
	}
	return cmp.Or(font.sign(r), string(r))
}

// runs parts the words wherever a line ends or has a wide gap.
func (p *pdfPage) runs(words []word) (runs []run) {
	for len(words) > 0 {
		first := words[0]
		r := run{box: first.box, order: len(runs)}
		if !first.isAnswer() {
			r.box = p.lineBox(first.box, first.main)
		}
		texts := []string{first.text}
		for words = words[1:]; len(words) > 0; words = words[1:] {
			w := words[0]
			if w.newLine || !r.isContinuedBy(w.box) && (len(texts) > 1 || !r.marks(first.text, w.box)) {
				break
			}
			r.left, r.right, texts = min(r.left, w.left), max(r.right, w.right), append(texts, w.text)
		}
		r.text = strings.ReplaceAll(strings.Join(texts, " "), strikeMark+" "+strikeMark, " ")
		runs = append(runs, r)
	}
	return slices.DeleteFunc(runs, func(r run) bool { return strings.TrimSpace(r.text) == "" })
}
