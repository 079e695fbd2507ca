package export

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/xuri/excelize/v2"
	"pgregory.net/rapid"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/dev/testenv"
	"github.com/tranche/tranche/internal/spec/job"
)

// pythonView is an export as pyarrow or openpyxl reads it.
type pythonView struct {
	Names, Types []string
	Rows         [][]json.RawMessage
}

func readWithPython(t *testing.T, f Format, table Table) (view pythonView) {
	t.Helper()
	python, path := testenv.Named(t, "TRANCHE_TEST_PYTHON", "a Python with pyarrow and openpyxl"), filepath.Join(t.TempDir(), "out."+string(f))
	if err := overwrite(path, f, table); err != nil {
		t.Fatal(err)
	}
	// A warning is a sign that the reader had to repair something.
	out, err := exec.CommandContext(t.Context(), python, "-W", "error::UserWarning", "testdata/read.py", path).CombinedOutput()
	if err != nil || json.Unmarshal(out, &view) != nil {
		t.Fatalf("%v: %.2000s", err, out)
	}
	return view
}

func TestTypesAsOtherReadersSeeThem(t *testing.T) {
	t.Parallel()
	// Each result is the column's type, then its values as Python writes them.
	cases := []struct{ name, declared, first, second, parquet, xlsx string }{
		{"code", "string", `"007"`, `null`, `string "007" null`, `s "007" null`},
		{"formula", "string", `"=1+1"`, `"#N/A"`, `string "=1+1" "#N/A"`, `s "=1+1" "#N/A"`},
		{"odd", "string", `" é\r\n<&"`, `"\u0000_x0041_"`, `string " \u00e9\r\n<&" "\u0000_x0041_"`, `s " \u00e9\r\n<&" "\u0000_x0041_"`},
		{"count", "integer", `-3`, `2.0e1`, `int64 -3 20`, `n -3 20.0`},
		{"long", "integer", `9007199254740993`, `1`, `int64 9007199254740993 1`, `ns "9007199254740993" 1`},
		{"huge", "integer", `18446744073709551617`, `1`, `string "18446744073709551617" "1"`, `ns "18446744073709551617" 1`},
		{"ratio", "number", `1`, `0.10`, `double 1.0 0.1`, `n 1 0.1`},
		{"fine", "number", `0.12345678901234567891`, `1e999`, `string "0.12345678901234567891" "1e999"`, `s "0.12345678901234567891" "1e999"`},
		{"flag", "boolean", `true`, `false`, `bool true false`, `b true false`},
		{"unset", "boolean", `null`, `null`, `bool null null`, ` null null`},
		{"nested", "json", `{"a":[1.0]}`, `"x"`, `extension<arrow.json> "{\"a\":[1.0]}" "\"x\""`, `s "{\"a\":[1.0]}" "x"`},
		{"a.b c", "integer", `1`, `"n/a"`, `extension<arrow.json> "1" "\"n/a\""`, `ns 1 "n/a"`},
	}
	var columns []job.Column
	var first, second record.Record
	for _, c := range cases {
		columns = append(columns, job.Column{Name: c.name, Type: c.declared})
		first.Set(c.name, record.Value(c.first))
		second.Set(c.name, record.Value(c.second))
	}
	table := tableOf(columns, sampleSchema, succeeded(string(first.JSON()), `{"score":2}`), succeeded(string(second.JSON()), ""))
	for _, f := range []Format{Parquet, XLSX} {
		view := readWithPython(t, f, table)
		if want := csvCells(t, table)[0]; !slices.Equal(view.Names, want) || len(view.Rows) != 2 {
			t.Fatalf("%s has %d rows under %q, want 2 under %q", f, len(view.Rows), view.Names, want)
		}
		for i, c := range cases {
			got, want := fmt.Sprintf("%s %s %s", view.Types[i], view.Rows[0][i], view.Rows[1][i]), map[Format]string{Parquet: c.parquet, XLSX: c.xlsx}[f]
			if got != want {
				t.Errorf("%s column %s is %s, want %s", f, c.name, got, want)
			}
		}
		if at := slices.Index(view.Names, "output_score"); f == Parquet && view.Types[at] != "double" {
			t.Errorf("a number in the schema became %s", view.Types[at])
		}
	}
}

func TestRowGroupsKeepTheirOrder(t *testing.T) {
	t.Parallel()
	const noteBytes, rows = 10_000, rowGroupBytes/10_000 + 100
	view := readWithPython(t, Parquet, generated(rows, strings.Repeat("n", noteBytes)))
	if len(view.Rows) != rows {
		t.Fatalf("%d rows, want %d", len(view.Rows), rows)
	}
	for i, row := range view.Rows {
		if string(row[0]) != fmt.Sprintf(`"%d"`, i+1) || len(row[1]) != noteBytes+2 {
			t.Fatalf("row %d is %s, with a note of %d bytes", i+1, row[0], len(row[1]))
		}
	}
}

func TestEmptyExportsOpen(t *testing.T) {
	t.Parallel()
	for _, f := range []Format{Parquet, XLSX} {
		if view := readWithPython(t, f, generated(0, "")); len(view.Rows) != 0 || view.Names[0] != "sku" {
			t.Errorf("%s is %v", f, view)
		}
	}
}

func TestTextRoundTrip(t *testing.T) {
	parts := rapid.SampledFrom([]string{"a", "1", " ", ",", `"`, "\n", "\r", "\t", "\x00", "\x1b", "\uFFFE", "<", "&", "]]>", "_", "_x0041", "_x005F_", "😀", "="})
	cell := rapid.Map(rapid.SliceOfN(parts, 0, 6), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		cells := rapid.SliceOfN(cell, 1, 10).Draw(t, "cells")
		var items []job.Item
		for _, cell := range cells {
			items = append(items, succeeded(`{"a":`+string(record.String(cell))+"}", `"x"`))
		}
		table := tableOf(textColumns("a"), "", items...)

		book, err := excelize.OpenReader(strings.NewReader(written(t, XLSX, table)))
		if err != nil {
			t.Fatal(err)
		}
		defer book.Close()
		sheet, err := book.GetRows("Results")
		if err != nil {
			t.Fatal(err)
		}
		file := []byte(written(t, Parquet, table))
		typed, err := parquet.Read[struct {
			A *string `parquet:"a"`
		}](bytes.NewReader(file), int64(len(file)))
		if err != nil {
			t.Fatal(err)
		}
		plain := csvCells(t, table)
		for i, want := range cells {
			// encoding/csv reads CRLF inside a cell as LF.
			if sheet[i+1][0] != want || *typed[i].A != want || strings.TrimPrefix(plain[i+1][0], "'") != strings.ReplaceAll(want, "\r\n", "\n") {
				t.Fatalf("%q came back as %q from xlsx, %q from Parquet and %q from CSV", want, sheet[i+1][0], *typed[i].A, plain[i+1][0])
			}
		}
	})
}
