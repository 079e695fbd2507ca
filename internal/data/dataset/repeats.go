package dataset

import (
	"slices"
	"strings"
)

// plainName is a header's cell without what joining files leaves around it.
func plainName(cell string) string {
	return strings.Trim(strings.TrimPrefix(cell, byteOrderMark), `" `)
}

func sameName(a, b string) bool { return strings.EqualFold(plainName(a), plainName(b)) }

// repeatsTop reports whether a row is the header or a title again, as in joined files and on each page of a report.
func (t top) repeatsTop(row gridRow) bool {
	cells := row.cells[:row.extent()]
	return t.header().line > 0 && len(cells) > 0 && slices.ContainsFunc(t.sample[:t.at+1], func(above gridRow) bool {
		return slices.EqualFunc(cells, above.cells[:above.extent()], sameName)
	})
}

// reordersHeader reports whether a row is the header in another order, under which cells would land in the wrong columns.
func (t top) reordersHeader(row gridRow) bool {
	header := t.header()
	within := func(cells, others []string) bool {
		return !slices.ContainsFunc(cells, func(cell string) bool {
			return !slices.ContainsFunc(others, func(other string) bool { return sameName(cell, other) })
		})
	}
	return header.line > 0 && len(row.cells) == len(header.cells) && len(row.cells) <= maxReordered &&
		within(row.cells, header.cells) && within(header.cells, row.cells) && header.looksLikeNames()
}

// maxReordered bounds the width at which reordersHeader looks, since its work grows with the square.
const maxReordered = 200
