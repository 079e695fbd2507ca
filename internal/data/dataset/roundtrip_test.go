package dataset

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/tranche/tranche/internal/data/record"
)

var header = []string{"sku", "note", "größe"}

// awkward is what cells are made of. Windows-1252 has all of it.
var awkward = []string{"a", "note", "Word", "7", "0.10", " ", ",", ";", "\t", "|", `"`, `""`, "\n", "\r", "\r\n", `\`, "{", "]", "#", "é", "€", "<&>", "sep=", "_x0041_"}

// drawRows returns rows under header, none of them blank.
func drawRows(t *rapid.T, more ...string) [][]string {
	cell := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(slices.Concat(awkward, more)), 0, 5), func(parts []string) string { return strings.Join(parts, "") })
	row := rapid.SliceOfN(cell, len(header), len(header)).Filter(func(cells []string) bool { return !blank(strings.Join(cells, "")) })
	return rapid.SliceOfN(row, 1, 8).Draw(t, "rows")
}

// drawSaving encodes and packs a text in some way, and says what must be said of it.
func drawSaving(t *rapid.T, text string) Options {
	var opts Options
	switch rapid.IntRange(0, 5).Draw(t, "encoding") {
	case 1:
		text = byteOrderMark + text
	case 2:
		text = encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), text)
	case 3:
		text = encoded(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), text)
	case 4:
		if legacy, err := charmap.Windows1252.NewEncoder().String(text); err == nil {
			text, opts.Encoding = legacy, "windows-1252"
		}
	}
	if rapid.Bool().Draw(t, "gzip") {
		text = gzipped(text)
	}
	if rapid.Bool().Draw(t, "named") {
		opts.PromptNames = []string{"note"}
	}
	return piped(text, opts)
}

func wantRows(t *rapid.T, opts Options, rows [][]string) {
	var want []string
	for _, row := range rows {
		var fields record.Record
		for i, cell := range row {
			fields.Set(header[i], record.String(cell))
		}
		want = append(want, string(fields.JSON()))
	}
	if staged, got := mustStage(t, opts); dataOf(got) != lines(want...) {
		t.Fatalf("read as %s:\n%s\nwant:\n%s", staged.Detected, dataOf(got), lines(want...))
	}
}

var lineEnds = rapid.SampledFrom([]string{"\n", "\r\n", "\r"})

func delimitedLine(cells []string, delimiter string, quoteAll bool) string {
	cells = slices.Clone(cells)
	for i, cell := range cells {
		if quoteAll || strings.ContainsAny(cell, delimiter+"\"\r\n") {
			cells[i] = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		}
	}
	return strings.Join(cells, delimiter)
}

func TestDelimitedRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows, end := drawRows(t, "箱", "😀"), lineEnds.Draw(t, "end")
		delimiter, quoteAll := rapid.SampledFrom([]string{",", ";", "\t", "|"}).Draw(t, "delimiter"), rapid.Bool().Draw(t, "quoteAll")
		text := delimitedLine(header, delimiter, quoteAll)
		for _, row := range rows {
			text += strings.Repeat(end, rapid.IntRange(1, 2).Draw(t, "ends")) + delimitedLine(row, delimiter, quoteAll)
		}
		wantRows(t, drawSaving(t, text+strings.Repeat(end, rapid.IntRange(0, 2).Draw(t, "ends"))), rows)
	})
}

func TestJSONRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows, end := drawRows(t, "😀", "\x00", "\x7f", "\u2028", "\b\f", "\uFFFD"), lineEnds.Draw(t, "end")
		var objects []string
		for _, row := range rows {
			object, err := json.Marshal(struct {
				A string `json:"sku"`
				B string `json:"note"`
				C string `json:"größe"`
			}{row[0], row[1], row[2]})
			if err != nil {
				t.Fatal(err)
			}
			objects = append(objects, string(object))
		}
		text := strings.Join(objects, end)
		if rapid.Bool().Draw(t, "array") {
			text = "[" + end + strings.Join(objects, ","+end) + "]"
		}
		wantRows(t, drawSaving(t, text), rows)
	})
}

func TestXLSXRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows, book := drawRows(t, "😀"), excelize.NewFile()
		defer book.Close()
		for i, row := range slices.Concat([][]string{header}, rows) {
			name, _ := excelize.CoordinatesToCellName(1, i+1)
			// Excelize leaves it to its caller to escape what looks like an escape.
			cells := slices.Clone(row)
			for at := range cells {
				cells[at] = strings.ReplaceAll(cells[at], "_x0041_", "_x005F_x0041_")
			}
			if err := book.SetSheetRow("Sheet1", name, &cells); err != nil {
				t.Fatal(err)
			}
		}
		var out bytes.Buffer
		if err := book.Write(&out); err != nil {
			t.Fatal(err)
		}
		wantRows(t, piped(out.String(), Options{}), rows)
	})
}

func TestParquetRoundTrip(t *testing.T) {
	type typed struct {
		A string `parquet:"sku"`
		B string `parquet:"note,dict"`
		C string `parquet:"größe,snappy"`
	}
	rapid.Check(t, func(t *rapid.T) {
		rows := drawRows(t, "😀", "\x00")
		var all []typed
		for _, row := range rows {
			all = append(all, typed{row[0], row[1], row[2]})
		}
		wantRows(t, piped(parquetOf(t, all), Options{}), rows)
	})
}

// Text is read in blocks, and a row can be cut between two at any byte.
func TestEveryCutBetweenBlocks(t *testing.T) {
	const start, tail = "a,b\r\n0,", "\r\n\"x\"\"😀\r\n\",\"\"\r\n1,\"2\"\r"
	for shift := range len(tail) + 1 {
		filler := strings.Repeat("f", headBytes-len(start)-shift)
		_, rows := mustStage(t, piped(start+filler+tail, Options{}))
		if len(rows) != 3 || dataOf(rows[1:]) != lines(`{"a":"x\"😀\r\n","b":""}`, `{"a":"1","b":"2"}`) || rows[2].Line != 5 {
			t.Errorf("cut after %q: %s, ending on line %d", tail[:shift], dataOf(rows[1:]), rows[len(rows)-1].Line)
		}
	}
}
