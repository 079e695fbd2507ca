package extract

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// A PDF has no paragraphs, columns or tables, only text at places. This file finds them again from the
// places, and from the order of drawing, in which most programs finish a column or a cell before the next.

// box is a place on a page, with y growing downwards.
type box struct{ left, right, top, bottom float32 }

func (b box) width() float32  { return b.right - b.left }
func (b box) height() float32 { return b.bottom - b.top }

func (b box) union(o box) box {
	return box{min(b.left, o.left), max(b.right, o.right), min(b.top, o.top), max(b.bottom, o.bottom)}
}

func (b box) intersection(o box) box {
	return box{max(b.left, o.left), min(b.right, o.right), max(b.top, o.top), min(b.bottom, o.bottom)}
}

func (b box) overlaps(o box) bool {
	return b.left <= o.right && o.left <= b.right && b.top <= o.bottom && o.top <= b.bottom
}

func (b box) holds(o box) bool { return b.union(o) == b }

func (b box) grown(by float32) box { return box{b.left - by, b.right + by, b.top - by, b.bottom + by} }

func (b box) turned(quarters int) box {
	for range quarters {
		b = box{left: b.top, right: b.bottom, top: -b.right, bottom: -b.left}
	}
	return b
}

func (b box) sharesLine(o box) bool {
	return min(b.bottom, o.bottom)-max(b.top, o.top) > min(b.height(), o.height())/2
}

// distance is the gap to another box on the line, on either side.
func (b box) distance(o box) float32 { return max(o.left-b.right, b.left-o.right) }

func (b box) isContinuedBy(o box) bool {
	return b.sharesLine(o) && b.distance(o) < cellGap*b.height()
}

// run is the words of one line that no wide gap parts.
type run struct {
	box
	text string
	// order is its rank in the order of drawing.
	order int
}

var listMark = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([•·▪●◦○■◆❖➢✓\p{Co}]|\[[x ]\]|\(?(\d{1,3}|[A-Za-z]|[ivx]+)[.)])$`)
})

// marks says whether a word is the bullet or the number of the text at a place, and so no cell of its own.
func (b box) marks(word string, place box) bool {
	return b.sharesLine(place) && b.distance(place) < 3*b.height() && listMark().MatchString(word)
}

// isProse tells a line of running text from a label or a figure.
func (r run) isProse() bool { return r.width() > 8*r.height() }

// line is runs at one height. Its box is that of the first.
type line struct {
	box
	runs []run
}

const (
	// maxBandLines and maxLaidOutRuns bound the search on pages such as maps.
	maxBandLines   = 300
	maxLaidOutRuns = 5000
	// More lines side by side than this are columns, and not the cells of one row.
	maxCellLines = 8
	// A gap of so many line heights parts two paragraphs.
	paragraphSpace = 0.7
)

func linesOf(runs []run) (lines []line) {
	runs = slices.Clone(runs)
	slices.SortStableFunc(runs, func(a, b run) int { return cmp.Compare(a.top+a.bottom, b.top+b.bottom) })
	for _, r := range runs {
		// Text that is set sideways, as in a margin, is taller than many lines and belongs to none.
		if last := len(lines) - 1; last >= 0 && lines[last].sharesLine(r.box) && max(r.height(), lines[last].height()) < 3*min(r.height(), lines[last].height()) {
			lines[last].runs = append(lines[last].runs, r)
		} else {
			lines = append(lines, line{r.box, []run{r}})
		}
	}
	return lines
}

// layout writes a document's pages.
type layout struct {
	out *writer
	// lastTable may go on further down, or on the next page.
	lastTable   table
	tableOnPage bool
}

func (l *layout) writePage(runs []run) {
	if !l.tableOnPage {
		l.lastTable = nil
	}
	l.tableOnPage = false
	l.writeRuns(runs)
	l.out.endPage()
}

// writeRuns writes a page, or one column of it, in reading order.
func (l *layout) writeRuns(runs []run) {
	lines := linesOf(runs)
	laidOut := len(runs) <= maxLaidOutRuns
	var above box
	var rows []row
	for at := 0; at < len(lines); {
		first, before := lines[at], lineGap
		if at > 0 && first.top-above.bottom > paragraphSpace*min(first.height(), above.height()) {
			before = paragraphGap
		}
		var whole, wrapped band
		if laidOut {
			whole, wrapped = findBands(lines[at:min(len(lines), at+maxBandLines)])
		}
		taken := 1
		switch {
		case whole.isColumns():
			l.writeRows(rows, laidOut)
			for _, column := range whole.stacks {
				l.out.gap(paragraphGap)
				l.writeRuns(column.runs)
			}
			l.out.gap(paragraphGap)
			rows, taken = nil, whole.lines
		case whole.isGrid():
			for _, next := range lines[at : at+whole.lines] {
				rows, before = append(rows, row{next.box, whole.cellsOf(next), before}), lineGap
			}
			taken = whole.lines
		case wrapped.isWrapped(first):
			taken = wrapped.lines
			rows = append(rows, row{first.union(lines[at+taken-1].box), wrapped.stacks, before})
		default:
			rows = append(rows, row{first.box, cellsOf(first), before})
		}
		at += taken
		above = lines[at-1].box
	}
	l.writeRows(rows, laidOut)
}

func writeRow(out *writer, cells []stack) {
	out.startRow()
	for _, cell := range cells {
		out.startCell()
		for _, r := range cell.runs {
			out.gap(wordGap)
			out.text(r.text)
		}
	}
	out.endRow()
}

// cellsOf parts a line at its wide gaps.
func cellsOf(l line) (cells []stack) {
	runs := slices.Clone(l.runs)
	slices.SortStableFunc(runs, func(a, b run) int { return cmp.Compare(a.left, b.left) })
	if isRightToLeft(runs) {
		slices.Reverse(runs)
	}
	for _, r := range runs {
		if last := len(cells) - 1; last >= 0 && r.isContinuedBy(cells[last].box) {
			cells[last].add(stackOf(r))
		} else {
			cells = append(cells, stackOf(r))
		}
	}
	return cells
}

// isRightToLeft says whether runs that are sorted from the left were drawn from the right, in such a script.
func isRightToLeft(runs []run) bool {
	return runs[0].order > runs[len(runs)-1].order && slices.ContainsFunc(runs, func(r run) bool {
		return strings.ContainsFunc(r.text, func(c rune) bool { return unicode.In(c, unicode.Arabic, unicode.Hebrew) })
	})
}

// stack is runs that lie over one another, between two gutters.
type stack struct {
	box
	runs []run
	// first and last bound their orders, and prose counts those that are prose.
	first, last, prose int
}

func stackOf(r run) stack {
	s := stack{box: r.box, runs: []run{r}, first: r.order, last: r.order}
	if r.isProse() {
		s.prose = 1
	}
	return s
}

func (s *stack) add(o stack) {
	s.box, s.runs, s.first, s.last, s.prose = s.union(o.box), append(s.runs, o.runs...), min(s.first, o.first), max(s.last, o.last), s.prose+o.prose
}

func (s stack) isProse() bool { return 2*s.prose >= len(s.runs) }

// isFigures knows numbers under one another, which are never one cell that has wrapped.
func (s stack) isFigures() bool {
	return len(s.runs) > 1 && !slices.ContainsFunc(s.runs, func(r run) bool { return strings.ContainsFunc(r.text, unicode.IsLetter) })
}

// band is some consecutive lines, as the stacks that stand side by side in them.
type band struct {
	lines  int
	stacks []stack
}

// findBands returns the longest band from the first line whose stacks are to be read one after another,
// and the longest such band with no blank space across it, which may be a row of wrapped cells.
func findBands(lines []line) (whole, row band) {
	var stacks []stack
	parted, tight := false, true
	for at, l := range lines {
		for _, r := range l.runs {
			stacks = place(stacks, r)
		}
		if len(stacks) == 1 && parted {
			break
		}
		parted = len(stacks) > 1
		tight = tight && (at == 0 || l.top-lines[at-1].bottom < paragraphSpace*l.height())
		if ordered := inReadingOrder(stacks, lines[0]); ordered != nil {
			if whole = (band{at + 1, ordered}); tight && at < maxCellLines && !slices.ContainsFunc(ordered, stack.isFigures) {
				row = whole
			}
		}
	}
	return whole, row
}

// place adds a run to stacks that are sorted from the left, and joins those that it spans.
func place(stacks []stack, r run) []stack {
	from := slices.IndexFunc(stacks, func(s stack) bool { return s.right > r.left })
	if from < 0 {
		from = len(stacks)
	}
	to := from
	for to < len(stacks) && stacks[to].left < r.right {
		to++
	}
	if to == from {
		return slices.Insert(stacks, from, stackOf(r))
	}
	for _, spanned := range stacks[from+1 : to] {
		stacks[from].add(spanned)
	}
	stacks[from].add(stackOf(r))
	return slices.Delete(stacks, from+1, to)
}

// inReadingOrder returns a copy of the stacks if each is a unit, and otherwise nil.
func inReadingOrder(stacks []stack, top line) []stack {
	if len(stacks) < 2 {
		return nil
	}
	forwards, backwards := true, true
	for i, s := range stacks[1:] {
		forwards, backwards = forwards && s.first > stacks[i].last, backwards && s.last < stacks[i].first
	}
	if !forwards && !backwards && !flowsAcrossRows(stacks) {
		return nil
	}
	ordered := slices.Clone(stacks)
	if backwards && isRightToLeft([]run{stacks[0].runs[0], stacks[len(stacks)-1].runs[0]}) {
		slices.Reverse(ordered)
	}
	// A line that stands alone above the first stack is a heading, and no part of it.
	if ordered[0].top < top.bottom && !slices.ContainsFunc(ordered[1:], func(s stack) bool { return s.top < top.bottom }) {
		return nil
	}
	return ordered
}

// flowsAcrossRows knows columns that were drawn line by line across the page, as a table would be: their sentences run on downwards.
func flowsAcrossRows(stacks []stack) bool {
	for _, s := range stacks {
		if len(s.runs) < 3 || !s.isProse() || s.width() < 0.7*stacks[0].width() || stacks[0].width() < 0.7*s.width() {
			return false
		}
	}
	left, continued, together := stacks[0].runs, 0, 0
	for i, r := range left[1:] {
		if initial, _ := utf8.DecodeRuneInString(r.text); unicode.IsLower(initial) {
			continued++
		}
		if r.order == left[i].order+1 && r.top < stacks[1].bottom {
			together++
		}
	}
	return 2*continued >= len(left) && 5*together < len(left)
}

// isGrid knows a table that was drawn column by column: its stacks fill the same lines, and not all with prose.
func (b band) isGrid() bool {
	full, terse := 0, false
	for _, s := range b.stacks {
		if 10*len(s.runs) >= 7*b.lines {
			full, terse = full+1, terse || !s.isProse()
		}
	}
	return terse && (full == len(b.stacks) || full >= 2 && b.lines > 3)
}

// isWrapped tells one row whose cells wrap from rows that fill different columns.
func (b band) isWrapped(top line) bool {
	return b.lines > 1 && (len(top.runs) == 1 || slices.ContainsFunc(b.stacks, func(s stack) bool { return len(s.runs) > 1 }))
}

func (b band) isColumns() bool {
	prose := !slices.ContainsFunc(b.stacks, func(s stack) bool { return !s.isProse() })
	return prose && b.lines > 2 || b.lines > maxCellLines && !b.isGrid()
}

// cellsOf gives a line a cell under each stack, which may be empty.
func (b band) cellsOf(l line) []stack {
	cells := make([]stack, len(b.stacks))
	for _, r := range l.runs {
		at := max(slices.IndexFunc(b.stacks, func(s stack) bool { return s.left <= r.left && r.right <= s.right }), 0)
		cells[at].add(stackOf(r))
		cells[at].box = b.stacks[at].box
	}
	return cells
}
