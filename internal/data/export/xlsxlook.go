package export

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/xuri/excelize/v2"

	"github.com/tranche/tranche/internal/data/record"
)

// Widths are in characters, and go by the first rows.
const (
	measuredRows                 = 500
	minWidth, maxWidth, keyWidth = 8, 60, 18
	// filterWidth leaves room in a header for its filter's button.
	filterWidth = 4
	// Text that would wrap to more lines than this stays on one, so that a row never fills the screen.
	maxWrappedLines = 8
)

// look is how a sheet shows one column.
type look struct {
	letter string
	width  int
	// folded columns are in a group that is closed, and typed ones keep as text what is typed into them.
	answer, folded, typed bool
	choices               []record.Value
}

var errMeasured = errors.New("enough rows have been measured")

func looksOf(f *flat, t Table) ([]look, error) {
	looks := make([]look, len(f.columns))
	err := f.each(func(number int64, values []record.Value) error {
		for i, value := range values {
			looks[i].width = max(looks[i].width, utf8.RuneCountInString(value.Text())+2)
		}
		if number == measuredRows {
			return errMeasured
		}
		return nil
	})
	if err != nil && !errors.Is(err, errMeasured) {
		return nil, err
	}
	usual, choices := map[string]string{}, map[string][]record.Value{}
	for name, written := range AddedColumns(t) {
		usual[written] = name
	}
	for field, values := range t.Choices {
		choices[OutputColumn(field)] = values
	}
	// Of the bookkeeping, a reader needs to see only why some row has no answer.
	troubled := slices.ContainsFunc(f.columns, func(c *column) bool { return usual[c.name] == "item_error" && c.hasValues() })
	for i, c := range f.columns {
		l, name := &looks[i], usual[c.name]
		l.letter, _ = excelize.ColumnNumberToName(i + 1) // the count was checked
		l.answer, l.choices = !c.fromInput && strings.HasPrefix(c.name, "output"), choices[name]
		l.typed = l.answer && c.resolve() == "string"
		l.folded = t.Chosen == nil && strings.HasPrefix(name, "item_") && (!troubled || name != "item_state" && name != "item_error")
		for _, choice := range l.choices {
			l.width = max(l.width, utf8.RuneCountInString(choice.Text())+2)
		}
		if l.typed && !c.hasValues() && l.choices == nil {
			l.width = maxWidth / 2
		}
		if name == "item_key" || name == "item_trace_id" {
			l.width, l.typed = keyWidth, true
		}
		l.width = min(max(l.width, utf8.RuneCountInString(c.name)+filterWidth, minWidth), maxWidth)
	}
	return looks, nil
}

// wraps says whether a cell's text is shown on several lines.
func (l *look) wraps(cell string) bool {
	return (l.width == maxWidth || strings.Contains(cell, "\n")) && !l.folded && len(cell) <= maxWidth*maxWrappedLines && strings.Count(cell, "\n") < maxWrappedLines
}

func appendColumns(out []byte, looks []look) []byte {
	out = append(out, "<cols>"...)
	for i, l := range looks {
		out = fmt.Appendf(out, `<col min="%d" max="%[1]d" width="%d" customWidth="1"`, i+1, l.width)
		if l.typed && l.width < maxWidth {
			out = fmt.Appendf(out, ` style="%d"`, typedStyle)
		}
		switch {
		case l.folded:
			out = append(out, ` hidden="1" outlineLevel="1"`...)
		case i+1 < len(looks) && looks[i+1].folded:
			out = append(out, ` collapsed="1"`...)
		}
		out = append(out, "/>"...)
	}
	return append(out, "</cols>"...)
}

// appendDropDowns refers to the sheet of choices, since a list in the rule itself holds only 255 characters and no comma.
func appendDropDowns(out []byte, looks []look, rows int64) []byte {
	var rules []byte
	offering := withChoices(looks)
	for i, l := range offering {
		list, _ := excelize.ColumnNumberToName(i + 1)
		rules = fmt.Appendf(rules, `<dataValidation type="list" allowBlank="1" showErrorMessage="1" errorTitle="Not a choice" error="Choose a value from the list." sqref="%s2:%[1]s%d">`+
			`<formula1>Choices!$%s$1:$%[3]s$%d</formula1></dataValidation>`, l.letter, max(rows, 1)+1, list, len(l.choices))
	}
	if rules == nil {
		return out
	}
	return fmt.Appendf(out, `<dataValidations count="%d">%s</dataValidations>`, len(offering), rules)
}

func withChoices(looks []look) []look {
	return slices.DeleteFunc(slices.Clone(looks), func(l look) bool { return len(l.choices) == 0 })
}

// choicesSheet has a column for each drop-down.
func choicesSheet(looks []look) (_ string, err error) {
	out := []byte(`<worksheet xmlns="` + sheetSchema + `"><sheetData>`)
	looks = withChoices(looks)
	for row := 0; slices.ContainsFunc(looks, func(l look) bool { return row < len(l.choices) }); row++ {
		out = fmt.Appendf(out, `<row r="%d">`, row+1)
		for i, l := range looks {
			if row >= len(l.choices) {
				continue
			}
			cell, _ := excelize.CoordinatesToCellName(i+1, row+1)
			if out, err = appendCell(fmt.Appendf(out, `<c r="%s"`, cell), l.choices[row], &look{}, false); err != nil {
				return "", err
			}
		}
		out = append(out, "</row>"...)
	}
	return string(out) + "</sheetData></worksheet>", nil
}
