package dataset

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/text"
)

// table is rows of text cells under a header.
type table struct {
	top
	// rows starts from the top each time it is ranged over.
	rows      iter.Seq2[gridRow, error]
	delimiter string
	// sparse says that cells know their column, so that rows may be of any width.
	sparse bool
}

// tally counts rows of some kind, for a warning.
type tally struct{ count, firstLine int64 }

func (t *tally) note(line int64) {
	if t.count++; t.count == 1 {
		t.firstLine = line
	}
}

func (t tally) of(noun string) string {
	if t.count == 1 {
		return fmt.Sprintf("1 %s (line %d)", noun, t.firstLine)
	}
	return fmt.Sprintf("%s (the first on line %d)", text.Count(t.count, noun), t.firstLine)
}

// tableReader makes one pass over a table.
type tableReader struct {
	table
	b *builder
	// used marks the positions that have a name or data, and kept lists those
	// that were known when the pass began.
	used []bool
	kept []int
	// late says that an unnamed column has turned out to have data.
	late bool
	// named is the header's extent, and usual the width that all sampled rows under it share, or 0.
	named, usual int
	// legend holds the rows under the header that describe its columns, and legendKind says what they are.
	legend     []gridRow
	legendKind string
	// totals holds the lines that are known to be totals.
	totals map[int64]bool
	// These count the rows that repeat the header, that are totals, and that are labelled as totals but taken as data.
	repeated, summed, labelled tally
	// names are the header's cells as columns are called, and guarded says that formulas have a ' to take off.
	names   []string
	guarded bool
	// totalLine is the latest row's line if that row is labelled as a total.
	totalLine int64
	cells     []cell
	values    []byte
}

// readTable stages the rows under a table's header.
func readTable(b *builder, t table) error {
	header := t.header()
	if len(t.sample) == 0 {
		return t.err
	}
	r := tableReader{table: t, b: b, used: make([]bool, maxColumns), named: header.extent(), usual: t.sharedWidth()}
	r.guarded = !t.sparse && isExportHeader(header.cells)
	for _, row := range t.sample[t.at:] {
		if r.faultOf(row) == "" {
			r.markUsed(row)
		}
	}
	if !b.opts.AllRows {
		r.legend, r.legendKind = t.findLegend()
	}
	err := r.read()
	if r.warn(); errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// read makes a pass, and another whenever the last has shown a column or a total that it did not allow for.
func (r *tableReader) read() error {
	for {
		err := r.pass()
		if err != nil && !errors.Is(err, errEnough) {
			return err
		}
		again := r.late
		if r.labelled.count > 0 && r.totals == nil {
			var failed error
			if r.totals, failed = r.findTotals(); failed != nil {
				return failed
			}
			again = again || len(r.totals) > 0
		}
		if !again {
			return err
		}
		if err := r.b.restart(); err != nil {
			return err
		}
	}
}

// warn points out the choices made, and rows that may not be data.
func (r *tableReader) warn() {
	const keepThem = "; if that is wrong, pass `--all-rows`"
	header, below := r.header(), r.sample[r.at+1:]
	if r.at > 0 {
		r.b.warn("skipped %s above the header on line %d, starting with %s; if that is wrong, pass `--header-row`",
			text.Count(r.at, "title row"), header.line, quote(strings.TrimSpace(strings.Join(r.sample[0].cells, " "))))
	}
	if header.line > 0 && len(below) > 1 && below[0].filled() > header.filled() && below[0].looksLikeNames() && !below[1].looksLikeNames() {
		r.b.warn("line %d is taken as the header, but line %d looks like one too; if it is, pass `--header-row %[2]d`", header.line, below[0].line)
	}
	// With one column, only a gap above a word hints at a title, and it may as well be a gap in the data.
	if at := slices.Index(r.afterBlank[1:], true) + 1; len(r.kept) == 1 && r.at == 0 && at > 0 && at < len(below) && at <= 5 && r.isGuess() && oneWord.MatchString(r.sample[at].cells[0]) {
		r.b.warn("line %d is taken as the header; if it is a title and line %d is the header, pass `--header-row %[2]d`", header.line, r.sample[at].line)
	}
	if r.legend != nil {
		r.b.warn("left out %s under the header, from line %d"+keepThem, r.legendKind, r.legend[0].line)
	}
	if r.repeated.count > 0 && r.named > 1 {
		r.b.warn("left out %s in which the header or a title appears again"+keepThem, r.repeated.of("row"))
	} else if r.repeated.count > 0 {
		r.b.warn("the only column's name is also the text of %s, kept as data; remove it if files were joined", r.repeated.of("row"))
	}
	if r.summed.count > 0 {
		r.b.warn("left out %s of the rows above"+keepThem, r.summed.of("total"))
	}
	if r.totalLine > 0 {
		r.b.warn("the last row (line %d) looks like a total, but its numbers do not show that, so it is kept as data; remove it if it is one", r.totalLine)
	}
}

var oneWord = regexp.MustCompile(`^\pL[\pL\pN_]*$`)

// isGuess reports whether nothing that the user said points to the header, and it is not a plain name.
func (r *tableReader) isGuess() bool {
	hints := hintsOf(r.b.opts)
	return !hints.none && hints.row == 0 && hints.matches(r.header()) == 0 && !oneWord.MatchString(r.header().cells[0])
}

func (r *tableReader) markUsed(row gridRow) {
	for at, cell := range row.cells {
		if !r.used[at] && !blank(cell) {
			r.used[at], r.late = true, true
		}
	}
}

func (r *tableReader) pass() (err error) {
	header := r.header()
	r.kept, r.late, r.repeated, r.summed, r.labelled, r.totalLine = nil, false, tally{}, tally{}, tally{}, 0
	r.names = slices.Clone(header.cells)
	for at, name := range r.names {
		r.names[at] = r.asTyped(name)
	}
	if r.names, err = r.b.nameTwins(header.line, r.names); err != nil {
		return err
	}
	var names []string
	for at, used := range r.used {
		if used {
			r.kept, names = append(r.kept, at), append(names, r.nameAt(at))
		}
	}
	if header.fault != "" {
		return errorAt(header.line, "%s", header.fault)
	}
	if err := r.b.columns.declare(header.line, names); err != nil {
		return err
	}
	topEnd := header.line
	if r.legend != nil {
		topEnd = r.legend[len(r.legend)-1].line
	}
	for row, err := range r.rows {
		switch {
		case err != nil:
		case row.endless:
			err = errorAt(row.line, "%s", row.fault)
		case row.line > topEnd && (row.extent() > 0 || row.fault != "" || row.hadErrors):
			err = r.take(row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *tableReader) asTyped(cell string) string {
	if r.guarded {
		return text.UnguardFormula(cell)
	}
	return cell
}

// nameAt returns the header's name for a position, or makes one.
func (r *tableReader) nameAt(at int) string {
	names := r.names
	if at < len(names) && !blank(names[at]) {
		return names[at]
	}
	name := positionName(at)
	for slices.Contains(names, name) {
		name += "_"
	}
	return name
}

// repeatsLegend reports whether a row is the units again, which joined files each have under their header.
func (r *tableReader) repeatsLegend(row gridRow) bool {
	return slices.ContainsFunc(r.legend, func(above gridRow) bool { return slices.Equal(row.cells, above.cells) })
}

// isData tells rows to be taken from totals and repeated headers.
func (r *tableReader) isData(row gridRow) bool {
	if r.totals[row.line] {
		r.summed.note(row.line)
		return false
	}
	if r.repeatsTop(row) || r.repeatsLegend(row) {
		r.repeated.note(row.line)
		return r.named == 1 // A list of words may well hold its own name.
	}
	r.totalLine = 0
	if labelled, _ := row.totalLabel(); labelled && r.named > 1 {
		r.labelled.note(row.line)
		r.totalLine = row.line
	}
	return true
}

func (r *tableReader) take(row gridRow) error {
	if !r.b.opts.AllRows {
		if !r.isData(row) {
			return nil
		}
		if r.named > 1 && r.reordersHeader(row) {
			return errorAt(row.line, "the header appears again with its columns in another order, as when unlike files are joined; "+
				"put them in one order or, if this row is data, pass `--all-rows`")
		}
	}
	if fault := r.faultOf(row); fault != "" {
		return r.b.reject(row.line, r.salvage(row), fault)
	}
	if r.markUsed(row); r.late {
		return nil // this pass only finds the other columns now
	}
	r.cells, r.values = r.cells[:0], r.values[:0]
	for column, at := range r.kept {
		typed, from := "", len(r.values)
		if at < len(row.cells) {
			typed = r.asTyped(row.cells[at])
		}
		r.values = record.AppendString(r.values, typed)
		r.cells = append(r.cells, cell{column, r.values[from:]})
	}
	return r.b.add(row.line, r.cells)
}

// faultOf says what is wrong with a row, if anything. Extra fields are let through
// only if they are empty and a habit of the file: in one row alone, they are what
// a stray delimiter leaves when it pushes cells along into an empty last column.
func (r *tableReader) faultOf(row gridRow) string {
	have, want := len(row.cells), len(r.header().cells)
	others := "the header has"
	if r.header().line == 0 {
		others = "most rows have"
	}
	switch {
	case row.fault != "" || r.sparse || have == want:
		return row.fault
	case have < r.named:
		return fmt.Sprintf("the row has %s, but %s %d; add the missing ones, or put a cell with a line break in quotes", text.Count(have, "field"), others, want)
	case have > want && (row.extent() > r.named || have != r.usual):
		return fmt.Sprintf("the row has %s, but %s %d; put a cell that holds %q in quotes", text.Count(have, "field"), others, want, r.delimiter)
	}
	return ""
}

// salvage keeps a bad row's cells under the names of their positions.
func (r *tableReader) salvage(row gridRow) []byte {
	var fields record.Record
	for at, cell := range row.cells {
		if r.used[at] || !blank(cell) {
			fields = append(fields, record.Field{Name: r.nameAt(at), Value: record.String(text.Clip(cell, maxSalvage))})
		}
	}
	return fields.JSON()
}
