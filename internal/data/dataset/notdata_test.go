package dataset

import (
	"testing"

	"github.com/tranche/tranche/internal/spec/job"
)

func TestRepeatedHeaders(t *testing.T) {
	runExamples(t, "t.csv", []example{
		{name: "joined files", content: "sku,note\nk1,bent\nsku,note\nk2,wet\n", rows: twoRows, warning: "left out 1 row (line 3)"},
		{name: "with a mark, quotes and capitals", content: "sku,note\nk1,bent\n\uFEFF\"SKU\",\"Note\"\nk2,wet\n", rows: twoRows, warning: "left out 1 row"},
		{name: "pages of a report", content: "Returns\n\nsku,note\nk1,bent\nReturns\n\nsku,note\nk2,wet\n", rows: twoRows, warning: "left out 2 rows"},
		{name: "with an identity", content: "sku,note\nsku,note\nk1,bent\nsku,note\nk2,wet\n", opts: with(job.Dataset{IdentityField: "sku"}), rows: twoRows, warning: "left out 2 rows"},
		{name: "in another order", content: "sku,note\nk1,bent\nnote,sku\nwet,k2\n", refusal: []string{"line 3", "another order"}},
		{name: "one column", content: "word\nwork\nword\n", rows: lines(`{"word":"work"}`, `{"word":"word"}`), warning: "kept as data"},
		{name: "no header", content: "a,b\na,b\n", opts: with(job.Dataset{NoHeader: true}), rows: lines(`{"column_1":"a","column_2":"b"}`, `{"column_1":"a","column_2":"b"}`)},
	})
}

func TestTotals(t *testing.T) {
	ab := lines(`{"name":"a","n":"1"}`, `{"name":"b","n":"2"}`)
	runExamples(t, "t.csv", []example{
		{name: "last", content: "name,n\na,1\nb,2\nTotal:,3\n", rows: ab, warning: "left out 1 total (line 4)"},
		{name: "of each group", content: "name,n\na,1\nNorth Total,1\nb,2\nSouth Total,2\nGrand Total,3\n", rows: ab, warning: "left out 3 totals"},
		{name: "within a limit", content: "name,n\na,1\nb,2\nSubtotal,3\nc,3\nd,4\n", opts: with(job.Dataset{Limit: 3}), rows: lines(ab, `{"name":"c","n":"3"}`), warning: "left out 1 total"},
		{name: "with no identity", content: "id,name,n\n1,a,0.1\n2,b,0.2\n,TOTAL,0.30\n", opts: with(job.Dataset{IdentityField: "id"}),
			rows: lines(`{"id":"1","name":"a","n":"0.1"}`, `{"id":"2","name":"b","n":"0.2"}`), warning: "left out 1 total"},
		{name: "of money", content: "name;n\na;1.200,50 €\nb;-0,5 €\nSumme;1.200 €\n", rows: lines(`{"name":"a","n":"1.200,50 €"}`, `{"name":"b","n":"-0,5 €"}`), warning: "left out 1 total"},
		{name: "a company", content: "name,n\na,1\nb,2\nTotal,184\n", rows: lines(ab, `{"name":"Total","n":"184"}`), warning: "(line 4) looks like a total"},
		{name: "a year that adds up", content: "name,y,n\na,9,1\nTotal,9,5\nb,9,2\n",
			rows: lines(`{"name":"a","y":"9","n":"1"}`, `{"name":"Total","y":"9","n":"5"}`, `{"name":"b","y":"9","n":"2"}`)},
		{name: "a word", content: "name,n\nz,0\na,1\ntotal,1\nb,2\n", rows: lines(`{"name":"z","n":"0"}`, `{"name":"a","n":"1"}`, `{"name":"total","n":"1"}`, `{"name":"b","n":"2"}`)},
		{name: "a product", content: "name,n\na,1\nb,2\nSoap Total,3\nc,1\n", rows: lines(ab, `{"name":"Soap Total","n":"3"}`, `{"name":"c","n":"1"}`)},
		{name: "a sum with no label", content: "name,n\na,1\nb,2\nc,3\n", rows: lines(ab, `{"name":"c","n":"3"}`)},
		{name: "a sum with other text", content: "name,n,note\na,1,x\nTotal,1,oil\nb,2,y\n",
			rows: lines(`{"name":"a","n":"1","note":"x"}`, `{"name":"Total","n":"1","note":"oil"}`, `{"name":"b","n":"2","note":"y"}`)},
	})
}

func TestRowsThatDescribeColumns(t *testing.T) {
	parts := lines(`{"part":"nail","mass":"1.5"}`, `{"part":"glue","mass":"20"}`)
	runExamples(t, "t.csv", []example{
		{name: "units", content: "part,mass\n,kg\nnail,1.5\nglue,20\n", rows: parts, warning: "a row of units under the header, from line 2"},
		{name: "in joined files", content: "part,mass\n,kg\nnail,1.5\npart,mass\n,kg\nglue,20\nTotal,21.5\n", rows: parts, warning: "a row of units"},
		{name: "in brackets", content: "part,mass\n[-],[lbf/in2]\nnail,1.5\nglue,20\n", rows: parts, warning: "a row of units"},
		{name: "a missing number", content: "part,mass\nbolt,kg\nnail,1.5\nglue,20\n", rows: lines(`{"part":"bolt","mass":"kg"}`, parts)},
		{name: "a deleted row", content: "part,mass\n[deleted],[hidden]\nnail,1.5\nglue,20\n", rows: lines(`{"part":"[deleted]","mass":"[hidden]"}`, parts)},
		{name: "a negative number", content: "part,mass\n,(3)\nnail,1.5\nglue,20\n", rows: lines(`{"part":"","mass":"(3)"}`, parts)},
		{name: "a column of units", content: "part,unit\n,kg\nnail,g\n", rows: lines(`{"part":"","unit":"kg"}`, `{"part":"nail","unit":"g"}`)},
		{name: "a survey", content: "sku,note\nWhich one?,What is wrong?\n\"{\"\"ImportId\"\":\"\"a\"\"}\",\"{\"\"ImportId\"\":\"\"b\"\"}\"\nk1,bent\nk2,wet\n", rows: twoRows, warning: "Qualtrics"},
	})
}

func TestAllRowsAreKeptOnRequest(t *testing.T) {
	runExamples(t, "t.csv", []example{{name: "all", content: "a,b\n,kg\nx,2\nTotal,2\n", opts: with(job.Dataset{AllRows: true}),
		rows: lines(`{"a":"","b":"kg"}`, `{"a":"x","b":"2"}`, `{"a":"Total","b":"2"}`)},
		{name: "headers", content: "a,b\na,b\nb,a\n", opts: with(job.Dataset{AllRows: true}), rows: lines(`{"a":"a","b":"b"}`, `{"a":"b","b":"a"}`)}})
}
