package dataset

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// reading is what the top of a file looks like in one dialect.
type reading struct {
	dialect
	top
	// passedOver is a delimiter that would also make a table, under a title, of a file read as one column.
	passedOver string
}

func (r reading) table(rows iter.Seq2[gridRow, error]) table {
	return table{top: r.top, rows: rows, delimiter: r.delimiter}
}

func (f delimited) try(d dialect) reading {
	r := reading{dialect: d, top: findHeader(f.rows(d), f.hints)}
	cells := r.header().cells
	if f.hints.none && len(r.sample) > 1 {
		cells = r.sample[1].cells
	}
	if !d.padded && d.delimiter != "\t" && len(cells) > 1 &&
		!slices.ContainsFunc(cells[1:], func(name string) bool { return !strings.HasPrefix(name, " ") }) {
		d.padded = true
		return f.try(d)
	}
	return r
}

// detect chooses the delimiter that makes the best table of the top of the file.
func (f delimited) detect(format string) reading {
	candidates := []string{",", ";", "\t", "|"}
	if format == "tsv" {
		candidates = []string{"\t", ",", ";", "|"}
	}
	single := f.try(dialect{quotes: true})
	if len(single.sample) > 0 && f.hints.row == 0 && f.hints.matches(single.sample[0]) > 0 {
		return single
	}
	best, bestScore := single, []int(nil)
	for _, delimiter := range candidates {
		r := f.try(dialect{delimiter: delimiter, quotes: true})
		if r.err != nil && len(r.sample) == 0 {
			return r // the first row is over a limit, and is not to pass as one column
		}
		if agree, of := r.agreement(); f.hints.none && agree*5 < of*4 {
			continue // with no header, only even rows show a delimiter
		}
		if score := f.score(r); len(r.header().cells) > 1 && slices.Compare(score, bestScore) > 0 {
			best, bestScore = r, score
		}
	}
	if f.hints.matches(single.header()) > f.hints.matches(best.header()) {
		return single
	}
	if best.at > 0 && f.isProse(best) {
		if agree, of := best.agreement(); agree*2 > of && !best.sample[best.at+1].splitsSentence() {
			single.passedOver = best.delimiter
		}
		return single
	}
	return best
}

// score ranks a reading; earlier elements weigh more.
func (f delimited) score(r reading) []int {
	point := func(earned bool) int {
		if earned {
			return 1
		}
		return 0
	}
	agree, of := r.agreement()
	return []int{
		f.hints.matches(r.header()),
		point(r.at == 0 && agree*5 >= of*4),
		point(r.header().looksLikeNames()),
		agree,
		point(r.delimiter == "\t"), // tabs are rarely there by chance
		len(r.header().cells),
	}
}

// isProse reports whether what seems a header under a title is more likely a
// sentence under the header of a one-column file.
func (f delimited) isProse(r reading) bool {
	// Spreadsheets pad a title to the table's width, which no header of one column is.
	first := r.sample[0]
	if padded := first.extent() < len(first.cells); padded || f.hints.row > 0 || f.hints.matches(r.header()) > 0 {
		return false
	}
	agree, of := r.agreement()
	switch names := r.header().looksLikeNames(); {
	case agree*2 <= of:
		return true
	case r.setApart(r.at):
		return !names && (r.header().splitsSentence() || columnName.MatchString(first.cells[0]))
	case !names:
		return true
	}
	// Rows taken for titles are lost, so a line that could name a column does, unless numbers show a table below.
	return columnName.MatchString(first.cells[0]) && !r.hasNumberedColumn()
}

var columnName = regexp.MustCompile(`^\s*[\pL_][\pL\pM\pN_-]*( [\pL\pM]+)?\s*$`)

// hasNumberedColumn reports whether some column has digits in every row but the header.
func (t top) hasNumberedColumn() bool {
	for at, name := range t.header().cells {
		plain := func(row gridRow) bool {
			return at >= len(row.cells) || !strings.ContainsFunc(row.cells[at], unicode.IsDigit)
		}
		if !strings.ContainsFunc(name, unicode.IsDigit) && !slices.ContainsFunc(t.sample[t.at+1:], plain) {
			return true
		}
	}
	return false
}
