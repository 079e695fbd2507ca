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
		err = file.readTabs(b, chosen)
	} else {
		err = readTable(b, chosen.table(file.rows(chosen.dialect)))
		b.describe("csv", describeCSV(chosen.delimiter))
	}
	if chosen.passedOver != "" {
		b.warn("read as the one column %s, though later rows split evenly at %q; if that is a title, pass `--header-row`",
			quote(chosen.header().cells[0]), chosen.passedOver)
	}
	return err
}

func describeCSV(delimiter string) string {
	switch name, known := delimiterNames[delimiter]; {
	case delimiter == "":
		return "CSV, one column"
	case delimiter == ",":
		return "CSV"
	case known:
		return "CSV, " + name + "s"
	}
	return "CSV, separated by " + quote(delimiter)
}

// readTabs takes quotes to mark cells only if the whole file parses that way.
// Some programs quote TSV cells as in CSV, and others write them as they are.
func (f delimited) readTabs(b *builder, chosen reading) error {
	var merged, multiline tally
	quoted := chosen.table(func(yield func(gridRow, error) bool) {
		merged, multiline = tally{}, tally{}
		for row, err := range f.rows(chosen.dialect) {
			if row.multiline && row.line > chosen.header().line {
				if multiline.note(row.line); row.isSeveral(len(chosen.header().cells)) {
					merged.note(row.line)
				}
			}
			if err == nil && row.fault != "" && row.line >= chosen.header().line {
				err = errQuotesAreText
			}
			if !yield(row, err) {
				return
			}
		}
	})
	err := readTable(b, quoted)
	_, refused := errors.AsType[*Refusal](err)
	stray := merged.count > 0 && merged == multiline && !strings.EqualFold(b.opts.Format, "csv")
	if (err == nil || refused) && (stray || b.staged.Invalid > 0 && f.evenWithoutQuotes(chosen)) {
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
	if b.describe("tsv", "TSV, quotes as text"); stray {
		b.warn("quotes are read as text, since the one on line %d would join whole rows into one; if it marks a cell, pass `--input-format csv`", merged.firstLine)
	}
	return err
}

// isSeveral reports whether each line of a TSV row would be a whole row by itself.
func (r gridRow) isSeveral(width int) bool {
	lines := strings.FieldsFunc(strings.Join(r.cells, "\t")+`"`, func(r rune) bool { return r == '\n' || r == '\r' })
	return width > 1 && len(lines) > 1 && !slices.ContainsFunc(lines, func(line string) bool { return strings.Count(line, "\t") != width-1 })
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
		return "", problem.New(problem.Usage, "`--delimiter` %q is not usable; give one character other than a quote, or the word tab", given)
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
