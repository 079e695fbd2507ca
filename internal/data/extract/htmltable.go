package extract

import (
	"math"
	"slices"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// maxSpannedColumns bounds the columns in which rowspan is followed.
const maxSpannedColumns = 256

// rowGroup follows the cells that reach down into later rows of a table's head, body or foot.
type rowGroup struct {
	row, column int
	// lastRows holds, for each column, the last row that a cell above covers.
	lastRows []int
	// isData says that the present row is written as a line of cells.
	isData bool
}

func (g *rowGroup) startRow(row *html.Node) {
	g.row, g.column = g.row+1, 0
	cells := 0
	for child := range row.ChildNodes() {
		if child.Type == html.ElementNode {
			cells++
		}
	}
	// A lone cell is one of several if others reach down beside it.
	g.isData = (cells > 1 || g.isData && slices.ContainsFunc(g.lastRows, func(last int) bool { return last >= g.row })) && !laysOutPage(row)
}

// place returns how many covered columns stand before a cell.
func (g *rowGroup) place(cell *html.Node) (skipped int) {
	for ; g.column < len(g.lastRows) && g.lastRows[g.column] >= g.row; g.column++ {
		skipped++
	}
	last := g.row + min(number(cell, "rowspan"), math.MaxUint16) - 1
	if span, _ := attribute(cell, "rowspan"); span == "0" {
		last = math.MaxInt
	}
	for range min(max(number(cell, "colspan"), 1), maxColumnSpan) {
		if g.column < len(g.lastRows) {
			g.lastRows[g.column] = max(g.lastRows[g.column], last)
		} else if g.column < maxSpannedColumns {
			g.lastRows = append(g.lastRows, last)
		}
		g.column++
	}
	return skipped
}

// laysOutPage knows a row that holds no data, as in many e-mails.
func laysOutPage(row *html.Node) bool {
	for inner := range row.Descendants() {
		if slices.Contains([]atom.Atom{atom.Table, atom.H1, atom.H2}, inner.DataAtom) {
			return true
		}
	}
	return false
}
