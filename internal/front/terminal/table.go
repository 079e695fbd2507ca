package terminal

import (
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"

	"github.com/tranche/tranche/internal/text"
)

const (
	gap = 2
	// narrowest is the least that a column is cut to.
	narrowest = 8
	// maxCellRunes bounds a cell where there is no width to fit.
	maxCellRunes = 500
)

// Table is rows under a header. A terminal gets aligned columns that fit its
// width; anything else gets each row at once, separated by tabs.
type Table struct {
	screen *Screen
	rows   [][]Span
	// kept columns are never cut.
	kept int
}

// Table starts a table whose first kept columns must stay whole.
func (s *Screen) Table(kept int, header ...string) *Table {
	t := &Table{screen: s, kept: kept}
	cells := make([]any, len(header))
	for i, name := range header {
		cells[i] = Faint.Of(name)
	}
	t.Row(cells...)
	return t
}

// Row adds cells, each a string or a Span.
func (t *Table) Row(cells ...any) {
	row := make([]Span, len(cells))
	for i, cell := range cells {
		if plain, isString := cell.(string); isString {
			cell = Plain.Of(plain)
		}
		row[i] = cell.(Span)
		row[i].Text = text.Line(row[i].Text, maxCellRunes)
	}
	if t.screen.isTerminal {
		t.rows = append(t.rows, row)
		return
	}
	texts := make([]string, len(row))
	for i, cell := range row {
		texts[i] = cell.Text
	}
	t.screen.write(strings.Join(texts, "\t") + "\n")
}

// Flush writes the rows that have been held back.
func (t *Table) Flush() {
	if len(t.rows) == 0 {
		return
	}
	widths := t.widths(len(t.rows[0]))
	for _, row := range t.rows {
		var line strings.Builder
		for i, cell := range row[:len(widths)] {
			cell.Text = fit(cell.Text, widths[i])
			line.WriteString(t.screen.render(cell) + strings.Repeat(" ", max(widths[i]-lipgloss.Width(cell.Text), 0)+gap))
		}
		t.screen.write(strings.TrimRight(line.String(), " ") + "\n")
	}
	t.rows = nil
}

// widths fits the first columns to the screen. It cuts the widest that may be
// cut, and leaves out the last column if that is not enough.
func (t *Table) widths(columns int) []int {
	widths := make([]int, columns)
	for _, row := range t.rows {
		for i, cell := range row[:columns] {
			widths[i] = max(widths[i], lipgloss.Width(cell.Text))
		}
	}
	over := gap*(columns-1) - t.screen.Width()
	for _, width := range widths {
		over += width
	}
	flexible := widths[min(t.kept, columns):]
	for ; over > 0 && len(flexible) > 0 && slices.Max(flexible) > narrowest; over-- {
		flexible[slices.Index(flexible, slices.Max(flexible))]--
	}
	if over > 0 && len(flexible) > 0 && columns > 1 {
		return t.widths(columns - 1)
	}
	return widths
}
