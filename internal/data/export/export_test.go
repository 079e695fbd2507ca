package export

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

func TestFormatOf(t *testing.T) {
	for _, c := range [][3]string{
		{"a.CSV", "", "csv"}, {"a.b.xlsx", "", "xlsx"}, {"a.parquet", "", "parquet"}, {"a.ndjson", "", "jsonl"}, {"-", "", "jsonl"},
		{"-", "csv", "csv"}, {"a.csv", "Parquet-Ready", "parquet-ready"},
	} {
		if got, err := FormatOf(c[0], c[1]); err != nil || string(got) != c[2] {
			t.Errorf("%q gave %q, %v", c, got, err)
		}
	}
	_, err := FormatOf("a.txt", "")
	wantError(t, err, problem.Usage, "--format")
	_, err = FormatOf("a.csv", "xslx")
	wantError(t, err, problem.Usage, `did you mean "xlsx"`)
}

func TestPartialPath(t *testing.T) {
	for path, want := range map[string]string{"out.v2.csv": "out.v2.partial.csv", "a.d/out": "a.d/out.partial"} {
		if got := PartialPath(path); got != want {
			t.Errorf("%s gave %s", path, got)
		}
	}
}

// A field added to job.Item must be added to appendItem too.
func TestJSONLIsTheItemsJSON(t *testing.T) {
	lines, at := strings.SplitAfter(written(t, JSONL, sample()), "\n"), 0
	for item := range sample().Items {
		if item.Artifacts == nil {
			item.Artifacts = []string{}
		}
		encoded, err := json.Marshal(item)
		if want := gjson.ParseBytes(encoded); err != nil || !reflect.DeepEqual(gjson.Parse(lines[at]).Value(), want.Value()) {
			t.Errorf("line %s, want %s (%v)", lines[at], encoded, err)
		}
		at++
	}
	if len(lines) != at+1 || lines[at] != "" {
		t.Errorf("%d items gave %q", at, lines)
	}
	const exact = `{"n":[18446744073709551617,1.10],"s":"<é>"}`
	if line := written(t, JSONL, tableOf(nil, "", succeeded(exact, exact))); strings.Count(line, exact) != 2 {
		t.Errorf("values were rewritten: %s", line)
	}
}

func TestCSV(t *testing.T) {
	const want = "\uFEFFsku,note,output_label,output_score,output_tags,item_state,item_error,item_error_code,item_row,item_key,item_id,item_attempts,item_model," +
		"item_input_tokens,item_output_tokens,item_cache_read_tokens,item_cache_write_tokens,item_tokens,item_model_calls,item_active_seconds,item_cost_usd,item_trace_id,item_artifacts,item_corrected,item_model_output\n" +
		`007,"a, ""b""` + "\r\n" + `<é>",bug,1,"[""x""]",succeeded,,,1,k1,007,1,demo,10,2,3,4,12,1,0.25,0.0000015,t1,"[""a/b"",""c""]",false,` + "\n" +
		"008,,,,,failed,refused: no,refused,2,k2,,3,,0,0,0,0,0,0,0,,,,false,\n" +
		"009,,,,,pending,,,3,k3,,0,,0,0,0,0,0,0,0,,,,false,\n"
	if got := written(t, CSV, sample()); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestCSVDisarmsFormulas(t *testing.T) {
	armed := []string{"=1+1", "+A1", "-2+3", "@SUM(A1)", "- a point", "\tx", "\rx", "  =A1", "\n=A1", "\u200b=A1", "＝A1", "-1e5*A1", "+1 555 0142", "'=A1"}
	harmless := []string{"-5", "+0.25", "-1e-9", "-1,234.50", "-.5", "a=b", "'tis", "'-5", "1-1", " x"}
	for _, cell := range slices.Concat(armed, harmless) {
		value, want := string(record.String(cell)), cell
		if slices.Contains(armed, cell) {
			want = "'" + cell
		}
		if back := text.UnguardFormula(want); back != cell {
			t.Errorf("%q is read again as %q", cell, back)
		}
		got := csvCells(t, tableOf(textColumns(cell), "", succeeded("{"+value+":"+value+"}", value)))
		if got[0][0] != want || got[1][0] != want || got[1][1] != want {
			t.Errorf("%q became %q as a name, %q as input and %q as output", cell, got[0][0], got[1][0], got[1][1])
		}
	}
}

func TestCSVKeepsAFormulaAfterASemicolonInItsCell(t *testing.T) {
	if got := written(t, CSV, tableOf(textColumns("a"), "", succeeded(`{"a":"x;=A1"}`, `"y"`))); !strings.Contains(got, "\n\"x;=A1\",y,") {
		t.Errorf("got %s", got)
	}
}

func TestColumns(t *testing.T) {
	for name, c := range map[string]struct {
		table Table
		// want leaves out the item's fields after item_state.
		want []string
	}{
		"text":    {tableOf(textColumns("a"), "", succeeded(`{"a":"1"}`, `"{hi}"`)), []string{"a output item_state", "1 {hi} succeeded"}},
		"list":    {tableOf(textColumns("a"), `{"type":"array"}`, succeeded(`{"a":"1"}`, `[1]`)), []string{"a output item_state", "1 [1] succeeded"}},
		"no rows": {tableOf(textColumns("a"), sampleSchema), []string{"a output_label output_score output_tags item_state"}},
		"fields found on the way": {tableOf(nil, "", succeeded(`{"a":1}`, `{"x":1}`), succeeded(`{"b":2}`, `{"y":2,"x":3}`)),
			[]string{"a b output_x output_y item_state", "1  1  succeeded", " 2 3 2 succeeded"}},
		"input that is no object": {tableOf(nil, "", succeeded(`"in"`, `"out"`)), []string{"input output item_state", "in out succeeded"}},
		"taken names": {tableOf(textColumns("Output_x", "item_state", "item_state_2"), "", succeeded(`{"Output_x":1,"item_state":2,"item_state_2":3}`, `{"x":4,"x_2":5}`)),
			[]string{"Output_x item_state item_state_2 output_x_3 output_x_2 item_state_3", "1 2 3 4 5 succeeded"}},
		"remains of a bad row": {tableOf(textColumns("a"), "", succeeded(`{"a":"1","raw":"?"}`, `"x"`)), []string{"a output item_state input", `1 x succeeded {"raw":"?"}`}},
	} {
		cells := csvCells(t, c.table)
		from := slices.Index(cells[0], "item_error")
		var got []string
		for _, row := range cells {
			got = append(got, strings.Join(slices.Delete(row, from, from+len(itemFields)-1), " "))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestEndlessFieldsShareAColumn(t *testing.T) {
	items := make([]job.Item, maxUndeclared+2)
	for i := range items {
		items[i] = succeeded(`{"a":"1"}`, fmt.Sprintf(`{"f%d":true}`, i))
	}
	cells := csvCells(t, tableOf(textColumns("a"), "", items...))
	if name, last := cells[0][1+maxUndeclared], cells[len(items)][1+maxUndeclared]; name != "output" || last != string(items[len(items)-1].Output) {
		t.Errorf("column %s ends with %s", name, last)
	}
}

func TestParquetReady(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.jsonl")
	if err := overwrite(path, ParquetReady, sample()); err != nil {
		t.Fatal(err)
	}
	lines := contentOf(t, path)
	if lines != written(t, JSONL, sample()) {
		t.Errorf("the lines are %s", lines)
	}
	first, _, _ := strings.Cut(lines, "\n")
	described := gjson.Parse(contentOf(t, path+".schema.json"))
	for query, want := range map[string]string{
		"rows":                                  "3",
		"output_schema":                         sampleSchema,
		"fields.#.name":                         gjson.Get(first, "@keys").Raw,
		`fields.#(name="usage").fields.#.name`:  gjson.Get(first, "usage.@keys").Raw,
		`fields.#(name="input").fields.#.name`:  `["sku","note"]`,
		`fields.#(name="output").fields.#.type`: `["string","number","json"]`,
	} {
		if got := described.Get(query + "|@ugly").Raw; got != want {
			t.Errorf("%s is %s, want %s", query, got, want)
		}
	}
	wantError(t, Check("-", ParquetReady, 1), problem.Usage, "file's name")
}

func TestXLSXLimitsAreErrors(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.xlsx")
	if err := Check(path, XLSX, 1_048_575); err != nil {
		t.Error(err)
	}
	wantError(t, Check(path, XLSX, 1_048_576), problem.Output, "1,048,575 rows")
	wantError(t, Write(io.Discard, XLSX, Table{Rows: 1_048_576}), problem.Output, "1,048,575 rows")

	names := make([]string, 16_384)
	for i := range names {
		names[i] = fmt.Sprint("c", i)
	}
	wantError(t, overwrite(path, XLSX, tableOf(textColumns(names...), "")), problem.Output, "16,384 columns")

	// A spreadsheet counts a character outside the basic plane twice.
	written(t, XLSX, generated(1, strings.Repeat("é", 32_767)))
	wantError(t, overwrite(path, XLSX, generated(1, strings.Repeat("😀", 16_384))), problem.Output, `row 1, column "note": an xlsx cell holds 32,767 characters`)
	if left, _ := os.ReadDir(filepath.Dir(path)); len(left) > 0 {
		t.Errorf("left %v behind", left)
	}
}

func BenchmarkWrite(b *testing.B) {
	const rows = 200_000
	for _, f := range []Format{JSONL, CSV, XLSX, Parquet} {
		b.Run(string(f), func(b *testing.B) {
			for b.Loop() {
				if err := Write(io.Discard, f, generated(rows, "My card has not arrived, and I was charged twice")); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
		})
	}
}
