package dataset

import (
	"bytes"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/tranche/tranche/internal/dev/testenv"
)

type parcel struct {
	ID     int64    `parquet:"id"`
	Note   *string  `parquet:"note"`
	Weight float64  `parquet:"weight"`
	Tags   []string `parquet:"tags,list"`
	Sizes  []int32  `parquet:"sizes"`
}

func TestParquet(t *testing.T) {
	whole := parquetOf(t, []parcel{{math.MaxInt64, new("é"), 0.1, []string{"a", ""}, []int32{1, 2}}, {ID: -1}})
	rows := lines(`{"id":9223372036854775807,"note":"é","weight":0.1,"tags":["a",""],"sizes":[1,2]}`, `{"id":-1,"note":null,"weight":0,"tags":[],"sizes":[]}`)
	runExamples(t, "t.parquet", []example{
		{name: "plain", content: whole, rows: rows, detected: "Parquet"},
		{name: "gzipped", content: gzipped(whole), rows: rows},
		{name: "not a number", content: parquetOf(t, []struct{ X float64 }{{1}, {math.NaN()}}), rows: lines(`{"X":1}`, `{"X":null}`), warning: "(line 2)"},
		{name: "bad text", content: parquetOf(t, []struct{ X string }{{"a"}, {"\xff"}}), refusal: []string{"line 2", `column "X"`, "UTF-8"}},
		{name: "cut", content: whole[:len(whole)-9], refusal: []string{"truncated"}},
		{name: "no rows", content: parquetOf(t, []parcel{})},
	})
}

func TestAnIndexThatPandasKeepsInTheFooter(t *testing.T) {
	indexed := func(name string, stop int) string {
		var file bytes.Buffer
		footer := fmt.Sprintf(`{"index_columns":[{"kind":"range","name":%s,"start":1001,"stop":%d,"step":2}]}`, name, stop)
		if err := parquet.Write(&file, []struct{ X string }{{"a"}, {"b"}}, parquet.KeyValueMetadata("pandas", footer)); err != nil {
			t.Fatal(err)
		}
		return file.String()
	}
	plain := lines(`{"X":"a"}`, `{"X":"b"}`)
	runExamples(t, "t.parquet", []example{
		{name: "named", content: indexed(`"ticket"`, 1004), rows: lines(`{"X":"a","ticket":1001}`, `{"X":"b","ticket":1003}`)},
		{name: "unnamed", content: indexed("null", 1005), rows: plain},
		{name: "of more rows", content: indexed(`"ticket"`, 1006), rows: plain},
		{name: "of fewer rows", content: indexed(`"ticket"`, 1003), rows: plain},
	})
}

func TestFilesFromPython(t *testing.T) {
	t.Parallel()
	python, dir := testenv.Named(t, "TRANCHE_TEST_PYTHON", "a Python with pyarrow and openpyxl"), t.TempDir()
	if out, err := exec.CommandContext(t.Context(), python, "testdata/write.py", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	nested := lines(
		`{"grid":[[1,null],[],null],"people":[{"name":"a","tags":["x","y"]},{"name":null,"tags":[]}],"point":{"y":1,"x":null},"map":{"k":[1],"l":null}}`,
		`{"grid":[],"people":[null],"point":{"y":null,"x":2},"map":{}}`,
		`{"grid":null,"people":null,"point":null,"map":null}`)
	const sheet = `{"text":" a\n<é> ","code":"007","price":"19.99","ok":"TRUE","day":"1969-07-20","at":"1969-07-20T20:17:40.25","clock":"09:05:00","span":"30:00:00"}`
	examples := []example{
		{file: "numbers.parquet", rows: `{"i8":-128,"u32":4294967295,"u64":18446744073709551615,"f16":-1.5,"f32":0.1,"f64":1e-7,"cents":-0.50,"wide":12345678901234567890.1234567890}`},
		{file: "times.parquet", rows: `{"day":"1969-07-20","clock":"20:17:40.25","local":"1969-07-20T20:17:40.25","zoned":"1969-07-20T20:17:40.25Z"}`},
		{file: "int96.parquet", rows: `{"at":"1969-07-20T20:17:40.25"}`},
		{file: "others.parquet", rows: `{"flag":true,"none":null,"kind":"a","uuid":"00000000-0000-0000-0000-0000000000ff","json":{"a":1.0},"bytes":"/wA="}`, warning: "base64"},
		{file: "nested.parquet", rows: nested},
		{file: "nested-old.parquet", rows: nested},
		{file: "nested-empty-pages.parquet", rows: nested},
		{file: "spans.parquet", rows: `{"laps":["PT11M"],"wait":"PT11M","month":"2025-01"}`},
		{file: "only-nulls.parquet", rows: lines(`{"n":null,"list":[]}`, `{"n":null,"list":null}`)},
		{file: "bad-dictionary.parquet", refusal: []string{"damaged"}},
		{file: "1900.xlsx", rows: sheet},
		{file: "1904.xlsx", rows: sheet},
		{file: "formula.xlsx", refusal: []string{"line 2", "B2", "no saved result"}},
	}
	many := make([]string, 3000)
	for n := range many {
		text := fmt.Sprintf(`"row %d"`, n)
		if n%7 == 0 {
			text = "null"
		}
		many[n] = fmt.Sprintf(`{"n":%d,"text":%s,"list":[%s]}`, n, text, []string{"", fmt.Sprint(n), fmt.Sprint(n, ",", n)}[n%3])
	}
	for _, codec := range []string{"none", "snappy", "gzip", "brotli", "lz4", "zstd"} {
		examples = append(examples, example{file: "many-" + codec + ".parquet", rows: lines(many...)})
	}
	for _, e := range examples {
		e.opts.Source = filepath.Join(dir, e.file)
		t.Run(e.file, e.check)
	}
}
