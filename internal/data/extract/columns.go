package extract

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// An empty cell leaves no trace in a PDF. This file finds a table's columns from the places of
// the cells in all its rows, so that a credit is not read as a debit.

// row is the cells of a line, or of a few where they wrap. Some may be empty.
type row struct {
	box
	cells []stack
	// before is the gap above it.
	before gap
}

func (r row) filled() []stack {
	return slices.DeleteFunc(slices.Clone(r.cells), func(s stack) bool { return len(s.runs) == 0 })
}

type column struct {
	box
	// rows holds the indexes of the rows with a cell here, in order.
	rows []int
	// figures says that it holds some, other than a header such as a year.
	figures bool
}

// table is columns, from the left.
type table []column

const (
	maxTableColumns = 64
	// Rows more than so many line heights apart are not in one table.
	maxRowSpace = 2
)

func (s stack) isFigure() bool {
	balance := 0
	for _, r := range s.runs {
		for _, c := range r.text {
			if unicode.IsDigit(c) {
				balance++
			} else if unicode.IsLetter(c) {
				balance--
			}
		}
	}
	return balance > 0
}

func (s stack) isAmount() bool { return s.isFigure() && strings.ContainsAny(s.runs[0].text, ".,") }

// under returns the columns that a place overlaps. If there are none, from is where it would stand.
func (t table) under(b box) (from, to int) {
	for from < len(t) && t[from].right <= b.left {
		from++
	}
	for to = from; to < len(t) && t[to].left < b.right; {
		to++
	}
	return from, to
}

// admits says whether a row of several cells can belong to the table.
func (t table) admits(cells []stack) bool {
	taken, spanning, doubled, added := map[int]bool{}, 0, 0, 0
	for i, cell := range cells {
		switch from, to := t.under(cell.box); {
		case from == to:
			added++
		case taken[from] && (cell.isFigure() && cells[i-1].isFigure() || to-from > 1):
			return false
		case taken[from]:
			doubled++
		case to-from > 1:
			spanning++
			fallthrough
		default:
			taken[from] = true
		}
	}
	// In a wide table, one cell may span columns or have a wide gap in it.
	return len(t)+added <= maxTableColumns && (spanning+doubled == 0 || spanning+doubled == 1 && len(t) > 2 && len(taken) > 1+doubled)
}

func (t table) with(index int, cells []stack) table {
	for _, cell := range cells {
		from, to := t.under(cell.box)
		if from == to {
			t = slices.Insert(t, from, column{box: cell.box})
		} else if to-from == 1 {
			t[from].box = t[from].union(cell.box)
		}
		t[from].rows = append(t[from].rows, index)
		t[from].figures = t[from].figures || cell.isAmount() || index > 0 && cell.isFigure()
	}
	return t
}

// merged joins neighbours that are one column with two alignments, such as a header on the left and its figures on the right.
func (t table) merged() table {
	isHeader := func(c column) bool { return c.rows[len(c.rows)-1] == 0 }
	for _, headersOnly := range []bool{true, false} {
		for i := 0; i+1 < len(t); i++ {
			a, b := t[i], t[i+1]
			if a.figures && b.figures || headersOnly && !isHeader(a) && !isHeader(b) || slices.ContainsFunc(a.rows, func(row int) bool {
				_, shared := slices.BinarySearch(b.rows, row)
				return shared
			}) {
				continue
			}
			rows := slices.Concat(a.rows, b.rows)
			slices.Sort(rows)
			t = slices.Replace(t, i, i+2, column{a.union(b.box), rows, a.figures || b.figures})
		}
	}
	return t
}

// findTable returns the columns of the table that starts with the first row, and how many rows it has.
func findTable(rows []row) (t table, length int) {
	prose := 0
	for ; length < len(rows); length++ {
		cells := rows[length].filled()
		if length > 0 && (len(t) == 0 || rows[length].top-rows[length-1].bottom > maxRowSpace*cells[0].runs[0].height()) {
			break
		}
		if len(cells) > 1 {
			if length > 0 && !t.admits(cells) {
				break
			}
			t, prose = t.with(length, cells), 0
		} else if from, to := t.under(cells[0].box); to-from > 1 {
			// One line across the columns may be a heading within the table.
			if prose++; prose > 1 || len(t) < 3 {
				break
			}
		}
	}
	return t.merged(), length
}

// continues knows the rest of an earlier table, after a gap or on the next page, where no header shows its columns.
func (t table) continues(earlier table, first row) bool {
	last := -1
	for _, c := range t {
		from, to := earlier.under(c.box)
		if to-from != 1 || from == last {
			return false
		}
		last = from
	}
	// A running head has two cells as well, but its figure is a page number.
	return len(t) > 2 && slices.ContainsFunc(first.cells, stack.isFigure) || len(t) == 2 && slices.ContainsFunc(first.cells, stack.isAmount)
}

// align gives a row a cell for each column.
func (t table) align(r row, rightToLeft bool) []stack {
	cells := r.filled()
	if len(t) < 2 || len(r.cells) == len(t) && len(cells) < len(t) || len(cells) == 1 && len(t) == 2 && cells[0].isProse() {
		return r.cells
	}
	aligned := make([]stack, len(t))
	for _, cell := range cells {
		from, to := t.under(cell.box)
		switch {
		case len(cells) == 1 && to-from != 1, from == to, len(aligned[from].runs) > 0 && len(cells) < 3:
			return r.cells
		case rightToLeft:
			from = to - 1
		}
		aligned[from].runs = append(aligned[from].runs, cell.runs...)
	}
	if rightToLeft {
		slices.Reverse(aligned)
	}
	return aligned
}

// writeRows writes lines of text and of tables alike.
func (l *layout) writeRows(rows []row, aligned bool) {
	for len(rows) > 0 {
		var columns table
		length := len(rows)
		if aligned {
			columns, length = findTable(rows)
		}
		if columns.continues(l.lastTable, rows[0]) {
			columns, l.tableOnPage = l.lastTable, true
		} else if len(columns) > 2 && length > 1 {
			l.lastTable, l.tableOnPage = columns, true
		}
		first := rows[0].filled()
		rightToLeft := !slices.IsSortedFunc(first, func(a, b stack) int { return cmp.Compare(a.left, b.left) })
		for _, r := range rows[:length] {
			l.out.gap(r.before)
			writeRow(l.out, columns.align(r, rightToLeft))
		}
		rows = rows[length:]
	}
}
