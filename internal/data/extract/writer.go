package extract

import (
	"cmp"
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
	// style is that of the next text, and open is that of the last.
	style, open textStyle
	// held is a script whose end is not yet known.
	held []byte
}

func (w *writer) gap(g gap) {
	if w.rows > 0 {
		g = min(g, wordGap)
	}
	w.pending = max(w.pending, g)
}

// text writes s as it is. Past the limit it writes nothing, and the length shows that.
func (w *writer) text(s string) {
	if s == "" || w.Len()+len(w.held) > maxTextBytes {
		return
	}
	before := strings.Repeat("\t", w.tabs) + w.prefix
	if w.Len()+len(w.held) > w.pageStart && (w.tabs == 0 || w.pending > wordGap) {
		before = [...]string{"", " ", "\n", "\n\n"}[w.pending] + before
	}
	switch {
	case before != "" && before != " ":
		w.closeStyle()
	case w.style != w.open:
		w.closeScript(cmp.Or(before, s))
		if w.open.struck && !w.style.struck {
			w.closeStyle()
		}
	}
	if len(w.held) > 0 {
		w.held = append(w.held, before...)
	} else {
		w.WriteString(before)
	}
	if w.style.struck && !w.open.struck {
		w.WriteString(strikeMark)
	}
	if w.open = w.style; w.open.script != onBaseline {
		w.held = append(w.held, s...)
	} else {
		w.WriteString(s)
	}
	w.pending, w.prefix, w.tabs = noGap, "", 0
}

func (w *writer) closeScript(next string) {
	if len(w.held) > 0 {
		w.WriteString(spellScript(w.open.script, w.Builder.String(), string(w.held), next))
		w.held = w.held[:0]
	}
}

// closeStyle ends the marks, which never reach past a cell or a line.
func (w *writer) closeStyle() {
	if w.closeScript(""); w.open.struck {
		w.WriteString(strikeMark)
	}
	w.open = textStyle{}
}

// String returns all the text so far.
func (w *writer) String() string {
	w.closeStyle()
	return w.Builder.String()
}

// answer writes what a form's field holds, apart from its label.
func (w *writer) answer(s string) {
	if s != "" {
		w.words(" " + s + " ")
	}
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

const maxColumnSpan = 64

// spanCells keeps later cells under their headers, after one that covers several columns.
func (w *writer) spanCells(columns int) {
	for range min(columns, maxColumnSpan) - 1 {
		w.startCell()
	}
}

func (w *writer) endRow() {
	if w.rows--; w.rows == 0 {
		w.tabs = 0
	}
	w.gap(lineGap)
}

func (w *writer) row(cells []string) {
	w.startRow()
	for _, cell := range cells {
		w.startCell()
		w.words(cell)
	}
	w.endRow()
}

func (w *writer) endPage() {
	w.closeStyle()
	w.WriteString("\n\f")
	w.pending, w.pageStart = noGap, w.Len()
}
