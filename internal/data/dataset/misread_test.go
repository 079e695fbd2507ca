package dataset

import (
	"testing"
	"time"

	"github.com/tranche/tranche/internal/spec/job"
)

func TestNoRowIsMergedOrTakenForATitle(t *testing.T) {
	const stray = "n\tsize\n1\t\"big\n2\t12\"\n"
	runExamples(t, "t.csv", []example{
		{name: "stray quotes", file: "t.tsv", content: stray, rows: lines(`{"n":"1","size":"\"big"}`, `{"n":"2","size":"12\""}`), warning: "line 2"},
		{name: "quotes that were meant", file: "t.tsv", content: stray, opts: with(job.Dataset{Format: "csv"}), rows: `{"n":"1","size":"big\n2\t12"}`},
		{name: "one column", content: "note\nfine\nlate;wet\nold;torn\n", rows: lines(`{"note":"fine"}`, `{"note":"late;wet"}`, `{"note":"old;torn"}`), warning: "--header-row"},
		{name: "one column with a gap", content: "note\nfine\n\nlate; wet\nold; torn\n", rows: lines(`{"note":"fine"}`, `{"note":"late; wet"}`, `{"note":"old; torn"}`)},
		{name: "what may be a title over one column", content: "May report\n\nnote\nwet\n", rows: lines(`{"May report":"note"}`, `{"May report":"wet"}`), warning: "--header-row 3"},
		{name: "a title over numbers", content: "Orders\nn;note\n1;wet\n", rows: `{"n":"1","note":"wet"}`, warning: "title row"},
	})
}

func TestTwinColumns(t *testing.T) {
	const twins, row = "a,b,b,b_2\n1,2,3,4\n", `{"a":"1","b":"2","b_3":"3","b_2":"4"}`
	runExamples(t, "t.csv", []example{
		{name: "not named", content: twins, opts: naming("a"), rows: row, warning: `"b_3"`},
		{name: "both named", content: twins, opts: naming("b", "b_3"), rows: row, warning: `"b_3"`},
		{name: "one named", content: twins, opts: naming("B"), refusal: []string{"line 1", `duplicate column name "b"`}},
		{name: "the identity", content: twins, opts: with(job.Dataset{IdentityField: "b"}), refusal: []string{"duplicate"}},
	})
}

func TestNoHeader(t *testing.T) {
	none := Options{Dataset: job.Dataset{NoHeader: true}, PromptNames: []string{"column_1"}}
	runExamples(t, "t.csv", []example{
		{name: "table", content: "\n1;1;\n2;b, c;\n", opts: none, rows: lines(`{"column_1":"1","column_2":"1"}`, `{"column_1":"2","column_2":"b, c"}`)},
		{name: "one row", content: "a,b", opts: none, rows: `{"column_1":"a","column_2":"b"}`},
		{name: "sentences", content: "Yes, sir\nNo\n", opts: none, rows: lines(`{"column_1":"Yes, sir"}`, `{"column_1":"No"}`)},
		{name: "ragged", content: "1,a,x\n2,b\n3,c\n4,d\n5,e\n", opts: none, refusal: []string{"line 1", "most rows have 2"}},
	})
}

func TestOnlyAnExportLosesItsFormulaGuard(t *testing.T) {
	runExamples(t, "t.csv", []example{
		{name: "export", content: "'=a,item_state,item_key\n'- x,''=1,'tis\n", rows: `{"=a":"- x","item_state":"'=1","item_key":"'tis"}`},
		{name: "other", content: "a,b\n'- x,y\n", rows: `{"a":"'- x","b":"y"}`},
	})
}

func TestWhatPythonWritesIntoJSON(t *testing.T) {
	const odd, row = `{"a":NaN,"b":[-Infinity,-1,Infinity],"c":"\" NaN"}`, `{"a":null,"b":[null,-1,null],"c":"\" NaN"}`
	const half, halfRow = `{"a":"\ud83d\ude00\ud83d"}`, "{\"a\":\"😀\uFFFD\"}"
	runExamples(t, "t.json", []example{
		{name: "NaN in lines", file: "t.jsonl", content: "\n" + odd, rows: row, warning: "3 such numbers (the first on line 2)"},
		{name: "NaN in an array", content: "[\n" + odd + "]", rows: row, warning: "3 such numbers (the first on line 2)"},
		{name: "half an emoji in lines", file: "t.jsonl", content: half, rows: halfRow, warning: "U+FFFD"},
		{name: "half an emoji in an array", content: "[" + half + "]", rows: halfRow, warning: "U+FFFD"},
		{name: "another fault as well", file: "t.jsonl", content: `{"a":NaN,"a":1}`, refusal: []string{"duplicate key"}},
	})
}

func TestTimeSpansAreISOText(t *testing.T) {
	for _, c := range [][2]string{
		{isoDuration(0, time.Second), "PT0S"},
		{isoDuration(-90_061_500, time.Millisecond), "-P1DT1H1M1.5S"},
		{isoDuration(10e9, time.Nanosecond), "PT10S"},
		{isoInterval([]byte{14, 0, 0, 0, 40, 0, 0, 0, 0xe8, 3, 0, 0}), "P1Y2M40DT1S"},
		{periodText("M")(-1), "1969-12"},
		{periodText("Y-DEC")(55), "2025"},
		{periodText("Y-JUN")(55), "2024-07/2025-06"},
		{periodText("Q-DEC")(221), "2025-04/2025-06"},
		{periodText("W-SUN")(2871), "2024-12-30/2025-01-05"},
		{periodText("B")(2), "1970-01-05"},
		{periodText("2h")(25), "1970-01-02T01:00"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}
