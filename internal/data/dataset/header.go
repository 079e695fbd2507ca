package dataset

import (
	"iter"
	"regexp"
	"slices"
	"strings"
)

const (
	sampleRows = 100
	// maxTitleRows is how far down the header is looked for.
	maxTitleRows = 30
)

// notAName matches a cell that is unlike a column's name: a number, the second
// half of a sentence, or cells that were split at the wrong delimiter.
var notAName = regexp.MustCompile(`^[-+]?[0-9][-0-9.,:/ ]*$|^ |[;\t|]|,\S|^.{80}|[.!]$`)

// gridRow is a row of text cells, from delimited text or a spreadsheet.
type gridRow struct {
	line  int64
	cells []string
	// fault says why the cells cannot be trusted.
	fault string
	// endless says that there is no telling where the row ends, and so where the next starts.
	endless bool
	// multiline says that a cell in quotes holds a line end.
	multiline bool
	// hadErrors says that some cells are blank in place of a spreadsheet's errors, so that it is no empty row.
	hadErrors bool
}

func blank(cell string) bool { return strings.TrimSpace(cell) == "" }

func (r gridRow) filled() (n int) {
	for _, cell := range r.cells {
		if !blank(cell) {
			n++
		}
	}
	return n
}

// extent is the number of cells up to the last that is not blank.
func (r gridRow) extent() int {
	n := len(r.cells)
	for n > 0 && blank(r.cells[n-1]) {
		n--
	}
	return n
}

func (r gridRow) looksLikeNames() bool { return !slices.ContainsFunc(r.cells, notAName.MatchString) }

// splitsSentence reports whether a cell seems to follow a comma in running text.
func (r gridRow) splitsSentence() bool {
	return slices.ContainsFunc(r.cells[1:], func(cell string) bool { return !blank(cell) && cell[0] == ' ' })
}

// isLabelled reports whether a row is a note such as "Exported:", "5 May".
func (r gridRow) isLabelled() bool {
	return r.extent() == 2 && strings.HasSuffix(r.cells[0], ":") && !strings.HasSuffix(r.cells[1], ":")
}

// headerHints is what the user has said about the header.
type headerHints struct {
	row   int64
	names []string
	none  bool
}

func hintsOf(opts Options) headerHints {
	if opts.NoHeader {
		return headerHints{none: true}
	}
	names := slices.Clone(opts.PromptNames)
	return headerHints{row: int64(opts.HeaderRow), names: append(names, newColumns(opts.Dataset).wanted()...)}
}

// matches counts the names that a row holds.
func (h headerHints) matches(row gridRow) (n int) {
	for _, name := range h.names {
		if slices.ContainsFunc(row.cells, func(cell string) bool {
			return strings.EqualFold(strings.TrimSpace(cell), strings.TrimSpace(name))
		}) {
			n++
		}
	}
	return n
}

// top is the first rows of a table that are not blank, and which is the header.
type top struct {
	sample []gridRow
	at     int
	// afterBlank marks the rows of the sample that follow a blank row.
	afterBlank []bool
	// err is what cut the sample short, or why there is no header.
	err error
}

func (t top) header() gridRow {
	if len(t.sample) == 0 {
		return gridRow{}
	}
	return t.sample[t.at]
}

func (t top) setApart(at int) bool { return t.afterBlank[at] }

// agreement counts the sampled rows under the header, and those as wide as it.
func (t top) agreement() (agree, of int) {
	if len(t.sample) == 0 {
		return 0, 0
	}
	header := t.header()
	for _, row := range t.sample[t.at+1:] {
		if of++; row.fault == "" && len(row.cells) >= header.extent() && row.extent() <= len(header.cells) {
			agree++
		}
	}
	return agree, of
}

// sharedWidth returns the number of cells that every sampled row under the
// header has, or 0 if they differ or are too few to tell.
func (t top) sharedWidth() int {
	below := t.sample[t.at+1:]
	if len(below) == 0 || len(below) == 1 && below[0].splitsSentence() ||
		slices.ContainsFunc(below, func(row gridRow) bool { return len(row.cells) != len(below[0].cells) }) {
		return 0
	}
	return len(below[0].cells)
}

// findHeader samples the top of a table and picks its header.
func findHeader(rows iter.Seq2[gridRow, error], hints headerHints) (t top) {
	size, afterBlank, empty := 0, false, true
	for row, err := range rows {
		if t.err = err; err != nil || len(t.sample) == sampleRows || size > 1<<20 && len(t.sample) > 1 {
			break
		}
		if empty = empty && row.filled() == 0; row.line < hints.row || row.filled() == 0 {
			afterBlank = true
			continue
		}
		row.cells = slices.Clone(row.cells)
		for _, cell := range row.cells {
			size += len(cell) + 16
		}
		t.sample, t.afterBlank, afterBlank = append(t.sample, row), append(t.afterBlank, afterBlank), false
	}
	switch {
	case empty: // so that a sheet with nothing on it is passed over
	case hints.none:
		return t.withoutHeader()
	case hints.row == 0:
		t.at = t.pickHeader(hints)
	case t.header().line != hints.row && (t.err == nil || len(t.sample) > 0):
		t.sample, t.err = nil, errorAt(hints.row, "`--header-row` points here, but no row with text starts on this line")
	}
	return t
}

// pickHeader skips title rows, but only on good evidence: a header passed over
// by mistake would take a row of data with it.
func (t top) pickHeader(hints headerHints) int {
	candidates := t.sample[:min(len(t.sample), maxTitleRows)]
	best, most := 0, 0
	for at, row := range candidates {
		if n := hints.matches(row); n > most && t.mayBeTitles(at) {
			best, most = at, n
		}
	}
	// A title can be a column's name by chance, and then a wider row names it too.
	for at, row := range candidates[best:] {
		if most > 0 && t.sample[best].filled() == 1 && row.filled() > 1 && hints.matches(row) == most && t.mayBeTitles(best+at) {
			return best + at
		}
	}
	if most > 0 {
		return best
	}
	for at, row := range candidates[:min(len(candidates), len(t.sample)-1)] {
		above := candidates[:at]
		narrower := !slices.ContainsFunc(above, func(title gridRow) bool { return title.filled() >= row.filled() })
		notes := !slices.ContainsFunc(above, func(title gridRow) bool { return !title.isLabelled() })
		lone := !slices.ContainsFunc(above, func(title gridRow) bool { return title.filled() > 1 && !title.splitsSentence() })
		switch {
		case at == 0:
		case narrower && t.setApart(at) && (lone || row.looksLikeNames()),
			narrower && lone && t.widensForGood(at),
			notes && t.setApart(at) && row.looksLikeNames(),
			lone && row.filled() > 1 && row.looksLikeNames() && above[at-1].filled() > 1 && !t.sample[at+1].splitsSentence():
			return at
		}
	}
	return 0
}

// widensForGood tells a header under a title from the first row under a header
// that names only one of its columns, as in the ",text" that data frames write.
func (t top) widensForGood(at int) bool {
	above, row := t.sample[at-1], t.sample[at]
	if above.filled() == 1 && len(above.cells) > 1 && blank(above.cells[0]) && (len(row.cells) == 2 || !row.looksLikeNames()) {
		return false
	}
	wide := 0
	for _, below := range t.sample[at+1:] {
		if below.filled() > 1 {
			wide++
		}
	}
	return wide > 0 && (row.looksLikeNames() || at == 1 || wide*2 > len(t.sample)-at)
}

// mayBeTitles reports whether the rows above one could be titles and notes.
func (t top) mayBeTitles(at int) bool {
	header := t.sample[at]
	return t.setApart(at) || !slices.ContainsFunc(t.sample[:at], func(row gridRow) bool {
		return row.filled() > 1 && row.filled() >= header.filled() && !row.splitsSentence()
	})
}
