package dataset

import (
	"strings"

	"github.com/xuri/excelize/v2"
)

// merge is the first column of a merged range, from its top row down to the line end.
type merge struct {
	column int
	end    int64
	value  string
}

// merges gives a merged cell's value to each row that it spans, as a reader of the sheet sees it.
// Other columns get none: a range across them is a heading or a note, and not their value.
type merges struct {
	// byTop is complete only after a whole pass, since a sheet lists its ranges last.
	byTop map[int64][]merge
	open  map[int]merge
}

func (m *merges) add(reference string) {
	first, last, _ := strings.Cut(reference, ":")
	column, top, err := excelize.CellNameToCoordinates(first)
	if _, end, endErr := excelize.CellNameToCoordinates(last); err == nil && endErr == nil && end > top {
		if m.byTop == nil {
			m.byTop = map[int64][]merge{}
		}
		m.byTop[int64(top)] = append(m.byTop[int64(top)], merge{column: column - 1, end: int64(end)})
	}
}

// fill takes rows in order. One with nothing of its own stays empty: it only makes the row above taller.
func (m *merges) fill(row *gridRow) {
	if row.extent() == 0 {
		return
	}
	for at, above := range m.open {
		if row.line > above.end {
			delete(m.open, at)
		} else if at >= len(row.cells) || row.cells[at] == "" {
			row.set(at, above.value)
		}
	}
	for _, begun := range m.byTop[row.line] {
		if begun.column < len(row.cells) && row.cells[begun.column] != "" {
			begun.value = row.cells[begun.column]
			m.open[begun.column] = begun
		}
	}
}

func (r *gridRow) set(at int, cell string) {
	r.cells = append(r.cells, make([]string, max(0, at+1-len(r.cells)))...)
	r.cells[at] = cell
}
