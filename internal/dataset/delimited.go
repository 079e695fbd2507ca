package dataset

import (
	"cmp"
	"errors"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tranche/tranche/internal/problem"
)

var (
	// separatorLine is Excel's way to name the delimiter.
	separatorLine = regexp.MustCompile(`(?i)^"?sep=([^"\r\n])"?[,;\t ]*[\r\n]`)

	delimiterNames = map[string]string{",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", " ": "space"}

	errQuotesAreText = errors.New("quotes do not mark cells")
)

// delimited is a CSV or TSV file.
type delimited struct {
	textSource
	hints headerHints
	// firstLine is 2 when a sep= line comes first.
	firstLine int64
}

func readDelimited(b *builder, t textSource, format string) error {
	delimiter, err := namedDelimiter(b.opts.Delimiter)
	if err != nil {
		return err
	}
	file := delimited{t, hintsOf(b.opts), 1}
	if match := separatorLine.FindStringSubmatch(t.head()); match != nil {
		delimiter, file.firstLine = cmp.Or(delimiter, match[1]), 2
	}
	var chosen reading
	if delimiter != "" {
		chosen = file.try(dialect{delimiter: delimiter, quotes: true})
	} else {
		chosen = file.detect(format)
	}
	if chosen.delimiter == "\t" || chosen.delimiter == "" && format == "tsv" {
		return file.readTabs(b, chosen)
	}
	if err := readTable(b, chosen.table(file.rows(chosen.dialect))); err != nil {
		return err
	}
	switch name, known := delimiterNames[chosen.delimiter]; {
	case chosen.delimiter == "":
		b.describe("csv", "CSV, one column")
	case chosen.delimiter == ",":
		b.describe("csv", "CSV")
	case known:
		b.describe("csv", "CSV, "+name+"s")
	default:
		b.describe("csv", "CSV, separated by "+quote(chosen.delimiter))
	}
	return nil
}

// readTabs takes quotes to mark cells only if the whole file parses that way.
// Some programs quote TSV cells as in CSV, and others write them as they are.
func (f delimited) readTabs(b *builder, chosen reading) error {
	quoted := chosen.table(func(yield func(gridRow, error) bool) {
		for row, err := range f.rows(chosen.dialect) {
			if err == nil && row.fault != "" && row.line >= chosen.header().line {
				err = errQuotesAreText
			}
			if !yield(row, err) {
				return
			}
		}
	})
	err := readTable(b, quoted)
	if _, refused := errors.AsType[*Refusal](err); (err == nil || refused) && b.staged.Invalid > 0 && f.evenWithoutQuotes(chosen) {
		err = errQuotesAreText
	}
	b.describe("tsv", "TSV")
	if !errors.Is(err, errQuotesAreText) {
		return err
	}
	if err := b.restart(); err != nil {
		return err
	}
	plain := f.try(dialect{delimiter: chosen.delimiter})
	err = readTable(b, plain.table(f.rows(plain.dialect)))
	b.describe("tsv", "TSV, quotes as text")
	return err
}

// evenWithoutQuotes reports whether rows are ragged with quotes as marks and not without.
func (f delimited) evenWithoutQuotes(chosen reading) bool {
	even := func(d dialect) bool {
		for row, err := range f.rows(d) {
			if err != nil || row.line > chosen.header().line && row.filled() > 0 && len(row.cells) != len(chosen.header().cells) {
				return false
			}
		}
		return true
	}
	return !even(chosen.dialect) && even(dialect{delimiter: chosen.delimiter})
}

func namedDelimiter(given string) (string, error) {
	for delimiter, name := range delimiterNames {
		if strings.EqualFold(given, name) {
			return delimiter, nil
		}
	}
	if given == `\t` {
		return "\t", nil
	}
	if utf8.RuneCountInString(given) > 1 || strings.ContainsAny(given, "\"\r\n") {
		return "", problem.New(problem.Usage, "--delimiter %q is not usable; give one character other than a quote, or the word tab", given)
	}
	return given, nil
}

func (f delimited) rows(d dialect) iter.Seq2[gridRow, error] {
	return func(yield func(gridRow, error) bool) {
		for row, err := range scan(f.open(), d) {
			if (err != nil || row.line >= f.firstLine) && !yield(row, err) {
				return
			}
		}
	}
}

// reading is what the top of a file looks like in one dialect.
type reading struct {
	dialect
	top
}

func (r reading) table(rows iter.Seq2[gridRow, error]) table {
	return table{top: r.top, rows: rows, delimiter: r.delimiter}
}

func (f delimited) try(d dialect) reading {
	r := reading{d, findHeader(f.rows(d), f.hints)}
	if cells := r.header().cells; !d.padded && d.delimiter != "\t" && len(cells) > 1 &&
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
		if score := f.score(r); len(r.header().cells) > 1 && slices.Compare(score, bestScore) > 0 {
			best, bestScore = r, score
		}
	}
	if f.hints.matches(single.header()) > f.hints.matches(best.header()) || best.at > 0 && f.isProse(best) {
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
	if f.hints.row > 0 || f.hints.matches(r.header()) > 0 {
		return false
	}
	agree, of := r.agreement()
	return of == 0 || agree*2 <= of || !r.header().looksLikeNames() && !r.setApart(r.at)
}
