package extract

import (
	"strings"
	"unicode"
)

// A gap is what stands between two pieces of text. Of several in a row, the widest counts.
type gap int

const (
	noGap gap = iota
	wordGap
	lineGap
	paragraphGap
)

// writer lays out the text of any format alike.
type writer struct {
	strings.Builder
	pending gap
	// prefix starts the next text, as a heading's or a list item's mark does, and tabs counts the cells that have ended before it.
	prefix string
	tabs   int
	// rows counts the open rows of tables. A table in a cell becomes words of that cell.
	rows, cells int
	pageStart   int
	// pictures says that the document has some.
	pictures bool
}

func (w *writer) gap(g gap) {
	if w.rows > 0 {
		g = min(g, wordGap)
	}
	w.pending = max(w.pending, g)
}

// text writes s as it is. Past the limit it writes nothing, and the length shows that.
func (w *writer) text(s string) {
	if s == "" || w.Len() > maxTextBytes {
		return
	}
	if w.Len() > w.pageStart && (w.tabs == 0 || w.pending > wordGap) {
		w.WriteString([...]string{"", " ", "\n", "\n\n"}[w.pending])
	}
	w.WriteString(strings.Repeat("\t", w.tabs) + w.prefix)
	w.WriteString(s)
	w.pending, w.prefix, w.tabs = noGap, "", 0
}

// words writes s with each run of white space as one space.
func (w *writer) words(s string) {
	for s != "" {
		end := strings.IndexFunc(s, isBreakingSpace)
		if end < 0 {
			end = len(s)
		}
		if w.text(s[:end]); end < len(s) {
			w.gap(wordGap)
		}
		s = strings.TrimLeftFunc(s[end:], isBreakingSpace)
	}
}

func isBreakingSpace(r rune) bool { return r < unicode.MaxASCII && unicode.IsSpace(r) }

func (w *writer) heading(level int) {
	if w.gap(paragraphGap); w.rows == 0 {
		w.prefix = strings.Repeat("#", min(max(level, 1), 6)) + " "
	}
}

// endBlock ends a paragraph or an item, and drops its mark if it had no text.
func (w *writer) endBlock(g gap) {
	w.gap(g)
	w.prefix = ""
}

func (w *writer) startRow() {
	w.gap(lineGap)
	if w.rows++; w.rows == 1 {
		w.cells = 0
	}
}

func (w *writer) startCell() {
	if w.rows != 1 {
		w.gap(wordGap)
	} else if w.cells++; w.cells > 1 {
		w.tabs++
	}
}

// spanCells keeps later cells under their headers, after one that covers several columns.
func (w *writer) spanCells(columns int) {
	for range min(columns, 64) - 1 {
		w.startCell()
	}
}

func (w *writer) endRow() {
	if w.rows--; w.rows == 0 {
		w.tabs = 0
	}
	w.gap(lineGap)
}

func (w *writer) endPage() {
	w.WriteString("\n\f")
	w.pending, w.pageStart = noGap, w.Len()
}
