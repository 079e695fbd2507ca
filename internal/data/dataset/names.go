package dataset

import (
	"slices"
	"strconv"

	"github.com/tranche/tranche/internal/text"
)

func positionName(at int) string { return "column_" + strconv.Itoa(at+1) }

// nameTwins gives a suffix to each name that an earlier column has. It refuses
// twins that the job names, since it could mean either, unless it names both.
func (b *builder) nameTwins(line int64, names []string) ([]string, error) {
	taken, seen := map[string]bool{}, map[string]int{}
	for _, name := range names {
		taken[name] = true
	}
	hints, apart := hintsOf(b.opts), slices.Clone(names)
	isNamed := func(name string) bool { return hints.matches(gridRow{cells: []string{name}}) > 0 }
	var renamed []string
	for at, name := range names {
		if seen[name]++; seen[name] == 1 || blank(name) {
			continue
		}
		for n := seen[name]; taken[apart[at]]; n++ {
			apart[at] = name + "_" + strconv.Itoa(n)
		}
		if isNamed(name) && !isNamed(apart[at]) {
			return nil, errorAt(line, "duplicate column name %s, and the job could mean either; rename one of them, or pass `--header-row` if this is not the header", quote(name))
		}
		taken[apart[at]], renamed = true, append(renamed, quote(apart[at]))
	}
	if renamed != nil {
		b.warn("line %d has duplicate column names, so the later ones are read as %s", line, text.List(renamed, 5))
	}
	return apart, nil
}

// withoutHeader puts a made-up header, on line 0, above the rows of a table that has none.
func (t top) withoutHeader() top {
	counts, width, extent := map[int]int{}, 0, 0
	for _, row := range t.sample {
		if counts[len(row.cells)]++; counts[len(row.cells)] > counts[width] {
			width = len(row.cells)
		}
		extent = max(extent, row.extent())
	}
	header := gridRow{cells: make([]string, width)}
	for at := range min(width, extent) {
		header.cells[at] = positionName(at)
	}
	t.sample, t.afterBlank = slices.Insert(t.sample, 0, header), slices.Insert(t.afterBlank, 0, false)
	return t
}
