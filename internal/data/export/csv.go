package export

import (
	"io"
	"strings"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/text"
)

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
		if cell = text.GuardFormula(cell[1 : len(cell)-1]); !strings.Contains(cell, ",") && !strings.Contains(cell, ";") {
			return append(out, cell...)
		}
	} else {
		cell = strings.ReplaceAll(text.GuardFormula(value.Text()), `"`, `""`)
	}
	return append(append(append(out, '"'), cell...), '"')
}
