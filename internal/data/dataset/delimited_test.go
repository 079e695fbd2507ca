package dataset

import (
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/spec/job"
)

// twoRows is what most examples hold.
const twoRows = `{"sku":"k1","note":"bent"}` + "\n" + `{"sku":"k2","note":"wet"}`

func TestDelimiters(t *testing.T) {
	runExamples(t, "t.csv", []example{
		{name: "comma", content: "sku,note\nk1,bent\nk2,wet\n", rows: twoRows, detected: "CSV"},
		{name: "semicolon", content: "sku;note\r\nk1;bent\r\nk2;wet", rows: twoRows, detected: "semicolons"},
		{name: "pipe", content: "sku|note\rk1|bent\rk2|wet\r", rows: twoRows, detected: "pipes"},
		{name: "tabs in a csv", content: "sku\tnote\nk1\tbent\nk2\twet\n", rows: twoRows, detected: "TSV"},
		{name: "commas in a tsv", file: "t.tsv", content: "sku,note\nk1,bent\nk2,wet\n", rows: twoRows, detected: "CSV"},
		{name: "sep line", content: "sep=^\r\nsku^note\r\nk1^bent\r\nk2^wet\r\n", rows: twoRows},
		{name: "named", content: "sku§note\nk1§bent\nk2§wet\n", opts: with(job.Dataset{Delimiter: "§"}), rows: twoRows},
		{name: "named by a word", content: "sku note\nk1 bent\nk2 wet\n", opts: with(job.Dataset{Delimiter: "space"}), rows: twoRows},
		{name: "end-of-file mark", content: "sku,note\nk1,bent\nk2,wet\n\x1a", rows: twoRows},
		{name: "more commas than semicolons", content: "n;price, net\n1;1,50\n2;2,75\n", rows: lines(`{"n":"1","price, net":"1,50"}`, `{"n":"2","price, net":"2,75"}`)},
		{name: "commas in tab cells", content: "n\ttags\n1\ta,b,c\n2\td,e,f\n", rows: lines(`{"n":"1","tags":"a,b,c"}`, `{"n":"2","tags":"d,e,f"}`)},
		{name: "space after the comma", content: "n, note\n1, \"a, b\"\n2, c\n", rows: lines(`{"n":"1"," note":"a, b"}`, `{"n":"2"," note":" c"}`)},
		{name: "brackets are not JSON", content: "[n],[note]\n1,a\n", rows: `{"[n]":"1","[note]":"a"}`},
	})
}

func TestCellsStayAsTyped(t *testing.T) {
	runExamples(t, "t.csv", []example{
		{name: "numbers", content: "a,b,c,d\n0042,1.50,2E3,null\n", rows: `{"a":"0042","b":"1.50","c":"2E3","d":"null"}`},
		{name: "spaces", content: "a,b\n x ,\" y \"\n", rows: `{"a":" x ","b":" y "}`},
		{name: "line ends", content: "a,b\r\n\"1\r\n2\",\"3\r4\n\n5\"\r\n", rows: `{"a":"1\r\n2","b":"3\r4\n\n5"}`},
		{name: "quotes", content: "a,b\n5\" nail,\"\"\"hi\"\"\"\n", rows: `{"a":"5\" nail","b":"\"hi\""}`},
		{name: "markup and controls", content: "a,b\n<&>\u2028,\\n\x1b\n", rows: "{\"a\":\"<&>\u2028\",\"b\":\"\\\\n\\u001b\"}"},
		{name: "a row that looks like a comment", content: "a,b\n#1,x\n", rows: `{"a":"#1","b":"x"}`},
	})
}

func TestTSVQuotes(t *testing.T) {
	runExamples(t, "t.tsv", []example{
		{name: "marks", content: "n\tnote\n1\t\"a\tb\nc\"\n", rows: `{"n":"1","note":"a\tb\nc"}`},
		{name: "text in every row once one row says so", content: "n\tnote\n1\t\"whole\"\n2\t\"Stop\" he said\n",
			rows: lines(`{"n":"1","note":"\"whole\""}`, `{"n":"2","note":"\"Stop\" he said"}`), detected: "quotes as text"},
		{name: "never closed", content: "n\tnote\n1\t\"open\n2\tb\n", rows: lines(`{"n":"1","note":"\"open"}`, `{"n":"2","note":"b"}`)},
		{name: "ragged as marks", content: "a\tb\tc\n1\t\"x\ty\"\n", rows: `{"a":"1","b":"\"x","c":"y\""}`},
	})
}

func TestHeaders(t *testing.T) {
	const body = "sku,note\nk1,bent\nk2,wet\n"
	runExamples(t, "t.csv", []example{
		{name: "title", content: "Returns\n" + body, rows: twoRows, warning: "skipped 1 title row above the header on line 2"},
		{name: "padded titles", content: "Returns,\nMay 2031,\n,\n" + body, rows: twoRows, warning: "2 title rows"},
		{name: "title with a comma", content: "Returns, by week\n\n" + body, opts: naming("note"), rows: twoRows, warning: "title row"},
		{name: "padded title over years", content: "Sales,,\nsku,2030,2031\nk1,4,5\n", rows: `{"sku":"k1","2030":"4","2031":"5"}`, warning: "1 title row"},
		{name: "bare title over years", content: "Sales\nsku,2030\nk1,4\n", rows: lines(`{"Sales":"sku,2030"}`, `{"Sales":"k1,4"}`), warning: `split evenly at ","`},
		{name: "blank lines first", content: "\n\n" + body, rows: twoRows},
		{name: "header row", content: "a,b\nc,d\n" + body, opts: with(job.Dataset{HeaderRow: 3}), rows: twoRows},
		{name: "header row past the end", content: body, opts: with(job.Dataset{HeaderRow: 9}), refusal: []string{"line 9", "--header-row"}},
		{name: "a name in the data", content: "sku,body\nk1,note\n", opts: naming("note"), rows: `{"sku":"k1","body":"note"}`},
		{name: "group row found by the prompt", content: "Item,,Fault\nsku,size,note\nk1,9,bent\n", opts: naming("note"), rows: `{"sku":"k1","size":"9","note":"bent"}`, warning: "title row"},
		{name: "group row with nothing to go by", content: "Item,,Fault\nsku,size,note\nk1,9,bent\n",
			rows: lines(`{"Item":"sku","column_2":"size","Fault":"note"}`, `{"Item":"k1","column_2":"9","Fault":"bent"}`), warning: "--header-row 2"},
		{name: "index column", content: ",note\n0,bent\n1,wet\n", rows: lines(`{"column_1":"0","note":"bent"}`, `{"column_1":"1","note":"wet"}`)},
		{name: "index of words", content: ",note\nred,bent\nblue,wet\n", rows: lines(`{"column_1":"red","note":"bent"}`, `{"column_1":"blue","note":"wet"}`)},
		{name: "notes as wide as the table", content: "Exported:,2031-05-01\nBy:,Kim\n\n" + body, rows: twoRows, warning: "2 title rows"},
		{name: "made-up name taken", content: ",column_1,b\n0,x,y\n", rows: `{"column_1_":"0","column_1":"x","b":"y"}`},
		{name: "empty rows and columns", content: ",sku,,note,\n,k1,,bent,\n,,,,\n \n,k2,,wet,\n", rows: twoRows},
		{name: "unnamed column filled late", content: "a,b,\n" + strings.Repeat("1,2,\n", 150) + "3,4,5\n",
			rows: strings.Repeat(`{"a":"1","b":"2","column_3":""}`+"\n", 150) + `{"a":"3","b":"4","column_3":"5"}`},
		{name: "duplicate", opts: naming("note", "a", "sku"), content: "note,sku,note\n1,2,3\n", refusal: []string{"t.csv: line 1", `duplicate column name "note"`}},
		{name: "only a header", content: "sku,note\n"},
		{name: "nothing", refusal: []string{"no rows"}},
	})
}

func TestOneColumn(t *testing.T) {
	runExamples(t, "t.csv", []example{
		{name: "plain", content: "note\nbent\nwet\n", rows: lines(`{"note":"bent"}`, `{"note":"wet"}`), detected: "one column"},
		{name: "named by the prompt", content: "Note \na,b\nc,d\n", opts: naming("note"), rows: lines(`{"Note ":"a,b"}`, `{"Note ":"c,d"}`)},
		{name: "sentences", content: "note\nBent, sadly\nWet, again\nLost\n", rows: lines(`{"note":"Bent, sadly"}`, `{"note":"Wet, again"}`, `{"note":"Lost"}`)},
		{name: "one sentence with a comma", content: "note\nLost\nWet\nBent, sadly\nTorn\n", rows: lines(`{"note":"Lost"}`, `{"note":"Wet"}`, `{"note":"Bent, sadly"}`, `{"note":"Torn"}`)},
		{name: "quotes", content: "note\n\"a\nb\"\n\"No\" she said\n", opts: naming("note"), rows: lines(`{"note":"a\nb"}`, `{"note":"\"No\" she said"}`)},
	})
}

func TestBadRows(t *testing.T) {
	runExamples(t, "t.csv", []example{
		{name: "long", content: "a,b\n1,2\n3,4,5\n", refusal: []string{"line 3", "3 fields", "--skip-invalid"}},
		{name: "short", content: "a,b,c\n1,2,3\n4,5\n", refusal: []string{"line 3", "2 fields"}},
		{name: "every row long", content: "a,b\n1,x,y\n2,x,y\n", refusal: []string{"2 bad rows", "line 2", "line 3"}},
		{name: "pushed into an empty last column", content: "n,sum,note\n1,1,250,\n2,80,\n", refusal: []string{"line 2", "4 fields"}},
		{name: "every row ends in a delimiter", content: "sku,note\nk1,bent,\nk2,wet,\n", rows: twoRows},
		{name: "lines count inside cells", content: "a,b\r\n1,\"x\r\ny\rz\"\r\n2\r\n", refusal: []string{"line 5"}},
		{name: "unclosed", content: "a,b\n1,\"x\n2,y\n", refusal: []string{"line 2", "unclosed quote"}},
		{name: "closed by a later cell", content: "a,b\n1,\"x\n2,\"y\"\n", refusal: []string{"line 2", "unclosed quote"}},
		{name: "text after a quote", content: "a,b\n1,\"x\"y\n", refusal: []string{"line 2", "after its closing quote"}},
		{name: "backslash escapes", content: "a,b\n1,\"x \\\"y\\\" z\"\n", refusal: []string{"line 2", "quote"}},
		{name: "unclosed in the header", content: "a,\"b\n1,2\n", refusal: []string{"line 1", "quote"}},
		{name: "many", content: "a,b\n1,2\n" + strings.Repeat("1,2,3\n", 2*maxCounted), refusal: []string{"10,000 bad rows", "9,990 more", "rest was not read"}},
	})
}
