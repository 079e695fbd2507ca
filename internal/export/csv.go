package export

import (
	"encoding/csv"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tranche/tranche/internal/record"
)

var plainNumber = regexp.MustCompile(`^[-+]?([0-9]+([.,][0-9]+)*\.?|\.[0-9]+)([eE][-+]?[0-9]+)?$`)

func writeCSV(w io.Writer, f *flat) error {
	// Without a byte-order mark Excel reads the file in a legacy encoding.
	if _, err := io.WriteString(w, "\uFEFF"); err != nil {
		return err
	}
	out, cells := csv.NewWriter(w), make([]string, len(f.columns))
	for i, c := range f.columns {
		cells[i] = disarm(c.name)
	}
	if err := out.Write(cells); err != nil {
		return err
	}
	err := f.each(func(_ int64, values []record.Value) error {
		for i, value := range values {
			cells[i] = disarm(value.Text())
		}
		return out.Write(cells)
	})
	if err != nil {
		return err
	}
	out.Flush()
	return out.Error()
}

// disarm puts an apostrophe before text that a spreadsheet might run as a
// formula. Some trim what is invisible first, or take full-width signs for ASCII.
func disarm(cell string) string {
	if cell == "" {
		return cell
	}
	visible := strings.TrimLeftFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	first, _ := utf8.DecodeRuneInString(visible)
	if cell[0] == '\t' || cell[0] == '\r' || strings.ContainsRune("=+-@＝＋－＠", first) && !plainNumber.MatchString(strings.TrimSpace(cell)) {
		return "'" + cell
	}
	return cell
}
