package export

import (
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
	line := []byte("\uFEFF")
	writeRow := func(_ int64, values []record.Value) error {
		for _, value := range values {
			line = append(appendCSVCell(line, value), ',')
		}
		line[len(line)-1] = '\n'
		_, err := w.Write(line)
		line = line[:0]
		return err
	}
	if err := writeRow(0, f.header()); err != nil {
		return err
	}
	return f.each(writeRow)
}

// appendCSVCell is faster than encoding/csv because it knows that only text
// and nested values can need disarming or quotes.
func appendCSVCell(out []byte, value record.Value) []byte {
	if value == "" || value[0] != '"' && value[0] != '{' && value[0] != '[' {
		return append(out, value...)
	}
	cell := string(value)
	if value[0] == '"' && !strings.Contains(cell, `\`) {
		// With no escapes there is no quote or line end in it either.
		// Some spreadsheets also split at a semicolon, and a formula could follow it.
		if cell = disarm(cell[1 : len(cell)-1]); !strings.Contains(cell, ",") && !strings.Contains(cell, ";") {
			return append(out, cell...)
		}
	} else {
		cell = strings.ReplaceAll(disarm(value.Text()), `"`, `""`)
	}
	return append(append(append(out, '"'), cell...), '"')
}

// disarm puts an apostrophe before text that a spreadsheet might run as a
// formula. Some trim what is invisible first, or take full-width signs for ASCII.
func disarm(cell string) string {
	// Most cells start with a letter or a digit, and need no closer look.
	if cell == "" || cell[0] > '@' && cell[0] <= '~' || cell[0] >= '0' && cell[0] <= '9' {
		return cell
	}
	visible := strings.TrimLeftFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	first, _ := utf8.DecodeRuneInString(visible)
	if cell[0] == '\t' || cell[0] == '\r' || strings.ContainsRune("=+-@＝＋－＠", first) && !plainNumber.MatchString(strings.TrimSpace(cell)) {
		return "'" + cell
	}
	return cell
}
